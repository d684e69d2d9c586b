"""Sorts the paths that a run touched into those it depends on and those it made itself."""

import os
import re
from collections.abc import Iterator

from eb_daemon.model.trace import Access, AccessKind

PATH_LIMIT = 200_000
_LINK_LIMIT = 40
_PYTEST_FOLDER = re.compile(r"(.*/pytest-of-[^/]+)/pytest-\d+", re.DOTALL)


class Ledger:
    def __init__(self, project: str, scratch: str, started_ns: int) -> None:
        self.overflowed = False
        self._project = project.rstrip("/") + "/"
        self._scratch = scratch + "/"
        self._started_ns = started_ns
        self._accesses: dict[tuple[AccessKind, str, bool], Access] = {}
        self._written: set[str] = set()
        self._writable: set[str] = set()
        self._absent: set[str] = set()
        self._own: set[str] = set()
        self._own_folders: set[str] = set()
        self._aliases: dict[str, str] = {}

    def use(
        self,
        kind: AccessKind,
        path: str,
        found: bool | None,
        mode: int | None = None,
        follow: bool = True,
    ) -> None:
        if (kind, path, follow) in self._accesses or self._full():
            return
        name = _name(path)
        if self._aliases and (origin := self._origin(name)) != name:
            path, name, mode = origin, origin, None
        if name in self._own or (name in self._own_folders and kind != "listing"):
            return
        if found is False:
            self._absent.add(name)
        self._accesses.setdefault(
            (kind, path, follow), Access(kind, path, found, None, mode, follow)
        )

    def was_absent(self, path: str) -> bool:
        return _name(path) in self._absent

    def change(self, path: str) -> None:
        """The run altered `path`, but what was there before still shows."""
        if not self._full():
            self._written.add(_name(path))

    def may_change(self, path: str) -> None:
        """The run opened `path` for both reading and writing, as SQLite does for any query."""
        if not self._full():
            self._writable.add(_name(path))

    def replace(self, path: str, *, folder: bool = False) -> None:
        """The run created, emptied or removed `path`: it shows nothing of what was there before."""
        if not self._full():
            name = _name(path)
            self._written.add(name)
            self._aliases.pop(name, None)
            (self._own_folders if folder else self._own).add(name)

    def alias(self, path: str, origin: str) -> None:
        """The run linked or moved `origin` to `path`, so using one is using the other."""
        name, origin = _name(path), self._origin(_name(origin))
        if origin in self._own:
            self.replace(name)
        elif not self._full():
            self._written.add(name)
            self._own.discard(name)
            self._aliases[name] = origin
            if name == origin:
                del self._aliases[name]

    def writes(self) -> set[str]:
        changed = {path for path in self._writable - self._written if self._has_changed(path)}
        return {path for path in self._written | changed if not path.startswith(self._scratch)}

    def accesses(self) -> list[Access]:
        # A folder that stays in the project can be filled by others, and the next run will see
        # that. Nobody else has business in one that is gone, or that lies among temporary files.
        private = {
            folder
            for folder in self._own_folders
            if not (folder.startswith(self._project) and os.path.isdir(folder))
        }
        private.add(self._scratch[:-1])
        # To number its folder for `tmp_path`, pytest lists those of other runs and prunes them.
        shared = {match[1] for match in map(_PYTEST_FOLDER.fullmatch, self._own_folders) if match}
        around_project = set(_lineage(self._project[:-1]))

        def counts(name: str) -> bool:
            below = ""
            for part in _lineage(name):
                if part in private or (part in shared and below not in around_project):
                    return False
                below = part
            return True

        return [access for access in self._accesses.values() if counts(_name(access.path))]

    def _origin(self, name: str) -> str:
        for _ in range(_LINK_LIMIT):
            alias = next((part for part in _lineage(name) if part in self._aliases), None)
            if alias is None:
                break
            name = self._aliases[alias] + name[len(alias) :]
        return name

    def _has_changed(self, path: str) -> bool:
        try:
            return os.stat(path).st_ctime_ns >= self._started_ns
        except OSError:
            return True

    def _full(self) -> bool:
        if len(self._accesses) + len(self._written) + len(self._writable) >= PATH_LIMIT:
            self.overflowed = True
        return self.overflowed


def _name(path: str) -> str:
    """One spelling for a path. Only the disk knows where `..` leads after a link."""
    above, dots, below = (path + "/").rpartition("/../")
    if not dots:
        return os.path.normpath(path)
    return os.path.normpath(f"{real_path(above + '/..').rstrip('/')}/{below}")


def real_path(path: str) -> str:
    try:
        return os.path.realpath(path)
    except OSError:  # A link was removed between two looks at it.
        return os.path.normpath(path)


def _lineage(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition("/")[0]
