"""Tells the engine which paths may have changed: by file events, and by a periodic sweep.

Nothing here is relied on. Events get lost, so `status` compares with the disk itself.
"""

import re
import sys
import time
from typing import TYPE_CHECKING

import anyio
import structlog

from eb_daemon.engine.loop import Engine
from eb_daemon.model.problem import Problem

if TYPE_CHECKING:
    from eb_daemon.daemon.file_events import FileEvents

log = structlog.get_logger()

# The least time between two sweeps, and the most of a core that they may use.
_SWEEP_SECONDS, _SWEEP_SHARE = 2.0, 1 / 500
_POLL_SECONDS, _POLL_SHARE = 0.25, 1 / 5


class Watcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._events: FileEvents | None = None
        self._failed = False

    @property
    def polling(self) -> bool:
        return self._failed or self._engine.project.config.daemon.poll

    @property
    def watches(self) -> int:
        return self._events.watches if self._events else 0

    async def serve(self) -> None:
        await self._engine.sync()
        while True:
            async with anyio.create_task_group() as tasks:
                if not self.polling:
                    tasks.start_soon(self._listen, tasks.cancel_scope)
                await self._sweep_until_mode_changes()
                tasks.cancel_scope.cancel()
            self._events = None

    async def _sweep_until_mode_changes(self) -> None:
        polling, cost = self.polling, 0.0
        least, share = (_POLL_SECONDS, _POLL_SHARE) if polling else (_SWEEP_SECONDS, _SWEEP_SHARE)
        while self.polling == polling:
            await anyio.sleep(min(max(least, cost / share), 60))
            began, cpu = time.monotonic(), time.process_time()
            await self._engine.sync()
            cost = min(time.monotonic() - began, time.process_time() - cpu)

    async def _listen(self, sweep: anyio.CancelScope) -> None:
        from eb_daemon.daemon.file_events import FileEvents  # Not before the first answer.

        # On Linux a recursive watch costs one for each folder, even an ignored one. FSEvents
        # follows a whole tree with one, and is started again for each folder of a list.
        tree = None if sys.platform == "linux" else str(self._engine.project.root)
        self._events = FileEvents(self._engine.watch_list, self._engine.mark_dirty, tree)
        try:
            await self._events.serve()
        except* (OSError, RuntimeError) as errors:
            self._fall_back_to_polling(errors)
            sweep.cancel()

    def _fall_back_to_polling(self, error: BaseException) -> None:
        self._failed = True
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # After its first sentence, watchfiles lists paths and the fields of a Rust struct.
        cause = re.split(r"\. | about \[| \(Error", str(error))[0][:200].rstrip(".")
        log.warning("polling", cause=cause)
        message = (
            f"File events are unavailable ({cause}), so the daemon polls. On Linux, raise "
            "fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl, then run "
            "`eb-daemon restart`."
        )
        self._engine.report("watcher", [Problem("warning", message)])
