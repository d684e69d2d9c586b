"""Finds the inputs that changed while a run was using them."""

import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

from eb_daemon.fs.stat import LONGEST_FINE_TICK, Info, latest_change
from eb_daemon.inputs.baseline import InputBaseline
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.inputs.kinds.context import Index
from eb_daemon.inputs.path_state import PathState
from eb_daemon.inputs.resolve import Resolution
from eb_daemon.model.record import Input
from eb_daemon.model.trace import Access


@dataclass
class Races:
    changed: set[str] = field(default_factory=set)
    """The run may have seen these in another state, and was not seen to write them."""
    rewritten: set[str] = field(default_factory=set)
    """These were touched but are as before, in a way that the run itself may have caused unseen."""
    own: set[str] = field(default_factory=set)
    """Inputs that the run changed itself."""
    outputs: set[str] = field(default_factory=set)
    """Those of its known outputs that were written again."""

    def __ior__(self, other: "Races") -> Self:
        self.changed |= other.changed
        self.rewritten |= other.rewritten
        self.own |= other.own
        self.outputs |= other.outputs
        return self


def find_races(
    index: InputIndex,
    baseline: InputBaseline,
    resolution: Resolution,
    inputs: Iterable[Input],
    *,
    exact: bool,
) -> Races:
    finder = _RaceFinder(index, baseline, resolution, exact)
    for input_ in inputs:
        KINDS[input_.kind].find_races(input_, finder)
    races = finder.races
    races.rewritten -= races.changed
    for found in (races.changed, races.rewritten) if baseline.restamps else ():
        found -= {path for path in found if _was_only_restamped(path, baseline)}
    if not exact:
        races.outputs = {path for path in baseline.outputs if written_since(path, baseline.moment)}
    return races


class _RaceFinder:
    """What each kind of input needs to know of the run, and where it notes what it finds."""

    def __init__(
        self, index: InputIndex, baseline: InputBaseline, resolution: Resolution, exact: bool
    ) -> None:
        self.races = Races()
        self.own, self.rewritten = self.races.own, self.races.rewritten
        self.index: Index = index
        self._index, self._baseline, self._resolution = index, baseline, resolution
        self.writes, self.written_folders = resolution.writes, resolution.written_folders
        self.moment, self._exact = baseline.moment, exact
        self.only_lints = resolution.only_lints
        self._carried: set[str] | None = None

    def knew(self, input_: Input) -> bool:
        """Whether it was measured before the run."""
        return input_ in self._baseline.fingerprints

    def access(self, input_: Input) -> Access | None:
        return source[0] if (source := self._resolution.sources[input_]) else None

    def is_named(self, glob: Input) -> bool:
        return glob in self._resolution.named.globs or glob in self._resolution.listed

    def saw_otherwise(self, input_: Input, state: PathState) -> bool:
        """Whether the trace shows that the path led the run to something else than it does now."""
        if (source := self._resolution.sources[input_]) is None:
            return False
        access, resolved = source
        is_touched = max(state.changed_at, resolved.entries_changed_at) > self.moment
        return resolved.moved_at > self.moment or (is_touched and _contradicts(access, state.info))

    def written_meanwhile(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if written_since(path, self.moment)]

    def may_be_harmless(self, state: PathState) -> bool:
        """A formatter that we cannot see rewrites a file; a hard link to one comes and goes."""
        return not self._exact or (state.info is not None and state.info.st_mtime_ns <= self.moment)

    def differs(self, input_: Input) -> bool:
        now = self._resolution.fingerprints[input_]
        return self._baseline.fingerprints.get(input_, now) != now

    def came_or_went(self, input_: Input) -> set[str]:
        before = self._baseline.names.get(input_, {})
        return KINDS[input_.kind].came_or_went(input_, before, self.index.names(input_))

    def note_path(self, input_: Input) -> None:
        restored = self.knew(input_) and not self.differs(input_)
        if access := self.access(input_):
            # The run may have read a save, and then written the file back to what it was before.
            restored &= (access.modified_at or 0) <= self.moment
        if not (restored and self._is_own(input_.path)):
            self.note([input_.path])

    def note(self, paths: Collection[str]) -> None:
        for path in paths:
            (self.races.own if self._is_own(path) else self.races.changed).add(path)

    def _is_own(self, path: str) -> bool:
        if path in self.writes or path in self._baseline.outputs:
            return True
        if path in (self._baseline.process_writes or ()):
            return True
        if self._resolution.named.is_told_to_write(path):
            return True
        if self._carried is None:
            self._carried = carried_along(self._index, self.writes, self.moment)
        return path in self._carried


def _was_only_restamped(path: str, baseline: InputBaseline) -> bool:
    """Whether each change to it since the run began came just as the run set its times."""
    explained_until = baseline.moment
    for before, at in list(baseline.restamps.get(path, ())):
        if before > explained_until:
            return False
        explained_until = at + LONGEST_FINE_TICK
    return path in baseline.restamps and not written_since(path, explained_until)


def carried_along(index: InputIndex, writes: Iterable[str], moment: int) -> set[str]:
    """The inputs below what a run moved, which it changed without naming them.

    A file has some too: pytest looks for `pyvenv.cfg` in every entry of a folder.
    """
    tops = (path for path in writes if index.paths_below([path]) and not _is_refilled(path, moment))
    return {path for path in index.paths_below(tops) if not written_since(path, moment)}


def _is_refilled(path: str, moment: int) -> bool:
    """A folder whose own entries have changed, which a move leaves alone."""
    try:
        info = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(info.st_mode) and info.st_mtime_ns > moment


def written_since(path: str, moment: int) -> bool:
    try:
        return latest_change(os.lstat(path), time.time_ns()) > moment
    except OSError:
        return False


def _contradicts(access: Access, info: Info | None) -> bool:
    """Whether the run saw something other than what is there now."""
    if access.found is None:
        return False
    if info is None or not access.found:
        return access.found != (info is not None)
    replaced = access.kind != "presence" and access.inode not in (None, info.st_ino)
    return replaced or access.mode not in (None, info.st_mode)
