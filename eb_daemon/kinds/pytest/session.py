"""Gets a job a pytest process that has collected what it needs, or says why there is none."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import msgspec

from eb_daemon.execution.command import Command
from eb_daemon.execution.guest.scopes import WALK
from eb_daemon.execution.interpreter import choose_interpreter, with_tools
from eb_daemon.execution.pytest.messages import Collected, Plan, Ready, Unfit
from eb_daemon.execution.pytest.process import PytestLaunch, PytestProcess
from eb_daemon.execution.tracing.bytecode import APPLES_PREFIX, remove_bytecode_of
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.cwd import no_such_folder
from eb_daemon.kinds.pytest import Pytest
from eb_daemon.kinds.pytest.outcomes import ended_early, unfit
from eb_daemon.kinds.script.other_checkouts import OtherCheckouts
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import RESISTS_STRACE, Access, Scope, Trace
from eb_daemon.paths import display_path


class NotCollected(Exception):
    def __init__(self, outcome: Outcome, scope: Scope) -> None:
        self.outcome, self.scope = outcome, scope
        """`scope` has all that was read on the way."""


class Session:
    def __init__(self, job: Job) -> None:
        definition, settings = job.check.definition, job.project.config.daemon
        assert isinstance(definition, Pytest)
        self._job, self._definition, self._pool = job, definition, job.executor.pytest_pool
        self._interpreter = choose_interpreter(
            job.project.root, settings.python, job.environment, definition.cwd
        )
        self._cwd = job.project.root / definition.cwd
        self.timeout = definition.timeout_seconds or job.default_timeout
        self.notes = job.tracer_notes if job.is_unasked else ()
        self.strace_obstacle: str | None = None
        self.surroundings = Trace(
            accesses=[*self._interpreter.accesses, Access("presence", str(self._cwd))],
            variables={"PYTHONPATH", "LANG", "LC_ALL", "TZ", "PYTHON*"},
        )
        """What the process depends on before it has started."""
        self._launch: PytestLaunch | None = None
        self._kept: PytestProcess | None = None
        self._writes: set[str] = set()

    @asynccontextmanager
    async def collected(self, plan: Plan) -> AsyncIterator[PytestProcess]:
        """Raises `NotCollected`. The process ends with the block, unless it is handed over."""
        process = None
        try:
            try:
                while process is None or process.collected is None:
                    process = await self._process_for(plan)
                    await self._pool.activate(self._job.check.id, process)
                    self._watch(process)
                    if process.collected is None:
                        await self._collect(process, plan)
            except OSError as error:
                what = f" {self._shown(error.filename)}" if error.filename else " pytest"
                raise self._failure(f"Could not run{what}: {error.strerror or error}") from None
            yield process
        finally:
            if process is not None and process is not self._kept:
                await process.aclose()
                self._writes |= process.tracer.writes_so_far()
                self._pool.deactivate(self._job.check.id, process)

    def hand_over(self, process: PytestProcess) -> None:
        """To the job that will run the tests."""
        self._kept = process
        self._pool.keep(self._job.check.id, process)

    def prepare_next(self) -> None:
        job, settings = self._job, self._job.project.config.daemon
        may_wait = settings.isolation == "fork" and settings.max_warm_memory_mb
        if self._launch and job.is_watched and may_wait and not job.trial:
            self._pool.start_early(job.check.id, self._launch, job.scratch.parent)

    def give_up_strace(self) -> None:
        assert self._launch is not None
        self.notes, self.strace_obstacle = (RESISTS_STRACE,), "It does not work under strace."
        self._launch = replace(self._launch, tracer="audit")

    async def _process_for(self, plan: Plan) -> PytestProcess:
        job, launch = self._job, self._launch or await self._new_launch()
        self._launch = launch
        # A trial leaves the early start for the next save.
        if not job.trial and (kept := self._pool.take(job.check.id)):
            try:
                if kept.launch == launch and await self._is_usable(kept, plan):
                    job.began_ns = kept.ahead_since_ns
                    return kept
            except BaseException:
                kept.discard()
                raise
            kept.discard()
        return self._pool.start(launch, job.scratch.parent)

    async def _is_usable(self, kept: PytestProcess, plan: Plan) -> bool:
        if kept.plan is None:
            with anyio.move_on_after(self.timeout):
                return isinstance(await kept.receive(), Ready) and kept.is_up_to_date()
            return False
        if not (kept.collected and self._job.cases):
            return False
        if kept.ahead_since_ns:
            return not any(self._job.siblings.values())
        left_out = {file for file, was_collected in kept.collected.files if not was_collected}
        is_enough = not left_out if plan.only is None else left_out.isdisjoint(plan.only)
        return is_enough and kept.is_up_to_date()

    async def _new_launch(self) -> PytestLaunch:
        job, executable = self._job, self._interpreter.executable
        if not self._cwd.is_dir():
            raise self._failure(no_such_folder(self._definition.cwd))
        environment, cwd = job.environment, self._cwd.resolve()
        if job.project.config.daemon.activate:
            environment = with_tools(
                environment, self._interpreter, job.project.root, self._definition.cwd
            )
        startup = await job.executor.startups.of(
            Command([executable], cwd, environment), job.scratch
        )
        for prefix in {None, os.path.expanduser(APPLES_PREFIX), *startup.bytecode_prefixes}:
            remove_bytecode_of(job.changed, prefix)
        tracer: Tracer = "none"
        # Only a trace shows whose code such an interpreter imports, so even `eb run` makes one.
        if job.traced or OtherCheckouts(str(job.project.root), startup).has_editable():
            self.strace_obstacle = await self._why_no_strace()
            tracer = "audit" if self.strace_obstacle else "prefix"
        arguments = self._definition.args
        return PytestLaunch(
            executable, startup, job.project.root, cwd, arguments, tracer, environment
        )

    async def _why_no_strace(self) -> str | None:
        if not self._job.project.config.daemon.strace:
            return "Remove `strace = false` from [daemon] to follow it exactly."
        if RESISTS_STRACE in self.notes:
            return "It does not work under strace."
        return await self._job.executor.strace.unavailable(self._job.environment)

    def _watch(self, process: PytestProcess) -> None:
        """Nothing here leads back to the job, or all its traces would wait for the collector."""
        job, tracer, earlier_writes = self._job, process.tracer, self._writes
        tracer.commands.is_unasked, tracer.commands.changed = job.is_unasked, job.changed
        job.writes_so_far = lambda: earlier_writes | tracer.writes_so_far()
        job.restamps |= tracer.restamps
        tracer.restamps = job.restamps
        job.has_connected = tracer.has_connected
        job.trace_when_cancelled = lambda: Trace(fixer=tracer.commands.fixer)

    async def _collect(self, process: PytestProcess, plan: Plan) -> None:
        """Leaves it uncollected if it may have been killed while it waited."""
        began = time.time_ns()
        process.send(msgspec.structs.replace(plan, keeps_coverage=not self._job.traced))
        outcome = None
        with anyio.move_on_after(self.timeout) as limit:
            while (message := await process.receive()) and not isinstance(message, Collected):
                if isinstance(message, Unfit):
                    outcome = unfit(message.version, self._shown(self._interpreter.executable))
        if process.fault:
            raise process.fault
        if limit.cancelled_caught:
            outcome = error_outcome(f"Collecting the tests timed out after {self.timeout:g} s")
        elif not isinstance(message, Collected):
            if process.is_early and process.ended and (process.ended.exit_code or 0) < 0:
                return
            outcome = outcome or ended_early(process, "before it had collected the tests")
        elif complaint := self._complaint(process):
            outcome = error_outcome(complaint)
        else:
            process.collected = message
            if self._job.runs_all_next and not self._job.cases:
                process.ahead_since_ns = began
            return
        process.tracer.end_in(WALK)
        walk = Trace(process.tracer.walked)
        raise NotCollected(
            outcome, Scope((self.surroundings, walk, *process.tracer.everything().traces))
        )

    def _complaint(self, process: PytestProcess) -> str | None:
        checkouts = OtherCheckouts(str(self._job.project.root), process.launch.startup)
        return checkouts.complaint(Trace(), process.tracer.loaded, ())

    def _failure(self, reason: str) -> NotCollected:
        return NotCollected(error_outcome(reason), Scope((self.surroundings,)))

    def _shown(self, path: str) -> str:
        return display_path(os.fspath(path), str(self._job.project.root))
