"""Finding check files, and keeping up as folders come and go.

Paths are plain strings throughout: a look at the whole project touches every folder in it.
"""

import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from eb_daemon.fs.exclusions import is_editor_file
from eb_daemon.fs.stat import UNTRUSTED, Signature, signature_at, trusted_signature_at
from eb_daemon.fs.worktrees import is_worktree_pointer
from eb_daemon.paths import HOME

CHECKS_FOLDER = "eval_checks"
_OUR_FOLDERS = tuple(f"/{HOME}/{name}" for name in ("state", "results", "runs"))


@dataclass(slots=True)
class _ScannedFolder:
    holds_checks: bool
    signature: Signature = UNTRUSTED
    searched: bool = True
    folders: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)


class CheckFinder:
    """The folders below `top` in which a check could appear, and the check files in them."""

    def __init__(
        self, top: str, *, holds_checks: bool, excluded: Iterable[str], output_dir: str | None
    ) -> None:
        self.files: set[str] = set()
        self.touched: set[str] = set()
        """Check files that may have come, gone or changed. The reader clears it."""
        self.warnings: dict[str, str] = {}
        """Why a folder is not searched, by its path."""
        self.version = 0
        """Rises when `folders` or `warnings` changes."""
        self._top = top
        self._excluded = frozenset(excluded)
        self.output_dir = output_dir
        self._folders = {
            top: _ScannedFolder(holds_checks or os.path.basename(top) == CHECKS_FOLDER)
        }

    def folders(self) -> Collection[str]:
        return self._folders.keys() - self.warnings.keys()

    def holds_checks(self, folder: str) -> bool:
        return self._folders[folder].holds_checks

    def look_everywhere(self) -> None:
        # Parents come before their children, so a folder that is gone is dropped before its turn.
        for path, folder in list(self._folders.items()):
            if signature_at(path) != folder.signature and self._folders.get(path) is folder:
                self._list(path)

    def look_at(self, path: str) -> None:
        """Take account of one path that was created, changed or removed."""
        if path == self._top or self._top.startswith(path.rstrip("/") + "/"):
            self._look_below(self._top)
            return
        # After `mkdir -p`, the first that we hear of may lie several new folders down.
        parent, name = os.path.split(path)
        while parent not in self._folders:
            if not name:
                return
            path = parent
            parent, name = os.path.split(path)
        folder = self._folders[parent]
        if name == ".git" or not folder.searched:
            self._list(parent)
            return
        try:
            mode = os.lstat(path).st_mode
        except (OSError, ValueError):
            mode = 0
        is_folder = stat.S_ISDIR(mode)
        self._set_file(folder, path, bool(mode) and not is_folder and _is_check(folder, name))
        if is_folder and self._enters(path, name):
            if path not in folder.folders:
                self._add_folder(folder, path)
            self._look_below(path)
        elif path in folder.folders:
            self._drop_folder(folder, path)

    def _look_below(self, top: str) -> None:
        pending = [top]
        while pending:
            path = pending.pop()
            folder = self._folders[path]
            known = set(folder.folders)
            if signature_at(path) != folder.signature:
                self._list(path)
            self.touched |= folder.files
            pending += known & folder.folders

    def _list(self, top: str) -> None:
        """List `top` again, and all the folders below it that are new."""
        pending = [top]
        while pending:
            path = pending.pop()
            folder = self._folders[path]
            folders, files = self._entries(path, folder)
            for file in files ^ folder.files:
                self._set_file(folder, file, file in files)
            for gone in folder.folders - folders:
                self._drop_folder(folder, gone)
            for new in folders - folder.folders:
                self._add_folder(folder, new)
                pending.append(new)

    def _entries(self, path: str, folder: _ScannedFolder) -> tuple[set[str], set[str]]:
        folder.signature = trusted_signature_at(path)
        folder.searched = False
        folders: set[str] = set()
        files: set[str] = set()
        if path != self._top and not is_utf8(os.path.basename(path)):
            self._warn(path, "This folder is not searched for checks: its name is not UTF-8.")
            return folders, files
        warning = None
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    name = entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if self._enters(entry.path, name):
                            folders.add(entry.path)
                    elif name == ".git" and path != self._top:
                        # Writing to that file leaves the folder's own signature as it was.
                        folder.signature = UNTRUSTED
                        if is_worktree_pointer(entry.path):
                            self._warn(path, None)
                            return set(), set()
                    elif _is_check(folder, name):
                        files.add(entry.path)
            folder.searched = True
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            folder.signature = UNTRUSTED
            warning = f"This folder is not searched for checks: {error.strerror}."
        self._warn(path, warning)
        return folders, files

    def _enters(self, path: str, name: str) -> bool:
        return not (
            name in self._excluded or path == self.output_dir or path.endswith(_OUR_FOLDERS)
        )

    def _set_file(self, folder: _ScannedFolder, path: str, present: bool) -> None:
        if present:
            folder.files.add(path)
            self.files.add(path)
        elif path in folder.files:
            folder.files.remove(path)
            self.files.remove(path)
        else:
            return
        self.touched.add(path)

    def _add_folder(self, parent: _ScannedFolder, path: str) -> None:
        parent.folders.add(path)
        self._folders[path] = _ScannedFolder(
            parent.holds_checks or path.endswith(f"/{CHECKS_FOLDER}")
        )
        self.version += 1

    def _drop_folder(self, parent: _ScannedFolder, top: str) -> None:
        parent.folders.remove(top)
        pending = [top]
        while pending:
            path = pending.pop()
            folder = self._folders.pop(path)
            self.warnings.pop(path, None)
            self.files -= folder.files
            self.touched |= folder.files
            pending += folder.folders
        self.version += 1

    def _warn(self, path: str, warning: str | None) -> None:
        if self.warnings.get(path) == warning:
            return
        if warning is None:
            del self.warnings[path]
        else:
            self.warnings[path] = warning
        self.version += 1


def is_utf8(name: str) -> bool:
    return name.isascii() or not any("\udc80" <= character <= "\udcff" for character in name)


def _is_check(folder: _ScannedFolder, name: str) -> bool:
    return (
        folder.holds_checks
        and name.lower().endswith((".yaml", ".yml"))
        and not is_editor_file(name)
    )
