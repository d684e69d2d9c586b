"""One process that has done a script's opening imports, and waits to be its next run.

It is used once, and never forked: forks of a process that has imported numpy would draw the same
random numbers, and lack the threads that native libraries have started.
"""

import math
import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.execution.command import CompletedProcess
from eb_daemon.execution.launch import Launch
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.pipes import NamedPipe
from eb_daemon.execution.tracing.run import Findings, RunTracer
from eb_daemon.execution.tracing.startup import Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer
from eb_daemon.execution.tracing.unchanged import Observations

_LONGEST_IMPORT_SECONDS = 60


class EarlyStart:
    def __init__(self, launch: Launch, folder: Path, *, is_on_trial: bool = True) -> None:
        """`is_on_trial`: it is not known yet whether the imports read the clock."""
        self.launch, self.folder, self.is_on_trial = launch, folder, is_on_trial
        self._day = time.localtime()[:3]
        self.settled = anyio.Event()
        """It has paused, or never will."""
        self.observed: Observations | None = None
        """What its imports saw, while it waits."""
        self.memory = 0
        self.has_imported_a_package = False
        self._import_seconds = 0.0
        self._scope, self._time_limit = anyio.CancelScope(), anyio.CancelScope()
        self._resumed, self._ended = anyio.Event(), anyio.Event()
        self.tracer: RunTracer | None = None
        self._result: tuple[CompletedProcess | None, Findings] | None = None

    async def live(
        self, launcher: Launcher, strace: SystemTracer, startups: Startups, source: bytes
    ) -> None:
        """From the start of the process to the removal of its folder."""
        try:
            with self._scope, suppress(OSError):  # Then the script starts in the usual way.
                await self._run(launcher, strace, startups, source)
        finally:
            self.observed = None
            self.settled.set()
            self._ended.set()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, self.folder, True)

    def discard(self) -> None:
        self._scope.cancel()

    def is_usable(self, timeout: float | None) -> bool:
        # Close to the time limit, only a whole run can tell on which side of it the script ends.
        has_time = timeout is None or timeout > 2 * self._import_seconds
        is_there = (self.folder / "report").exists()  # Temporary folders get cleaned.
        is_fit = has_time and is_there and self._day == time.localtime()[:3]
        return is_fit and self.observed is not None and self.observed.is_unchanged()

    async def resume(
        self, timeout: float | None
    ) -> tuple[CompletedProcess | None, Findings] | None:
        """Let it run the script. `None` if the process was lost."""
        if timeout is not None:
            self._time_limit.deadline = anyio.current_time() + timeout - self._import_seconds
        self._resumed.set()
        try:
            await self._ended.wait()
        finally:
            if not self._ended.is_set():
                self.discard()
                with anyio.CancelScope(shield=True):  # A cancelled run leaves no process behind.
                    await self._ended.wait()
        return self._result

    async def _run(
        self, launcher: Launcher, strace: SystemTracer, startups: Startups, source: bytes
    ) -> None:
        launch, folder = self.launch, self.folder
        folder.mkdir(parents=True, mode=0o700)
        launch.write_files(folder, source, "{}")
        (folder / "imports").write_text(launch.imports, "utf-8")
        if self.is_on_trial:
            (folder / "on-trial").touch()
        command = replace(launch.through_guest("early", folder), time_limit=self._time_limit)
        self._time_limit.deadline = anyio.current_time() + _LONGEST_IMPORT_SECONDS
        tracer = RunTracer(strace, startups, folder, command, launch)
        self.tracer = tracer
        with tracer, NamedPipe(folder / "go") as go:
            ended = None
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._hold, tracer, go)
                try:
                    ended = await tracer.follow(launcher.run, command)
                except OSError:
                    self.discard()
                tasks.cancel_scope.cancel()
            if go.writer < 0 and not self._scope.cancel_called:
                self._result = ended, await tracer.findings()

    async def _hold(self, tracer: RunTracer, go: NamedPipe) -> None:
        began = time.monotonic()
        pause = await tracer.pause()
        self._import_seconds = time.monotonic() - began
        self.memory, self.has_imported_a_package = pause.flags, pause.ok
        self._time_limit.deadline = math.inf
        self.observed = await tracer.observed()
        self.settled.set()
        await self._resumed.wait()
        os.write(go.writer, b".")
        go.close_writer()
