"""Resolves paths hop by hop, since no tracer says which links the kernel followed."""

import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from eb_daemon.fs.stat import latest_change

_MAX_HOPS = 40


class ResolvedPath(NamedTuple):
    path: str
    """Where it ends, free of links."""
    links: tuple[str, ...] = ()
    entries_changed_at: int = 0
    """When the entries of a folder on the way last changed."""
    moved_at: int = 0
    """When a folder on the way was last renamed, if nothing has happened in it since."""


class PathResolver:
    """Remembers every step, so use one for a single pass over a trace."""

    def __init__(self, now: int, may_be_link: Callable[[str], bool] = lambda path: True) -> None:
        """`may_be_link` spares a system call where the caller has just looked."""
        self._now, self._may_be_link = now, may_be_link
        self._folders: dict[str, ResolvedPath] = {"": ResolvedPath("/"), "/": ResolvedPath("/")}

    def resolve(self, path: str, follow: bool = True, hops: int = 0) -> ResolvedPath:
        parent, _, name = path.rpartition("/")
        base = self._folders.get(parent) or self._folder(parent, hops)
        if name in ("", "."):
            return base
        if name == "..":
            return base._replace(path=os.path.dirname(base.path))
        here = ResolvedPath(f"{base.path.rstrip('/')}/{name}", *base[1:])
        if not follow or hops >= _MAX_HOPS or not self._may_be_link(here.path):
            return here
        try:
            target = os.readlink(here.path)
        except OSError:
            return here
        onward = self.resolve(os.path.join(base.path, target), True, hops + 1)
        return ResolvedPath(
            onward.path,
            tuple({*base.links, here.path, *onward.links}),
            max(base.entries_changed_at, onward.entries_changed_at),
            max(base.moved_at, onward.moved_at),
        )

    def _folder(self, path: str, hops: int) -> ResolvedPath:
        missing = []
        while path not in self._folders:
            missing.append(path)
            path = path.rpartition("/")[0]
        for path in reversed(missing):
            self._folders[path] = self._with_times(self.resolve(path, True, hops))
        return self._folders[path]

    def _with_times(self, resolved: ResolvedPath) -> ResolvedPath:
        try:
            info = os.lstat(resolved.path)
        except OSError:
            return resolved
        at = latest_change(info, self._now)
        # A rename stamps a folder's ctime alone; a new entry stamps its mtime too.
        moved = stat.S_ISDIR(info.st_mode) and self._now > info.st_ctime_ns != info.st_mtime_ns
        return resolved._replace(
            entries_changed_at=max(resolved.entries_changed_at, at),
            moved_at=max(resolved.moved_at, info.st_ctime_ns if moved else 0),
        )


def real_path(path: str) -> str:
    try:
        return os.path.realpath(path)
    except OSError:  # A link was removed between two looks at it.
        return os.path.normpath(path)
