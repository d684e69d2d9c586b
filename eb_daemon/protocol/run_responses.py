"""The results of the operations on agents' runs. Field names are on the wire."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from eb_daemon.model.outcome import Result
from eb_daemon.model.problem import Problem

Badge = Literal["passed", "failed", "unchecked"]
Stored = Literal["new", "already", "replaced"]
IncidentState = Literal["open", "resolved"]


class SubjectFailure(msgspec.Struct, frozen=True):
    subject: str
    path: str
    line: int
    at: str
    expected: Any
    got: Any
    message: str
    index: int | UnsetType = UNSET
    """Only for a subject that is not the first on its line."""
    digest: str | UnsetType = UNSET
    """Only for a run that has one."""


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    check_id: str
    agent: str | None
    signature: str
    state: IncidentState
    count: int
    first_seen: str
    last_seen: str
    examples: list[SubjectFailure]
    """Newest first."""


class IncidentList(msgspec.Struct, frozen=True):
    incidents: list[Incident]


class OutputMatch(msgspec.Struct, frozen=True):
    """Where a forbidden pattern matched. The offsets count code points, from 0."""

    within: Literal["output", "output_json"]
    start: int
    end: int


class RunRuleResult(msgspec.Struct, frozen=True):
    check_id: str
    status: Literal["passed", "failed", "error"]
    expected: Any = None
    got: Any = None
    at: str | None = None
    message: str | None = None
    matches: list[OutputMatch] | UnsetType = UNSET
    """Only from `get_run`, for a forbidden pattern."""


class _Run(msgspec.Struct, frozen=True, kw_only=True):
    id: str | None
    agent: str | None
    badge: Badge
    results: list[RunRuleResult]
    status: str
    score: float | None
    cost_usd: float | None
    started_at: str | None
    finished_at: str | None
    submitted_at: str | None
    path: str
    line: int
    index: int | UnsetType = UNSET
    """Only for a run that is not the first on its line."""
    digest: str | UnsetType = UNSET
    """Only for a finished run that no id names. It differs for another run in the same place."""


class EvaluatedRun(_Run, frozen=True, kw_only=True):
    output: str
    tool_calls: list[str]


class RunToolCall(msgspec.Struct, frozen=True):
    name: str
    arguments: Any


class RunDetail(_Run, frozen=True, kw_only=True):
    output: Any
    output_json: str | None
    """The object or list that rules find in the output, as text, which can also hold `NaN`."""
    tool_calls: list[RunToolCall]
    tool_calls_recorded: bool


class RunList(msgspec.Struct, frozen=True):
    runs: list[EvaluatedRun]
    total: int


class SubmittedRun(EvaluatedRun, frozen=True, kw_only=True):
    stored: Stored


class SubmittedRuns(msgspec.Struct, frozen=True):
    runs: list[SubmittedRun]


class ScoreCount(msgspec.Struct, frozen=True):
    score: float
    runs: int


class CheckStats(msgspec.Struct, frozen=True):
    check_id: str
    type: str
    passed: int
    failed: int
    pass_rate: float | None


class StatsBucket(msgspec.Struct, frozen=True, rename={"start": "from", "end": "to"}):
    runs: int
    passed: int
    successful_runs: int
    pass_rate: float | None
    cost_per_successful_run_usd: float | None
    start: str | None
    end: str | None
    errored: int


class StatusCount(msgspec.Struct, frozen=True):
    status: str
    runs: int


class RunSource(msgspec.Struct, frozen=True):
    """A glob under some rule's `runs` that reaches runs of the agent."""

    glob: str
    run_at: str | None


class AgentStats(msgspec.Struct, frozen=True, kw_only=True):
    agent: str | None
    runs: int
    running: int
    passed: int
    failed: int
    pass_rate: float | None
    successful_runs: int
    total_cost_usd: float
    cost_per_successful_run_usd: float | None
    score_distribution: list[ScoreCount]
    checks: list[CheckStats]
    series: list[StatsBucket]
    errored: int
    """Finished runs whose status is not `success`."""
    statuses: list[StatusCount]
    """The commonest statuses of those."""
    submitted: int
    sources: list[RunSource]


class Stats(msgspec.Struct, frozen=True):
    agents: list[AgentStats]


class DryRunReport(msgspec.Struct):
    problems: list[Problem]
    check_id: str | None
    subjects: int = 0
    passed: int = 0
    failed: int = 0
    failures: list[SubjectFailure] = []
    files_digest: str | None = None
    """It differs once a file of the rule's subjects has changed, come or gone."""
    status: Result | None = None
    """This and the rest are only for a request that has `verdict`."""
    reason: str | None = None
    last: int | None = None
