"""On a terminal, a last line that stays only until something else is printed."""

from __future__ import annotations

import os
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO


class StatusLine:
    def __init__(self, stream: TextIO) -> None:
        self.redraws = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._stream, self._is_shown = stream, False

    def show(self, line: str) -> None:
        if self.redraws:
            with suppress(OSError):  # The verdicts are still wanted.
                # A line that wrapped could not be erased.
                columns = os.get_terminal_size(self._stream.fileno()).columns or 80
                print(f"\r\x1b[K{line[: columns - 1]}", end="", file=self._stream, flush=True)
                self._is_shown = bool(line)

    def erase(self) -> None:
        if self._is_shown:
            self.show("")
