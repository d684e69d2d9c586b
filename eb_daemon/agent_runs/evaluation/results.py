"""Each rule's result on each row of a log: one byte a row, filled in as the log is parsed."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.evaluation.cpu_limit import CpuLimit, CpuLimitExceeded
from eb_daemon.agent_runs.evaluation.rule import CompiledRule, Subjects
from eb_daemon.agent_runs.evaluation.violation import Undecidable, Violation
from eb_daemon.agent_runs.logs.log import BROKEN, RUNNING, RunLog
from eb_daemon.agent_runs.logs.scanner import RowBatch
from eb_daemon.agent_runs.logs.timeline import Column, translation

PASSED = 0
"""A code from 1 to `FAILED` is a failure, and numbers its signature."""
FAILED = 253
"""A failure without a signature of its own: there were too many, or it is no run."""
DEFERRED = 254
"""Not evaluated, since the rule was holding up the others."""
SKIPPED = 255
"""No subject of the rule: running, another agent's, or (once masked) replaced."""

IS_FAILURE = translation(lambda code: PASSED < code <= FAILED)
IS_SUBJECT = translation(lambda code: code != SKIPPED)
_UNEVALUATED = translation(lambda state: {RUNNING: SKIPPED, BROKEN: FAILED}.get(state, DEFERRED))

_BATCH_SECONDS = 0.1
_SECONDS_PER_BYTE = 2e-6
_BUDGET_SECONDS = 0.35


class Signatures:
    """Numbers signatures from 1 in the order in which they turn up."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}

    def code(self, signature: str) -> int:
        if signature not in self.codes and len(self.codes) < FAILED - 1:
            self.codes[signature] = len(self.codes) + 1
        return self.codes.get(signature, FAILED)


class ResultColumn:
    def __init__(self) -> None:
        self.codes = bytearray()
        self.signatures = Signatures()

    def code(self, violation: Violation | None) -> int:
        if violation is None:
            return PASSED
        return self.signatures.code(f"{violation.place}: {violation.kind}")


@dataclass
class FinalViolations:
    """Which of a log's `running_rows_with_calls` break a rule for good, as far as looked at."""

    seen: int = 0
    rows: list[int] = field(default_factory=list)


class TimeBudget:
    """Limits the time that one request spends on slow rules, which all other rules wait for."""

    def __init__(self, limit: CpuLimit) -> None:
        self._limit = limit
        self._remaining: dict[CompiledRule, float] = defaultdict(lambda: _BUDGET_SECONDS)

    def evaluate(
        self, rule: CompiledRule, results: ResultColumn, subjects: Subjects, size: int
    ) -> Sequence[int]:
        count = len(subjects.runs)
        if rule.error or self._remaining[rule] <= 0:
            return [DEFERRED] * count
        began = time.process_time()
        try:
            seconds = _BATCH_SECONDS + size * _SECONDS_PER_BYTE
            found = self._limit.call(seconds, lambda: rule.violations(subjects))
        except (CpuLimitExceeded, Undecidable):
            self._remaining[rule] -= min(time.process_time() - began, _BATCH_SECONDS)
            if count == 1:
                return [DEFERRED]
            # It may be one odd output, which should not cost the others their results.
            return [self._evaluate_alone(rule, results, Subjects([run])) for run in subjects.runs]
        return bytes(count) if found.count(None) == count else list(map(results.code, found))

    def _evaluate_alone(self, rule: CompiledRule, results: ResultColumn, subject: Subjects) -> int:
        if self._remaining[rule] <= 0:
            return DEFERRED
        began = time.process_time()
        try:
            return results.code(
                self._limit.call(_BATCH_SECONDS, lambda: rule.violations(subject))[0]
            )
        except (CpuLimitExceeded, Undecidable):
            return DEFERRED
        finally:
            self._remaining[rule] -= time.process_time() - began


class EvaluatedLog(RunLog):
    results: dict[CompiledRule, ResultColumn]
    final_violations: WeakKeyDictionary[CompiledRule, FinalViolations]

    def evaluate(
        self, rules: Iterable[CompiledRule], since: int, budget: TimeBudget
    ) -> Iterator[None]:
        """Refresh, with results for `rules` besides those that have them already."""
        if newcomers := [rule for rule in rules if rule not in self.results]:
            self.results |= {rule: ResultColumn() for rule in newcomers}
            self.reset()
        self._budget = budget
        return self.refresh(since)

    def unevaluated(self, agent: str | None) -> Column:
        """The codes of a rule on `agent`'s runs that has evaluated nothing yet."""
        codes = self.states.translate(_UNEVALUATED)
        for other, rows in self.rows_by_agent.items():
            if agent is not None and other != agent:
                for row in rows:
                    if codes[row] == DEFERRED:
                        codes[row] = SKIPPED
        return codes

    def _clear(self) -> None:
        super()._clear()
        self.final_violations = WeakKeyDictionary()
        self.results = {rule: ResultColumn() for rule in getattr(self, "results", ())}

    def _take(self, batch: RowBatch) -> None:
        first = len(self)
        super()._take(batch)
        unevaluated = self.states[first:].translate(_UNEVALUATED)
        by_agent: dict[str | None, tuple[list[int], Subjects, bytearray]] = {}
        for rule, results in self.results.items():
            if rule.agent not in by_agent:
                by_agent[rule.agent] = _subjects_of(rule.agent, batch, unevaluated)
            indexes, subjects, blank = by_agent[rule.agent]
            codes = self._budget.evaluate(rule, results, subjects, batch.size) if indexes else ()
            if len(indexes) == len(blank):
                results.codes.extend(codes)
            else:
                results.codes += blank
                for index, code in zip(indexes, codes, strict=True):
                    results.codes[first + index] = code


def _subjects_of(
    agent: str | None, batch: RowBatch, unevaluated: bytearray
) -> tuple[list[int], Subjects, bytearray]:
    """Their places in the batch, the subjects, and the codes of the batch's other rows."""
    indexes = [
        index
        for index, run in enumerate(batch.runs)
        if unevaluated[index] == DEFERRED and (agent is None or agent_key(run.agent) == agent)
    ]
    runs = batch.runs if len(indexes) == len(batch.runs) else [batch.runs[i] for i in indexes]
    return indexes, Subjects(runs), unevaluated.replace(bytes([DEFERRED]), bytes([SKIPPED]))
