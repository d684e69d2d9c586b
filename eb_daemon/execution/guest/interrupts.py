"""Keeps the INT that ends a run from doing the two kinds of harm that Ctrl-C does in Python.

It would break off a `finally` or a test's teardown that has already begun, so there it is put off.
And `subprocess.run` would kill its child a quarter of a second later, in the middle of the child's
own cleaning up, so it is made to wait.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
from _thread import get_ident, start_new_thread
from time import monotonic, sleep

from . import probe
from .journal import GUEST_FILE, Journal, is_installed, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

NOTICE = "ending"
"""The fork server creates this in the run's folder before its INT. Any other INT is left alone."""
_LONGEST_DELAY_SECONDS = 8.0
_RETRY_SECONDS = 0.02
_ONLY_AST = 0x400


def install(journal: Journal) -> None:
    is_default = _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
    # Under the usual name, since asyncio and others look for it there before they set their own.
    probe.replace(journal, _signal, "default_int_handler", _Handler(journal).handle)
    if is_default:
        _signal.signal(_signal.SIGINT, _signal.default_int_handler)


class _Handler:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._deadline: float | None = None
        self._finally_lines: dict[str, list[range]] = {}

    def handle(self, original: Any, arguments: Any, options: Any) -> Any:
        if self._deadline or self._journal.stat(f"{self._journal.folder}/{NOTICE}"):
            frames = _stack(arguments[1])
            self._deadline = self._deadline or monotonic() + _LONGEST_DELAY_SECONDS
            may_wait = self._journal.has_had_effects and monotonic() < self._deadline
            if may_wait and self._is_cleaning_up(frames):
                start_new_thread(_interrupt_again, (get_ident(),))
                return None
            for frame in frames:
                if frame.f_globals.get("__name__") == "subprocess":
                    _make_patient(frame.f_locals.get("self"))
        return original(*arguments, **options)

    def _is_cleaning_up(self, frames: list[FrameType]) -> bool:
        if frames and not frames[-1].f_code.co_filename.endswith(("/boot.py", "/threading.py")):
            return True  # The script has ended, and this is an `atexit` handler.
        for frame in frames:
            file, name = frame.f_code.co_filename, frame.f_code.co_name.lower()
            if ("teardown" in name or "cleanup" in name) and not name.startswith("test"):
                return True
            # A library's `finally` or `__exit__` is as likely to be waiting for the work itself.
            is_users = not (is_standard(file) or is_installed(file) or file == GUEST_FILE)
            if name == "__exit__" and (is_users or file.endswith("/contextlib.py")):
                return True
            if is_users and any(frame.f_lineno in lines for lines in self._finally_in(file)):
                return True
        return False

    def _finally_in(self, file: str) -> list[range]:
        if file not in self._finally_lines:
            self._finally_lines[file] = found = []
            try:
                with open(file, "rb") as source:
                    nodes: list[Any] = [compile(source.read(), file, "exec", _ONLY_AST, True)]
            except (OSError, SyntaxError, ValueError):
                nodes = []
            for node in nodes:
                for field in ("body", "orelse", "handlers", "cases", "finalbody"):
                    nodes += getattr(node, field, ())
                if body := getattr(node, "finalbody", None):
                    found.append(range(body[0].lineno, body[-1].end_lineno + 1))
        return self._finally_lines[file]


def _stack(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _make_patient(process: Any) -> None:
    if hasattr(process, "_sigint_wait_secs"):
        process._sigint_wait_secs = 3600  # TERM comes long before.


def _interrupt_again(thread: int) -> None:
    sleep(_RETRY_SECONDS)
    _signal.pthread_kill(thread, _signal.SIGINT)
