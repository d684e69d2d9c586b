"""The findings of failing cases, and which of a check's cases got worse. Blocks."""

from collections.abc import Collection
from itertools import islice

from msgspec.structs import replace

from eb_daemon.baselines.case_changes import is_worse
from eb_daemon.baselines.cases import CasesNow, FailingCase
from eb_daemon.baselines.findings import FindingKeys, findings_of, new_findings
from eb_daemon.baselines.snapshot import CheckSnapshot
from eb_daemon.kinds import kind_named
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol.baseline_responses import Regression

MAX_WITH_FINDINGS = 1000
"""A failing case past these is known by its id alone."""
_CASES_WITH_PLACES = 20


class CaseFindings:
    """Most failures are the same ones in turn after turn, so their findings are remembered."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._known: dict[str, dict[str, tuple[Outcome, FindingKeys]]] = {}

    def keep_only(self, check_ids: Collection[str]) -> None:
        self._known = {i: known for i, known in self._known.copy().items() if i in check_ids}

    def of_all(self, verdict: Verdict, now: CasesNow) -> dict[str, FindingKeys | None] | None:
        if now.failing is None:
            return None
        found: dict[str, FindingKeys | None] = dict.fromkeys(now.failing)
        for case_id, case in islice(now.failing.items(), MAX_WITH_FINDINGS):
            found[case_id] = self.of(verdict, case)
        known = self._known.get(verdict.check_id, {}).copy()
        self._known[verdict.check_id] = {i: each for i, each in known.items() if i in found}
        return found

    def of(self, verdict: Verdict, case: FailingCase) -> FindingKeys | None:
        """`None` for a row, and for a rule's subject, whose findings are those of its check."""
        if case.outcome is None or kind_named(verdict.type).traits.failures_differ_by == "case":
            return None
        known = self._known.setdefault(verdict.check_id, {})
        if (last := known.get(case.verdict.id)) is None or last[0] is not case.outcome:
            keys = findings_of(_as_check(verdict, case), case.outcome, self._root)
            last = known[case.verdict.id] = case.outcome, keys
        return last[1]

    def regression(
        self, before: CheckSnapshot | None, verdict: Verdict, now: CasesNow
    ) -> Regression | None:
        """Whatever the check's own status is. Its kind is always `new_findings`."""
        had, errors = (before.cases, before.possible_errors) if before else ({}, ())
        if before and before.status == "failed" and before.failed is None:
            return None  # It failed as a whole, so only its findings can be compared.
        if had is None or now.failing is None:
            grew = before is None or (before.failed is not None and now.failed > before.failed)
            reason = f"{now.failed} cases fail, which is more than before"
            return Regression(verdict.check_id, "new_findings", reason, ()) if grew else None
        # A verdict that was current a moment ago stands, though an edit has since queued a case.
        cases = (c for c in now.failing.values() if "current" in (verdict.state, c.verdict.state))
        began: list[str] = []
        worse: list[tuple[str, str | None, tuple[Location, ...]]] = []
        for case in cases:
            case_id = case.verdict.id
            if is_worse(case.verdict, had, errors):
                began.append(case_id)
                worse.append((case_id, case.verdict.reason, case.verdict.locations))
            elif (then := had[case_id]) and (keys := self.of(verdict, case)) and keys != then:
                as_check = _as_check(verdict, case)
                if new := new_findings(then, keys, as_check, case.outcome, self._root):
                    worse.append((case_id, *new))
        if not worse:
            return None
        places = dict.fromkeys(at for _, _, new in worse[:_CASES_WITH_PLACES] for at in new)
        case_id, why, _ = worse[0]
        if why and f" {case_id}:" not in f" {why}":
            why = f"{case_id}: {why}"
        return Regression(verdict.check_id, "new_findings", why, tuple(places), tuple(began))


def _as_check(verdict: Verdict, case: FailingCase) -> Verdict:
    said = case.verdict
    return replace(
        verdict, status=said.status, reason=said.reason, locations=said.locations, details={}
    )
