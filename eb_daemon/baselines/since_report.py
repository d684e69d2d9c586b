"""Compares a check's outcome with its entry in an earlier report. Pure."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from eb_daemon.baselines.case_changes import FAILING, fixed_and_gone, is_worse
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.outcome import CaseVerdict, Outcome, Result
from eb_daemon.reports.earlier import EarlierCheck

_BEST_FIRST = ("passed", "failed", "error")


class Difference(NamedTuple):
    worsened: Literal["new_check", "began_to_fail", "became_error"] | None
    """How the check itself got worse."""
    worse: list[CaseVerdict]
    """Errors first."""
    better: list[CaseVerdict]
    gone: list[str]
    unknown: list[str]
    """They fail, and the report does not say how they stood."""
    unnamed: int
    """So many more fail than this run could name."""

    @property
    def is_failure(self) -> bool:
        return bool(self.worsened or self.worse or self.unknown or self.unnamed)


def difference(
    before: EarlierCheck | None, now: Outcome, unlisted: Iterable[CaseVerdict], *, is_part: bool
) -> Difference:
    """`is_part` says that only some of the check's cases were run."""
    cases = {case.id: case for case in (*unlisted, *now.cases)}
    failing = [case for case in cases.values() if case.status in FAILING]
    failing.sort(key=lambda case: case.status != "error")
    unnamed = max(0, now.counts.failed + now.counts.error - len(failing)) if now.counts else 0
    if before is None:
        worsened = now.status in FAILING or bool(failing)
        return Difference("new_check" if worsened else None, failing, [], [], [], unnamed)
    failed = before.with_status(*FAILING)
    had, errors = set(failed), set(before.with_status("error"))
    worse: list[CaseVerdict] = []
    unknown: list[str] = []
    for case in (case for case in failing if is_worse(case, had, errors)):
        if before.statuses.get(case.id, "passed" if before.names_all_failures else None):
            worse.append(case)
        else:
            unknown.append(case.id)
    has_all = bool(now.counts and now.status != "error" and not (is_part or unnamed))
    fixed, gone = fixed_and_gone(failed, cases, has_all=has_all)
    better = [cases[case_id] for case_id in fixed]
    if not _has_worsened(before, now, is_part):
        return Difference(None, worse, better, gone, unknown, unnamed)
    how: Literal["became_error", "began_to_fail"]
    how = "became_error" if now.status == "error" else "began_to_fail"
    return Difference(how, worse, better, gone, unknown, unnamed)


def _has_worsened(before: EarlierCheck, now: Outcome, is_part: bool) -> bool:
    if now.status == "passed":
        return False
    is_by_cases = _is_by_cases(now.status, now.counts)
    if is_by_cases and is_part:
        return False  # A pass rate over a few cases says nothing of the check's.
    if not is_by_cases and _is_by_cases(before.status, before.case_counts):
        return True  # Something else is wrong now, such as that there are no cases.
    return _BEST_FIRST.index(now.status) > _BEST_FIRST.index(before.status)


def _is_by_cases(status: Result, counts: CaseCounts | None) -> bool:
    """Whether any case has the check's status."""
    return bool(counts and getattr(counts, status))
