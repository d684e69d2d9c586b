"""Shows the daemon a command before it starts, and waits to hear that it may.

A formatter that nobody asked for has to be stopped before it writes, not found out afterwards.
"""

from __future__ import annotations

from os import O_CREAT, O_EXCL, O_RDWR, O_WRONLY, close, getpid, mkfifo, read, unlink, write
from os import open as open_descriptor

from .journal import Journal, to_bytes
from .programs import Programs

YES, NO = b"y", b"n"
ANSWER_SUFFIX = ".answer"


class Permission:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._asked = 0

    def require(self, argv: list[str], programs: Programs, *, followed: bool) -> None:
        """A refusal ends the script as Ctrl-C would, so that it cleans up."""
        # Test suites start it by the thousand. Only without strace do its arguments matter.
        if argv[0].rpartition("/")[2] == "git" and self._journal.tracer != "audit":
            return
        self._asked += 1
        question = f"{self._journal.folder}/{getpid()}-{self._asked}-{id(argv)}.command"
        try:
            answer = self._ask(question, argv, programs, followed)
        except OSError:  # The run is over, and this process has outlived it.
            return
        if answer == NO:
            raise KeyboardInterrupt

    def _ask(self, question: str, argv: list[str], programs: Programs, followed: bool) -> bytes:
        # Arguments may be secret, so they stay out of the report. The daemon removes this at once.
        words = [*argv, *map("=".join, programs.variables.items())]
        descriptor = open_descriptor(question, O_WRONLY | O_CREAT | O_EXCL, 0o600)
        try:
            write(descriptor, to_bytes("\0".join(words)))
        finally:
            close(descriptor)
        mkfifo(question + ANSWER_SUFFIX, 0o600)
        descriptor = open_descriptor(question + ANSWER_SUFFIX, O_RDWR)
        try:
            self._journal.note(
                "command", question, ok=followed, flags=len(argv), other=programs.cwd
            )
            return read(descriptor, 1) if self._journal.ring() else YES
        finally:
            close(descriptor)
            unlink(question + ANSWER_SUFFIX)
