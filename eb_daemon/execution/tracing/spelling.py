"""One spelling for each path of a run, so that it is recognised behind a link such as `$TMPDIR`."""

import os
from collections.abc import Container

from eb_daemon.fs.symlinks import real_path

_MAX_HOPS = 40
_LEAD_ELSEWHERE_FOR_US = ("/proc/", "/dev/")


class Spelling:
    def __init__(self, written: Container[str]) -> None:
        """What the run has `written` is never followed: the disk shows only how that ended up."""
        self.links: set[str] = set()
        """Those that were followed."""
        self._written = written
        self._folders = {"": ""}

    def of(self, path: str) -> str:
        """A link in the last place stays."""
        if "/.." in path:
            above, dots, below = (path + "/").rpartition("/../")
            if dots:  # Only the disk knows where `..` leads after a link.
                path = f"{real_path(above + '/..').rstrip('/')}/{below}"
        folder, _, name = os.path.normpath(path).rpartition("/")
        return f"{self._folder(folder)}/{name}"

    def forget(self, replaced: str) -> None:
        if replaced in self.links:
            self._folders = {"": ""}

    def _folder(self, path: str, hops: int = 0) -> str:
        missing = []
        while path not in self._folders:
            missing.append(path)
            path = path.rpartition("/")[0]
        here = self._folders[path]
        for path in reversed(missing):
            here = self._folders[path] = self._followed(f"{here}/{path.rpartition('/')[2]}", hops)
        return here

    def _followed(self, path: str, hops: int) -> str:
        if path in self._written or hops > _MAX_HOPS or path.startswith(_LEAD_ELSEWHERE_FOR_US):
            return path
        try:
            target = os.readlink(path)
        except (OSError, ValueError):
            return path
        self.links.add(path)
        target = os.path.join(os.path.dirname(path), target)
        target = real_path(target) if ".." in target.split("/") else os.path.normpath(target)
        return self._folder(target.rstrip("/"), hops + 1)
