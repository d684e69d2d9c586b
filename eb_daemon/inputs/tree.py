"""One fingerprint for all the project's files, kept up to date at the cost of what changed."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from eb_daemon.inputs.clock import is_racy, latest_change
from eb_daemon.inputs.content import content_fingerprint, signature
from eb_daemon.inputs.folders import FOLDER, list_folder
from eb_daemon.inputs.ignore import Ignore

# An ordinary `open` would send our own watcher an event for each folder.
_UNANNOUNCED = getattr(os, "O_PATH", os.O_RDONLY)


class _File(NamedTuple):
    signature: int
    """Hashed, to save memory on large trees."""
    racy: bool
    share: int
    """Its part of the tree's fingerprint, which is the XOR of all shares."""
    changed_at: int


@dataclass(slots=True)
class _Folder:
    signature: int | None = None
    """`None` while it cannot be relied on."""
    files: dict[str, _File] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)


class Tree:
    def __init__(self, ignore: Ignore) -> None:
        self.ignore = ignore
        self.folders: dict[str, _Folder] = {ignore.root: _Folder()}
        self.folders_version = 0
        self.work_trees: set[str] = set()
        self._total = 0
        self._removed: dict[str, int] = {}
        self._changed: set[str] = set()
        self._look_at(ignore.root, first=True)

    def fingerprint(self, outputs: Iterable[str]) -> str:
        total = self._total
        for path in outputs:
            parent, name = os.path.split(path)
            if (folder := self.folders.get(parent)) and name in folder.files:
                total ^= folder.files[name].share
        return f"{total:032x}"

    def look(self, hints: Collection[str] | None) -> set[str]:
        """Catch up with the hinted paths, or with everything. Returns the paths that differ."""
        if hints is None:
            return self.look_in(self.stirred_folders())
        self._changed = set()
        for path in self.folders.keys() & hints:
            self._look_at(path)
        return self._changed | self.look_in(set(map(os.path.dirname, hints)))

    def look_in(self, folders: Iterable[str]) -> set[str]:
        """Catch up with what is directly in these folders, and with folders that are new there."""
        self._changed = set()
        for path in sorted(folders):
            self._look_at(path, deep=False)
        return self._changed

    def stirred_folders(self) -> set[str]:
        """Where anything may have changed. It only reads, so any thread may call it at any time."""
        return {path for path, folder in self.folders.copy().items() if _is_stirred(path, folder)}

    def touched_since(self, moment: int) -> set[str]:
        """Paths written or removed after `moment`, even if they are as they were."""
        touched = {path for path, at in self._removed.items() if at > moment}
        for path, folder in self.folders.items():
            touched.update(f"{path}/{n}" for n, f in folder.files.items() if f.changed_at > moment)
        return touched

    def forget_removals(self) -> None:
        self._removed.clear()

    def _look_at(self, top: str, *, deep: bool = True, first: bool = False) -> None:
        todo = [(top, 0)]
        while todo:
            path, arrived_at = todo.pop()
            folder = self.folders.get(path)
            if folder is None:
                continue
            known = set() if deep else set(folder.folders)
            arrived_at = max(arrived_at, self._look_in(path, folder, arrived_at, first))
            todo += ((f"{path}/{name}", arrived_at) for name in folder.folders - known)

    def _look_in(self, path: str, folder: _Folder, arrived_at: int, first: bool) -> int:
        """Returns when its entries last changed, if they have. What is new came no later."""
        now = time.time_ns()
        try:
            info = os.lstat(path)
        except OSError:
            return 0  # Its parent's listing removes it.
        names: Collection[str] = folder.files
        moment = 0
        if hash(signature(info)) != folder.signature:
            folder.signature = None if is_racy(info, now) else hash(signature(info))
            moment = max(arrived_at, latest_change(info, now))
            names = self._relist(path, folder, moment)
            if first:
                # With no earlier listing, this is the only sign that something was removed.
                self._removed[path], moment = moment, 0
        for name in list(names):
            known, file_path = folder.files.get(name), f"{path}/{name}"
            try:
                info = os.lstat(file_path)
            except OSError:
                folder.signature = None
                self._drop_file(path, folder, name, now)
                continue
            if known is None or known.racy or known.signature != hash(signature(info)):
                folder.files[name] = self._read(file_path, info, known, moment)
        return moment

    def _relist(self, path: str, folder: _Folder, moment: int) -> set[str]:
        entries = list_folder(path)
        (self.work_trees.add if ".git" in entries else self.work_trees.discard)(path)
        files, folders = set[str](), set[str]()
        for name, kind in entries.items():
            if not self.ignore.entry(f"{path}/{name}", name, kind == FOLDER):
                (folders if kind == FOLDER else files).add(name)
        for name in folder.files.keys() - files:
            self._drop_file(path, folder, name, moment)
        for name in folder.folders - folders:
            self._drop_folder(f"{path}/{name}", moment)
        for name in folders - folder.folders:
            self.folders[f"{path}/{name}"] = _Folder()
            self._toggle_folder(f"{path}/{name}")
        folder.folders = folders
        return files

    def _read(self, path: str, info: os.stat_result, known: _File | None, moment: int) -> _File:
        now = time.time_ns()
        seen, racy, changed_at = hash(signature(info)), is_racy(info, now), latest_change(info, now)
        value = ""
        try:
            if stat.S_ISLNK(info.st_mode):
                racy = True  # Its target can change on its own.
                value = os.readlink(path)
                info = os.stat(path)
            if stat.S_ISREG(info.st_mode):
                value += content_fingerprint(path, info)
                if signature(os.stat(path)) != signature(info):
                    racy, changed_at = True, time.time_ns()
        except OSError:
            racy = True
        share = _share(f"{path}\0{info.st_mode}\0{value}")
        if known is None or share != known.share:
            self._total ^= share ^ (known.share if known else 0)
            self._changed.add(path)
            changed_at = max(changed_at, moment, latest_change(info, now))
        elif seen == known.signature:
            changed_at = known.changed_at
        return _File(seen, racy, share, changed_at)

    def _drop_file(self, path: str, folder: _Folder, name: str, moment: int) -> None:
        if file := folder.files.pop(name, None):
            self._total ^= file.share
            self._changed.add(f"{path}/{name}")
            self._removed[f"{path}/{name}"] = moment

    def _drop_folder(self, top: str, moment: int) -> None:
        todo = [top]
        for path in todo:
            folder = self.folders.pop(path)
            self.work_trees.discard(path)
            self._toggle_folder(path)
            for name in list(folder.files):
                self._drop_file(path, folder, name, moment)
            todo += (f"{path}/{name}" for name in folder.folders)

    def _toggle_folder(self, path: str) -> None:
        self._total ^= _share(path)
        self._changed.add(path)
        self.folders_version += 1


def _is_stirred(path: str, folder: _Folder) -> bool:
    """On a large tree, this loop is most of what `status` costs."""
    try:
        descriptor = os.open(path, _UNANNOUNCED | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return True
    try:
        if hash(signature(os.fstat(descriptor))) != folder.signature:
            return True
        for name, (known, racy, _, _) in folder.files.copy().items():
            if racy or hash(signature(os.lstat(name, dir_fd=descriptor))) != known:
                return True
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def _share(text: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()[:16])
