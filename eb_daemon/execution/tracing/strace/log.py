"""Receives strace's log through a named pipe, so that it takes no room on disk."""

import fcntl
import math
import os
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Self

import anyio
import anyio.to_thread

from eb_daemon.execution.tracing.strace.recording import Recording

_PIPE_SIZE = 1024 * 1024
_CHUNK = 64 * 1024
# strace writes twice for each call. Waking for each write would cost more than the tracing does.
_PAUSE_SECONDS = 0.01
_LAST_LINE_SECONDS = 5.0
_EXIT_SECONDS = 0.1


class Log:
    def __init__(
        self,
        path: Path,
        cwd: str,
        scratch: Path,
        started_ns: int | None = None,
        own_programs: Collection[str] = (),
    ) -> None:
        self.path = path
        with suppress(FileExistsError):  # A script makes the pipes of its children itself.
            os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        with suppress(OSError):  # Over the user's quota, the default size will do.
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        # The pipe's own time comes from the clock that stamps files, which lags the system's.
        started_ns = started_ns or os.fstat(self._pipe).st_ctime_ns
        self.recording = Recording(os.path.realpath(cwd), str(scratch), started_ns, own_programs)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:  # The engine's thread may be asking for `writes_so_far`.
            if self._pipe >= 0:
                os.close(self._pipe)
                self._pipe = -1
                self.path.unlink(missing_ok=True)

    async def follow(self, linger: float | None = None) -> bool:
        """Keep up with the log to its end. False if that is not `linger` after the command's."""
        with anyio.CancelScope() as patience:
            while True:
                await anyio.wait_readable(self._pipe)
                await anyio.sleep(_PAUSE_SECONDS)
                if not await self.read():
                    return True
                if linger and self.recording.ended and patience.deadline == math.inf:
                    patience.deadline = anyio.current_time() + linger
        return False

    async def read_to_end(self, *, may_live_on: bool = False) -> None:
        """Read what is left once the run has ended.

        strace exits with the last process, but one that left the session may live on for days.
        With `may_live_on`, that can be the command itself.
        """
        with anyio.move_on_after(_LAST_LINE_SECONDS) as patience:
            while await self.read():
                if self.recording.ended or (may_live_on and self.recording.started):
                    patience.deadline = min(patience.deadline, anyio.current_time() + _EXIT_SECONDS)
                await anyio.wait_readable(self._pipe)
        self.recording.close(lives_on=may_live_on and patience.cancelled_caught)

    async def read(self) -> bool:
        """Take in what the pipe holds now. False when nobody is writing to it."""
        with anyio.CancelScope(shield=True):
            size = self._take()  # A short log is not worth a thread.
            if size == _CHUNK:
                return await anyio.to_thread.run_sync(self._drain)
        return size != 0

    def writes_so_far(self) -> set[str]:
        self._drain()
        with self._lock:
            return self.recording.writes_so_far()

    def _drain(self) -> bool:
        for _ in range(_PIPE_SIZE // _CHUNK):
            if (size := self._take()) != _CHUNK:
                return size != 0
        return True

    def _take(self) -> int | None:
        """The size of the next chunk: 0 at the end, and `None` while strace has nothing to say."""
        with self._lock:
            try:
                chunk = os.read(self._pipe, _CHUNK) if self._pipe >= 0 else b""
            except BlockingIOError:
                return None
            self.recording.feed(chunk)
        return len(chunk)
