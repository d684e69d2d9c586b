"""Turns the bytes of strace's log into whole system calls."""

import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

EXIT = "+++"
"""The name under which the end of a process is reported."""

# Two paths and two descriptors of PATH_MAX bytes, each byte escaped, still fit.
_LINE_LIMIT = 80 * 1024

_TEXT = r'"((?:[^"\\]++|\\.)*+)"'
_DESCRIPTOR = r"(AT_FDCWD|-?\d++(?!x))(?:<([^>]*+)>)?(?:\(deleted\))?"
_TIME = r"(?:(\d{1,12}\.\d{6}) )?"
_LINE = re.compile(rf"(\d{{1,9}}) ++{_TIME}(?:(\w++)\(|<\.\.\. (\w++) resumed>|(\+\+\+) )")
# A signal, a change of word size, or a process that was killed as it entered a call.
_ASIDE = re.compile(rf"\d++ ++{_TIME}(?:--- |\[ Process |\?\?\?|<\.\.\. \?\?\?)")
_RESULT = re.compile(r"(?:(\d{1,19})(?:<([^>]*+)>| /\* (\d{1,9}) in )?|(?:-1|\?) (E\w++))")
_NEW_PID = re.compile(r" <pid changed to (\d{1,9}) \.\.\.>$")
_SUPERSEDED = re.compile(r"superseded by execve in pid (\d{1,9})")
_OPERAND = re.compile(rf"(?:{_TEXT}|{_DESCRIPTOR}|NULL)(?:, )?")
_MODE = re.compile(r"stx?_mode=(S_IF[A-Z]++)((?:\|S_IS[A-Z]++)*+)\|([0-7]{1,4})")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "v": "\v", "f": "\f"}
_UNFINISHED = " <unfinished ...>"


class Call(NamedTuple):
    pid: int
    name: str
    arguments: str
    result: int | None = None
    """None when the call failed, or its process died in it."""
    error: str | None = None
    opened: str | None = None
    """Where a returned descriptor leads, still escaped."""
    at: int = 0
    """When it began, in microseconds since the epoch."""


class Operand(NamedTuple):
    """A leading argument: a string, a descriptor with the path that it leads to, or NULL."""

    text: str | None
    is_cwd: bool = False


class CallReader:
    """Joins calls that were cut in two by a chunk's end, or by another process's line."""

    def __init__(self) -> None:
        self.garbled = False
        self._partial = ""
        self._unfinished: dict[int, tuple[str, str, int]] = {}

    def feed(self, chunk: bytes) -> Iterator[Call]:
        # strace escapes every byte beyond ASCII; Latin-1 lets stray ones through unharmed.
        *lines, self._partial = (self._partial + chunk.decode("latin-1")).split("\n")
        if len(self._partial) > _LINE_LIMIT:
            self._partial, self.garbled = "", True
        for line in lines:
            if call := self._read(line):
                yield call

    def in_flight(self) -> Iterator[Call]:
        """The calls that have begun and not yet returned, as if they had succeeded."""
        for pid, (name, arguments, _) in self._unfinished.items():
            yield Call(pid, name, arguments, 0)
        if (start := _LINE.match(self._partial)) and start[3]:
            yield Call(int(start[1]), start[3], self._partial[start.end() :], 0)

    def _read(self, line: str) -> Call | None:
        start = _LINE.match(line)
        if not start:
            self.garbled |= not _ASIDE.match(line)
            return None
        pid, name, rest = int(start[1]), start[3], line[start.end() :]
        at = int((start[2] or "0").replace(".", ""))
        if start[5]:
            # A thread that calls execve takes over the id of its process.
            if thread := _SUPERSEDED.match(rest):
                if begun := self._unfinished.pop(int(thread[1]), None):
                    self._unfinished[pid] = begun
                return None
            self._unfinished.pop(pid, None)
            return Call(pid, EXIT, rest)
        if not name:
            name, head, at = self._unfinished.pop(pid, ("", "", 0))
            if name != start[4]:
                return None
            rest = head + rest
        if rest.endswith(" ...>"):
            if moved := _NEW_PID.search(rest):
                pid, rest = int(moved[1]), rest[: moved.start()]
            self._unfinished[pid] = name, rest.removesuffix(_UNFINISHED), at
            return None
        return self._finish(pid, name, rest, at)

    def _finish(self, pid: int, name: str, rest: str, at: int) -> Call | None:
        # A returned descriptor's path may itself hold " = ", but never a bare "<".
        end = rest.rfind("<") if rest.endswith((">", ">(deleted)")) else len(rest)
        split = rest.rfind(" = ", 0, end)
        if split < 0:
            self.garbled = True
            return None
        result = _RESULT.match(rest, split + 3)
        if not result:
            return Call(pid, name, rest[:split], at=at)
        number = result[3] or result[1]
        returned = int(number) if number else None
        return Call(pid, name, rest[:split], returned, result[4], result[2], at)


def operands(arguments: str, count: int) -> tuple[list[Operand], str]:
    """Up to `count` leading operands, and the text after them, which holds the flags."""
    found: list[Operand] = []
    position = 0
    while len(found) < count and (match := _OPERAND.match(arguments, position)):
        text = match[1] if match[1] is not None else match[3]
        found.append(Operand(text and unescape(text), match[2] == "AT_FDCWD"))
        position = match.end()
    return found, arguments[position:]


def unescape(text: str) -> str:
    """A name as Python's `os` module would spell it."""
    if "\\" not in text and text.isascii() and "\0" not in text:
        return text
    return os.fsdecode(_ESCAPE.sub(_unescaped, text).encode("latin-1").replace(b"\0", b""))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)


def mode_in(text: str) -> int | None:
    """The `st_mode` of a printed `stat` structure."""
    match = _MODE.search(text)
    if not match:
        return None
    mode = int(match[3], 8)
    for name in (match[1] + match[2]).split("|"):
        mode |= getattr(stat, name, 0)
    return mode
