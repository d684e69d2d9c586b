"""Compares the checks as they are with a baseline. Pure."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from eb_daemon.baselines.cases import CasesNow
from eb_daemon.baselines.findings import new_findings, problem_key
from eb_daemon.baselines.snapshot import Baseline, CheckSnapshot
from eb_daemon.engine.publisher import Selection
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol.baseline_responses import (
    BaselineComparison,
    CheckEdit,
    EditKind,
    Regression,
)
from eb_daemon.protocol.responses import Status

_NO_CASES = CasesNow({}, 0)


def compare(
    baseline: Baseline,
    status: Status,
    snapshots: Mapping[str, CheckSnapshot],
    *,
    outcomes: Mapping[str, Outcome | None],
    cases: Mapping[str, CasesNow],
    worse: Mapping[str, Regression | None],
    selection: Selection,
    all_checks: Collection[str],
    config: str,
    root: str,
) -> BaselineComparison:
    """`status` and `snapshots` cover the selected checks, and `all_checks` has every id.

    For those that are made of cases, `worse` has what is new in them.
    """
    found = BaselineComparison(baseline=baseline.info, config_changed=config != baseline.config)
    errors = [problem for problem in status.problems if problem.severity == "error"]
    found.new_problems = [p for p in errors if problem_key(p, root) not in baseline.problems]
    for verdict in status.checks:
        check_id = verdict.check_id
        before, now = baseline.checks.get(check_id), snapshots[check_id]
        own, is_current = cases.get(check_id, _NO_CASES), now.state == "current"
        regression = worse.get(check_id)
        if is_current and now.status in ("failed", "error"):
            whole = _regression(before, now, verdict, outcomes[check_id], root)
            regression = _merged(whole, regression, by_cases=now.findings is None)
        found.regressions += [regression] if regression else []
        found.fixed_cases |= {check_id: own.fixed} if own.fixed else {}
        found.gone_cases |= {check_id: own.gone} if own.gone else {}
        if now.state == "stale" and (before is None or before.state != "stale"):
            found.went_stale.append(check_id)
        if is_current and (now.status is None or own.unavailable):
            found.unavailable.append(check_id)
        if not is_current or regression:
            continue
        if now.failing:
            found.still_failing.append(check_id)
        elif now.status and before and before.failing and not _has_only_lost(before, own):
            found.fixed.append(check_id)

    broken_files = {problem.path for problem in found.new_problems}
    for check_id, kind in _edits(baseline, snapshots, selection, all_checks, found):
        before = baseline.checks[check_id]
        now = snapshots.get(check_id, before)
        path = _edited_helper(before, now) or now.source_path
        if kind != "deleted" or path not in broken_files:  # Else the problem says it better.
            found.edits.append(CheckEdit(check_id, kind, path, check_id in baseline.acknowledged))
    return found


def _regression(
    before: CheckSnapshot | None,
    now: CheckSnapshot,
    verdict: Verdict,
    outcome: Outcome | None,
    root: str,
) -> Regression | None:
    if before is None:
        return Regression(verdict.check_id, "new_check", verdict.reason, verdict.locations)
    if now.findings is None and before.failing and (before.findings is None or before.cases):
        # Its cases say what is new, unless it is an error by itself, as for an untrusted grader.
        is_worse = (before.status, now.status) == ("failed", "error")
        return (
            Regression(verdict.check_id, "new_findings", verdict.reason, ()) if is_worse else None
        )
    if before.findings is None or now.findings is None:
        return Regression(verdict.check_id, "began_to_fail", verdict.reason, verdict.locations)
    new = new_findings(before.findings, now.findings, verdict, outcome, root)
    return Regression(verdict.check_id, "new_findings", *new) if new else None


def _merged(
    whole: Regression | None, cases: Regression | None, *, by_cases: bool
) -> Regression | None:
    """The check's own says how it got worse, and that of its cases says which of them did."""
    if whole is None or cases is None:
        return whole or cases
    if by_cases or (cases.cases and not whole.locations):
        return replace(cases, kind=whole.kind)
    return replace(whole, cases=cases.cases)


def _has_only_lost(before: CheckSnapshot, cases: CasesNow) -> bool:
    """Deleting what fails fixes nothing. But a rule's old runs are meant to drop out."""
    return before.findings is None and not cases.fixed and bool(cases.gone or not before.status)


def _edits(
    baseline: Baseline,
    snapshots: Mapping[str, CheckSnapshot],
    selection: Selection,
    all_checks: Collection[str],
    found: BaselineComparison,
) -> Iterator[tuple[str, EditKind]]:
    fixed = set(found.fixed)
    for check_id, before in baseline.checks.items():
        if (now := snapshots.get(check_id)) is None:
            if selection.includes(check_id, before.tags):
                yield check_id, "deselected" if check_id in all_checks else "deleted"
        elif check_id in fixed and (found.config_changed or _is_redefined(before, now)):
            yield check_id, "now_passes"
        elif _is_redefined(before, now):
            yield check_id, "changed"
        elif found.config_changed and now.settings != before.settings:
            yield check_id, "reconfigured"


def _is_redefined(before: CheckSnapshot, now: CheckSnapshot) -> bool:
    return now.definition != before.definition or _edited_helper(before, now) is not None


def _edited_helper(before: CheckSnapshot, now: CheckSnapshot) -> str | None:
    """Which helpers a run reads can depend on the project, so only those of both runs count."""
    return next((p for p, then in before.helpers.items() if now.helpers.get(p, then) != then), None)
