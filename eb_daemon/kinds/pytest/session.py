"""Gets a job a pytest process that has collected what it needs, or says why there is none."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import msgspec

from eb_daemon.execution.guest.scopes import WALK
from eb_daemon.execution.pytest.messages import Collected, Plan, Ready, Unfit
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.cwd import no_such_folder
from eb_daemon.kinds.pytest import Pytest
from eb_daemon.kinds.pytest.outcomes import ended_early, unfit
from eb_daemon.kinds.scoped_session import ScopedSession
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import Scope, Trace


class NotCollected(Exception):
    def __init__(self, outcome: Outcome, scope: Scope) -> None:
        self.outcome, self.scope = outcome, scope
        """`scope` has all that was read on the way."""


class Session(ScopedSession):
    def __init__(self, job: Job) -> None:
        definition = job.check.definition
        assert isinstance(definition, Pytest)
        super().__init__(job, definition.cwd)
        self._definition, self._pool = definition, job.executor.pytest_pool
        self.timeout = definition.timeout_seconds or job.default_timeout
        self._kept: PytestProcess | None = None

    @asynccontextmanager
    async def collected(self, plan: Plan) -> AsyncIterator[PytestProcess]:
        """Raises `NotCollected`. The process ends with the block, unless it is handed over."""
        process = None
        try:
            try:
                while process is None or process.collected is None:
                    process = await self._process_for(plan)
                    await self._pool.activate(self._job.check.id, process)
                    self.watch(process)
                    if process.collected is None:
                        await self._collect(process, plan)
            except OSError as error:
                raise self._failure(self.why_not_started(error, "pytest")) from None
            yield process
        finally:
            if process is not None and process is not self._kept:
                await self.end(process)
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

    async def _process_for(self, plan: Plan) -> PytestProcess:
        if not (self._launch or (self._job.project.root / self._cwd).is_dir()):
            raise self._failure(no_such_folder(self._cwd))
        job, launch = self._job, await self.launch(self._definition.args)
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

    async def _collect(self, process: PytestProcess, plan: Plan) -> None:
        """Leaves it uncollected if it may have been killed while it waited."""
        began = time.time_ns()
        process.send(msgspec.structs.replace(plan, keeps_coverage=not self._job.traced))
        outcome = None
        with anyio.move_on_after(self.timeout) as limit:
            while (message := await process.receive()) and not isinstance(message, Collected):
                if isinstance(message, Unfit):
                    outcome = unfit(message.version, self.shown(self.interpreter.executable))
        if process.fault:
            raise process.fault
        if limit.cancelled_caught:
            outcome = error_outcome(f"Collecting the tests timed out after {self.timeout:g} s")
        elif not isinstance(message, Collected):
            if process.is_early and process.ended and (process.ended.exit_code or 0) < 0:
                return
            outcome = outcome or ended_early(process, "before it had collected the tests")
        elif complaint := self.complaint(process):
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

    def _failure(self, reason: str) -> NotCollected:
        return NotCollected(error_outcome(reason), Scope((self.surroundings,)))
