"""Whether a record counts as a result, and for how long, whatever its inputs do."""

import signal
from datetime import UTC, datetime, time, timedelta, tzinfo

from eb_daemon.model.record import Record

SERVERS_MAX_AGE = 600.0
CLOCK_MAX_AGE = 3600.0

# As Python, a shell and `sys.exit(child.returncode)` report a process that someone ended.
_KILLED = frozenset(
    code
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    for code in (-number, 128 + number, 256 - number)
)


def expiry(record: Record, max_age: float | None) -> float | None:
    started, ended = record.outcome.started, record.outcome.ended
    if max_age is None and "servers" in record.volatile:
        max_age = SERVERS_MAX_AGE
    times = [] if max_age is None else [ended + max_age]
    if record.outcome.provisional_until is not None:
        times.append(record.outcome.provisional_until)
    if "clock" in record.volatile:
        # The date that it read may have been the local one, or UTC's.
        times += (ended + CLOCK_MAX_AGE, *(_next_midnight(started, zone) for zone in (None, UTC)))
    return min(times, default=None)


def _next_midnight(moment: float, zone: tzinfo | None) -> float:
    tomorrow = datetime.fromtimestamp(moment, zone).date() + timedelta(days=1)
    return datetime.combine(tomorrow, time(), zone).timestamp()


def is_expired(record: Record, max_age: float | None, now: float) -> bool:
    """Also when the clock has been set back, since the age is then unknown."""
    if record.unfollowed:
        return True
    expires = expiry(record, max_age)
    return expires is not None and not record.outcome.started <= now < expires


def is_result(record: Record) -> bool:
    """An error, or a kill as when memory runs out, may have had any cause besides the inputs."""
    outcome = record.outcome
    return record.reusable and outcome.status != "error" and outcome.exit_code not in _KILLED
