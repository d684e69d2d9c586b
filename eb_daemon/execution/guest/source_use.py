"""Notices when the project's source matters for more than what it does when it is run.

A comment changes no behaviour, unless someone reads the file as text or asks for a line's number.
"""

from __future__ import annotations

import gc
import sys
from sys import _getframe
from types import CodeType, FrameType, TracebackType

from .functions import Functions
from .journal import GUEST_FILE, Journal, is_standard_code
from .scopes import WALK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LOADERS = ("get_code", "_rewrite_test", "_read_pyc", "exec_module")
_ONLY_AS_A_KEY = ("typing", "typing_extensions")
"""`overload` tells its functions apart by their lines."""


def follow_reads(journal: Journal, functions: Functions) -> _SourceUse:
    use = _SourceUse(journal, functions)
    journal.reclassify = use.reclassify
    return use


def install(journal: Journal, functions: Functions) -> None:
    """As `follow_reads`, and also follows who is told a line's number."""
    use = follow_reads(journal, functions)
    _probe(FrameType, "f_lineno", lambda frame, line: use.line(frame.f_code.co_filename, line))
    _probe(CodeType, "co_firstlineno", lambda code, line: use.line(code.co_filename, line))
    _probe(
        TracebackType, "tb_lineno", lambda at, line: use.line(at.tb_frame.f_code.co_filename, line)
    )
    # Lookups on a type are cached.
    (vars(sys).get("_clear_internal_caches") or sys._clear_type_cache)()

    def line_of_warning(warning: Any) -> Any:
        use.line(warning.filename, line := vars(warning)["lineno"])
        return line

    line = property(line_of_warning, lambda warning, line: vars(warning).update(lineno=line))
    __import__("warnings").WarningMessage.lineno = line


def _probe(owner: type, name: str, note: Callable[[Any, Any], None]) -> None:
    """No audit event comes with these, and a built-in type takes no new attribute but this way."""
    (attributes,) = gc.get_referents(vars(owner))
    original = attributes[name]

    def get(instance: Any) -> Any:
        note(instance, value := original.__get__(instance))
        return value

    attributes[name] = property(get, original.__set__)


class _SourceUse:
    def __init__(self, journal: Journal, functions: Functions) -> None:
        self._journal, self._functions = journal, functions

    def line(self, file: object, number: object) -> None:
        is_own = isinstance(file, str) and (path := self._functions.path_of(file))
        if is_own and isinstance(number, int) and self._is_for_the_project():
            self._journal.note_once("ran", path, f"@{number}")

    def reclassify(self, call: str, path: str) -> str:
        """The call that a read amounts to. Empty for one that need not be noted."""
        is_a_look = call in ("list", "exists") and self._journal.scope == WALK
        if is_a_look and not path.endswith("/conftest.py") and _is_pytests_own():
            return "walked" if call == "list" else "passed"
        if call == "list" or (call == "stat" and not path.endswith(".py")):
            if _caller().f_globals.get("__name__") in ("importlib.metadata", "importlib_metadata"):
                return "distributions" if call == "list" else "exists"
        elif call in ("open", "stat") and self._functions.path_of(path):
            return self._use_of_source(call, path)
        elif call == "exists" and path in self._functions.loaded and _is_pytests_own():
            return ""  # It asks after the file of each function that it reports on.
        return call

    def _use_of_source(self, call: str, path: str) -> str:
        frame: FrameType | None = _caller()
        while frame is not None and _is_machinery(frame):
            if frame.f_code.co_name in _LOADERS:
                if call == "open":
                    self._functions.note_loaded(path)
                return ""
            if frame.f_code.co_name == "<module>":
                break
            frame = frame.f_back
        # With nobody else on the stack, pytest is quoting the source in a report.
        return "exists" if frame is None or _is_boot(frame) else call

    def _is_for_the_project(self) -> bool:
        """pytest asks where each test and each failure is, which decides nothing."""
        frame: FrameType | None = _caller()
        if frame and frame.f_globals.get("__name__") in _ONLY_AS_A_KEY:
            return False
        while frame is not None and not self._functions.path_of(frame.f_code.co_filename):
            frame = frame.f_back
        return frame is not None and not _is_boot(frame)


def _caller() -> FrameType:
    frame = _getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename == GUEST_FILE:
        frame = frame.f_back
    return frame


def _is_pytests_own() -> bool:
    frame: FrameType | None = _caller()
    while frame is not None and _is_machinery(frame) and frame.f_code.co_name not in _LOADERS:
        frame = frame.f_back
    return frame is None or _is_boot(frame)


def _is_boot(frame: FrameType) -> bool:
    return frame.f_back is None and frame.f_code.co_filename.endswith("/guest/boot.py")


def _is_machinery(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_pytests = "/_pytest/" in file or "/pluggy/" in file or "/exceptiongroup/" in file
    return is_pytests or file == GUEST_FILE or is_standard_code(file)
