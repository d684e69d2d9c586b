"""Receives strace's log through a named pipe, so that it takes no room on disk."""

import fcntl
import os
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import anyio
import anyio.to_thread

from eb_daemon.model.trace import Trace
from eb_daemon.process.strace.recording import Recording

_PIPE_SIZE = 1024 * 1024
_CHUNK = 64 * 1024
# strace writes twice for each call. Waking for each write would cost more than the tracing does.
_PAUSE_SECONDS = 0.01
_LAST_LINE_SECONDS = 5.0
_EXIT_SECONDS = 0.1


class Log:
    def __init__(self, cwd: Path, scratch: Path, own_programs: Collection[str]) -> None:
        self.path = scratch / "strace.pipe"
        os.mkfifo(self.path, 0o600)
        self._pipe = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        with suppress(OSError):  # Over the user's quota, the default size will do.
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        # The pipe's own time comes from the clock that stamps files, which lags the system's.
        started_ns = os.fstat(self._pipe).st_ctime_ns
        self.recording = Recording(os.path.realpath(cwd), str(scratch), started_ns, own_programs)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._lock:  # The engine's thread may be asking for `writes_so_far`.
            os.close(self._pipe)
            self._pipe = -1
        self.path.unlink(missing_ok=True)

    async def follow(self) -> None:
        """Keep up with the log while the command runs."""
        while True:
            await anyio.wait_readable(self._pipe)
            if not await anyio.to_thread.run_sync(self._drain):
                return
            await anyio.sleep(_PAUSE_SECONDS)

    async def read_to_end(self) -> None:
        """Read what is left once the command has ended.

        strace exits with the last process, but one that left the session may live on for days.
        """
        with anyio.move_on_after(_LAST_LINE_SECONDS) as patience:
            while await anyio.to_thread.run_sync(self._drain):
                if self.recording.ended:
                    patience.deadline = min(patience.deadline, anyio.current_time() + _EXIT_SECONDS)
                await anyio.wait_readable(self._pipe)

    async def trace(self, *, agent: bool) -> Trace:
        return await anyio.to_thread.run_sync(self._finish, agent)

    def writes_so_far(self) -> set[str]:
        self._drain()
        with self._lock:
            return self.recording.writes_so_far()

    def _finish(self, agent: bool) -> Trace:
        with self._lock:
            return self.recording.finish(agent=agent)

    def _drain(self) -> bool:
        """Take in what the pipe holds now. False when nobody is writing to it."""
        for _ in range(_PIPE_SIZE // _CHUNK):
            with self._lock:
                try:
                    chunk = os.read(self._pipe, _CHUNK) if self._pipe >= 0 else b""
                except BlockingIOError:
                    break
                if not chunk:
                    return False
                self.recording.feed(chunk)
            if len(chunk) < _CHUNK:
                break
        return True
