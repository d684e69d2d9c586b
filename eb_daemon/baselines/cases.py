"""What baselines read of checks' cases. Only the failing ones are looked at."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import anyio

from eb_daemon.baselines.case_changes import fixed_and_gone
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.case_query import CaseQuery
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict, Outcome

MAX_SUBJECTS = 10_000
"""Of a rule's failing subjects. More than these are only counted."""
_DESCRIBED = 20
_STORE_SECONDS = 2.0
"""A hook waits five seconds for a baseline, and a worker may first have to read its logs."""


class FailingCase(NamedTuple):
    verdict: CaseVerdict
    outcome: Outcome | None = None
    """For a case that is a task."""


@dataclass
class CasesNow:
    """Those of one check, by their last outcomes."""

    failing: Mapping[str, FailingCase] | None
    """Errors first. `None` if there are too many to name."""
    failed: int
    unavailable: Collection[str] = ()
    """Their judge's agent failed, which says nothing of them."""
    fixed: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    """These two failed at the baseline. A case that is now skipped is gone."""

    @property
    def errors(self) -> frozenset[str]:
        failing = self.failing or {}
        return frozenset(i for i, case in failing.items() if case.verdict.status == "error")


def cases_of_tasks(check: CheckState, before: Iterable[str]) -> CasesNow:
    """For a check whose cases the engine has. `before` failed at the baseline."""
    failing, unavailable, verdicts = {}, set(), check.tally.verdicts
    for case_id in check.tally.failing():
        if (task := check.cases.get(case_id)) and task.record:
            if task.record.outcome.agent_failed:
                unavailable.add(case_id)
            else:
                failing[case_id] = FailingCase(verdicts[case_id], task.record.outcome)
    fixed, gone = fixed_and_gone(before, verdicts, has_all=_is_collected(check))
    return CasesNow(failing, len(failing), unavailable, fixed, gone)


def _unanswered_rows(dataset: CheckState | None) -> dict[str, FailingCase]:
    """To a rule that judges its answers, these are errors, though it has no subject for them."""
    if dataset is None:
        return {}
    failing = map(dataset.tally.verdicts.__getitem__, dataset.tally.failing())
    return _failing(takewhile(lambda row: row.status == "error", failing))


class StoredCases:
    """Asks the kinds that keep their cases themselves, where an outcome lists too few."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stored: dict[str, tuple[Outcome, Mapping[str, FailingCase]]] = {}
        """The last answer of each `case_store`, and the outcome that it is for."""

    async def read(
        self, check: CheckState, outcome: Outcome, before: Collection[str] | None
    ) -> CasesNow:
        """`before` is `None` unless it is being compared."""
        errors = _unanswered_rows(self._engine.checks.get(check.check.definition.answers_of or ""))
        now = await self._read(check, outcome, before)
        if errors and now.failing is not None:
            now.failing, now.failed = {**errors, **now.failing}, now.failed + len(errors)
            now.gone = [case_id for case_id in now.gone if case_id not in errors]
        return now

    async def _read(
        self, check: CheckState, outcome: Outcome, before: Collection[str] | None
    ) -> CasesNow:
        assert outcome.counts is not None
        failed = outcome.counts.failed + outcome.counts.error
        now = CasesNow(_failing(outcome.cases), failed)
        is_complete = len(now.failing or ()) == failed
        now.failing = now.failing if is_complete else None
        if check.outcome is not outcome or check.state != "current":
            return now  # The store would speak of other files than the outcome does.
        with anyio.move_on_after(_STORE_SECONDS), suppress(RequestError):
            if not is_complete and failed <= MAX_SUBJECTS:
                now.failing = await self._all_failing(check, outcome, failed)
            if now.failing is not None and before is not None:
                await self._compare(check, now, now.failing, before)
        return now

    async def _all_failing(
        self, check: CheckState, outcome: Outcome, failed: int
    ) -> Mapping[str, FailingCase] | None:
        known = self._stored.get(check.check.id)
        if known and known[0] is outcome:
            return known[1]
        query = CaseQuery(statuses=("failed", "error"), limit=failed, with_reasons=False)
        failing = _failing([*await self._find(check, query), *outcome.cases])
        await self._engine.sync()
        if check.outcome is not outcome or check.state != "current":
            return None
        self._stored = {i: each for i, each in self._stored.items() if i in self._engine.checks}
        self._stored[check.check.id] = outcome, failing
        return failing

    async def _compare(
        self,
        check: CheckState,
        now: CasesNow,
        failing: Mapping[str, FailingCase],
        before: Collection[str],
    ) -> None:
        new = [case for case_id, case in failing.items() if case_id not in before][:_DESCRIBED]
        if bare := frozenset(case.verdict.id for case in new if case.verdict.reason is None):
            described = await self._find(check, CaseQuery(ids=bare, limit=len(bare)))
            now.failing = {**failing, **_failing(described)}
        if left := [case_id for case_id in before if case_id not in failing]:
            query = CaseQuery(statuses=("passed",), ids=frozenset(left), limit=len(left))
            passing = {case.id for case in await self._find(check, query)}
            now.fixed = [case_id for case_id in left if case_id in passing]
            now.gone = [case_id for case_id in left if case_id not in passing]

    async def _find(self, check: CheckState, query: CaseQuery) -> list[CaseVerdict]:
        engine = self._engine
        return (await engine.context.find_cases(check.check, engine.project, query)).cases


def _failing(cases: Iterable[CaseVerdict]) -> dict[str, FailingCase]:
    return {case.id: FailingCase(case) for case in cases if case.status in ("failed", "error")}


def _is_collected(check: CheckState) -> bool:
    outcome = check.root.record.outcome if check.root.record else None
    return check.root.state == "current" and outcome is not None and outcome.status != "error"
