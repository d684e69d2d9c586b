"""Where Pythons keep compiled modules: in `__pycache__`, or in a mirror under a prefix."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from eb_daemon.execution.tracing.events import TraceEvent, lineage

PREFIX_VARIABLE = "PYTHONPYCACHEPREFIX"
APPLES_PREFIX = "~/Library/Caches/com.apple.python"

_IN_PYCACHE = re.compile(r"(.*)/__pycache__/([^/.]+)\.[^/]*\.pyc", re.DOTALL)
_TAGGED = re.compile(r"(.*)/([^/.]+)\.(?:cpython|pypy)[^/]*\.pyc(?:\.\d+)?", re.DOTALL)
_ON_FOLDERS = ("exists", "glance", "stat", "mkdir")


class BytecodeCaches:
    """Those of one run."""

    def __init__(self) -> None:
        self.prefixes: set[str] = set()

    def source_of(self, path: str) -> str | None:
        """For a compiled module. A Python under strace shows its prefix only by these paths."""
        if ".pyc" not in path:
            return None
        if "/__pycache__/" in path:
            return f"{m[1]}/{m[2]}.py" if (m := _IN_PYCACHE.fullmatch(path)) else None
        if (m := _TAGGED.fullmatch(path)) is None:
            return None
        mirrored, above = f"{m[1]}/{m[2]}.py", lineage(m[1])
        prefix = next((folder for folder in above if folder in self.prefixes), None)
        if prefix is None:
            fitting = (at for at in reversed(above) if os.path.isfile(mirrored[len(at) :]))
            if (prefix := next(fitting, None)) is None:
                return None
            self.prefixes.add(prefix)
        return mirrored[len(prefix) :]

    def is_under_a_prefix(self, event: TraceEvent) -> bool:
        """Only what Python keeps there: the prefix may be a folder with other uses, like `/tmp`."""
        path = event.path
        if event.call not in _ON_FOLDERS and ".pyc" not in path:
            return False
        return any(
            (path + "/").startswith(prefix + "/")
            and (_TAGGED.fullmatch(path) or os.path.isdir(path[len(prefix) :] or "/"))
            for prefix in self.prefixes
        )


def remove_bytecode_of(paths: Iterable[str], prefix: str | None = None) -> None:
    """For the Pythons that we do not follow.

    They miss an edit that keeps a module's size, and its time in whole seconds. It takes a run
    between two edits for that to happen, so it would be our speed that caused it.
    """
    for path in paths:
        if path.endswith(".py"):
            folder, name = os.path.split(glob.escape(path[:-3]))
            cache = f"{folder}/__pycache__" if prefix is None else glob.escape(prefix) + folder
            for compiled in glob.glob(f"{cache}/{name}.*.pyc"):
                with suppress(OSError):
                    os.unlink(compiled)
