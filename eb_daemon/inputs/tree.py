"""One fingerprint for all the project's files, kept up to date at the cost of what changed."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from typing import NamedTuple

from eb_daemon.fs import globs
from eb_daemon.fs.listing import FOLDER, LINK, list_folder
from eb_daemon.fs.stat import is_racy, latest_change, signature
from eb_daemon.inputs.content import content_fingerprint
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.node_modules import PACKAGE_SIGNS
from eb_daemon.inputs.path_dependencies import MANIFESTS

# An ordinary `open` would send our own watcher an event for each folder.
_UNANNOUNCED = getattr(os, "O_PATH", os.O_RDONLY)


class _File(NamedTuple):
    signature: int
    """Hashed, to save memory on large trees."""
    racy: bool
    share: int
    """Its part of the tree's fingerprint, which is the XOR of all shares."""
    changed_at: int
    pyc_stamp: int
    """For a module, what a `.pyc` records of its source to tell whether it is out of date."""


@dataclass(slots=True)
class _Folder:
    signature: int | None = None
    """`None` while it cannot be relied on."""
    files: dict[str, _File] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    outside: bool = False
    """It is reached through a link that leads out of the project. Links in it are not followed."""


class Tree:
    def __init__(self, ignore: Ignore) -> None:
        self.ignore = ignore
        self.folders: dict[str, _Folder] = {ignore.root: _Folder()}
        self.folders_version = 0
        self.work_trees: set[str] = set()
        self.packages: set[str] = set()
        """The folders that have a `package.json` or a `node_modules`."""
        self._manifests: dict[str, set[str]] = {}
        self._totals: dict[tuple[str, ...], int] = {}
        """For each `ignore` that has been asked for, the XOR of the shares that it leaves in."""
        self._came_or_went: dict[str, int] = {}
        self._history: list[tuple[int, str, int]] = []
        """When a path was found to differ, and its share until then."""
        self._changed: set[str] = set()
        self._built_at = 0
        self._refresh_below(ignore.root)
        self._built_at = time.time_ns()

    def fingerprint(self, outputs: Iterable[str], ignore: tuple[str, ...] = ()) -> str:
        """Of all the files but `outputs` and those that the globs in `ignore` cover."""
        is_ignored = globs.matcher(self.ignore.root, ignore)
        if ignore not in self._totals:
            shares = (share for path, share in self._shares() if not is_ignored(path))
            self._totals[ignore] = reduce(xor, shares, 0)
        total = self._totals[ignore]
        for path in outputs:
            if not is_ignored(path):
                # Left out is not the same as missing: a run that knew of no output must not hold.
                total ^= self._share_of(path) ^ _share(f"output {path}")
        return f"{total:064x}"

    def refresh(self, dirty: Collection[str] | None) -> set[str]:
        """Take in the dirty paths, or with `None` everything. Returns the paths that differ."""
        if dirty is None:
            return self.refresh_folders(self.find_dirty_dirs())
        self._changed = set()
        for path in self.folders.keys() & dirty:
            self._refresh_below(path)
        return self._changed | self.refresh_folders(set(map(os.path.dirname, dirty)))

    def refresh_folders(self, folders: Iterable[str]) -> set[str]:
        """Take in what is directly in these folders, and the folders that are new there."""
        self._changed = set()
        for path in sorted(folders):
            self._refresh_below(path, deep=False)
        return self._changed

    def find_dirty_dirs(self) -> set[str]:
        """Where anything may have changed. It only reads, so any thread may call it at any time."""
        return {path for path, folder in self.folders.copy().items() if _is_dirty(path, folder)}

    def touched_since(self, moment: int) -> dict[str, bool]:
        """Paths written, made or removed after `moment`, and whether each may now differ."""
        touched = {path for path, at in self._came_or_went.items() if at > moment}
        for path, folder in self.folders.items():
            touched.update(f"{path}/{n}" for n, f in folder.files.items() if f.changed_at > moment)
        if self._built_at > moment:
            # With no earlier listing, a folder's time is the only sign that something was removed.
            explained = set(map(os.path.dirname, touched))
            return dict.fromkeys(touched - explained, True)
        before = {path: share for at, path, share in reversed(self._history) if at > moment}
        return {p: p in before and before[p] != self._share_of(p) for p in touched}

    @property
    def manifests(self) -> list[str]:
        """Those of Cargo and Go."""
        return [f"{path}/{name}" for path, names in self._manifests.items() for name in names]

    def holds(self, path: str) -> bool:
        return self._share_of(path) != 0

    def forget_history(self) -> None:
        """`touched_since` will not be asked about any moment before now."""
        self._came_or_went.clear()
        self._history.clear()

    def _shares(self) -> Iterator[tuple[str, int]]:
        for path, folder in self.folders.items():
            yield path, _share(path)
            yield from ((f"{path}/{name}", file.share) for name, file in folder.files.items())

    def _share_of(self, path: str) -> int:
        if path in self.folders:
            return _share(path)
        parent, name = os.path.split(path)
        folder = self.folders.get(parent)
        return folder.files[name].share if folder and name in folder.files else 0

    def _replace_share(self, path: str, old: int, new: int) -> None:
        """0 is the share of what is not there."""
        if not self._built_at:
            return
        for ignore in self._totals:
            if not globs.matcher(self.ignore.root, ignore)(path):
                self._totals[ignore] ^= old ^ new
        self._changed.add(path)
        self._history.append((time.time_ns(), path, old))

    def _refresh_below(self, top: str, *, deep: bool = True) -> None:
        todo = [(top, 0)]
        while todo:
            path, arrived_at = todo.pop()
            folder = self.folders.get(path)
            if folder is None:
                continue
            known = set() if deep else set(folder.folders)
            arrived_at = max(arrived_at, self._refresh_folder(path, folder, arrived_at))
            todo += ((f"{path}/{name}", arrived_at) for name in folder.folders - known)

    def _refresh_folder(self, path: str, folder: _Folder, arrived_at: int) -> int:
        """Returns when its entries last changed, if they have. What is new came no later."""
        now = time.time_ns()
        try:
            info = os.stat(path, follow_symlinks=folder.outside)
        except OSError:
            return 0  # Its parent's listing removes it.
        names: Collection[str] = folder.files
        moment = 0
        if hash(signature(info)) != folder.signature:
            folder.signature = None if is_racy(info, now) else hash(signature(info))
            moment = max(arrived_at, latest_change(info, now))
            names = self._relist(path, folder, moment)
            if not self._built_at:
                self._came_or_went[path], moment = moment, 0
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
        has_sign = path != self.ignore.root and (".git" in entries or "pyvenv.cfg" in entries)
        if has_sign and self.ignore.entry(path, os.path.basename(path), True):
            # It has only now become what is ignored, which its parent's listing does not show.
            entries, self.folders[os.path.dirname(path)].signature = {}, None
        (self.work_trees.add if ".git" in entries else self.work_trees.discard)(path)
        is_package = any(name in entries for name in PACKAGE_SIGNS)
        (self.packages.add if is_package else self.packages.discard)(path)
        if manifests := MANIFESTS & entries.keys():
            self._manifests[path] = manifests
        else:
            self._manifests.pop(path, None)
        files, folders = set[str](), set[str]()
        links = set()
        for name, kind in entries.items():
            entry = f"{path}/{name}"
            leads_out = kind == LINK and not folder.outside and self._leads_out(entry)
            is_folder = kind == FOLDER or (leads_out and os.path.isdir(entry))
            if not self.ignore.entry(entry, name, is_folder):
                (folders if is_folder else files).add(name)
                if leads_out:
                    links.add(name)
                    folder.signature = None  # Its target can come and go on its own.
        for name in folder.folders & folders:
            if self.folders[f"{path}/{name}"].outside != (folder.outside or name in links):
                folder.folders.remove(name)  # A link has taken a folder's place, or the reverse.
                self._drop_folder(f"{path}/{name}", moment)
        for name in folder.files.keys() - files:
            self._drop_file(path, folder, name, moment)
        for name in folder.folders - folders:
            self._drop_folder(f"{path}/{name}", moment)
        for name in folders - folder.folders:
            self.folders[f"{path}/{name}"] = _Folder(outside=folder.outside or name in links)
            self._note_folder(f"{path}/{name}", moment, present=True)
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
        relative = path.removeprefix(self.ignore.root).lstrip("/")
        share = _share(f"{relative}\0{value}") << 128 | _share(f"{path}\0{info.st_mode}\0{value}")
        pyc_stamp = hash((int(info.st_mtime), info.st_size)) if path.endswith(".py") else 0
        if known is None or share != known.share:
            self._replace_share(path, known.share if known else 0, share)
            changed_at = max(changed_at, moment, latest_change(info, now))
            if known and pyc_stamp and pyc_stamp == known.pyc_stamp:
                # Python goes on using the `.pyc` until we remove it, so for a run that began
                # before we noticed, the module changes now.
                changed_at = max(changed_at, now)
        elif seen == known.signature or (
            info.st_nlink > 1 and info.st_mtime_ns <= known.changed_at
        ):
            changed_at = known.changed_at  # A new hard link moves the ctime too.
        return _File(seen, racy, share, changed_at, pyc_stamp)

    def _drop_file(self, path: str, folder: _Folder, name: str, moment: int) -> None:
        if file := folder.files.pop(name, None):
            self._replace_share(f"{path}/{name}", file.share, 0)
            self._came_or_went[f"{path}/{name}"] = moment

    def _drop_folder(self, top: str, moment: int) -> None:
        todo = [top]
        for path in todo:
            folder = self.folders.pop(path)
            self.work_trees.discard(path)
            self.packages.discard(path)
            self._manifests.pop(path, None)
            self._note_folder(path, moment, present=False)
            for name in list(folder.files):
                self._drop_file(path, folder, name, moment)
            todo += (f"{path}/{name}" for name in folder.folders)

    def _note_folder(self, path: str, moment: int, *, present: bool) -> None:
        share = _share(path)
        self._replace_share(path, *((0, share) if present else (share, 0)))
        if self._built_at:
            self._came_or_went[path] = moment
        self.folders_version += 1

    def _leads_out(self, link: str) -> bool:
        """To somewhere that is neither in the project nor around it."""
        target, root = os.path.realpath(link).rstrip("/") + "/", self.ignore.root + "/"
        return not (target.startswith(root) or root.startswith(target))


def content_part(fingerprint: str) -> str:
    """The half of a tree's fingerprint that is the same in every checkout.

    It is made of files' relative paths and contents. Empty folders, which git does not keep, and
    permissions, which depend on a umask, are only in the other half.
    """
    return fingerprint[:32]


def _is_dirty(path: str, folder: _Folder) -> bool:
    """On a large tree, this loop is most of what `status` costs."""
    try:
        descriptor = os.open(path, _UNANNOUNCED | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return True
    try:
        if hash(signature(os.fstat(descriptor))) != folder.signature:
            return True
        for name, (known, racy, _, _, _) in folder.files.copy().items():
            if racy or hash(signature(os.lstat(name, dir_fd=descriptor))) != known:
                return True
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def _share(text: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()[:16])
