"""Whether a process that has been kept waiting would still find what it found."""

import os
import stat
from collections.abc import Iterable

from eb_daemon.fs import globs
from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.listing import has_names, list_folder
from eb_daemon.fs.stat import latest_change
from eb_daemon.model.trace import Access

_FAR_FUTURE = 1 << 80


class Observations:
    """What a process saw, none of it before `started_ns` by the clock that stamps files."""

    def __init__(self, accesses: Iterable[Access], started_ns: int) -> None:
        self._started_ns = started_ns
        self._accesses: list[Access] = []
        self._patterns: list[str] = []
        self._modules: dict[str, set[str]] = {}
        for access in accesses:
            folder, name = os.path.split(access.path)
            if access.kind == "module":
                self._modules.setdefault(folder, set()).add(name)
            elif access.kind == "glob":
                self._accesses.append(Access("listing", folder.replace("[[]", "[")))
            elif access.kind == "names":
                self._patterns.append(access.path)
            elif not is_noise(access.path):
                self._accesses.append(access)
        self._seen = {os.path.normpath(access.path) for access in self._accesses if access.found}

    def is_unchanged(self) -> bool:
        """False in any doubt: that costs only a slower start."""
        matches = (path for each in self._patterns for path in globs.expand("/", each, list_folder))
        return (
            all(map(self._holds, self._accesses))
            and all(map(self._finds_same, self._modules))
            and all(self._holds(Access("stat", path)) for path in matches)
        )

    def _holds(self, access: Access) -> bool:
        path, found = access.path, access.found
        try:
            info = os.stat(path, follow_symlinks=access.follow)
        except OSError:
            return found is False
        if found is False or access.mode not in (None, info.st_mode):
            return False
        # Whatever was used below a folder has an access of its own.
        if access.kind == "presence" and (access.follow or stat.S_ISDIR(info.st_mode)):
            return True
        if access.inode in (None, info.st_ino) and self._is_old(info):
            return True
        return has_names(path, access.names)

    def _finds_same(self, folder: str) -> bool:
        """A module that was found has an access of its own, so only a new one matters."""
        try:
            if self._is_old(os.stat(folder)):
                return True
            names = os.listdir(folder)
        except OSError:
            return True
        rivals = (f"{folder}/{n}" for n in names if n.partition(".")[0] in self._modules[folder])
        return self._seen.issuperset(map(os.path.normpath, rivals))

    def _is_old(self, info: os.stat_result) -> bool:
        return latest_change(info, _FAR_FUTURE) < self._started_ns
