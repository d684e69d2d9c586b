"""Works out what a command would run, and whether that is a Python that we can follow."""

from __future__ import annotations

import sys
from os import O_RDONLY, X_OK, close, read, readlink
from os import open as open_descriptor
from stat import S_ISREG

from . import command_line
from .journal import Journal, folder_of, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_OLDEST_MINOR = 9
_MAX_HOPS = 40
_LONG_SHEBANG = "'''exec' "
"""What pip writes on the second line when the interpreter's path is long or has a space."""


class Python:
    def __init__(self, executable: str, argv: list[str], flags: list[str]) -> None:
        self.executable, self.argv, self.flags = executable, argv, flags


class Programs:
    """Answers for one child: paths start from its folder, and names are looked up on its PATH."""

    def __init__(self, journal: Journal, cwd: str, variables: dict[str, str]) -> None:
        self._journal, self.cwd, self.variables = journal, cwd, variables

    def first_of(self, candidates: Iterable[str]) -> str | None:
        """The first that can be executed. Each is an input: an earlier one may appear."""
        for candidate in candidates:
            path = self._absolute(candidate)
            self._journal.read("exists", path)
            if self._is_file(path) and self._journal.may(path, X_OK):
                return candidate
        return None

    def named(self, name: str) -> str | None:
        if "/" in name:
            return self.first_of([name])
        folders = self.variables["PATH"].split(":") if "PATH" in self.variables else []
        return self.first_of(f"{folder or '.'}/{name}" for folder in folders)

    def is_same(self, one: str, other: str | None) -> bool:
        infos = [self._journal.stat(self._absolute(path)) for path in (one, other) if path]
        return len(infos) == 2 and len({i and (i.st_dev, i.st_ino) for i in infos}) == 1

    def can_start(self, program: str) -> bool:
        """Whether the kernel will take it. If not, the caller must get the error, not strace."""
        head = self._head(program)
        if head.startswith("#!") and (words := head[2:].partition("\n")[0].split()):
            return self.first_of(words[:1]) is not None
        return head.startswith("\x7fELF")

    def as_python(self, program: str, argv: list[str]) -> Python | None:
        """The interpreter that runs for this command, directly or as a console script's."""
        head = self._head(program)
        if head.startswith("#!"):
            self._journal.read("open", self._absolute(program))
            words = _shebang(head)
            interpreter = self.first_of(words[:1])
            if len(words) == 2 and interpreter and interpreter.endswith("/env"):
                words, interpreter = words[1:], self.named(words[1])
            # Systems differ in how they split several arguments on that line.
            if interpreter is None or len(words) > 2 or self._head(interpreter).startswith("#!"):
                return None
            program, argv = interpreter, [*words, program, *argv[1:]]
        command = command_line.parse(argv[1:]) if self._is_python(program) else None
        if command is None or not self._can_stand_in(command):
            return None
        self._journal.read("stat", self._absolute(program))
        return Python(program, argv, command.flags)

    def _can_stand_in(self, command: command_line.PythonCommand) -> bool:
        if command.option == "-c":  # Some versions remove the indentation, and others refuse it.
            return not command.target.lstrip("\n").startswith((" ", "\t"))
        if command.option in ("-m", "-"):
            return True
        # Not a folder, a zip archive or compiled code.
        head = self._head(command.target)
        readable = self._is_file(self._absolute(command.target))
        return readable and not head.startswith("PK") and "\0" not in head

    def _is_python(self, program: str) -> bool:
        """Known by the name that its links lead to, which also tells its version."""
        path = self._absolute(program)
        for _ in range(_MAX_HOPS):
            minor = path.rpartition("/python3.")[2].rstrip("t")
            if minor.isdigit():
                return int(minor) >= _OLDEST_MINOR
            try:
                target = readlink(self._journal.marked(path))
            except OSError:
                break
            path = target if target.startswith("/") else f"{folder_of(path)}/{target}"
        return self.is_same(program, sys.executable)

    def _absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.cwd.rstrip('/')}/{path}"

    def _is_file(self, path: str) -> bool:
        info = self._journal.stat(path)
        return info is not None and S_ISREG(info.st_mode)

    def _head(self, path: str) -> str:
        path = self._absolute(path)
        if not self._is_file(path):
            return ""
        try:
            descriptor = open_descriptor(self._journal.marked(path), O_RDONLY)
        except OSError:
            return "\0"
        try:
            return to_text(read(descriptor, 1024))
        finally:
            close(descriptor)


def _shebang(head: str) -> list[str]:
    first, second, *_ = f"{head[2:]}\n".split("\n")
    suffix = ' "$0" "$@"'
    if first == "/bin/sh" and second.startswith(_LONG_SHEBANG) and second.endswith(suffix):
        return [second[len(_LONG_SHEBANG) : -len(suffix)].strip("\"'")]
    return first.split()
