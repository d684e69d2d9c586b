"""The service that the daemon mounts: the socket's operations on agents' runs, and their alerts.

What they need is imported on first use, so that a project without rules pays nothing for them.
"""

import os
import time
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from eb_daemon import paths
from eb_daemon.agent_runs.agent_names import is_among
from eb_daemon.agent_runs.evaluation.definition import RuleDefinition
from eb_daemon.agent_runs.evaluation.lazy_pool import LazyRulePool
from eb_daemon.agent_runs.host import ServiceHost
from eb_daemon.execution.launcher import Launcher
from eb_daemon.model.check import Definition
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import timestamp
from eb_daemon.project.shapes import suggestion
from eb_daemon.protocol import operations
from eb_daemon.protocol.requests import (
    GetRunRequest,
    IncidentsRequest,
    RunsRequest,
    StatsRequest,
    SubmitRequest,
    TryRuleRequest,
)
from eb_daemon.protocol.run_responses import (
    DryRunReport,
    Incident,
    IncidentList,
    RunDetail,
    RunList,
    Stats,
    SubmittedRuns,
)

if TYPE_CHECKING:
    from eb_daemon.agent_runs.incidents.monitor import IncidentMonitor


class AgentRunsService:
    def __init__(
        self,
        host: ServiceHost,
        definitions: Mapping[str, type[Definition]],
        launcher: Launcher,
        pool: LazyRulePool,
    ) -> None:
        """`definitions` has the struct of each `type` of check."""
        self._definitions = definitions
        self._host, self._launcher, self._pool = host, launcher, pool
        self._submitting = anyio.Lock()
        self.handlers = [
            operations.SUBMIT.handled_by(self.submit),
            operations.RUNS.handled_by(self.runs),
            operations.GET_RUN.handled_by(self.get_run),
            operations.INCIDENTS.handled_by(self.incidents),
            operations.STATS.handled_by(self.stats),
            operations.TRY_RULE.handled_by(self.try_rule),
        ]

    async def serve(self) -> None:
        """Follow incidents and send their alerts, from the moment that the project has a rule."""
        project = None
        while True:
            if project is not self._host.project:
                project = self._host.project
                if any(isinstance(check.definition, RuleDefinition) for check in project.checks):
                    break
            await self._host.next_change()
        await self._monitor.serve()

    async def submit(self, request: SubmitRequest) -> SubmittedRuns:
        from eb_daemon.agent_runs.evaluation.messages import SubmitRuns
        from eb_daemon.agent_runs.submission import Submission

        text = _text_of(request)
        # In order of arrival, since a later record replaces an earlier one; and with incidents
        # brought up to date in between, so that none opens and resolves unseen.
        async with self._submitting:
            submission = Submission(
                text=text,
                unit="Run" if request.text is None else "Line",
                first_line=request.first_line,
                agent=request.agent,
                source=request.source,
                only_one=request.only_one,
                nonce=os.urandom(16).hex(),
                submitted_at=timestamp(time.time()),
            )
            await self._host.sync()
            stored = await self._pool().call(self._host.project, SubmitRuns(submission))
            self._host.mark_dirty({str(self._host.project.root / run.path) for run in stored})
            await self._monitor.update_for_submitted({run.agent for run in stored})
        return SubmittedRuns(stored)

    async def runs(self, request: RunsRequest) -> RunList:
        from eb_daemon.agent_runs.evaluation.messages import ListRuns

        await self._host.sync()
        if request.check is not None:
            self._require_rule(request.check)
        incident = None if request.incident is None else await self._incident(request.incident)
        if not self._any_runs:
            return RunList(runs=[], total=0)
        return await self._pool().call(self._host.project, ListRuns(request, incident))

    async def get_run(self, request: GetRunRequest) -> RunDetail:
        from eb_daemon.agent_runs.evaluation.messages import GetRun

        placed = request.path is not None
        if placed != (request.line is not None) or (not placed and request.run_id is None):
            raise RequestError(
                "bad_request", "`get_run` takes `agent` and `run_id`, or `path` and `line`."
            )
        await self._host.sync()
        if not self._any_runs:
            raise RequestError("unknown_run", "The project has no runs.")
        return await self._pool().call(self._host.project, GetRun(request))

    async def incidents(self, request: IncidentsRequest) -> IncidentList:
        await self._host.sync()
        incidents = [
            incident
            for incident in await self._monitor.current()
            if is_among(incident.agent, request.agent) and request.state in (None, incident.state)
        ]
        incidents.sort(key=lambda found: (found.state == "open", found.last_seen), reverse=True)
        return IncidentList(incidents)

    async def stats(self, request: StatsRequest) -> Stats:
        from eb_daemon.agent_runs.evaluation.messages import ComputeStats

        await self._host.sync()
        if not self._any_runs:
            return Stats(agents=[])
        return await self._pool().call(self._host.project, ComputeStats(request.agent))

    async def try_rule(self, request: TryRuleRequest) -> DryRunReport:
        from eb_daemon.agent_runs.evaluation.dry_run import dry_run

        await self._host.sync()
        return await dry_run(self._pool(), self._host.project, self._definitions, request)

    def _require_rule(self, check_id: str) -> None:
        rules = [check.id for check in self._monitor.rules()]
        if check_id not in rules:
            advice = suggestion(check_id, rules, "")
            message = f"No rule on runs has the id {check_id[:200]!r}. {advice}"
            raise RequestError("unknown_check", message.strip())

    async def _incident(self, incident_id: str) -> Incident:
        """An id always stands for the same agent, rule and signature, so an old copy will do."""
        incidents = self._monitor.known()
        if all(incident.id != incident_id for incident in incidents):
            incidents = await self._monitor.current()
        for incident in incidents:
            if incident.id == incident_id:
                return incident
        message = f"No incident has the id {incident_id[:200]!r}. `eb-client incidents` lists them."
        raise RequestError("bad_request", message)

    @property
    def _any_runs(self) -> bool:
        """A dashboard asks in every project, and most should not get a worker for it."""
        stored = os.path.isdir(self._host.project.root / paths.RUNS)
        return stored or bool(self._monitor.rules())

    @cached_property
    def _monitor(self) -> "IncidentMonitor":
        from eb_daemon.agent_runs.incidents.monitor import IncidentMonitor

        return IncidentMonitor(self._host, self._launcher, self._pool())


def _text_of(request: SubmitRequest) -> str:
    """One line for each run of a list."""
    run = None if bytes(request.run) in (b"", b"null") else request.run
    if sum(given is not None for given in (run, request.runs, request.text)) != 1:
        raise RequestError("bad_request", "`submit` takes exactly one of `run`, `runs` and `text`.")
    if request.text is not None:
        return request.text
    try:
        return b"\n".join(request.runs or ([] if run is None else [run])).decode()
    except UnicodeDecodeError:
        raise RequestError(
            "bad_request", "The run is not UTF-8 text. Nothing was stored."
        ) from None
