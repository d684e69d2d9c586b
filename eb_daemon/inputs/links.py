"""Resolves paths hop by hop, since no tracer says which links the kernel followed."""

import os
import stat
from typing import NamedTuple

from eb_daemon.inputs.clock import latest_change

_MAX_HOPS = 40


class Route(NamedTuple):
    path: str
    """Where it ends, free of links."""
    links: tuple[str, ...] = ()
    stirred_at: int = 0
    """When the entries of a folder on the way last changed."""
    moved_at: int = 0
    """When a folder on the way was last renamed, if nothing has happened in it since."""


class Router:
    """Remembers every step, so use one for a single pass over a trace."""

    def __init__(self, now: int) -> None:
        self._now = now
        self._folders: dict[str, Route] = {"": Route("/"), "/": Route("/")}

    def route(self, path: str, follow: bool = True, hops: int = 0) -> Route:
        parent, _, name = path.rpartition("/")
        base = self._folder(parent, hops)
        if name in ("", "."):
            return base
        if name == "..":
            return base._replace(path=os.path.dirname(base.path))
        here = base._replace(path=os.path.join(base.path, name))
        if not follow or hops >= _MAX_HOPS:
            return here
        try:
            target = os.readlink(here.path)
        except OSError:
            return here
        onward = self.route(os.path.join(base.path, target), True, hops + 1)
        return Route(
            onward.path,
            tuple({*base.links, here.path, *onward.links}),
            max(base.stirred_at, onward.stirred_at),
            max(base.moved_at, onward.moved_at),
        )

    def _folder(self, path: str, hops: int) -> Route:
        missing = []
        while path not in self._folders:
            missing.append(path)
            path = path.rpartition("/")[0]
        for path in reversed(missing):
            self._folders[path] = self._with_times(self.route(path, True, hops))
        return self._folders[path]

    def _with_times(self, route: Route) -> Route:
        try:
            info = os.lstat(route.path)
        except OSError:
            return route
        at = latest_change(info, self._now)
        # A rename stamps a folder's ctime alone; a new entry stamps its mtime too.
        moved = stat.S_ISDIR(info.st_mode) and self._now > info.st_ctime_ns != info.st_mtime_ns
        return route._replace(
            stirred_at=max(route.stirred_at, at),
            moved_at=max(route.moved_at, info.st_ctime_ns if moved else 0),
        )
