"""Whether a record's outcome is still what a fresh run would give. Pure."""

from collections.abc import Callable, Collection, Mapping

import msgspec

from eb_daemon.inputs.environment import IS_SET
from eb_daemon.model.cause import Cause
from eb_daemon.model.expiry import is_expired, is_result
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.paths import display_path

MAX_CAUSE_PATHS = 20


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
    if (record.key.answers, record.key.case) != (key.answers, key.case):
        return Cause("changed")
    differing = differing_among(record.inputs)
    if on_disk := [input_ for input_ in differing if input_.kind != "environment"]:
        return changed({path for input_ in on_disk for path in paths_behind(input_)}, root)
    if differing:
        names = (f"${input_.path.removesuffix(IS_SET)}" for input_ in differing)
        return Cause("environment", tuple(sorted(names)))
    if not record.reusable:
        return Cause("expired" if record.volatile else "new")
    if record.raced_paths:
        return changed(record.raced_paths, root)
    return Cause("expired") if is_expired(record, max_age, now) else None


def is_due(record: Record | None, key: ActionKey, differs: Callable[[Input], bool]) -> bool:
    """Whether a record that does not hold, expiry aside, is reason enough for a run."""
    if record is None or not record.side_effects.servers:
        return True
    then = record.key
    if (then.behaviour, then.settings, then.case) != (key.behaviour, key.settings, key.case):
        return True
    return record.is_overtaken or any(map(differs, record.inputs.keys() - record.passive))


def changed(paths: Collection[str], root: str) -> Cause:
    """To name the project's root would tell nobody anything."""
    named = sorted(path for path in paths if path != root)[:MAX_CAUSE_PATHS]
    return Cause("changed", tuple(display_path(path, root) for path in named))


def as_loaded(record: Record) -> Record:
    """A stored record as another process may use it. Some are only the last known outcome."""
    if record.volatile or record.outcome.provisional_until or not is_result(record):
        return msgspec.structs.replace(record, reusable=False)
    return record
