"""Compares the checks as they are with a baseline. Pure."""

from collections.abc import Collection, Iterator, Mapping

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


def compare(
    baseline: Baseline,
    status: Status,
    snapshots: Mapping[str, CheckSnapshot],
    *,
    outcomes: Mapping[str, Outcome | None],
    selection: Selection,
    all_checks: Collection[str],
    config: str,
    root: str,
) -> BaselineComparison:
    """`status` and `snapshots` cover the selected checks, and `all_checks` has every id."""
    found = BaselineComparison(baseline=baseline.info, config_changed=config != baseline.config)
    errors = [problem for problem in status.problems if problem.severity == "error"]
    found.new_problems = [p for p in errors if problem_key(p, root) not in baseline.problems]
    for verdict in status.checks:
        check_id = verdict.check_id
        before, now = baseline.checks.get(check_id), snapshots[check_id]
        if now.state == "stale" and (before is None or before.state != "stale"):
            found.went_stale.append(check_id)
        elif now.state != "current":
            continue
        elif now.status is None:
            found.unavailable.append(check_id)
        elif not now.failing:
            found.fixed += [check_id] if before and before.failing else []
        elif regression := _regression(before, now, verdict, outcomes[check_id], root):
            found.regressions.append(regression)
        else:
            found.still_failing.append(check_id)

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
    if before.findings is None or now.findings is None:
        return Regression(verdict.check_id, "began_to_fail", verdict.reason, verdict.locations)
    new = new_findings(before.findings, now.findings, verdict, outcome, root)
    return Regression(verdict.check_id, "new_findings", *new) if new else None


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
