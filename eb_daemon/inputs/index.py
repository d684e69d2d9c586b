"""The present fingerprint of every input that some check depends on.

All of it is blocking I/O, and none of it is thread-safe: one task calls it, in a worker thread.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import filterfalse
from typing import TYPE_CHECKING

from eb_daemon.fs import git, globs
from eb_daemon.inputs.few import added, removed
from eb_daemon.inputs.git_hook import as_outside_hooks, index_stand_in
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.inputs.kinds.base import Reading
from eb_daemon.inputs.owners import Owners
from eb_daemon.inputs.path_state import PathState
from eb_daemon.inputs.tree import Tree
from eb_daemon.model.calls import Comparison
from eb_daemon.model.interned import InternedMap, Part
from eb_daemon.model.record import HOLDS, Input

if TYPE_CHECKING:
    from eb_daemon.inputs.call_index import CallIndex

_ANY_CALL = Input("call", "")
"""Stands for all calls in `PathState.inputs`. The `CallIndex` knows which of them looked there."""

# Installed software rarely changes and has many folders: the periodic sweep covers it.
_NOT_WORTH_A_WATCH = re.compile(r"/(?:site-packages|node_modules|\.git/objects)/")
_SYSTEM = re.compile(r"^/(?:tmp|run|var)?$|^/(?:usr|lib\w*|s?bin|etc)(?:/|$)|/lib/python3")
_UNCHANGED = Comparison()
_UNREAD = Reading()
_NOBODY = ""


@dataclass(slots=True)
class _Tracked:
    reading: Reading = _UNREAD
    anchors: tuple[str, ...] = ()
    """The paths whose states the fingerprint is made from."""
    comparison: Comparison = _UNCHANGED


@dataclass
class Changes:
    by_owner: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each check with an input that differs, the paths behind that."""
    by_input: dict[Input, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The same for each input but a judge's calls."""
    outputs: set[str] = field(default_factory=set)
    """Changed files that the fallback leaves out."""
    moved: set[str] = field(default_factory=set)
    """Judges that saw lines which now have other numbers."""


class InputIndex:
    def __init__(self, ignore: Ignore, environment: Mapping[str, str]) -> None:
        self.ignore = ignore
        self.outputs: frozenset[str] = frozenset()
        self.owes_sweep = False
        """A run may have written files unseen that have not been refreshed since."""
        self.stand_in = index_stand_in(ignore.root, environment)
        self._environment = environment
        self.variables = as_outside_hooks(ignore.root, environment)
        self._tracked: dict[Input, _Tracked] = {}
        self._projects: set[Input] = set()
        """The tracked inputs of kind `project`: one for each `ignore` among the inexact checks."""
        self._listers: set[Input] = set()
        """The tracked inputs that list folders."""
        self._owners = Owners()
        self._changes = 0
        """How often a fingerprint has changed."""
        self._states: dict[str, PathState] = {}
        self._below: dict[str, set[str]] = {}
        """Each folder's children that are, or lead to, a path with a state."""
        self._tree: Tree | None = None
        self._version = 0

    def fingerprint(self, input_: Input) -> str:
        """As of the last refresh. Does no I/O."""
        return self._tracked[input_].reading.fingerprint

    def portable_fingerprint(self, input_: Input) -> str:
        """As it is in every checkout. For `stat`, the content may have to be read."""
        return KINDS[input_.kind].portable(input_, self)

    def tracks(self, input_: Input) -> bool:
        return input_ in self._tracked

    def tracked_for(self, owner: str) -> Collection[Input]:
        return self._owners.inputs_of(owner)

    def differing(self, recorded: Mapping[Input, str]) -> list[Input]:
        """Those of a record's inputs, all tracked, that have another fingerprint now. Does no I/O.

        What many records share is compared once.
        """
        found: list[Input] = []
        for part in InternedMap.of(recorded).parts:
            found += self.differing_in(part)
        return found

    def differing_in(self, part: Part[Input]) -> list[Input]:
        holding = self._owners.holding(part)
        if holding is None or len(holding.owners) == 1:
            return self._differing_in(part)
        if holding.compared is None or holding.compared[0] != self._changes:
            holding.compared = self._changes, self._differing_in(part)
        return holding.compared[1]

    def tracks_all_of(self, part: Part[Input]) -> bool:
        """False may only mean that no owner has this very part."""
        return self._owners.holding(part) is not None

    @property
    def has_fallback(self) -> bool:
        return bool(self._projects)

    def _differing_in(self, part: Part[Input]) -> list[Input]:
        tracked = self._tracked
        return [each for each, then in part.items if tracked[each].reading.fingerprint != then]

    def fingerprint_if_tracked(self, input_: Input) -> str | None:
        """Safe in any thread."""
        return tracked.reading.fingerprint if (tracked := self._tracked.get(input_)) else None

    def names(self, input_: Input) -> Mapping[str, str]:
        """A listing's entries, the files that a module could be, or a glob's matches."""
        return self._tracked[input_].reading.names

    def comparison(self, input_: Input) -> Comparison:
        """How a call's answer has changed, as of the last refresh. Safe in any thread."""
        return tracked.comparison if (tracked := self._tracked.get(input_)) else _UNCHANGED

    def paths_behind(self, input_: Input) -> set[str]:
        """What to name as changed when `input_` has. For a search, that is not its whole folder."""
        paths = (f"{self.ignore.root}/{path}" for path in self.comparison(input_).paths)
        return set(map(os.path.normpath, paths)) or {input_.path}

    def paths_below(self, tops: Iterable[str]) -> list[str]:
        """Those that inputs are made from. They need not exist."""
        paths = [path for top in tops for path in self._below.get(top, ())]
        for path in paths:
            paths += self._below.get(path, ())
        return paths

    def path_states(self, input_: Input) -> list[PathState]:
        return [self._states[path] for path in self._tracked[input_].anchors]

    @property
    def tree(self) -> Tree:
        """Built when the first inexact check needs it."""
        if self._tree is None:
            self._tree = Tree(self.ignore)
            self._version += 1
        return self._tree

    def track(self, owner: str, inputs: Collection[Input]) -> None:
        """Replace the inputs that are tracked for `owner`. A record's cost only what is new."""
        parts = self._owners.parts_for(owner, inputs)
        new = {input_: _Tracked() for input_ in self._owners.unowned(parts)}
        self._tracked |= new
        orphans = self._owners.assign(owner, parts)
        for input_ in new:
            if input_.kind == "project":
                self._projects.add(input_)
            elif KINDS[input_.kind].lists_folders:
                self._listers.add(input_)
            self._measure(input_)
        if calls := [input_ for input_ in new if input_.call]:
            self._note_answers(self._calls.add(calls), Changes())
        for input_ in orphans:
            self._anchor(input_, self._tracked.pop(input_), ())
            self._projects.discard(input_)
            self._listers.discard(input_)
            if input_.call:
                self._calls.remove(input_)

    def track_all(self, inputs_by_owner: Mapping[str, Collection[Input]]) -> None:
        """`track` for each, but with one pass over the files for all their searches."""
        parts = {p for each in inputs_by_owner.items() for p in self._owners.parts_for(*each)}
        self.track(_NOBODY, [input_ for part in parts for input_ in part if input_.call])
        for owner, inputs in inputs_by_owner.items():
            self.track(owner, inputs)
        self.track(_NOBODY, ())

    def configure(self, ignore: Ignore, outputs: frozenset[str], changes: Changes) -> None:
        if ignore != self.ignore:
            self._tree = None
        elif outputs == self.outputs:
            return
        differing, results = set(outputs ^ self.outputs), self.ignore.results
        self.ignore, self.outputs = ignore, outputs
        if ignore.results != results and "_calls" in vars(self):
            calls = [input_ for input_ in self._tracked if input_.call]
            for input_ in calls:
                self._calls.remove(input_)
            del self._calls
            self._note_answers(self._calls.add(calls), changes)
        for project in list(self._projects):
            self._remeasure(project, differing or {ignore.root}, changes)

    def refresh(self, dirty: Collection[str] | None, changes: Changes) -> None:
        """Take in the dirty paths, all below them and their folders; with `None`, everything."""
        if dirty is None:
            self.owes_sweep = False
            self._take_in(list(filter(PathState.refresh, self._states.values())), changes)
        else:
            self._refresh_around(dirty, changes)
        if self._tree is not None:
            self._note_in_tree(self._tree.refresh(dirty), changes)

    def refresh_inputs(self, inputs: Iterable[Input], changes: Changes) -> None:
        """Those of them that are tracked, but for the project's files as a whole."""
        inputs = list(inputs)
        paths = {p for each in filter(None, map(self._tracked.get, inputs)) for p in each.anchors}
        if any(input_.call for input_ in inputs):
            paths.update(self._calls.paths)
        self._take_in(self._refreshed(paths), changes)

    def find_dirty_dirs(self) -> set[str] | None:
        """The slow part of refreshing everything. Unlike the rest, it is safe in any thread."""
        tree = self._tree
        return tree.find_dirty_dirs() if tree else None

    def refresh_all(
        self, dirty_dirs: set[str] | None, changes: Changes, but: Iterable[Input] = ()
    ) -> None:
        """Refresh everything, with the help of what `find_dirty_dirs` returned a moment ago.

        The files that the globs in `but` match are left until `owes_sweep` is acted on.
        """
        paths: Collection[str] = self._states.keys()
        for tracked in filter(None, map(self._tracked.get, but)):
            paths = [*filterfalse(tracked.reading.names.__contains__, paths)]
        self.owes_sweep = len(paths) < len(self._states)
        self._take_in(self._refreshed(paths), changes)
        if tree := self._tree:
            changed = tree.refresh(None) if dirty_dirs is None else tree.refresh_folders(dirty_dirs)
            self._note_in_tree(changed, changes)

    def tracked_by_git(self, paths: Collection[str]) -> set[str]:
        inner = self._tree.work_trees if self._tree else ()
        return git.tracked_among(paths, {*git.work_trees_around(self.ignore.root), *inner})

    def _refreshed(self, paths: Iterable[str]) -> list[PathState]:
        return [state for path in paths if (state := self._states.get(path)) and state.refresh()]

    def _take_in(self, dirty: Collection[PathState], changes: Changes) -> None:
        inputs = {input_: state.path for state in dirty for input_ in state.inputs}
        if inputs.pop(_ANY_CALL, None):
            self._note_answers(self._calls.refresh(dirty), changes)
        for input_, path in inputs.items():
            self._remeasure(input_, {path}, changes)

    @cached_property
    def _calls(self) -> "CallIndex":
        """Made for the first judge, so that other projects never import the tools."""
        from eb_daemon.inputs.call_index import CallIndex

        def hold(path: str) -> PathState:
            state = self._state_of(path)
            state.inputs = added(state.inputs, _ANY_CALL)
            self._version += stat.S_ISDIR(state.mode)
            return state

        release = partial(self._release, _ANY_CALL)
        return CallIndex(self.ignore.root, self.ignore.results, self._environment, hold, release)

    def _note_answers(self, comparisons: Mapping[Input, Comparison], changes: Changes) -> None:
        for input_, comparison in comparisons.items():
            tracked = self._tracked[input_]
            if comparison.moves != tracked.comparison.moves:
                changes.moved.update(self._owners.of(input_))
            before, tracked.comparison = self.paths_behind(input_), comparison
            fingerprint = f"changed {comparison.digest}" if comparison.difference else HOLDS
            if fingerprint != tracked.reading.fingerprint:
                tracked.reading = Reading(fingerprint)
                self._changes += 1
                for owner in self._owners.of(input_):
                    changes.by_owner[owner] |= self.paths_behind(input_) if fingerprint else before

    def release(self) -> None:
        """Drop what is kept only for runs in progress."""
        if "_calls" in vars(self):
            self._calls.drop_cache()
        if self._tree is not None:
            self._tree.forget_history()
            if not self._projects:
                self._tree = None
                self._version += 1

    @property
    def folders_version(self) -> tuple[int, int]:
        return self._version, self._tree.folders_version if self._tree else 0

    def folders(self) -> set[str]:
        """Where a watcher should listen. Some of them may not exist."""
        inside = self.ignore.root + "/"
        states, folders = self._states, set(self._tree.folders if self._tree else ())
        folders.update(path for each in self._listers for path in self._tracked[each].anchors)
        if "_calls" in vars(self):
            folders.update(path for path in self._calls.paths if stat.S_ISDIR(states[path].mode))
        for folder, children in self._below.items():
            files = (
                path for path in children if path in states and stat.S_ISREG(states[path].mode)
            )
            if folder.startswith(inside) or any(files):
                folders.add(folder)
        return {
            folder
            for folder in folders
            if not _NOT_WORTH_A_WATCH.search(folder)
            and (folder.startswith(inside) or not _SYSTEM.search(folder))
        }

    def _note_in_tree(self, changed: set[str], changes: Changes) -> None:
        changes.outputs |= changed & self.outputs
        for project in list(self._projects) if changed else ():
            is_ignored = globs.matcher(self.ignore.root, project.ignore)
            self._remeasure(
                project, {p for p in changed - self.outputs if not is_ignored(p)}, changes
            )

    def _refresh_around(self, dirty: Collection[str], changes: Changes) -> None:
        paths, names = {*dirty, *self.paths_below(dirty)}, defaultdict(list)
        for folder, name in map(os.path.split, dirty):
            if folder in self._states and folder not in paths:
                names[folder].append(name)
        folders = (self._states[folder] for folder in names)
        touched = [state for state in folders if state.refresh_entries(names[state.path])]
        self._take_in([*self._refreshed(paths), *touched], changes)

    def _remeasure(self, input_: Input, paths: set[str], changes: Changes) -> None:
        old, new = self._tracked[input_].reading, self._measure(input_)
        if new.fingerprint == old.fingerprint:
            return
        paths = KINDS[input_.kind].came_or_went(input_, old.names, new.names) or paths
        changes.by_input[input_] |= paths
        self._changes += 1
        for owner in self._owners.of(input_):
            changes.by_owner[owner] |= paths

    def _measure(self, input_: Input) -> Reading:
        tracked = self._tracked[input_]
        anchors: set[str] = set()

        def see(path: str) -> PathState:
            anchors.add(path)
            return self._state_of(path)

        tracked.reading = KINDS[input_.kind].measure(input_, tracked.reading, self, see)
        self._anchor(input_, tracked, anchors)
        return tracked.reading

    def _anchor(self, input_: Input, tracked: _Tracked, anchors: Collection[str]) -> None:
        for path in anchors:
            state = self._states[path]
            state.inputs = added(state.inputs, input_)
        for path in tracked.anchors:
            if path not in anchors:
                self._release(input_, path)
        tracked.anchors = tuple(anchors)

    def _state_of(self, path: str) -> PathState:
        if path not in self._states:
            self._states[path] = PathState(path)
            self._index(path)
        return self._states[path]

    def _release(self, input_: Input, path: str) -> None:
        state = self._states[path]
        state.inputs = removed(state.inputs, input_)
        if not state.inputs:
            del self._states[path]
            self._unindex(path)

    def _index(self, path: str) -> None:
        if stat.S_ISDIR(self._states[path].mode):
            self._version += 1
        while (parent := os.path.dirname(path)) != path:
            if parent in self._below:
                self._below[parent].add(path)
                return
            self._below[parent] = {path}
            self._version += 1
            path = parent

    def _unindex(self, path: str) -> None:
        while path not in self._states and path not in self._below and path != "/":
            parent = os.path.dirname(path)
            self._below[parent].discard(path)
            if not self._below[parent]:
                del self._below[parent]
            path = parent
