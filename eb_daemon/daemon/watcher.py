"""Tells the engine which paths may have changed: by file events, and by a periodic sweep.

Nothing here is relied on. Events get lost, so `status` compares with the disk itself.
"""

import sys
import time
from typing import Protocol

import anyio
import structlog

from eb_daemon.engine.loop import Engine
from eb_daemon.model.problem import Problem

log = structlog.get_logger()

# The least time between two sweeps, and the most of a core that they may use.
_SWEEP_SECONDS, _SWEEP_SHARE = 2.0, 1 / 300
_POLL_SECONDS, _POLL_SHARE = 0.25, 1 / 5


class Backend(Protocol):
    """A source of file events, which it passes to `Engine.mark_dirty`."""

    @property
    def watches(self) -> int: ...

    async def serve(self) -> None: ...


class Watcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._backend: Backend | None = None
        self._failed = False

    @property
    def polling(self) -> bool:
        return self._failed or self._engine.project.config.daemon.poll

    @property
    def watches(self) -> int:
        return self._backend.watches if self._backend else 0

    async def serve(self) -> None:
        await self._engine.sync()
        while True:
            async with anyio.create_task_group() as tasks:
                if not self.polling:
                    tasks.start_soon(self._listen, tasks.cancel_scope)
                await self._sweep_until_mode_changes()
                tasks.cancel_scope.cancel()
            self._backend = None

    async def _sweep_until_mode_changes(self) -> None:
        polling, cost = self.polling, 0.0
        least, share = (_POLL_SECONDS, _POLL_SHARE) if polling else (_SWEEP_SECONDS, _SWEEP_SHARE)
        while self.polling == polling:
            await anyio.sleep(min(max(least, cost / share), 60))
            began, cpu = time.monotonic(), time.process_time()
            await self._engine.sync()
            cost = min(time.monotonic() - began, time.process_time() - cpu)

    async def _listen(self, sweep: anyio.CancelScope) -> None:
        try:
            self._backend = _backend_for(self._engine)
            await self._backend.serve()
        except* (ImportError, OSError, RuntimeError) as errors:
            self._fall_back_to_polling(errors)
            sweep.cancel()

    def _fall_back_to_polling(self, error: BaseException) -> None:
        self._failed = True
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = str(getattr(error, "strerror", None) or error)[:200].rstrip(".")
        log.warning("polling", cause=cause)
        remedy = (
            "Reinstall eb-daemon"
            if isinstance(error, ImportError)
            else "On Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances "
            "with sysctl"
        )
        message = (
            f"File events are unavailable ({cause}), so the daemon polls. {remedy}, then run "
            "`eb-daemon restart`."
        )
        self._engine.report("watcher", [Problem("warning", message)])


def _backend_for(engine: Engine) -> Backend:
    """Each backend's library is installed only on its own system."""
    if sys.platform == "linux":
        from eb_daemon.daemon.inotify import InotifyBackend

        return InotifyBackend(engine.watch_list, engine.mark_dirty)
    from eb_daemon.daemon.fsevents import FSEventsBackend

    return FSEventsBackend(str(engine.project.root), engine.mark_dirty)
