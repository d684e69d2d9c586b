"""Has each program that the script starts followed by the cheapest tracer that sees all of it.

A Python is started on `boot.py`, and reports for itself. Any other program is started under an
strace of its own. Either way the process keeps its id, its streams and its environment.
"""

from __future__ import annotations

import os
import posix
from os import O_RDONLY, close, fstat, getcwd, getpid, mkfifo, read
from os import open as open_descriptor
from stat import S_ISFIFO, S_ISSOCK

from . import probe
from .journal import (
    SHOWN_COMMAND,
    Journal,
    asks_about_the_machine,
    folder_of,
    to_bytes,
    to_text,
)
from .known_programs import note_reads
from .permission import Permission
from .programs import Programs, Python

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

_BOOT = f"{folder_of(__file__)}/boot.py"
_SHELL = "/bin/sh"
_MEANS_NOTHING_TO_A_SHELL = " %+,-./:=@_"
_environment = os.environ


def install(journal: Journal) -> dict[str, Callable[[Any], None]]:
    """Patch `os`. Returns how to patch the extension module that `subprocess` uses."""
    children = _Children(journal)
    probe.before(journal, posix, "system", children.system)
    probe.before(journal, posix, "execv", children.execute)
    probe.before(journal, posix, "execve", children.execute)
    probe.before(journal, posix, "posix_spawn", children.execute)
    probe.before(journal, posix, "posix_spawnp", children.execute_by_name)
    return {
        "_posixsubprocess": lambda module: probe.before(
            journal, module, "fork_exec", children.fork_exec
        )
    }


class _Children:
    """Each public method takes a function's arguments, and returns those to call it with."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._permission = Permission(journal)
        self._started = 0
        self._strace: list[str] = []

    def fork_exec(
        self, argv: Any, candidates: Any, close_fds: bool, keep: Any, cwd: Any, env: Any, *rest: Any
    ) -> tuple[Any, ...] | None:
        folder = self._journal.absolute(cwd) if cwd is not None else None
        self._journal.read("exists", folder)
        variables = None if env is None else dict(to_text(pair).split("=", 1) for pair in env)
        programs = self._programs(folder, variables)
        command = self._command(
            programs,
            programs.first_of(map(to_text, candidates)),
            argv,
            stderr=2 if rest[5] == -1 else rest[5],
            passes_descriptors=len(keep) > 1,  # One is for the error of a failed `exec`.
        )
        if command is None:
            return None
        return command[1], (to_bytes(command[0]),), close_fds, keep, cwd, env, *rest

    def execute(self, path: Any, argv: Any, *env: Any, **options: Any) -> tuple[Any, ...] | None:
        if isinstance(path, int) or "env" in options:
            self._journal.effect()
            self._journal.blind("it started a process")
            return None
        programs = self._programs(None, env[0] if env else None)
        program = programs.first_of([to_text(path)])
        command = self._command(
            programs, program, argv, stderr=None if options.get("file_actions") else 2
        )
        return command and (*command, *env)

    def execute_by_name(self, name: Any, *rest: Any, **options: Any) -> tuple[Any, ...] | None:
        program = self._programs(None, None).named(to_text(name))
        return self.execute(program, *rest, **options) if program else None

    def system(self, command: Any) -> tuple[str] | None:
        argv = [_SHELL, "-c", to_text(command), "sh"]
        replaced = self._command(self._programs(None, None), _SHELL, argv, stderr=2)
        return replaced and (f"exec {_quoted([replaced[0], *replaced[1][1:]])}",)

    def _programs(self, cwd: str | None, variables: Mapping[Any, Any] | None) -> Programs:
        if variables is None or variables is _environment:
            self._journal.variable("PATH")
            # Past the probe on `os.environ`, for which going through it is reading every variable.
            variables = dict(dict.items(vars(_environment)["_data"]))
        texts = {to_text(name): to_text(value) for name, value in variables.items()}
        return Programs(self._journal, cwd or getcwd(), texts)

    def _command(
        self,
        programs: Programs,
        program: str | None,
        arguments: Iterable[Any],
        *,
        stderr: int | None,
        passes_descriptors: bool = False,
    ) -> tuple[str, list[str]] | None:
        """What to execute in place of `program`, with its `argv`. `None` leaves all as it is."""
        journal, argv = self._journal, list(map(to_text, arguments))
        if program is None or not argv or any("\0" in argument for argument in argv):
            return None  # The caller is about to get the usual error.
        if asks_about_the_machine() or note_reads(journal, programs, program, argv):
            return None
        journal.effect()
        if journal.tracer == "none":
            self._note_program(programs, program, followed=False)
            return None
        python = programs.as_python(program, argv)
        words = _plain_command(argv) if program == _SHELL else None
        found = programs.named(words[0]) if words else None
        in_shell = programs.as_python(found, words) if found and words else None
        self._permission.require(argv, programs, followed=bool(python or in_shell))
        if python:
            self._note_program(programs, program, followed=True)
            return python.executable, self._followed(python)
        if found and in_shell:
            self._note_program(programs, found, followed=True)
            return program, [*argv[:2], _quoted(self._followed(in_shell)), *argv[3:]]

        self._note_program(programs, program, followed=False)
        # strace looks `argv[0]` up for itself, and holds on to each descriptor that it inherits.
        fits = programs.can_start(program) and programs.is_same(program, programs.named(argv[0]))
        if journal.tracer == "audit" or passes_descriptors or not fits:
            plain = words if program == _SHELL else [program]
            name = plain[0].rpartition("/")[2] if plain else "a shell"
            journal.blind(f"it started {name}", SHOWN_COMMAND)
        elif journal.tracer == "prefix":
            return self._under_strace(programs.cwd, argv, self._is_awaited(stderr))
        return None

    def _is_awaited(self, stderr: int | None) -> bool:
        """Whether a process of the run may wait for the end of this stream. `None` is unknown."""
        if stderr is None:
            return True
        if stderr == 2 and self._journal.is_script:
            return False
        mode = fstat(stderr).st_mode
        return S_ISFIFO(mode) or S_ISSOCK(mode)

    def _note_program(self, programs: Programs, program: str, *, followed: bool) -> None:
        path = program if program.startswith("/") else f"{programs.cwd}/{program}"
        self._journal.note("program", path, ok=followed, other=programs.cwd)

    def _followed(self, python: Python) -> list[str]:
        journal, (name, *arguments) = self._journal, python.argv
        return [name, *python.flags, _BOOT, "child", journal.folder, journal.tracer, *arguments]

    def _under_strace(
        self, cwd: str, argv: list[str], is_awaited: bool
    ) -> tuple[str, list[str]] | None:
        journal = self._journal
        self._started += 1
        log = f"{journal.folder}/{getpid()}-{self._started}-{id(argv)}.pipe"
        try:
            self._strace = self._strace or _read_words(f"{journal.folder}/strace")
            mkfifo(log, 0o600)
        except OSError:
            journal.blind("strace could not be given a log")
            return None
        journal.note("strace", log, ok=not is_awaited, other=cwd)
        if not journal.ring():
            journal.blind("strace could not be given a log")
            return None
        return self._strace[0], [*self._strace, "-o", log, "--", *argv]


def _plain_command(argv: list[str]) -> list[str] | None:
    """The words of `sh -c COMMAND`, if the shell would only split it at its spaces."""
    if len(argv) < 3 or argv[1] != "-c":
        return None
    words = argv[2].split()
    plain = all(c.isalnum() or c in _MEANS_NOTHING_TO_A_SHELL for c in argv[2])
    return words if plain and words and "=" not in words[0] else None


def _quoted(words: list[str]) -> str:
    return " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)


def _read_words(path: str) -> list[str]:
    descriptor = open_descriptor(path, O_RDONLY)
    try:
        return to_text(read(descriptor, 1 << 16)).split("\0")
    finally:
        close(descriptor)
