"""Whether a verdict that came after a baseline is still about the files as they were then.

In doubt it is not: a failure that joined by mistake would never be reported as new. A check's
known inputs are compared by fingerprint. For the others, as in a first run, a file's ctime shows
a write, and only a listing of its folder shows that it came or went.
"""

import os
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.stat import latest_change
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.inputs.tree import Tree
from eb_daemon.model.interned import InternedMap, Part
from eb_daemon.model.record import Input

_MAX_LISTED_NAMES = 5000

Listing = Mapping[str, int]
"""Each entry's inode by its name."""


@dataclass(frozen=True)
class DiskEvidence:
    """What was noted of the disk when a baseline was taken. A restart leaves only `moment`."""

    moment: int
    fingerprints: Mapping[Input, str] = field(default_factory=dict)
    listings: Mapping[str, Listing] = field(default_factory=dict)


def list_top_folders(ignore: Ignore) -> dict[str, Listing]:
    """From the root down, as far as takes a few milliseconds. Blocks."""
    listings: dict[str, Listing] = {}
    folders, room = deque([ignore.root]), _MAX_LISTED_NAMES
    while folders and room > 0:
        entries = _scan(folder := folders.popleft())
        listings[folder] = {entry.name: entry.inode() for entry in entries}
        room -= len(entries) + 10
        inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
        folders += (e.path for e in inner if not ignore.entry(e.path, e.name, True))
    return listings


class ChangeFinder:
    """Compares the disk with the evidence. It blocks, and keeps what it reads, so use it once."""

    def __init__(self, evidence: DiskEvidence, ignore: Ignore) -> None:
        self._evidence, self.ignore = evidence, ignore
        self._now = cache(lambda folder: {entry.name: entry.inode() for entry in _scan(folder)})
        self._parts_unchanged = cache(self._is_unchanged)

    def are_unchanged(self, inputs: Mapping[Input, str]) -> bool:
        """`inputs` are those of a current verdict, with their fingerprints."""
        return all(map(self._parts_unchanged, InternedMap.of(inputs).parts))

    def _is_unchanged(self, part: Part[Input]) -> bool:
        known = self._evidence.fingerprints
        return all(
            known[input_] == fingerprint
            if input_ in known
            else KINDS[input_.kind].is_untouched(input_, self)
            for input_, fingerprint in part.items
        )

    @cached_property
    def touched_in_project(self) -> set[str]:
        return set(Tree(self.ignore).touched_since(self._evidence.moment))

    def has_same_names(self, folder: str, module: str | None = None) -> bool:
        if not self.is_same_entry(folder):
            return False
        if not os.path.lexists(folder) or self.has_old_times(folder):
            return True
        if (then := self._evidence.listings.get(folder)) is None:
            return False
        differing = then.keys() ^ self._now(folder).keys()
        if module is not None:
            return not any(name.partition(".")[0] == module for name in differing)
        return all(is_noise(f"{folder}/{name}") for name in differing)

    def is_same_entry(self, path: str) -> bool:
        """Whether `path` leads to the same file or folder as it did, or to none as it did."""
        folder, name = os.path.split(path)
        if path == self.ignore.root or not name:
            return True
        in_project = path.startswith(self.ignore.root + "/")
        if (in_project or not os.path.lexists(folder)) and not self.is_same_entry(folder):
            return False
        if not os.path.isdir(folder) or self.has_old_times(folder) or self.has_old_times(path):
            return True
        then = self._evidence.listings.get(folder)
        return then is not None and then.get(name) == self._now(folder).get(name)

    def has_old_times(self, path: str) -> bool:
        try:
            return latest_change(os.lstat(path), time.time_ns()) <= self._evidence.moment
        except OSError:
            return False


def _scan(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
