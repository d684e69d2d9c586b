"""The handlers of the operations on checks and on the daemon itself."""

import os
import time

import anyio.to_thread
import msgspec

from eb_daemon import __version__, paths, usage
from eb_daemon.baselines.service import BaselineService
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine import queries
from eb_daemon.engine.client_environment import status_for_client
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Selection
from eb_daemon.engine.requests import Request, Rerun
from eb_daemon.engine.state.case import CheckState
from eb_daemon.engine.state.run_batch import RunBatch
from eb_daemon.engine.state.verdicts import verdict_of
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import timestamp
from eb_daemon.protocol import operations
from eb_daemon.protocol.codec import decode_environment
from eb_daemon.protocol.requests import (
    AffectedRequest,
    CancelRequest,
    CheckRequest,
    ForgetRequest,
    NoArguments,
    RunRequest,
    StatusRequest,
)
from eb_daemon.protocol.responses import (
    Acknowledgement,
    AffectedChecks,
    BatchSummary,
    Cancelled,
    CheckOutput,
    Diagnosis,
    Explanation,
    Hello,
    History,
    Plan,
    Status,
)


class CheckService:
    """`subscribe` and `stop` concern a connection, so `ClientConnection` handles them."""

    def __init__(self, engine: Engine, watcher: Watcher, baselines: BaselineService) -> None:
        self._engine, self._watcher, self._baselines = engine, watcher, baselines
        self._instance, self._started = os.urandom(8).hex(), time.time()
        self.handlers = [
            operations.HELLO.handled_by(self.hello),
            operations.STATUS.handled_by(self.status),
            operations.RUN.handled_by(self.run),
            operations.PLAN.handled_by(self.plan),
            operations.CANCEL.handled_by(self.cancel),
            operations.FORGET.handled_by(self.forget),
            operations.EXPLAIN.handled_by(self.explain),
            operations.OUTPUT.handled_by(self.output),
            operations.HISTORY.handled_by(self.history),
            operations.AFFECTED.handled_by(self.affected),
            operations.DOCTOR.handled_by(self.doctor),
        ]

    async def hello(self, request: NoArguments) -> Hello:
        return Hello(
            protocol=paths.PROTOCOL,
            version=__version__,
            instance=self._instance,
            pid=os.getpid(),
            project_root=paths.display_path(str(self._engine.project.root), "\0"),
            started_at=timestamp(self._started),
            ops=sorted(operations.OPERATIONS),
        )

    async def status(self, request: StatusRequest) -> Status:
        engine, checks, tags = self._engine, request.checks or (), request.tags or ()
        environment = decode_environment(request.environment)
        selection = Selection(frozenset(checks), frozenset(tags))
        self._baselines.find(request.since)  # A wrong name is refused before any wait.
        if request.look or request.wait or engine.publisher.blank:
            status = await engine.status(checks, tags, bool(request.wait), request.timeout_seconds)
        else:
            engine.publisher.require(checks)
            status = engine.publisher.status(selection)
        await self._baselines.join_arrived()
        status = self._for_client(status, environment)
        if baseline := self._baselines.find(request.since):
            since = await self._baselines.compare(baseline, status, selection)
            status = msgspec.structs.replace(status, since=since)
        return status

    async def run(self, request: RunRequest) -> Status:
        rerun = _rerun_for(request)
        checks, tags = request.checks or (), request.tags or ()
        environment = decode_environment(request.environment)
        status = await self._engine.status(checks, tags, True, request.timeout_seconds, rerun)
        await self._baselines.join_arrived()
        status = self._for_client(status, environment)
        if (request.batch, request.max_runs, request.max_cost_usd) != (None, None, None):
            status = msgspec.structs.replace(status, batch=_summary_of(rerun.batch))
        return status

    async def plan(self, request: RunRequest) -> Plan:
        await (self._engine.await_stores() if request.stale else self._engine.sync())
        selection, rerun, checks = _selection_of(request), _rerun_for(request), self._engine.checks
        self._engine.publisher.require(selection.ids)
        picked = Request(selection, rerun=rerun).picks(checks)
        planned = rerun.batch.plan(checks[check_id] for check_id in picked)
        return Plan(list(map(verdict_of, planned)), _summary_of(rerun.batch))

    async def cancel(self, request: CancelRequest) -> Cancelled:
        return Cancelled(await self._engine.cancel(_selection_of(request), request.batch))

    async def forget(self, request: ForgetRequest) -> Acknowledgement:
        await self._engine.forget(request.checks)
        return Acknowledgement()

    async def explain(self, request: CheckRequest) -> Explanation:
        entry = await self._entry(request.check)
        explanation = queries.explain(entry, self._engine.index)
        nearest, last_pass = await self._engine.other_results(entry)
        return msgspec.structs.replace(explanation, nearest=nearest, last_pass=last_pass)

    async def output(self, request: CheckRequest) -> CheckOutput:
        entry = await self._entry(request.check)
        if entry.record is None:
            return CheckOutput(request.check, entry.state)
        last = entry.record.outcome
        return CheckOutput(request.check, entry.state, last.stdout, last.stderr, last.prompt)

    async def history(self, request: CheckRequest) -> History:
        await self._entry(request.check)
        entries = await self._engine.storage.history(request.check)
        return History(request.check, entries)

    async def affected(self, request: AffectedRequest) -> AffectedChecks:
        await self._engine.sync()
        index, entries = self._engine.index, list(self._engine.checks.values())
        checks = await anyio.to_thread.run_sync(
            queries.affected, entries, request.paths, index.ignore, index.outputs
        )
        return AffectedChecks(checks)

    async def doctor(self, request: NoArguments) -> Diagnosis:
        from eb_daemon.daemon.doctor import diagnose

        await self._engine.sync()
        return await diagnose(self._engine, self._watcher)

    async def _entry(self, check_id: str) -> CheckState:
        await self._engine.sync()
        self._engine.publisher.require([check_id])
        if entry := self._engine.checks.get(check_id):
            return entry
        raise RequestError("unknown_check", f"The check '{check_id}' has just been removed.")

    def _for_client(self, status: Status, theirs: dict[str, str] | None) -> Status:
        engine = self._engine
        if theirs is None:
            return status
        return status_for_client(status, engine.state, engine.context.environment, theirs)


def _selection_of(request: RunRequest | CancelRequest) -> Selection:
    return Selection(frozenset(request.checks or ()), frozenset(request.tags or ()))


def _rerun_for(request: RunRequest) -> Rerun:
    batch = RunBatch(request.batch, request.max_runs, request.max_cost_usd)
    return Rerun(bool(request.stale), bool(request.failed), batch)


def _summary_of(batch: RunBatch) -> BatchSummary:
    used = usage.total(outcome.details for outcome in batch.outcomes)
    return BatchSummary(**used, left=sorted(batch.left), why_left=batch.why_left)
