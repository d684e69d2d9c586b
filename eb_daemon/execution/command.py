"""A program to run, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

CAPTURE_LIMIT = 256 * 1024


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    environment: Mapping[str, str]
    stdin: bytes = b""
    """Sent and then closed. Empty means `/dev/null`."""
    timeout: float | None = None
    capture_limit: int = CAPTURE_LIMIT
    """Bytes kept of each output stream: half from its head and half from its tail."""
    time_limit: anyio.CancelScope | None = None
    """In place of `timeout`, for a caller who learns the deadline only after the start."""
    notice: Path | None = None
    """A file to create before the program is interrupted, so that it can tell who does it."""
    on_start: Callable[[int], None] | None = None
    """Is told the program's process id, which is that of its group too."""


@dataclass(frozen=True)
class CompletedProcess:
    exit_code: int | None
    """Negative for a signal. `None` when the time limit ended the run."""
    stdout: str
    stderr: str

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None
