"""One pytest process, from before anyone needs it to the removal of its folder."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.execution.background import Background, until_done
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.guest.interrupts import NOTICE
from eb_daemon.execution.guest.journal import BY_FUNCTION
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.pipes import NamedPipe, write_all
from eb_daemon.execution.pytest import messages
from eb_daemon.execution.pytest.messages import Collected, Message, Plan
from eb_daemon.execution.server import BOOT
from eb_daemon.execution.tracing.scopes import ScopedTracer
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.execution.tracing.startup import Startup, Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer

_POLL_SECONDS = 0.05
"""Tests that end within this time go to the engine together."""


@dataclass(frozen=True)
class PytestLaunch:
    """Runs with equal launches can use the same process."""

    executable: str
    startup: Startup = field(compare=False)
    """What it read is among what the process has seen."""
    root: Path
    cwd: Path
    arguments: tuple[str, ...]
    tracer: Tracer
    environment: Mapping[str, str] = field(hash=False, repr=False)
    is_python: bool = True


class PytestProcess:
    def __init__(
        self,
        launch: PytestLaunch,
        folder: Path,
        strace: SystemTracer,
        startups: Startups,
        *,
        is_early: bool,
    ) -> None:
        """Raises `OSError`. One that `is_early` ends itself rather than leave a mark."""
        self.launch, self.folder, self.is_early = launch, folder, is_early
        self.plan: Plan | None = None
        self.collected: Collected | None = None
        self.ahead_since_ns: int | None = None
        """If it has gone on to run all its tests before any was asked for: when it started."""
        self.ended: CompletedProcess | None = None
        self.fault: OSError | None = None
        self.is_over = anyio.Event()
        self._day = time.localtime()[:3]
        self._scope = anyio.CancelScope()
        self._tasks: Background | None = None
        self._unsent: list[bytes] = []
        self._can_send = anyio.Event()
        folder.mkdir(parents=True, mode=0o700)
        (folder / BY_FUNCTION).touch()
        when = "early" if is_early else "now"
        argv = [launch.executable, BOOT, "pytest", str(folder), launch.tracer, when]
        self._command = Command(
            [*argv, *launch.arguments], launch.cwd, launch.environment, notice=folder / NOTICE
        )
        self.tracer = ScopedTracer(strace, startups, folder, self._command, launch)

    async def live(self, launcher: Launcher) -> None:
        """Until `discard`, also after the process has ended: its report may still be read."""
        try:
            with self._scope, self.tracer, NamedPipe(self.folder / "go") as go:
                async with until_done() as tasks:
                    tasks.start_soon(self._send_all, go)
                    try:
                        self.ended = await self.tracer.follow(launcher.run, self._command)
                    except OSError as error:
                        self.fault = error
                self.tracer.read_on()
                self.is_over.set()
                self.tracer.wake()
                await anyio.sleep_forever()
        finally:
            self.is_over.set()
            self.tracer.wake()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, self.folder, True)

    def discard(self) -> None:
        self._scope.cancel()

    async def aclose(self) -> None:
        """A cancelled run leaves no process behind."""
        self.discard()
        with anyio.CancelScope(shield=True):
            await self.is_over.wait()

    def send(self, value: Plan | list[int]) -> None:
        self.plan = value if isinstance(value, Plan) else self.plan
        self._unsent.append(messages.encode(value))
        self._can_send.set()

    async def receive(self) -> Message | None:
        """`None` once it has ended."""
        while True:
            was_over = self.is_over.is_set()
            if event := await self.tracer.next_message():
                return messages.decode(event)
            if self.tracer.has_more:
                continue
            if was_over:
                return None
            with anyio.move_on_after(_POLL_SECONDS):
                await self.tracer.news()
            self.tracer.read_on()

    def is_up_to_date(self) -> bool:
        """For one that waits: whether a process started now would have found what it has."""
        is_there = (self.folder / "report").exists()  # Temporary folders get cleaned.
        is_fit = is_there and not self.is_over.is_set() and self._day == time.localtime()[:3]
        return is_fit and self.tracer.seen_so_far().is_unchanged()

    async def _send_all(self, go: NamedPipe) -> None:
        while True:
            await self._can_send.wait()
            self._can_send = anyio.Event()
            while self._unsent:
                with suppress(OSError):
                    await write_all(go.writer, self._unsent.pop(0))
