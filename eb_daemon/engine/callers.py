"""Checks that call servers: which changes run one again, and which only make it stale.

Each run of such a check may cost money, so only its traced inputs start one. The rest are
*passive*: the fallback, the environment as a whole, the machine's settings, and whatever the check
writes itself.

What one of them writes is left out of another's fallback, unless git tracks it. Otherwise two that
save their answers in the project could never both be current. So is any check's report.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse

from msgspec.structs import replace

from eb_daemon.engine.state.attribution import Writer
from eb_daemon.fs.exclusions import is_editor_file
from eb_daemon.inputs.artifacts import is_report
from eb_daemon.inputs.baseline import InputBaseline
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.races import Races, find_races, written_since
from eb_daemon.inputs.resolve import Resolution
from eb_daemon.model.record import Input, Record

_MACHINES_OWN = ("/etc/", "/run/", "/var/run/")
"""Such as `resolv.conf`, which changes with each network that a laptop joins."""
_MAX_DRIFT = 1000


def passive_inputs(found: Resolution) -> frozenset[Input]:
    own = found.writes | found.written_folders
    inputs = found.fingerprints
    # Libraries list each folder on the search path for installed packages.
    searched = {os.path.dirname(input_.path) for input_ in inputs if input_.kind == "module"}

    def is_passive(input_: Input) -> bool:
        if input_.kind == "environment":
            return input_.path == "*"
        if input_.kind == "listing" and input_.path in searched:
            return True
        return input_.path in own or input_.path.startswith(_MACHINES_OWN)

    return found.fallback.union(filter(is_passive, inputs))


def is_editors_doing(input_: Input, paths: Collection[str]) -> bool:
    """Whether these changes are only a swap file or the like, which opening a file makes."""
    names = map(os.path.basename, paths)
    return input_.kind in ("listing", "glob") and bool(paths) and all(map(is_editor_file, names))


def races_of_caller(
    index: InputIndex,
    baseline: InputBaseline,
    found: Resolution,
    passive: frozenset[Input],
    others: Collection[Writer],
    *,
    exact: bool,
) -> tuple[Races, bool]:
    """Also whether someone else changed an input that starts a run."""
    inputs = found.fingerprints.keys()

    def among(some: Iterable[Input]) -> Races:
        return find_races(index, baseline, found, some, exact=exact)

    races, written = among(inputs - passive), among(passive - found.fallback)
    is_overtaken = bool(races.changed)
    races.changed |= written.changed
    races.rewritten |= written.rewritten
    # Nobody pays for a second run because the first made a folder, or kept a tool's cache.
    used = {input_.path for input_ in inputs - found.fallback if input_.kind != "presence"}
    own = filterfalse(index.ignore.covers, races.own | written.own)
    races.own = {path for path in own if path in used or os.path.dirname(path) in used}

    unseen = among(found.fallback)
    excused = {p for p in unseen.changed if _has_gained_a_cache(index, p, baseline.moment)}
    excused |= found.written_folders | _answers(index, others)
    excused |= found.named.outputs - index.tracked_by_git(found.named.outputs)
    races.changed |= unseen.changed - excused
    races.rewritten |= unseen.rewritten - excused - races.changed
    races.outputs = unseen.outputs
    return races, is_overtaken


def _has_gained_a_cache(index: InputIndex, folder: str, moment: int) -> bool:
    """After a first run, a folder's time shows only that something came or went there."""
    try:
        entries = [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return False
    return any(index.ignore.covers(path) and written_since(path, moment) for path in entries)


def _answers(index: InputIndex, writers: Iterable[Writer]) -> set[str]:
    paths = {p for each in writers for p in each.paths if each.calls_servers or is_report(p)}
    return paths and paths - index.tracked_by_git(paths)


@dataclass
class _Caller:
    record: Record
    project: Input | None
    drift: set[str] | None = None
    """What has changed in the fallback since the record held, if all of it is known."""
    excused: str | None = None
    """The fallback's fingerprint when nothing had changed but other callers' answers."""


@dataclass
class Sorted:
    """A `Changes.by_owner`, taken apart."""

    active: dict[str, Collection[str]] = field(default_factory=dict)
    passive: dict[str, Collection[str]] = field(default_factory=dict)


class Callers:
    """The records of the checks whose last run called a server."""

    def __init__(self, index: InputIndex) -> None:
        self._index = index
        self._callers: dict[str, _Caller] = {}
        self._with_fallback: set[str] = set()

    def follow(self, check_id: str, record: Record | None) -> Record | None:
        """Returns `record`, brought up to date with others' answers. Does no I/O."""
        known = self._callers.pop(check_id, None)
        self._with_fallback.discard(check_id)
        if record is None or not record.side_effects.servers:
            return record
        project = next((input_ for input_ in record.passive if input_.kind == "project"), None)
        if known is None or known.record.outcome.started != record.outcome.started:
            known = _Caller(record, project)
        if project is not None:
            self._with_fallback.add(check_id)
            now = self._index.fingerprint(project)
            if now == known.excused != record.inputs[project]:
                record = replace(record, inputs={**record.inputs, project: now})
            if now == record.inputs[project]:
                known.drift = set()
        self._callers[check_id], known.record = known, record
        return record

    def sort(
        self, changes: Changes, writers: Collection[Writer], follow_all: Collection[str]
    ) -> Sorted:
        """For the checks in `follow_all`, no input is passive. Blocks."""
        result = Sorted(dict(changes.by_owner))
        # Not all callers: a save must not cost more for each case of a check.
        concerned = self._with_fallback.union(filter(self._callers.__contains__, changes.by_owner))
        answers = _answers(self._index, writers) if concerned else set()
        for check_id in concerned:
            caller = self._callers[check_id]
            active, passive = self._paths_of(caller, changes.by_input, answers)
            if check_id in follow_all:
                active, passive = active | passive, set()
            elif check_id in changes.by_owner:
                # These reached it by inputs that only its run in progress has.
                known = (
                    paths for i, paths in changes.by_input.items() if i in caller.record.inputs
                )
                active |= changes.by_owner[check_id].difference(*known)
            if self._excuse(caller, changes.by_input, answers) or check_id in changes.by_owner:
                result.passive[check_id] = passive - active
                result.active.pop(check_id, None)
            if active:
                result.active[check_id] = active
        return result

    def _paths_of(
        self, caller: _Caller, changed: Mapping[Input, set[str]], answers: set[str]
    ) -> tuple[set[str], set[str]]:
        active, passive = set[str](), set[str]()
        for input_, paths in changed.items():
            if input_ == caller.project:
                passive |= paths - answers
            elif input_ in caller.record.inputs:
                is_passive = input_ in caller.record.passive or is_editors_doing(input_, paths)
                (passive if is_passive else active).update(paths)
        return active, passive

    def _excuse(
        self, caller: _Caller, changed: Mapping[Input, set[str]], answers: set[str]
    ) -> bool:
        """Also what was written before its writer was seen to connect."""
        if caller.project is None or caller.drift is None or not self._index.tracks(caller.project):
            return False
        drift = caller.drift
        if caller.project in changed:
            drift = drift | (changed[caller.project] or {caller.project.path})
        rest = drift - answers
        caller.drift = rest if len(rest) <= _MAX_DRIFT else None
        if drift and not rest:
            caller.excused = self._index.fingerprint(caller.project)
        return bool(drift and not rest)
