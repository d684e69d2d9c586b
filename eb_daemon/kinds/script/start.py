"""Starts a script or a command in the quickest way that changes nothing: early, forked or cold."""

import os
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.early_pool import StartRequest
from eb_daemon.execution.guest.process_table import IS_LINUX
from eb_daemon.execution.launch import Launch
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.server import ServerLost
from eb_daemon.execution.tracing.bytecode import APPLES_PREFIX, remove_bytecode_of
from eb_daemon.execution.tracing.commands.git_use import are_known_tools
from eb_daemon.execution.tracing.commands.lookup import Lookup
from eb_daemon.execution.tracing.commands.reports import reads_reports, reports_to_ignore
from eb_daemon.execution.tracing.run import Findings, RunTracer
from eb_daemon.execution.tracing.select import choose_tracer, notes_after
from eb_daemon.fs.read import digest
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.script.imports import may_shadow_standard_library, opening_imports
from eb_daemon.kinds.script.other_checkouts import OtherCheckouts, folders_added_at
from eb_daemon.kinds.script.servers import account_for_servers
from eb_daemon.model.trace import RESISTS_STRACE, Access, Program, Trace

_Start = Callable[[Command], Awaitable[CompletedProcess]]
_REFUSED = CompletedProcess(1, "", "It was not started, since it would rewrite an edited file.")


@dataclass(frozen=True)
class ScriptSource:
    text: bytes
    file: Path | None
    """`None` for a script that stands in its check file."""
    context: str
    timeout: float | None
    command: Lookup | None = None
    """For a command. Then `text` is its program's, if that is a Python entry point."""
    identity: bytes = b""
    """What stands for the command in all its cases, as `text` does for a script."""


@dataclass(frozen=True)
class ScriptRun:
    ended: CompletedProcess | None
    """`None` if strace spoiled a run that had called a server, and so is not repeated."""
    trace: Trace
    path: Path
    """The file that Python ran."""
    complaint: str | None
    """Why its outcome says nothing about this checkout, if it does not."""
    programs: list[Program]
    """Those of the trace, and those that a command was about to start unseen."""


@dataclass(frozen=True)
class _Attempt:
    ended: CompletedProcess | None
    findings: Findings
    tracer: RunTracer

    @property
    def timed_out(self) -> bool:
        return self.ended is not None and self.ended.timed_out


async def start_script(job: Job, launch: Launch, source: ScriptSource) -> ScriptRun:
    """Fills in the launch's `imports` and `tracer`. Raises `OSError` if it cannot be started."""
    with job.executor.early_starts.running():
        return await _Starter(job, source).run(launch)


class _Starter:
    def __init__(self, job: Job, source: ScriptSource) -> None:
        self._job, self._source = job, source
        self._script = digest(source.identity or source.text)
        self._settings = job.project.config.daemon
        self._imports = opening_imports(source.text)
        self._executor, self._early = job.executor, job.executor.early_starts
        self._attempts = 0
        self._earlier_writes: set[str] = set()

    async def run(self, launch: Launch) -> ScriptRun:
        job, script, notes = self._job, self._script, self._job.tracer_notes
        launch = replace(launch, imports=self._imports.statements)
        checkouts = OtherCheckouts(str(job.project.root), launch.startup)
        # Only a trace shows whose code such an interpreter imports, so even `eb run` makes one.
        traced = job.traced or checkouts.has_editable()
        obstacle = await self._strace_obstacle(traced=traced)
        choice = {"traced": traced, "has_strace": obstacle is None, "is_python": launch.is_python}
        launch = replace(launch, tracer=choose_tracer(notes, script, **choice))
        for prefix in {None, os.path.expanduser(APPLES_PREFIX), *launch.startup.bytecode_prefixes}:
            remove_bytecode_of(job.changed, prefix)
        while True:
            attempt = await self._attempt(launch)
            found, used = attempt.findings, launch.tracer
            notes = notes_after(notes, script, blind=found.blind, obstructed=found.obstructed)
            launch = replace(launch, tracer=choose_tracer(notes, script, **choice))
            is_void = attempt.ended is None or found.gave_up
            is_void |= found.obstructed and launch.tracer != used and not attempt.timed_out
            if not is_void or found.trace.servers or found.trace.was_refused:
                break
            self._earlier_writes |= found.trace.writes
            shutil.rmtree(job.output_dir, ignore_errors=True)
            job.output_dir.mkdir(exist_ok=True)
        if launch.is_python:
            self._early.request(job.check.id, self._request_for(launch))

        trace = found.trace
        trace.writes |= self._earlier_writes
        trace.tracer_notes, trace.script = notes, script
        path = launch.script_in(attempt.tracer.folder)
        if job.traced:
            own_code = b"" if launch.line else self._source.text
            trace.clock, trace.mentioned = await attempt.tracer.mentions(own_code, path)
            seen = list(attempt.tracer.commands.seen)
            trace.only_lints = bool(launch.line) and are_known_tools(seen)
            trace.reads_reports = reads_reports(seen)
            if any(each.name in ("pyright", "ty") for each in seen):
                trace.editables = folders_added_at(launch.startup)
            trace.ignored = reports_to_ignore(seen, str(launch.root), only_lints=trace.only_lints)
        is_blind = bool(trace.inexact_because)
        account_for_servers(trace, found.unserved, job.check.definition, job.known_servers)
        if trace.inexact_because and job.check.definition.inputs is None:
            if not trace.only_for_servers:
                trace.accesses += (Access("listing", at) for at in launch.startup.site_folders)
            if RESISTS_STRACE in notes:
                obstacle = "It does not work under strace."
            elif launch.tracer != used:
                obstacle = "Its next run is followed with strace."
            helps = obstacle if found.blind else None
            narrows = "`inputs`" if is_blind else "`inputs` or `assume_stable: [servers]`"
            trace.remedy = f"{helps or ''} Declaring {narrows} narrows what it depends on.".strip()
            if trace.servers and job.check.definition.trigger != "change":
                trace.remedy += " As it calls a server, only those and traced inputs rerun it."
        unseen = attempt.tracer.commands.unfollowed if used == "audit" else ()
        complaint = checkouts.complaint(trace, found.imported, unseen)
        programs = list(trace.programs)
        if launch.line and used != "strace":
            programs += (Program(each.argv[0], each.cwd) for each in attempt.tracer.commands.seen)
        return ScriptRun(None if is_void else attempt.ended, trace, path, complaint, programs)

    async def _strace_obstacle(self, *, traced: bool) -> str | None:
        if not (traced and self._settings.strace):
            return "Remove `strace = false` from [daemon] to follow it exactly."
        return await self._executor.strace.unavailable(self._job.environment)

    def _can_fork(self, launch: Launch) -> bool:
        # On macOS, system libraries such as the one behind `urllib.request` crash after a fork.
        is_fit = IS_LINUX and launch.tracer != "strace" and launch.line is None
        return is_fit and self._settings.isolation == "fork"

    def _request_for(self, launch: Launch) -> StartRequest:
        return StartRequest(
            launch,
            self._source.text,
            self._job.scratch.parent,
            follows_an_edit=bool(self._job.changed),
            may_import_packages=self._imports.go_beyond_standard_library,
            can_fork=self._can_fork(launch),
        )

    async def _admit(self, tracer: RunTracer) -> bool:
        """False for a command that would rewrite a file unasked."""
        job, command = self._job, self._source.command
        tracer.commands.is_unasked, tracer.commands.changed = job.is_unasked, job.changed
        job.writes_so_far = lambda: self._earlier_writes | tracer.writes_so_far()
        job.has_connected = tracer.has_connected

        def trace_when_cancelled() -> Trace | None:
            if trace := tracer.when_cancelled:
                trace.script = self._script
            return trace

        job.trace_when_cancelled = trace_when_cancelled
        return command is None or await tracer.admit(command)

    async def _attempt(self, launch: Launch) -> _Attempt:
        job, source = self._job, self._source
        if self._settings.isolation == "fork" and (
            early := await self._early.take(self._request_for(launch), source.timeout)
        ):
            assert early.tracer is not None
            try:
                launch.write_files(early.folder, source.text, source.context)
                if not await self._admit(early.tracer):
                    refused = _Attempt(_REFUSED, await early.tracer.findings(), early.tracer)
                    early.discard()
                    return refused
            except BaseException:
                early.discard()
                raise
            if result := await early.resume(source.timeout):
                return _Attempt(*result, early.tracer)
            if job.has_connected():
                raise ServerLost
        try:
            return await self._start_now(launch, self._executor.launcher)
        except ServerLost:
            if job.has_connected():
                raise
            # This script or another killed the parent that they share. Give it one of its own.
            async with Launcher() as private:
                return await self._start_now(launch, private)

    async def _start_now(self, launch: Launch, launcher: Launcher) -> _Attempt:
        job, source = self._job, self._source
        folder = job.scratch / str(self._attempts) if self._attempts else job.scratch
        folder.mkdir(exist_ok=True)
        self._attempts += 1
        launch.write_files(folder, source.text, source.context)
        start: _Start = launcher.run
        if launcher is self._executor.launcher and self._can_fork(launch):
            start = partial(self._fork, launch, folder)
        command = launch.through_guest("run", folder, source.timeout)
        strace, startups = self._executor.strace, self._executor.startups
        with RunTracer(strace, startups, folder, command, launch) as tracer:
            if not await self._admit(tracer):
                return _Attempt(_REFUSED, await tracer.findings(), tracer)
            untraced = launch.tracer == "none"
            ended = await (start(command) if untraced else tracer.follow(start, command))
            return _Attempt(ended, await tracer.findings(), tracer)

    async def _fork(self, launch: Launch, folder: Path, cold: Command) -> CompletedProcess:
        plain = launch.command(folder)
        preload = frozenset() if may_shadow_standard_library(plain) else self._imports.preload
        warm, traced = self._executor.warm_interpreters, launch.tracer != "none"
        server = await warm.acquire(plain, launch.startup, traced=traced, preload=preload)
        if server is None:
            return await self._executor.launcher.run(cold)
        request = {"argv": plain.argv[1:], "cwd": str(plain.cwd), "folder": str(folder)}
        return await server.run(cold, {**request, "tracer": launch.tracer})
