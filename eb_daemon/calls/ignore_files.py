"""What the project's `.gitignore` files leave out of a walk."""

import os
import stat
from collections.abc import Mapping
from typing import NamedTuple

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.patterns import IgnoreRules, ignore_rules
from eb_daemon.calls.view import View
from eb_daemon.fs.listing import FILE
from eb_daemon.fs.read import MAX_BYTES

Rules = tuple[tuple[int, IgnoreRules], ...]
"""Each file of rules that applies, the nearest first, with the length of its folder's prefix."""


class Folder(NamedTuple):
    """What decides about the entries of one folder."""

    rules: Rules = ()
    is_ignored: bool = False
    """It is, or a folder above it."""
    work_tree: str = ""
    ignore_case: bool = False


class IgnoreFiles:
    """It remembers what it has read, so use one for a single answer. Paths are from the root."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._folders: dict[str, Folder] = {}

    def resolve(self, path: str) -> str:
        return self.view.resolve(path)

    def folder(self, path: str, entries: Mapping[str, str] | None = None) -> Folder:
        """`entries` spare some looks at the disk."""
        todo = [path]
        while todo[-1] and todo[-1] not in self._folders:
            todo.append(todo[-1].rpartition("/")[0])
        for each in reversed(todo):
            if each not in self._folders:
                self._folders[each] = self._enter(each, entries if each == path else None)
        return self._folders[path]

    def keeps(self, folder: Folder, path: str, is_folder: bool) -> bool:
        """Whether a walk that has entered `folder` takes this entry of it."""
        return not self._matches(folder, path, is_folder)

    def _matches(self, folder: Folder, path: str, is_folder: bool) -> bool:
        return bool(folder.rules) and ignores(folder.rules, self.view.absolute(path), is_folder)

    def _enter(self, path: str, entries: Mapping[str, str] | None) -> Folder:
        folder = self._folders[path.rpartition("/")[0]] if path else self._above_root()
        if path and self._matches(folder, path, True):
            # Whoever enters it all the same wants what is in it.
            folder = folder._replace(rules=(), is_ignored=True)
        folder = self._with_repository(folder, path, entries)
        return self._with_gitignore(folder, self.view.absolute(path), entries)

    def _above_root(self) -> Folder:
        return Folder()

    def _with_repository(
        self, folder: Folder, path: str, entries: Mapping[str, str] | None
    ) -> Folder:
        return folder

    def _with_gitignore(
        self, folder: Folder, absolute: str, entries: Mapping[str, str] | None
    ) -> Folder:
        file = os.path.join(absolute, ".gitignore")
        if entries is None:
            exists = stat.S_ISREG(self.view.mode(file))
        else:
            exists = entries.get(".gitignore") == FILE
        return self._with_rules(folder, absolute, file) if exists else folder

    def _with_rules(self, folder: Folder, base: str, file: str) -> Folder:
        try:
            text = self.view.text_at(file, "it", MAX_BYTES)
        except ToolError:
            return folder
        if not (rules := ignore_rules(text, folder.ignore_case)):
            return folder
        return folder._replace(rules=((len(_as_text(base.rstrip("/"))) + 1, rules), *folder.rules))


def ignores(rules: Rules, absolute: str, is_folder: bool) -> bool:
    path = _as_text(absolute)
    for prefix_length, file in rules:
        if (ignored := file.ignores(path[prefix_length:], is_folder)) is not None:
            return ignored
    return False


def _as_text(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")
