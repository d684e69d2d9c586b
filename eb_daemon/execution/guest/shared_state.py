"""Notices what one call may have left for a later one, which then depends on it unseen.

That is whatever can be reached from the project's modules, such as a global or a cache. It is also
any file that a library read, since a library may keep what it likes where it likes.
"""

from __future__ import annotations

import builtins
import os
import sys
from gc import get_referents
from operator import is_
from os import register_at_fork
from sys import _getframe
from types import CodeType, FrameType, FunctionType, ModuleType

from .functions import Functions
from .journal import GUEST_FILE, Journal, is_installed, is_standard_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_OBJECTS = 50_000
"""With more than these, every call is taken to leave something."""
_ATOMS = {str, int, float, bool, bytes, type(None), CodeType, FrameType}
_PLUMBING = {
    *("aiohttp", "anyio", "asyncio", "http", "httpcore", "httpcore2", "httpx", "httpx2", "urllib3"),
    *("_io", "_thread", "logging", "socket", "ssl", "threading", "_frozen_importlib"),
}
"""Packages whose objects change with each request, and hold no result of the project's code."""
_KEEP_NOTHING = (
    *("bz2", "codecs", "configparser", "genericpath", "glob", "gzip", "importlib.resources"),
    *("lzma", "os", "pathlib", "posixpath", "shutil", "tarfile", "xml.etree", "zipfile"),
)
"""Standard modules that hand on what they read. Others, such as `linecache`, may keep it."""
_identity = object.__hash__  # `id` raises an audit event.


class SharedState:
    def __init__(self, journal: Journal, functions: Functions) -> None:
        self.modules: list[ModuleType] = []
        """The project's."""
        self._functions = functions
        self._known_modules: set[str] = set()
        self._objects: list[Any] | None = []
        """As they were last found. `None` once that can no longer be told."""
        self._is_plumbing: dict[type, bool] = {}
        self._own_reads: list[str] = []
        register_at_fork(before=lambda: setattr(self, "_objects", None))
        if (reclassify := journal.reclassify) is None:
            self._objects = None
            return

        def note_reader(call: str, path: str) -> str:
            if _is_read_by_the_project():
                self._own_reads.append(path)
            return reclassify(call, path)

        journal.reclassify = note_reader

    def take_own_reads(self) -> list[str]:
        """The paths that the project's own code has looked at since the last time."""
        return [self._own_reads.pop() for _ in range(len(self._own_reads))]

    def has_changed(self) -> bool:
        """Since the last time."""
        if (before := self._objects) is None:
            return True
        profiler = sys.getprofile()
        if is_slowed := profiler is not None and self._functions.hooks_this_thread():
            sys.setprofile(None)
        try:
            now = self._objects = self._reachable()
        finally:
            if is_slowed:
                sys.setprofile(profiler)
        return now is None or len(now) != len(before) or not all(map(is_, now, before))

    def _reachable(self) -> list[Any] | None:
        """Each reference in turn, with a mark between objects, so that any change shows."""
        if len(sys.modules) != len(self._known_modules):
            self._find_modules()
        found: list[Any] = [*dict.values(vars(os.environ)["_data"]), *map(vars, self.modules)]
        seen = {_identity(vars(builtins)), _identity(sys.modules), _identity(os.environ)}
        own_names = {vars(module).get("__name__") for module in self.modules}
        for each in found:
            if (kind := type(each)) in _ATOMS or (identity := _identity(each)) in seen:
                continue
            seen.add(identity)
            if kind is FunctionType:
                found += (each.__closure__, each.__defaults__, each.__kwdefaults__, vars(each))
            elif issubclass(kind, type):
                if type.__getattribute__(each, "__dict__").get("__module__") in own_names:
                    found += get_referents(each)
            elif not (issubclass(kind, ModuleType) or self._hides(kind)):
                found += get_referents(each)
                found.append(None)
            if len(found) > MOST_OBJECTS:
                return None
        return found

    def _hides(self, kind: type) -> bool:
        if (known := self._is_plumbing.get(kind)) is None:
            package = str(getattr(kind, "__module__", "")).partition(".")[0]
            known = self._is_plumbing[kind] = package in _PLUMBING
        return known

    def _find_modules(self) -> None:
        modules = sys.modules.copy()
        for name in modules.keys() - self._known_modules:
            if type(module := modules[name]) is ModuleType:
                file = vars(module).get("__file__")
                if isinstance(file, str) and self._functions.path_of(file) and not _is_ours(name):
                    self.modules.append(module)
        self._known_modules = set(modules)


def _is_ours(module: str) -> bool:
    return module.startswith("_eb_guest")


def _is_read_by_the_project() -> bool:
    frame: FrameType | None = _getframe(2)
    while frame is not None:
        file = frame.f_code.co_filename
        if is_standard_code(file):
            if not str(frame.f_globals.get("__name__")).startswith(_KEEP_NOTHING):
                return False
        elif file != GUEST_FILE:
            return not is_installed(file)
        frame = frame.f_back
    return False
