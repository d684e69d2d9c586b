"""The present fingerprint of every input that some check depends on.

All of it is blocking I/O, and none of it is thread-safe: one task calls it, in a worker thread.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from eb_daemon.inputs import globs
from eb_daemon.inputs.content import digest
from eb_daemon.inputs.environment import variable_fingerprint
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.sighting import Sighting
from eb_daemon.inputs.tree import Tree
from eb_daemon.model.record import Input

# Installed software rarely changes and has many folders: the periodic sweep covers it.
_NOT_WORTH_A_WATCH = re.compile(r"/(?:site-packages|node_modules|\.git/objects)/")
_SYSTEM = re.compile(r"^/(?:tmp|run|var)?$|^/(?:usr|lib\w*|s?bin|etc)(?:/|$)|/lib/python3")


@dataclass(slots=True)
class _Tracked:
    fingerprint: str = ""
    owners: set[str] = field(default_factory=set)
    anchors: tuple[str, ...] = ()
    """The paths whose sightings the fingerprint is made from."""
    matches: tuple[str, ...] = ()


@dataclass
class Changes:
    by_owner: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each check with an input that differs, the paths behind that."""
    outputs: set[str] = field(default_factory=set)
    """Changed files that the fallback leaves out."""


class Ledger:
    def __init__(self, ignore: Ignore, environment: Mapping[str, str]) -> None:
        self.ignore = ignore
        self.project = Input("project", ignore.root)
        self.outputs: frozenset[str] = frozenset()
        self._environment = environment
        self._tracked: dict[Input, _Tracked] = {}
        self._owned: dict[str, Collection[Input]] = {}
        self._sightings: dict[str, Sighting] = {}
        self._below: dict[str, set[str]] = {}
        """Each folder's children that are, or lead to, a sighting."""
        self._tree: Tree | None = None
        self._version = 0

    def fingerprint(self, input_: Input) -> str:
        """As of the last look. Does no I/O."""
        return self._tracked[input_].fingerprint

    def matches(self, glob: Input) -> tuple[str, ...]:
        return self._tracked[glob].matches

    def sightings(self, input_: Input) -> list[Sighting]:
        return [self._sightings[path] for path in self._tracked[input_].anchors]

    def anchors(self, inputs: Iterable[Input]) -> set[str]:
        return {path for i in inputs if i in self._tracked for path in self._tracked[i].anchors}

    @property
    def tree(self) -> Tree:
        """Built when the first inexact check needs it."""
        if self._tree is None:
            self._tree = Tree(self.ignore)
            self._version += 1
        return self._tree

    def track(self, owner: str, inputs: Collection[Input]) -> None:
        """Replace the inputs that are tracked for `owner`."""
        for input_ in inputs:
            if input_ not in self._tracked:
                self._tracked[input_] = _Tracked()
                self._measure(input_)
            self._tracked[input_].owners.add(owner)
        for input_ in set(self._owned.pop(owner, ())).difference(inputs):
            tracked = self._tracked[input_]
            tracked.owners.remove(owner)
            if not tracked.owners:
                self._anchor(input_, tracked, ())
                del self._tracked[input_]
        if inputs:
            self._owned[owner] = inputs

    def configure(self, ignore: Ignore, outputs: frozenset[str], changes: Changes) -> None:
        if ignore != self.ignore:
            self._tree = None
        elif outputs == self.outputs:
            return
        differing = set(outputs ^ self.outputs)
        self.ignore, self.outputs = ignore, outputs
        if self.project in self._tracked:
            self._remeasure(self.project, differing or {ignore.root}, changes)

    def look(self, hints: Collection[str] | None, changes: Changes) -> None:
        """Catch up with the hinted paths, all below them and their folders, or with everything."""
        self.look_at(self._sightings if hints is None else self._around(hints), changes)
        if self._tree is not None:
            self._note_in_tree(self._tree.look(hints), changes)

    def scout(self) -> set[str] | None:
        """The slow part of a look at everything. Unlike the rest, it is safe in any thread."""
        tree = self._tree
        return tree.stirred_folders() if tree else None

    def look_after(self, scouted: set[str] | None, changes: Changes) -> None:
        """Look at everything, with the help of what `scout` returned a moment ago."""
        if scouted is None or self._tree is None:
            self.look(None, changes)
        else:
            self.look_at(self._sightings, changes)
            self._note_in_tree(self._tree.look_in(scouted), changes)

    def look_at(self, paths: Iterable[str], changes: Changes) -> None:
        sightings = self._sightings
        stirred = [s for path in paths if (s := sightings.get(path)) and s.refresh()]
        for input_, path in {i: s.path for s in stirred for i in s.inputs}.items():
            named = path if input_.kind == "glob" else input_.path
            self._remeasure(input_, {named}, changes)

    def rest(self) -> None:
        """Drop what is kept only for runs in progress."""
        if self._tree is not None:
            self._tree.forget_removals()
            if self.project not in self._tracked:
                self._tree = None
                self._version += 1

    @property
    def folders_version(self) -> tuple[int, int]:
        return self._version, self._tree.folders_version if self._tree else 0

    def folders(self) -> set[str]:
        """Where a watcher should listen. Some of them may not exist."""
        inside = self.ignore.root + "/"
        folders = set(self._tree.folders if self._tree else ())
        for path, sighting in self._sightings.items():
            if any(input_.kind in ("listing", "module", "glob") for input_ in sighting.inputs):
                folders.add(path)
            elif stat.S_ISREG(sighting.mode):
                folders.add(os.path.dirname(path))
        folders.update(folder for folder in self._below if folder.startswith(inside))
        return {
            folder
            for folder in folders
            if not _NOT_WORTH_A_WATCH.search(folder)
            and (folder.startswith(inside) or not _SYSTEM.search(folder))
        }

    def _note_in_tree(self, changed: set[str], changes: Changes) -> None:
        changes.outputs |= changed & self.outputs
        if changed and self.project in self._tracked:
            self._remeasure(self.project, changed - self.outputs, changes)

    def _around(self, hints: Collection[str]) -> set[str]:
        paths = list(hints)
        for path in paths:
            paths += self._below.get(path, ())
        return {*paths, *map(os.path.dirname, hints)}

    def _remeasure(self, input_: Input, paths: set[str], changes: Changes) -> None:
        tracked = self._tracked[input_]
        fingerprint, matches = tracked.fingerprint, tracked.matches
        self._measure(input_)
        if tracked.fingerprint == fingerprint:
            return
        for owner in tracked.owners:
            changes.by_owner[owner] |= set(matches).symmetric_difference(tracked.matches) or paths

    def _measure(self, input_: Input) -> None:
        tracked = self._tracked[input_]
        kind, path = input_
        anchors: set[str] = set()

        def see(path: str) -> Sighting:
            anchors.add(path)
            if path not in self._sightings:
                self._sightings[path] = Sighting(path)
                self._index(path)
            return self._sightings[path]

        def entries(folder: str) -> Mapping[str, str]:
            sighting = see(folder)
            if stat.S_ISLNK(sighting.mode):
                sighting = see(os.path.realpath(folder))
            return {} if sighting.path == self.ignore.results else sighting.entries()

        match kind:
            case "content":
                tracked.fingerprint = see(path).content()
            case "presence":
                tracked.fingerprint = see(path).presence()
            case "stat":
                tracked.fingerprint = see(path).size_and_time()
            case "listing":
                tracked.fingerprint = see(path).listing()
            case "module":
                folder, name = os.path.split(path)
                files = "/".join(see(folder).module_files(name))
                tracked.fingerprint = files and digest(os.fsencode(files))
            case "glob":
                tracked.matches = tuple(globs.expand(self.ignore.root, path, entries))
                tracked.fingerprint = digest(os.fsencode("\0".join(tracked.matches)))
            case "project":
                tracked.fingerprint = self.tree.fingerprint(self.outputs)
            case "environment":
                tracked.fingerprint = variable_fingerprint(path, self._environment)
        self._anchor(input_, tracked, anchors)

    def _anchor(self, input_: Input, tracked: _Tracked, anchors: Collection[str]) -> None:
        for path in anchors:
            self._sightings[path].inputs.add(input_)
        for path in tracked.anchors:
            if path not in anchors:
                self._sightings[path].inputs.remove(input_)
                if not self._sightings[path].inputs:
                    del self._sightings[path]
                    self._unindex(path)
        tracked.anchors = tuple(anchors)

    def _index(self, path: str) -> None:
        if stat.S_ISDIR(self._sightings[path].mode):
            self._version += 1
        while (parent := os.path.dirname(path)) != path:
            if parent in self._below:
                self._below[parent].add(path)
                return
            self._below[parent] = {path}
            self._version += 1
            path = parent

    def _unindex(self, path: str) -> None:
        while path not in self._sightings and path not in self._below and path != "/":
            parent = os.path.dirname(path)
            self._below[parent].discard(path)
            if not self._below[parent]:
                del self._below[parent]
            path = parent
