"""When a waiting check may start, and when a run in progress is to be ended. Pure."""

import math

from eb_daemon.engine.state.case import CheckState, RunState

WRITER_GRACE_SECONDS = 2.0
"""How long files must be quiet before a run that may be writing one is ended."""


def start_at(check: CheckState, quiet_seconds: float, *, is_deferred: bool) -> float:
    backoff = check.backoff
    if not check.is_metered:
        return backoff.start_at if check.kind.backs_off else -math.inf
    if is_deferred:
        return math.inf
    if check.requested_after is not None:
        return check.locked_until
    if check.searching:
        return math.inf
    quiet_at = max(backoff.changed_at, backoff.ended_at) + quiet_seconds
    return max(quiet_at, check.over_budget_until, check.locked_until)


def cancel_at(check: CheckState, run: RunState) -> float | None:
    grace = WRITER_GRACE_SECONDS if run.may_be_writing else 0.0
    if run.abandoned_at is not None and not run.cancelled:
        return run.abandoned_at + grace
    if run.cancelled or not check.kind.cancellable:
        return None
    times = [] if run.replaced_at is None else [run.replaced_at + grace]
    if run.superseded:
        times.append(check.backoff.changed_at + max(check.backoff.quiet, grace))
    return min(times, default=None)
