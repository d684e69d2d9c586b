"""Shows the daemon a command before it starts, and waits to hear that it may.

A formatter that nobody asked for has to be stopped before it writes, not found out afterwards.
"""

from __future__ import annotations

from os import O_CREAT, O_EXCL, O_RDWR, O_WRONLY, close, getpid, mkfifo, read, unlink, write
from os import open as open_descriptor

from .journal import Journal, to_bytes
from .programs import Programs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

YES, NO = b"y", b"n"
ANSWER_SUFFIX = ".answer"


class Permission:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._asked = 0

    def require(self, argv: list[str], programs: Programs, *, followed: bool) -> None:
        """A refusal ends the script as Ctrl-C would, so that it cleans up."""
        # Test suites start it by the thousand. Only without strace do its arguments matter.
        is_git = argv[0].rpartition("/")[2] == "git"
        if is_git and self._journal.tracer != "audit":
            return
        self._asked += 1
        question = f"{self._journal.folder}/{getpid()}-{self._asked}-{id(argv)}.command"

        def show() -> bool:
            self._journal.note(
                "command", question, ok=followed, flags=len(argv), other=programs.cwd
            )
            return self._journal.ring()

        try:
            # Arguments may be secret, so they go in a file that the daemon removes at once.
            _write_words(question, [*argv, *map("=".join, programs.variables.items())])
            if is_git and not any(self._may_name_a_file(word, programs) for word in argv[1:]):
                show()  # It is never refused, and nothing has to be looked at before it starts.
            elif _answer_to(question, show) == NO:
                raise KeyboardInterrupt
        except OSError:  # The run is over, and this process has outlived it.
            return

    def _may_name_a_file(self, word: str, programs: Programs) -> bool:
        is_plain = word.replace("-", "").isalnum()
        return not is_plain or self._journal.stat(f"{programs.cwd}/{word}") is not None


def _write_words(path: str, words: list[str]) -> None:
    descriptor = open_descriptor(path, O_WRONLY | O_CREAT | O_EXCL, 0o600)
    try:
        write(descriptor, to_bytes("\0".join(words)))
    finally:
        close(descriptor)


def _answer_to(question: str, show: Callable[[], bool]) -> bytes:
    mkfifo(question + ANSWER_SUFFIX, 0o600)
    descriptor = open_descriptor(question + ANSWER_SUFFIX, O_RDWR)
    try:
        return read(descriptor, 1) if show() else YES
    finally:
        close(descriptor)
        unlink(question + ANSWER_SUFFIX)
