"""Notes which of the project's functions run.

A `ran` entry has a file, and in `other` these words for what was used of it.

| Word | Meaning |
| --- | --- |
| `v9` | Its top level ran, in Python 3.9 |
| `12` | The function ran whose definition starts on line 12 |
| `~12` | A lambda or a comprehension ran that starts on line 12 |
| `@12` | Someone was told that number, so it matters where the line is |
| `*` | Any of it may have run |

On request, a `counted` entry says how often: `12:3` if that function was called three times.
"""

from __future__ import annotations

import sys
from os import register_at_fork
from types import CodeType

from .journal import Journal, is_installed, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

LOADED = f"v{sys.version_info[1]}"
_IS_A_FUNCTION = 0x1
_FREE_TOOLS = (3, 4)
"""Those of `sys.monitoring` that are reserved for no debugger, profiler or coverage tool."""
_first_line = vars(CodeType)["co_firstlineno"].__get__  # Past the probe in `lines`.
_identity = object.__hash__  # `id` raises an audit event, and equal code may be of two files.


class Functions:
    def __init__(self, journal: Journal, *, at_once: bool, is_on: bool = True) -> None:
        """Unless `at_once`, what has run is noted only by `flush`."""
        self._journal, self._at_once = journal, at_once or not is_on
        self._paths: dict[str, str] = {}
        self._words: dict[int, tuple[str, str, CodeType]] = {}
        self.loaded: set[str] = set()
        self._ran: list[CodeType] = []
        self._calls: dict[int, int] | None = None
        """By the identity of their code, if they are counted."""
        self._source = _Monitor(self) if sys.version_info >= (3, 12) else _Profiler(self)
        if is_on:
            journal.holds_back = not at_once
            self._source.start(at_once=at_once)
            register_at_fork(before=journal.flush, after_in_child=self._after_fork)

    def path_of(self, file: str) -> str:
        """For a code object's file. Empty unless it is Python source that is not installed."""
        if (path := self._paths.get(file)) is None:
            is_own = file.endswith(".py") and not (is_standard(file) or is_installed(file))
            path = self._paths[file] = (is_own and self._journal.absolute(file)) or ""
        return path

    def count_calls(self) -> None:
        """From now on. It makes each call dearer."""
        if not self._at_once:
            self._calls = {}
            self._source.count_calls(self._calls)

    def hooks_this_thread(self) -> bool:
        """Whether it follows this thread by `sys.setprofile`, which slows every call."""
        return isinstance(self._source, _Profiler) and self._source.is_in_another_thread()

    def add(self, code: CodeType) -> None:
        self._ran.append(code)
        if self._at_once:
            self._note(self._ran)
            self._ran = []

    def flush(self) -> None:
        """From now on each function counts as not having run."""
        if self._at_once:
            return
        ran = [self._ran.pop() for _ in range(len(self._ran))]  # Other threads go on adding.
        is_whole = self._source.restart(ran)
        self._note(ran)
        if self._calls:
            self._note_calls(self._calls)
        for path in () if is_whole else sorted(self.loaded):
            self._journal.note("ran", path, other="*")

    def note_loaded(self, path: str) -> None:
        self.loaded.add(path)
        self._journal.note("ran", path, other=LOADED)

    def _note(self, ran: list[CodeType]) -> None:
        by_path: dict[str, set[str]] = {}
        for code in ran:
            path, word, _ = self._words.get(_identity(code)) or self._describe(code)
            if word:
                by_path.setdefault(path, set()).add(word)
        for path, words in by_path.items():
            self._journal.note("ran", path, other=" ".join(sorted(words)))

    def _note_calls(self, calls: dict[int, int]) -> None:
        taken, by_path = calls.copy(), dict[str, list[str]]()
        calls.clear()
        for identity, count in taken.items():
            path, word, _ = self._words.get(identity) or ("", "", None)
            if word not in ("", LOADED):
                by_path.setdefault(path, []).append(f"{word}:{count}")
        for path, words in by_path.items():
            self._journal.note("counted", path, other=" ".join(words))

    def _describe(self, code: CodeType) -> tuple[str, str, CodeType]:
        word = ""  # The body of a class is part of whatever ran it.
        if code.co_name == "<module>":
            word = LOADED
        elif code.co_flags & _IS_A_FUNCTION:
            word = f"{'~' * code.co_name.startswith('<')}{_first_line(code)}"
        # The code is kept, so that no other takes its address.
        known = self._words[_identity(code)] = self.path_of(code.co_filename), word, code
        return known

    def _after_fork(self) -> None:
        """A forked process ends without a word."""
        self._at_once, self._ran, self._journal.holds_back = True, [], False
        self._source.after_fork()


class _Monitor:
    """One tool meets each code object once. The other follows those of the project."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._monitoring: Any = vars(sys)["monitoring"]
        self._events = self._monitoring.events.PY_START | self._monitoring.events.PY_RESUME
        self._is_on = False

    def start(self, *, at_once: bool) -> None:
        monitoring, (scout, follower) = self._monitoring, _FREE_TOOLS
        if any(map(monitoring.get_tool, _FREE_TOOLS)):
            return
        path_of, add, disable = self._functions.path_of, self._functions.add, monitoring.DISABLE

        def meet(code: CodeType, offset: int) -> object:
            if path_of(code.co_filename):
                self._on_start(code, offset)  # The follower misses this call.
                monitoring.set_local_events(follower, code, self._events)
            return disable

        def follow(code: CodeType, offset: int) -> object:
            add(code)
            return disable

        self._on_start: Callable[[CodeType, int], object] = follow
        for tool in _FREE_TOOLS:
            monitoring.use_tool_id(tool, "eb-daemon")
        monitoring.register_callback(scout, monitoring.events.PY_START, meet)
        monitoring.register_callback(follower, monitoring.events.PY_START, follow)
        monitoring.register_callback(follower, monitoring.events.PY_RESUME, follow)
        monitoring.set_events(scout, monitoring.events.PY_START)
        self._is_on = True

    def count_calls(self, calls: dict[int, int]) -> None:
        monitoring, add = self._monitoring, self._functions.add

        def count(code: CodeType, offset: int) -> None:
            if not (before := calls.get(identity := _identity(code), 0)):
                add(code)
            calls[identity] = before + 1

        if self._is_on:
            self._on_start = count
            monitoring.register_callback(_FREE_TOOLS[1], monitoring.events.PY_START, count)

    def restart(self, ran: list[CodeType]) -> bool:
        """`restart_events` would do it too, but for all of pytest's code as well, at each test."""
        if not self._is_on or any(self._monitoring.get_tool(t) != "eb-daemon" for t in _FREE_TOOLS):
            return False
        switch, follower, events = self._monitoring.set_local_events, _FREE_TOOLS[1], self._events
        for code in ran:
            switch(follower, code, 0)
            switch(follower, code, events)
        return True

    def after_fork(self) -> None:
        pass


class _Profiler:
    """cProfile's hook is in C, and so the quickest. It follows one thread, and tells when asked."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._seen: dict[int, CodeType] = {}
        self._calls: dict[int, int] | None = None
        path_of, add = functions.path_of, functions.add

        def on_event(_: object, frame: FrameType, event: str, argument: object) -> None:
            if event != "call":
                return
            if (identity := _identity(code := frame.f_code)) not in (seen := self._seen):
                if path_of(code.co_filename):
                    add(code)
                seen[identity] = code  # Last, or another thread would take it for noted.
            if self._calls is not None and path_of(code.co_filename):
                self._calls[identity] = self._calls.get(identity, 0) + 1

        # Callable, so that it also serves for threads, and for code that sets it again.
        kind = type("Profiler", (__import__("_lsprof").Profiler,), {"__call__": on_event})
        self._profiler = kind(subcalls=False, builtins=False)
        self._thread = __import__("_thread").get_ident
        self._main = self._thread()

    def start(self, *, at_once: bool) -> None:
        __import__("threading").setprofile(self._profiler)
        if at_once:
            sys.setprofile(self._profiler)
        else:
            self._profiler.enable()

    def count_calls(self, calls: dict[int, int]) -> None:
        self._calls = calls

    def is_in_another_thread(self) -> bool:
        return bool(self._thread() != self._main)

    def restart(self, ran: list[CodeType]) -> bool:
        """Adds to `ran`. False if a test has set a profiler of its own."""
        self._seen = {}
        if self.is_in_another_thread():
            return True
        profiler, path_of, present = self._profiler, self._functions.path_of, sys.getprofile()
        profiler.disable()
        own = [each for each in profiler.getstats() if path_of(each.code.co_filename)]
        ran += (each.code for each in own)
        if (calls := self._calls) is not None:
            for each in own:
                calls[_identity(each.code)] = calls.get(_identity(each.code), 0) + each.callcount
        profiler.clear()
        if present is profiler or present is None:
            profiler.enable()
        else:
            sys.setprofile(present)
        return present is profiler

    def after_fork(self) -> None:
        sys.setprofile(self._profiler)
