"""Finds the inputs that changed while a run was using them."""

import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from eb_daemon.fs import git, globs
from eb_daemon.fs.listing import has_names
from eb_daemon.fs.stat import Info, latest_change
from eb_daemon.inputs.baseline import InputBaseline
from eb_daemon.inputs.index import InputIndex, differing_names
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
        if input_.kind == "project":
            finder.check_project(input_)
        elif input_.kind == "glob":
            finder.check_glob(input_)
        elif input_.kind not in ("environment", "call"):  # A call knows what its run saw.
            finder.check_path(input_)
    races = finder.races
    races.rewritten -= races.changed
    if not exact:
        races.outputs = {path for path in baseline.outputs if written_since(path, baseline.moment)}
    return races


class _RaceFinder:
    def __init__(
        self, index: InputIndex, baseline: InputBaseline, resolution: Resolution, exact: bool
    ) -> None:
        self.races = Races()
        self._index, self._baseline, self._resolution = index, baseline, resolution
        self._moment, self._exact = baseline.moment, exact
        self._carried: set[str] | None = None

    def check_project(self, input_: Input) -> None:
        index, writes = self._index, self._resolution.writes
        is_ignored = globs.matcher(index.ignore.root, input_.ignore)
        for path, differs in index.tree.touched_since(self._moment).items():
            if path in index.outputs or is_ignored(path):
                continue
            if differs:
                self._note([path])
            elif path not in writes:
                # A temporary file has another name in each run, but the same folder.
                while not os.path.lexists(path):
                    path = os.path.dirname(path)
                self.races.rewritten.add(path)

    def check_glob(self, input_: Input) -> None:
        if self._differs(input_):
            self._note(self._came_or_went(input_))
        elif input_ in self._resolution.named.globs and input_ not in self._baseline.fingerprints:
            # With no earlier listing, a folder's time is the only sign that a match was removed.
            states = self._index.path_states(input_)
            touched = {state.path for state in states if state.changed_at > self._moment}
            self.races.rewritten |= touched - self._resolution.written_folders

    def check_path(self, input_: Input) -> None:
        (state,) = self._index.path_states(input_)
        touched, differs = state.changed_at > self._moment, self._differs(input_)
        known = input_ in self._baseline.fingerprints
        source = self._resolution.sources[input_]
        if source is not None:
            access, resolved = source
            if resolved.moved_at > self._moment or (
                (touched or resolved.entries_changed_at > self._moment)
                and _contradicts(access, state.info)
            ):
                self._note_path(input_)
                return
        if not (touched or differs):
            return

        if input_.kind == "module":
            files = self._came_or_went(input_)
            self._note(files if known else [f for f in files if written_since(f, self._moment)])
        elif input_.kind == "listing":
            self._check_listing(input_, known)
        elif differs or stat.S_ISLNK(state.mode):
            self._note_path(input_)
        elif input_.kind == "presence" or not stat.S_ISREG(state.mode):
            # Only where nothing says what the run found there.
            unseen = source is None or source[0].found is None
            if unseen and not known and not stat.S_ISDIR(state.mode):
                self._note_path(input_)
        elif known and git.is_index(input_.path):
            pass  # Git replaces it whole, so no reader sees a part.
        elif known and self._may_be_harmless(state):
            if input_.path not in self._resolution.writes:
                self.races.rewritten.add(input_.path)
        else:
            self._note_path(input_)

    def _check_listing(self, input_: Input, known: bool) -> None:
        folder, entries = input_.path, self._came_or_went(input_)
        wrote_there = folder in self._resolution.written_folders
        if known and self._differs(input_):
            self._note(entries or [folder])
        elif known:
            if not wrote_there:  # An entry came and went.
                self.races.rewritten.add(folder)
        elif wrote_there:
            made = [path for path in entries if path in self._resolution.writes]
            source = self._resolution.sources[input_]
            # A folder that has gained only the run's caches is still what the run saw.
            if made or not (source and has_names(folder, source[0].names)):
                self.races.own.update(made or [folder])
        else:
            self._note([p for p in entries if written_since(p, self._moment)] or [folder])

    def _may_be_harmless(self, state: PathState) -> bool:
        """A formatter that we cannot see rewrites a file; `git clone` makes a hard link to one."""
        return not self._exact or (
            state.info is not None and state.info.st_mtime_ns <= self._moment
        )

    def _differs(self, input_: Input) -> bool:
        now = self._resolution.fingerprints[input_]
        return self._baseline.fingerprints.get(input_, now) != now

    def _came_or_went(self, input_: Input) -> set[str]:
        before = self._baseline.names.get(input_, {})
        return differing_names(input_, before, self._index.names(input_))

    def _note_path(self, input_: Input) -> None:
        restored = input_ in self._baseline.fingerprints and not self._differs(input_)
        if source := self._resolution.sources[input_]:
            # The run may have read a save, and then written the file back to what it was before.
            restored &= (source[0].modified_at or 0) <= self._moment
        if not (restored and self._is_own(input_.path)):
            self._note([input_.path])

    def _note(self, paths: Collection[str]) -> None:
        for path in paths:
            (self.races.own if self._is_own(path) else self.races.changed).add(path)

    def _is_own(self, path: str) -> bool:
        if path in self._resolution.writes or path in self._baseline.outputs:
            return True
        if self._resolution.named.is_told_to_write(path):
            return True
        if self._carried is None:
            self._carried = carried_along(self._index, self._resolution.writes, self._moment)
        return path in self._carried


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
