"""The files and programs that a run's commands name, which stand in for a trace of them. Blocks."""

import glob
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.commands.operands import Use, operands
from eb_daemon.execution.tracing.commands.shell import BUILT_INS
from eb_daemon.execution.tracing.events import TraceEvent, lineage
from eb_daemon.fs import globs
from eb_daemon.fs.read import is_sqlite, read_bytes
from eb_daemon.fs.stat import latest_change

_FLAGS = {"write": os.O_TRUNC, "append": os.O_APPEND}
_FILE_NAME = re.compile(r"[^\n$`:=|\\^]*\.[\w*?{},]{1,12}")
_PLAIN_NAME = re.compile(r"[\w.*?{},+\[\]-]{0,19}|(?:[^\W\d]|[.*-])+")
_ANY_NAME = "*"
_LONGEST_WORD = 1024


class NamedPaths:
    def __init__(self) -> None:
        self._events: dict[str, list[TraceEvent]] = {}
        self._programs: set[tuple[str, str, str]] = set()

    def add(self, question: TraceEvent, commands: Sequence[Invocation]) -> None:
        """Call before the commands start, with all that `expand` has found."""
        events: list[TraceEvent] = []
        for command, following in zip_longest(commands, commands[1:]):
            inner = following if following and following.depth > command.depth else None
            if command.is_program:
                events += self._program(command.argv[0], command)
            for word, use in operands(command, inner):
                if 0 < len(word) < _LONGEST_WORD and "\0" not in word:
                    events += _operand(word, use, command.cwd)
        self._events[question.path] = [event._replace(at=question.at) for event in events]

    def events(self, question: TraceEvent, started_ns: int) -> Iterator[TraceEvent]:
        """Call after the run. What was named as output, and was not written, may have been read."""
        for event in self._events.pop(question.path, ()):
            if event.call != "output" or _is_written(event.path, started_ns):
                yield event
            else:
                yield _without_entries(event._replace(call="named", flags=0))

    def _program(self, name: str, command: Invocation) -> Iterator[TraceEvent]:
        search_path = command.variables.get("PATH", os.defpath)
        if name in BUILT_INS or "\0" in name or (name, search_path, command.cwd) in self._programs:
            return
        self._programs.add((name, search_path, command.cwd))
        tried: list[TraceEvent] = []
        for folder in [""] if "/" in name else search_path.split(":"):
            seen = _look("exists", os.path.join(command.cwd, folder, name))
            if stat.S_ISREG(seen.mode or 0) and os.access(seen.path, os.X_OK):
                yield from (*tried, seen._replace(call="named"))
                for interpreter in _interpreters(seen.path):
                    yield from self._program(interpreter, command)
                return
            tried.append(seen)
        yield from (seen for seen in tried if _could_be_a_path(seen.path))


def _operand(word: str, use: Use, cwd: str) -> Iterator[TraceEvent]:
    seen = _look("searched" if use == "search" else "named", os.path.join(cwd, word))
    if use in _FLAGS and "$" in os.path.basename(word):  # Only its folder is known.
        seen = seen._replace(path=f"{os.path.dirname(seen.path)}/{_ANY_NAME}")
    if not (seen.found or _could_be_a_path(seen.path)):
        return
    if use in _FLAGS:
        yield seen._replace(call="output", flags=_FLAGS[use])
    elif use == "list" and stat.S_ISDIR(seen.mode or 0):
        yield seen._replace(call="list")
    elif seen.found or not globs.has_wildcards(word):
        yield _without_entries(seen) if use == "look" else seen
        if is_sqlite(seen.path):  # Its latest rows are in its write-ahead log.
            yield TraceEvent(0, "named", f"{seen.path}-wal")
    else:
        yield TraceEvent(0, "matched", os.path.join(globs.escape(cwd), word))
        if use != "look" and word.rstrip("/").endswith("*"):  # It matches folders too.
            for match in glob.glob(f"{word}/", root_dir=cwd):
                yield _look("named", os.path.join(cwd, match))
            if not globs.has_wildcards(above := os.path.dirname(word.rstrip("/"))):
                yield _look("list", os.path.join(cwd, above))


def _look(call: str, path: str) -> TraceEvent:
    try:
        info = os.stat(path)
    except OSError:
        return TraceEvent(0, call, path, found=False)
    return TraceEvent(0, call, path, found=True, inode=info.st_ino, mode=info.st_mode)


def _without_entries(seen: TraceEvent) -> TraceEvent:
    return seen._replace(call="exists") if stat.S_ISDIR(seen.mode or 0) else seen


def _could_be_a_path(path: str) -> bool:
    """A missing path is stored and shown, so a token, a header or a piece of code must not pass."""
    missing = path[len(next(filter(os.path.lexists, lineage(path)), "")) :]
    return bool(_FILE_NAME.fullmatch(missing)) or all(
        map(_PLAIN_NAME.fullmatch, missing.split("/"))
    )


def _interpreters(program: str) -> list[str]:
    """What its `#!` line starts."""
    try:
        line = read_bytes(program, 256).partition(b"\n")[0]
    except OSError:
        return []
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    named = [word for word in words if not (word.startswith("-") or "=" in word)]
    return named[: 2 if named and named[0].endswith("/env") else 1]


def _is_written(path: str, started_ns: int) -> bool:
    changed = path.removesuffix(f"/{_ANY_NAME}")
    try:
        info = os.stat(changed)
    except OSError:
        return False
    is_expected = changed != path or stat.S_ISREG(info.st_mode)
    return is_expected and latest_change(info, time.time_ns()) >= started_ns
