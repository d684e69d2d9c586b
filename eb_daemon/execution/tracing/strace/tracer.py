"""Runs a command under strace, so that neither it nor its caller can tell the difference."""

import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.execution.background import until_done
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.guest.process_table import IS_LINUX
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.strace import programs
from eb_daemon.execution.tracing.strace.calls import CALLS
from eb_daemon.execution.tracing.strace.log import Log
from eb_daemon.model.trace import Trace

_OPTIONS = (
    # The command stays our own child, so its exit status and its end are its own. strace gets a
    # session to itself: were it killed with the command's group, every filtered call would fail
    # in a process that is cleaning up, or in a server that has left the group.
    "-DDD",
    "-f",
    "--seccomp-bpf",
    "--pidns-translation",
    "-q",
    *("-e", "signal=!SIGCHLD,SIGURG"),  # To leave a signal out is to leave out deaths by it.
    "-y",
    "-ttt",
    *("-s", "0"),  # Paths are printed whole regardless; arguments, which may be secret, are not.
    *("-a", "0"),
    *("-e", "verbose=!?getdents,getdents64,execve,execveat"),
    *("-e", "trace=" + ",".join(f"?{name}" for name in CALLS)),
)
_PROBE_SECONDS = 20


class SystemTracer:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._strace = "strace"
        self._probing = anyio.Lock(fast_acquire=True)
        self._probed = False
        self._remedy: str | None = None
        self._logs: dict[Path, Log] = {}

    @property
    def argv(self) -> list[str]:
        """What goes before `-o LOG -- COMMAND`."""
        return [self._strace, *_OPTIONS]

    def around(self, command: Command, log: Log) -> Command:
        argv = [*self.argv, "-o", str(log.path), "--", *command.argv]
        return dataclasses.replace(command, argv=argv)

    def without_own_messages(self, ended: CompletedProcess) -> CompletedProcess:
        """strace shares the command's stderr, and starts each message with its own full path."""
        stderr = re.sub(rf"(?m)^{re.escape(self._strace)}: .*\n", "", ended.stderr)
        return dataclasses.replace(ended, stderr=stderr)

    async def unavailable(self, environment: Mapping[str, str]) -> str | None:
        """None when commands can be traced here, and otherwise what the user can do about it."""
        async with self._probing:
            if not self._probed:
                self._remedy = await self._probe(environment)
                self._probed = True
        return self._remedy

    async def run(
        self,
        command: Command,
        scratch: Path,
        *,
        agent: bool = False,
        own_programs: Collection[str] = (),
    ) -> tuple[CompletedProcess, Trace]:
        """Like `Launcher.run`, with a trace. An `agent`'s network and variables do not count.

        A git that is started directly by one of `own_programs` is left out: see `AgentFilter`.
        """
        remedy = await self.unavailable(command.environment)
        if remedy is None:
            ended, trace = await self._run_traced(command, scratch, agent, own_programs)
            if trace:
                return self.without_own_messages(ended), trace
        # The program has not run. If it is what cannot start, this raises the usual error.
        ended = await self._launcher.run(command)
        return ended, Trace(inexact_because=["strace could not start it"], remedy=remedy)

    def writes_so_far(self, scratch: Path, cwd: Path) -> set[str]:
        """What the run in progress in `scratch` has written, or is about to."""
        log = self._logs.get(scratch)
        return log.writes_so_far() if log else set()

    async def _run_traced(
        self, command: Command, scratch: Path, agent: bool, own_programs: Collection[str]
    ) -> tuple[CompletedProcess, Trace | None]:
        """The trace is None when the program was never executed."""
        with Log(scratch / "strace.pipe", str(command.cwd), scratch, None, own_programs) as log:
            # strace searches PATH before it starts to trace.
            for path in programs.passed_over(
                command.argv[0], str(command.cwd), command.environment
            ):
                log.recording.decoder.log.add(TraceEvent(0, "exists", path, os.path.exists(path)))
            self._logs[scratch] = log
            try:
                ended = await self._run_logged(command, log)
                await log.read_to_end()
                if not log.recording.started and ended.exit_code == 1:
                    return ended, None
                finish = partial(log.recording.finish, agent=agent)
                return ended, await anyio.to_thread.run_sync(finish)
            finally:
                del self._logs[scratch]

    async def _run_logged(self, command: Command, log: Log) -> CompletedProcess:
        async with until_done() as tasks:
            tasks.start_soon(log.follow)
            try:
                ended = await self._launcher.run(self.around(command, log))
            except OSError as error:
                ended = CompletedProcess(
                    1, "", str(error)
                )  # As strace ends when it cannot start a program.
        return ended

    async def _probe(self, environment: Mapping[str, str]) -> str | None:
        if not IS_LINUX:
            return "Child processes can be traced only on Linux. List the files under `inputs`."
        strace = shutil.which("strace", path=environment.get("PATH", os.defpath))
        if strace is None:
            return "Install strace (`apt install strace`) and run `eb-daemon restart`."
        self._strace = os.path.abspath(strace)
        command = Command(["/bin/sh", "-c", ":"], Path("/"), environment, timeout=_PROBE_SECONDS)
        try:
            with tempfile.TemporaryDirectory(prefix="eb-strace-") as scratch:
                ended, trace = await self._run_traced(command, Path(scratch), False, ())
        except OSError as error:
            ended, trace = CompletedProcess(1, "", str(error)), None
        if ended.exit_code == 0 and trace and not trace.inexact_because:
            return None
        said = ended.stderr.strip().partition("\n")[0].removeprefix(f"{self._strace}: ")
        return (
            f"strace does not work here ({said or 'it traced nothing'}). It has to be version 5.9 "
            "or later and be permitted to use ptrace: in a container, add the SYS_PTRACE "
            "capability. Then run `eb-daemon restart`."
        )
