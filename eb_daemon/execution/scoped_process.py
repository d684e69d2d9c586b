"""A process that runs many cases, from its start to the removal of its folder.

The daemon speaks to it through a pipe, and it answers in its report, among what it has used.
"""

import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.execution.background import until_done
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.guest.interrupts import NOTICE
from eb_daemon.execution.guest.journal import BY_FUNCTION
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.pipes import NamedPipe, write_all
from eb_daemon.execution.server import BOOT
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.scopes import ScopedTracer
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.execution.tracing.startup import Startup, Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer

_POLL_SECONDS = 0.05
"""Cases that end within this time go to the engine together, unless the process rings."""


@dataclass(frozen=True)
class ScopedLaunch:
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


class ScopedProcess:
    def __init__(
        self,
        launch: ScopedLaunch,
        folder: Path,
        strace: SystemTracer,
        startups: Startups,
        mode: Sequence[str],
    ) -> None:
        """Raises `OSError`. `mode` is the name that `boot.py` has for it, and its own words."""
        self.launch, self.folder = launch, folder
        self.ended: CompletedProcess | None = None
        self.fault: OSError | None = None
        self.is_over = anyio.Event()
        self._scope = anyio.CancelScope()
        self._unsent: list[bytes] = []
        self._can_send = anyio.Event()
        folder.mkdir(parents=True, mode=0o700)
        (folder / BY_FUNCTION).touch()
        argv = [launch.executable, BOOT, mode[0], str(folder), launch.tracer, *mode[1:]]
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

    @property
    def how_it_ended(self) -> str:
        code = (self.ended and self.ended.exit_code) or 0
        if code < 0:
            return f"was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with status {code}"

    def discard(self) -> None:
        self._scope.cancel()

    async def aclose(self) -> None:
        """A cancelled run leaves no process behind."""
        self.discard()
        with anyio.CancelScope(shield=True):
            await self.is_over.wait()

    def send_line(self, line: bytes) -> None:
        self._unsent.append(line)
        self._can_send.set()

    async def next_message(self) -> TraceEvent | None:
        """`None` once it has ended."""
        while True:
            was_over = self.is_over.is_set()
            if event := await self.tracer.next_message():
                return event
            if self.tracer.has_more:
                continue
            if was_over:
                return None
            with anyio.move_on_after(_POLL_SECONDS):
                await self.tracer.news()
            self.tracer.read_on()

    async def _send_all(self, go: NamedPipe) -> None:
        while True:
            await self._can_send.wait()
            self._can_send = anyio.Event()
            while self._unsent:
                with suppress(OSError):
                    await write_all(go.writer, self._unsent.pop(0))
