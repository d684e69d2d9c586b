"""Whether a record's outcome is still what a fresh run would give. Pure."""

import signal
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime, time, timedelta, tzinfo

import msgspec

from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.model.verdict import Cause
from eb_daemon.paths import display_path

MAX_CAUSE_PATHS = 20
SERVERS_MAX_AGE = 600.0
CLOCK_MAX_AGE = 3600.0

# As Python, a shell and `sys.exit(child.returncode)` report a process that someone ended.
_KILLED = frozenset(
    code
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    for code in (-number, 128 + number, 256 - number)
)


def why_outdated(
    record: Record | None,
    key: ActionKey,
    differing_among: Callable[[Mapping[Input, str]], Collection[Input]],
    *,
    max_age: float | None,
    now: float,
    root: str,
    paths_behind: Callable[[Input], Collection[str]] = lambda input_: (input_.path,),
) -> Cause | None:
    """`None` when the record holds."""
    if record is None:
        return Cause("new")
    if record.key.definition != key.definition:
        return Cause("definition")
    if record.key.settings != key.settings:
        return Cause("environment")
    differing = differing_among(record.inputs)
    if on_disk := [input_ for input_ in differing if input_.kind != "environment"]:
        return changed({path for input_ in on_disk for path in paths_behind(input_)}, root)
    if differing:
        return Cause("environment", tuple(sorted(f"${input_.path}" for input_ in differing)))
    if not record.reusable:
        return Cause("expired" if record.volatile else "new")
    if record.raced_paths:
        return changed(record.raced_paths, root)
    return Cause("expired") if is_expired(record, max_age, now) else None


def is_due(record: Record | None, key: ActionKey, differs: Callable[[Input], bool]) -> bool:
    """Whether a record that does not hold, expiry aside, is reason enough for a run."""
    if record is None or not record.side_effects.servers:
        return True
    if (record.key.behaviour, record.key.settings) != (key.behaviour, key.settings):
        return True
    return record.is_overtaken or any(map(differs, record.inputs.keys() - record.passive))


def changed(paths: Collection[str], root: str) -> Cause:
    """To name the project's root would tell nobody anything."""
    named = sorted(path for path in paths if path != root)[:MAX_CAUSE_PATHS]
    return Cause("changed", tuple(display_path(path, root) for path in named))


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


def as_loaded(record: Record) -> Record:
    """A stored record as another process may use it. Some are only the last known outcome."""
    if record.volatile or record.outcome.provisional_until or not is_result(record):
        return msgspec.structs.replace(record, reusable=False)
    return record
