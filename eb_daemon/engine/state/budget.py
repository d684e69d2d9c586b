"""The hourly budget of paid runs that nobody asked for. Pure."""

from eb_daemon.engine.state.case import CheckState
from eb_daemon.model.side_effects import Ledger

_HOUR = 3600.0


def is_charged(check: CheckState) -> bool:
    return check.is_metered and check.requested_after is None


def charge(ledger: Ledger, check: CheckState, runs_per_hour: int, now: float) -> bool:
    """Whether the check may start. If not, it is told when it may."""
    if not is_charged(check):
        return True
    starts = ledger.metered_starts = [at for at in ledger.metered_starts if at > now - _HOUR]
    if len(starts) < runs_per_hour:
        starts.append(now)
        return True
    check.over_budget_until = min(starts) + _HOUR
    return False


def refund(ledger: Ledger, check: CheckState) -> None:
    """For a run that was charged a moment ago, and did not start."""
    if is_charged(check):
        ledger.metered_starts.pop()
