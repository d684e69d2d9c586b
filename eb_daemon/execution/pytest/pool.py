"""Keeps a pytest process between runs: one that was started early, or one that has collected.

After a run the next is started, and waits once pytest has read its config and loaded its plugins.
After a collection it waits for the selection, or runs ahead if all the tests are new. One that has
waited is used only if all that it read is unchanged.
"""

import os
from contextlib import suppress
from pathlib import Path

import anyio

from eb_daemon.execution.background import Background
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.execution.scoped_process import ScopedLaunch
from eb_daemon.execution.tracing.startup import Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer

_MOST_KEPT = 4
_LULL_SECONDS = 0.05
"""The verdict goes out first."""
_PATIENCE_SECONDS = 10.0
"""For the tests to be asked for, after a collection."""


class PytestPool:
    def __init__(
        self, launcher: Launcher, strace: SystemTracer, startups: Startups, tasks: Background
    ) -> None:
        self._launcher, self._strace, self._startups = launcher, strace, startups
        self._tasks = tasks
        self._kept: dict[str, PytestProcess] = {}
        """By check. The one that was used last comes last."""
        self._active: dict[str, PytestProcess] = {}
        self._turns: dict[str, object] = {}

    def start(
        self, launch: ScopedLaunch, scratch: Path, *, is_early: bool = False
    ) -> PytestProcess:
        """Raises `OSError`."""
        folder = scratch / f"pytest-{os.urandom(6).hex()}"
        process = PytestProcess(launch, folder, self._strace, self._startups, is_early=is_early)
        self._tasks.start_soon(process.live, self._launcher)
        return process

    def take(self, check_id: str) -> PytestProcess | None:
        self._turns.pop(check_id, None)
        return self._kept.pop(check_id, None)

    async def activate(self, check_id: str, process: PytestProcess) -> None:
        """Two runs of one suite may want the same port or database, so the other has to end."""
        if (other := self._active.get(check_id)) not in (None, process):
            assert other is not None
            await other.aclose()
        self._active[check_id] = process

    def deactivate(self, check_id: str, process: PytestProcess) -> None:
        if self._active.get(check_id) is process:
            del self._active[check_id]

    def keep(self, check_id: str, process: PytestProcess) -> None:
        self.release(check_id)
        self._kept[check_id] = process
        if len(self._kept) > _MOST_KEPT and (idle := self._oldest_idle()):
            self.release(idle)

    def start_early(self, check_id: str, launch: ScopedLaunch, scratch: Path) -> None:
        """Unless a run comes first. One that has collected gets the time to be asked."""
        turn = self._turns[check_id] = object()

        async def start() -> None:
            await anyio.sleep(_PATIENCE_SECONDS if check_id in self._kept else _LULL_SECONDS)
            kept = self._kept.get(check_id)
            if self._turns.get(check_id) is turn and not (kept and kept.ahead_since_ns):
                with suppress(OSError):  # Then the next run starts in the usual way.
                    self.keep(check_id, self.start(launch, scratch, is_early=True))

        self._tasks.start_soon(start)

    def release(self, check_id: str) -> None:
        if process := self.take(check_id):
            process.discard()
            if process.is_over.is_set():
                self.deactivate(check_id, process)

    def _oldest_idle(self) -> str | None:
        return next((name for name, each in self._kept.items() if each.plan is None), None)
