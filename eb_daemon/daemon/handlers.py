"""The handlers of the operations on checks and on the daemon itself."""

import os
import time
from collections import Counter, defaultdict

import anyio.to_thread
import msgspec

from eb_daemon import __version__, paths
from eb_daemon.agent_runs.answers import answers_text
from eb_daemon.baselines.service import BaselineService
from eb_daemon.daemon.cases import stored
from eb_daemon.daemon.cases.service import list_cases
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine import queries
from eb_daemon.engine.client_environment import status_for_client
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Selection
from eb_daemon.engine.requests import Request, Rerun, task_of
from eb_daemon.engine.state.batch import RunBatch
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.engine.state.verdicts import collection_error, verdict_of
from eb_daemon.model.case import check_id_of
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict, timestamp
from eb_daemon.protocol import operations
from eb_daemon.protocol.case_responses import CaseList
from eb_daemon.protocol.codec import decode_environment
from eb_daemon.protocol.requests import (
    AffectedRequest,
    CancelRequest,
    CaseRequest,
    CasesRequest,
    CheckRequest,
    ForgetRequest,
    NoArguments,
    RunRequest,
    StatusRequest,
    named_cases,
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

_COLLECTION_SECONDS = 2.0
"""How long a question waits for a collection before it is answered from the one before."""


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
            operations.CASES.handled_by(self.cases),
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
            status = await engine.status(selection, bool(request.wait), request.timeout_seconds)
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
        environment = decode_environment(request.environment)
        selection = await self._selection_of(request)
        status = await self._engine.status(selection, True, request.timeout_seconds, rerun)
        await self._baselines.join_arrived()
        status = self._for_client(status, environment)
        if (request.batch, request.max_runs, request.max_cost_usd) != (None, None, None):
            status = msgspec.structs.replace(status, batch=_summary_of(rerun.batch))
        return status

    async def plan(self, request: RunRequest) -> Plan:
        selection = await self._selection_of(request)
        rerun, state = _rerun_for(request), self._engine.state
        asks_team = rerun.stale or self._engine.pays_once(selection)
        await self._engine.collect(selection, asks_team=asks_team)
        asked = Request(selection, rerun=rerun)
        picked = asked.picks(asked.checks(state))
        planned = rerun.batch.plan(state.tasks[name] for name in picked)
        checks = {task.check.id: state.checks[task.check.id] for task in planned}
        cases: dict[str, list[CaseVerdict]] = defaultdict(list)
        for check in (task.check for task in planned):
            if check.case and (verdict := checks[check.id].tally.verdicts.get(check.case.id)):
                cases[check.id].append(verdict)
        followers = [
            each.check.id
            for each in asked.checks(state)
            if each.is_metered and each.check.definition.answers_of in checks
            if rerun.stale or not rerun.failed
        ]
        verdicts = list(map(verdict_of, checks.values()))
        problems = list(filter(None, map(collection_error, asked.checks(state))))
        return Plan(verdicts, _summary_of(rerun.batch), dict(cases), followers, problems)

    async def cancel(self, request: CancelRequest) -> Cancelled:
        selection = await self._selection_of(request)
        return Cancelled(await self._engine.cancel(selection, request.batch))

    async def forget(self, request: ForgetRequest) -> Acknowledgement:
        await self._engine.forget(request.checks)
        return Acknowledgement()

    async def cases(self, request: CasesRequest) -> CaseList:
        check = None if request.look else self._engine.checks.get(request.check)
        check = check or await self._entry(request.check)
        return await list_cases(self._engine, self._baselines, check, request)

    async def explain(self, request: CaseRequest) -> Explanation:
        check, case = await self._entry(request.check), request.case
        if case is not None and stored.keeps_cases(check):
            await stored.require_case(self._engine, check, case)
            task = check.root
        else:
            task = _task(check, case)
        explanation = queries.explain(check, task, self._engine.index)
        explanation.case = explanation.case if case is None else case
        explanation.calibration = self._engine.calibrator.status_of(check)
        nearest, last_pass = await self._engine.other_results(task)
        return msgspec.structs.replace(explanation, nearest=nearest, last_pass=last_pass)

    async def output(self, request: CaseRequest) -> CheckOutput:
        check = await self._entry(request.check)
        if request.case is not None and stored.keeps_cases(check):
            return await stored.output_of(self._engine, check, request.case)
        task = _task(check, request.case)
        last, case = task.record and task.record.outcome, task.check.case
        texts = (last.stdout or answers_text(last), last.stderr) if last else ("", "")
        prompt, case_id = last.prompt if last else None, case.id if case else None
        return CheckOutput(request.check, task.state, *texts, prompt, case=case_id)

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

    async def _selection_of(self, request: RunRequest | CancelRequest) -> Selection:
        """Where one run judges all the cases, a request for one is for that run."""
        ids, cases = frozenset(request.checks or ()), named_cases(request)
        if cases:
            if len(ids) != 1:
                message = "A case is of one check, so name exactly one with it."
                raise RequestError("bad_request", message)
            await self._engine.sync()
            if (check := self._engine.checks.get(min(ids))) and stored.keeps_cases(check):
                for case in cases:
                    await stored.require_case(self._engine, check, case)
                cases = ()
        return Selection(ids, frozenset(request.tags or ()), cases)

    async def _entry(self, check_id: str) -> CheckState:
        await self._engine.collect(Selection(frozenset([check_id])), _COLLECTION_SECONDS)
        if entry := self._engine.checks.get(check_id):
            return entry
        raise RequestError("unknown_check", f"The check '{check_id}' has just been removed.")

    def _for_client(self, status: Status, theirs: dict[str, str] | None) -> Status:
        engine = self._engine
        if theirs is None:
            return status
        return status_for_client(status, engine.state, engine.context.environment, theirs)


def _task(check: CheckState, case_id: str | None) -> TaskState:
    return check.telling if case_id is None else task_of(check, case_id)


def _rerun_for(request: RunRequest) -> Rerun:
    batch = RunBatch(request.batch, request.max_runs, request.max_cost_usd)
    return Rerun(bool(request.stale), bool(request.failed), batch)


def _summary_of(batch: RunBatch) -> BatchSummary:
    left = set(batch.left)
    cases = Counter(check_id_of(name) for name in left if name != check_id_of(name))
    checks = sorted(set(map(check_id_of, left)))
    return BatchSummary(**batch.used, left=checks, why_left=batch.why_left, cases_left=dict(cases))
