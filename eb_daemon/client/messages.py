"""The protocol's messages as `json` gives them. Import only under `TYPE_CHECKING`.

Generated from `eb_daemon.protocol` by `python -m scripts.write_client_types`. Do not edit.
"""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, Protocol, TypedDict, Unpack, overload


class NoArguments(TypedDict):
    pass


class Hello(TypedDict):
    protocol: int
    version: str
    instance: str
    pid: int
    project_root: str
    started_at: str
    ops: list[str]


class StatusRequest(TypedDict):
    checks: NotRequired[Sequence[str] | None]
    tags: NotRequired[Sequence[str] | None]
    timeout_seconds: NotRequired[float | None]
    environment: NotRequired[Any]
    wait: NotRequired[bool | None]
    look: NotRequired[bool]
    since: NotRequired[str | bool | None]


class Counts(TypedDict):
    total: int
    passed: int
    failed: int
    error: int
    pending: int
    stale: int


class Location(TypedDict):
    path: str
    line: int | None
    column: int | None
    message: str


class Cause(TypedDict):
    kind: Literal["changed", "definition", "environment", "expired", "needs", "new", "requested"]
    paths: list[str]


class Origin(TypedDict):
    kind: Literal["machine", "run", "team"]
    at: str


class CaseCounts(TypedDict):
    total: int
    passed: int
    failed: int
    error: int
    skipped: int
    pending: int
    stale: int


class Usage(TypedDict):
    tokens: int | None
    cost_usd: float | None


class Verdict(TypedDict):
    check_id: str
    type: str
    description: str
    source_path: str
    tags: list[str]
    state: Literal["current", "queued", "running", "stale"]
    status: Literal["error", "failed", "passed"] | None
    reason: str | None
    exit_code: int | None
    details: dict[str, Any]
    locations: list[Location]
    cause: Cause
    cached: bool
    origin: Origin | None
    started_at: str | None
    duration_ms: int | None
    cases: CaseCounts | None
    case_kind: Literal["example", "file", "test"] | None
    metered: bool
    estimate: Usage | None


class Problem(TypedDict):
    severity: Literal["error", "warning"]
    message: str
    path: str | None
    line: int | None
    column: int | None


class BaselineInfo(TypedDict):
    name: str
    taken_at: str
    turn: bool


class Regression(TypedDict):
    check_id: str
    kind: Literal["began_to_fail", "new_check", "new_findings"]
    reason: str | None
    locations: list[Location]
    cases: list[str]


class CaseChange(TypedDict):
    id: str
    status: Literal["error", "failed", "passed", "skipped"]
    reason: str | None
    location: Location | None
    old_output: str | None
    new_output: str | None


class CheckEdit(TypedDict):
    check_id: str
    kind: Literal["changed", "deleted", "deselected", "now_passes", "reconfigured"]
    source_path: str
    acknowledged: bool


class BaselineComparison(TypedDict):
    baseline: BaselineInfo
    regressions: list[Regression]
    still_failing: list[str]
    unavailable: list[str]
    fixed: list[str]
    fixed_cases: dict[str, list[str]]
    gone_cases: dict[str, list[str]]
    worse_cases: dict[str, list[CaseChange]]
    better_cases: dict[str, list[CaseChange]]
    went_stale: list[str]
    edits: list[CheckEdit]
    config_changed: bool
    new_problems: list[Problem]


class BatchSummary(TypedDict):
    tokens: int | None
    cost_usd: float | None
    left: list[str]
    why_left: str | None
    cases_left: dict[str, int]


class Status(TypedDict):
    seq: int
    settled: bool
    run_passed: bool
    percentage: float
    pass_threshold: float
    counts: Counts
    checks: list[Verdict]
    problems: list[Problem]
    environment_differs: NotRequired[list[str]]
    since: NotRequired[BaselineComparison]
    batch: NotRequired[BatchSummary]


class RunRequest(TypedDict):
    checks: NotRequired[Sequence[str] | None]
    tags: NotRequired[Sequence[str] | None]
    timeout_seconds: NotRequired[float | None]
    environment: NotRequired[Any]
    case: NotRequired[str | None]
    cases: NotRequired[Sequence[str] | None]
    stale: NotRequired[bool | None]
    failed: NotRequired[bool | None]
    batch: NotRequired[str | None]
    max_runs: NotRequired[int | None]
    max_cost_usd: NotRequired[float | None]


class CaseVerdict(TypedDict):
    id: str
    state: Literal["current", "queued", "running", "stale"]
    cause: Cause
    status: Literal["error", "failed", "passed", "skipped"] | None
    reason: str | None
    locations: list[Location]
    duration_ms: int | None
    output: NotRequired[str]


class Plan(TypedDict):
    checks: list[Verdict]
    batch: BatchSummary
    cases: dict[str, list[CaseVerdict]]
    then_grading: list[str]
    problems: list[Problem]


class CancelRequest(TypedDict):
    checks: NotRequired[Sequence[str] | None]
    tags: NotRequired[Sequence[str] | None]
    case: NotRequired[str | None]
    cases: NotRequired[Sequence[str] | None]
    batch: NotRequired[str | None]


class Cancelled(TypedDict):
    cancelled: list[str]


class ForgetRequest(TypedDict):
    checks: Sequence[str] | None


class Acknowledgement(TypedDict):
    pass


class SubscribeRequest(TypedDict):
    cases: NotRequired[bool | None]


class CasesRequest(TypedDict):
    check: str
    case: NotRequired[str | None]
    cases: NotRequired[Sequence[str] | None]
    status: NotRequired[
        Literal["error", "failed", "passed", "pending", "skipped", "stale"]
        | Sequence[Literal["error", "failed", "passed", "pending", "skipped", "stale"]]
        | None
    ]
    current: NotRequired[bool | None]
    search: NotRequired[str | None]
    file: NotRequired[str | None]
    since: NotRequired[str | bool | None]
    change: NotRequired[Literal["better", "worse"] | None]
    details: NotRequired[bool | None]
    look: NotRequired[bool]
    offset: NotRequired[int]
    limit: NotRequired[int]


class CaseSource(TypedDict):
    path: str
    line: int | None


class Grade(TypedDict):
    check_id: str
    state: Literal["current", "queued", "running", "stale"]
    status: Literal["error", "failed", "passed", "skipped"] | None
    reason: str | None
    change: NotRequired[Literal["better", "worse"] | None]


class ListedCase(TypedDict):
    id: str
    state: Literal["current", "queued", "running", "stale"]
    cause: Cause
    status: Literal["error", "failed", "passed", "skipped"] | None
    reason: str | None
    locations: list[Location]
    duration_ms: int | None
    output: NotRequired[str]
    source: NotRequired[CaseSource | None]
    input: NotRequired[str | None]
    expected: NotRequired[str | None]
    grades: NotRequired[list[Grade]]
    change: NotRequired[Literal["better", "worse"] | None]
    old_output: NotRequired[str | None]


class CasesSince(TypedDict):
    baseline: BaselineInfo
    worse: int
    better: int
    uncompared: list[str]


class CaseList(TypedDict):
    check_id: str
    total: int
    cases: list[ListedCase]
    since: NotRequired[CasesSince]


class CaseRequest(TypedDict):
    check: str
    case: NotRequired[str | None]


class ExplainedInput(TypedDict):
    path: str
    kind: str
    functions: NotRequired[list[str]]


class InputGroup(TypedDict):
    area: Literal["environment", "folder", "globs", "packages", "project", "system"]
    folder: str | None
    count: int
    read: list[str]
    looked_for: list[str]
    listed: bool


class ExplainedCall(TypedDict):
    tool: str
    arguments: dict[str, Any]
    answer: str
    difference: str | None


class Difference(TypedDict):
    path: str
    how: str


class OtherResult(TypedDict):
    status: Literal["error", "failed", "passed"]
    origin: Origin
    differences: list[Difference]
    count: int


class CalibrationStatus(TypedDict):
    state: Literal["done", "off", "running", "waiting"]
    note: str


class Explanation(TypedDict):
    check_id: str
    case: str | None
    state: Literal["current", "queued", "running", "stale"]
    cause: Cause
    exact: bool
    inexact_because: list[str]
    remedy: str | None
    inputs: list[ExplainedInput]
    outputs: list[str]
    programs: list[str]
    servers: list[str]
    expires_at: str | None
    volatile: list[str]
    groups: list[InputGroup]
    calls: list[ExplainedCall]
    origin: Origin | None
    nearest: OtherResult | None
    last_pass: OtherResult | None
    calibration: CalibrationStatus | None


class CheckOutput(TypedDict):
    check_id: str
    state: Literal["current", "queued", "running", "stale"]
    stdout: str
    stderr: str
    prompt: str | None
    case: str | None


class CheckRequest(TypedDict):
    check: str


class HistoryEntry(TypedDict):
    at: str
    status: Literal["error", "failed", "passed"]
    previous: Literal["error", "failed", "passed"] | None
    reason: str | None
    cause: Cause
    duration_ms: int


class History(TypedDict):
    check_id: str
    entries: list[HistoryEntry]


class AffectedRequest(TypedDict):
    paths: Sequence[str]


class AffectedCheck(TypedDict):
    check_id: str
    effect: Literal["run", "stale"]
    paths: list[str]


class AffectedChecks(TypedDict):
    checks: list[AffectedCheck]


class InexactCheck(TypedDict):
    check_id: str
    because: list[str]
    remedy: str | None


class CheckDuration(TypedDict):
    check_id: str
    duration_ms: int


class Diagnosis(TypedDict):
    interpreter: str
    interpreter_version: str
    isolation: str
    watcher: Literal["events", "poll"]
    watches: int
    tracer: str | None
    tracer_remedy: str | None
    checks: int
    inexact: list[InexactCheck]
    slowest: list[CheckDuration]
    problems: list[Problem]


class BaselineRequest(TypedDict):
    name: NotRequired[str]
    turn: NotRequired[bool]


class TakenBaseline(TypedDict):
    baseline: BaselineInfo
    checks: int
    failing: int
    pending: int


class BaselineList(TypedDict):
    baselines: list[BaselineInfo]


class AcknowledgeRequest(TypedDict):
    name: str
    checks: Sequence[str]


class SubmitRequest(TypedDict):
    run: NotRequired[Any]
    runs: NotRequired[Sequence[Any] | None]
    text: NotRequired[str | None]
    agent: NotRequired[str | None]
    source: NotRequired[str | None]
    first_line: NotRequired[int]
    only_one: NotRequired[bool]


class OutputMatch(TypedDict):
    within: Literal["output", "output_json"]
    start: int
    end: int


class RunRuleResult(TypedDict):
    check_id: str
    status: Literal["error", "failed", "passed"]
    expected: Any
    got: Any
    at: str | None
    message: str | None
    matches: NotRequired[list[OutputMatch]]


class SubmittedRun(TypedDict):
    id: str | None
    agent: str | None
    badge: Literal["failed", "passed", "unchecked"]
    results: list[RunRuleResult]
    status: str
    score: float | None
    cost_usd: float | None
    started_at: str | None
    finished_at: str | None
    submitted_at: str | None
    path: str
    line: int
    index: NotRequired[int]
    digest: NotRequired[str]
    output: str
    tool_calls: list[str]
    stored: Literal["already", "new", "replaced"]


class SubmittedRuns(TypedDict):
    runs: list[SubmittedRun]


class RunsRequest(TypedDict):
    agent: NotRequired[str | None]
    badge: NotRequired[Literal["failed", "passed", "unchecked"] | None]
    incident: NotRequired[str | None]
    check: NotRequired[str | None]
    status: NotRequired[str | None]
    search: NotRequired[str | None]
    offset: NotRequired[int]
    limit: NotRequired[int]


class EvaluatedRun(TypedDict):
    id: str | None
    agent: str | None
    badge: Literal["failed", "passed", "unchecked"]
    results: list[RunRuleResult]
    status: str
    score: float | None
    cost_usd: float | None
    started_at: str | None
    finished_at: str | None
    submitted_at: str | None
    path: str
    line: int
    index: NotRequired[int]
    digest: NotRequired[str]
    output: str
    tool_calls: list[str]


class RunList(TypedDict):
    runs: list[EvaluatedRun]
    total: int


class GetRunRequest(TypedDict):
    agent: NotRequired[str | None]
    run_id: NotRequired[str | None]
    path: NotRequired[str | None]
    line: NotRequired[int | None]
    index: NotRequired[int]


class RunToolCall(TypedDict):
    name: str
    arguments: Any


class RunDetail(TypedDict):
    id: str | None
    agent: str | None
    badge: Literal["failed", "passed", "unchecked"]
    results: list[RunRuleResult]
    status: str
    score: float | None
    cost_usd: float | None
    started_at: str | None
    finished_at: str | None
    submitted_at: str | None
    path: str
    line: int
    index: NotRequired[int]
    digest: NotRequired[str]
    output: Any
    output_json: str | None
    tool_calls: list[RunToolCall]
    tool_calls_recorded: bool


class IncidentsRequest(TypedDict):
    agent: NotRequired[str | None]
    state: NotRequired[Literal["open", "resolved"] | None]


class SubjectFailure(TypedDict):
    subject: str
    path: str
    line: int
    at: str
    expected: Any
    got: Any
    message: str
    index: NotRequired[int]
    digest: NotRequired[str]


class Incident(TypedDict):
    id: str
    check_id: str
    agent: str | None
    signature: str
    state: Literal["open", "resolved"]
    count: int
    first_seen: str
    last_seen: str
    examples: list[SubjectFailure]


class IncidentList(TypedDict):
    incidents: list[Incident]


class StatsRequest(TypedDict):
    agent: NotRequired[str | None]


class ScoreCount(TypedDict):
    score: float
    runs: int


class CheckStats(TypedDict):
    check_id: str
    type: str
    passed: int
    failed: int
    pass_rate: float | None


StatsBucket = TypedDict(
    "StatsBucket",
    {
        "runs": int,
        "passed": int,
        "successful_runs": int,
        "pass_rate": float | None,
        "cost_per_successful_run_usd": float | None,
        "from": str | None,
        "to": str | None,
        "errored": int,
    },
)


class StatusCount(TypedDict):
    status: str
    runs: int


class RunSource(TypedDict):
    glob: str
    run_at: str | None


class AgentStats(TypedDict):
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
    statuses: list[StatusCount]
    submitted: int
    sources: list[RunSource]


class Stats(TypedDict):
    agents: list[AgentStats]


class TryRuleRequest(TypedDict):
    yaml: str
    limit: NotRequired[int]
    verdict: NotRequired[bool]


class DryRunReport(TypedDict):
    problems: list[Problem]
    check_id: str | None
    subjects: int
    passed: int
    failed: int
    failures: list[SubjectFailure]
    files_digest: str | None
    status: Literal["error", "failed", "passed"] | None
    reason: str | None
    last: int | None


class VerdictEvent(TypedDict):
    event: Literal["verdict"]
    seq: int
    verdict: Verdict


class CasesEvent(TypedDict):
    event: Literal["cases"]
    seq: int
    check_id: str
    cases: list[CaseVerdict]
    removed: list[str]


class RemovedEvent(TypedDict):
    event: Literal["removed"]
    seq: int
    check_id: str


class ProblemsEvent(TypedDict):
    event: Literal["problems"]
    seq: int
    problems: list[Problem]


class SettledEvent(TypedDict):
    event: Literal["settled"]
    seq: int
    run_passed: bool
    counts: Counts
    pass_threshold: float


class IncidentEvent(TypedDict):
    event: Literal["incident"]
    seq: int
    incident: Incident


class BaselineEvent(TypedDict):
    event: Literal["baseline"]
    seq: int
    baseline: BaselineInfo


class ResyncEvent(TypedDict):
    event: Literal["resync"]
    seq: int
    status: Status


class StoppingEvent(TypedDict):
    event: Literal["stopping"]
    seq: int


Event = (
    VerdictEvent
    | CasesEvent
    | RemovedEvent
    | ProblemsEvent
    | SettledEvent
    | IncidentEvent
    | BaselineEvent
    | ResyncEvent
    | StoppingEvent
)


class Call(Protocol):
    @overload
    def __call__(self, op: Literal["hello"], /, **arguments: Unpack[NoArguments]) -> Hello: ...
    @overload
    def __call__(self, op: Literal["status"], /, **arguments: Unpack[StatusRequest]) -> Status: ...
    @overload
    def __call__(self, op: Literal["run"], /, **arguments: Unpack[RunRequest]) -> Status: ...
    @overload
    def __call__(self, op: Literal["plan"], /, **arguments: Unpack[RunRequest]) -> Plan: ...
    @overload
    def __call__(
        self, op: Literal["cancel"], /, **arguments: Unpack[CancelRequest]
    ) -> Cancelled: ...
    @overload
    def __call__(
        self, op: Literal["forget"], /, **arguments: Unpack[ForgetRequest]
    ) -> Acknowledgement: ...
    @overload
    def __call__(
        self, op: Literal["subscribe"], /, **arguments: Unpack[SubscribeRequest]
    ) -> Status: ...
    @overload
    def __call__(self, op: Literal["cases"], /, **arguments: Unpack[CasesRequest]) -> CaseList: ...
    @overload
    def __call__(
        self, op: Literal["explain"], /, **arguments: Unpack[CaseRequest]
    ) -> Explanation: ...
    @overload
    def __call__(
        self, op: Literal["output"], /, **arguments: Unpack[CaseRequest]
    ) -> CheckOutput: ...
    @overload
    def __call__(self, op: Literal["history"], /, **arguments: Unpack[CheckRequest]) -> History: ...
    @overload
    def __call__(
        self, op: Literal["affected"], /, **arguments: Unpack[AffectedRequest]
    ) -> AffectedChecks: ...
    @overload
    def __call__(self, op: Literal["doctor"], /, **arguments: Unpack[NoArguments]) -> Diagnosis: ...
    @overload
    def __call__(
        self, op: Literal["stop"], /, **arguments: Unpack[NoArguments]
    ) -> Acknowledgement: ...
    @overload
    def __call__(
        self, op: Literal["baseline"], /, **arguments: Unpack[BaselineRequest]
    ) -> TakenBaseline: ...
    @overload
    def __call__(
        self, op: Literal["baselines"], /, **arguments: Unpack[NoArguments]
    ) -> BaselineList: ...
    @overload
    def __call__(
        self, op: Literal["acknowledge"], /, **arguments: Unpack[AcknowledgeRequest]
    ) -> Acknowledgement: ...
    @overload
    def __call__(
        self, op: Literal["submit"], /, **arguments: Unpack[SubmitRequest]
    ) -> SubmittedRuns: ...
    @overload
    def __call__(self, op: Literal["runs"], /, **arguments: Unpack[RunsRequest]) -> RunList: ...
    @overload
    def __call__(
        self, op: Literal["get_run"], /, **arguments: Unpack[GetRunRequest]
    ) -> RunDetail: ...
    @overload
    def __call__(
        self, op: Literal["incidents"], /, **arguments: Unpack[IncidentsRequest]
    ) -> IncidentList: ...
    @overload
    def __call__(self, op: Literal["stats"], /, **arguments: Unpack[StatsRequest]) -> Stats: ...
    @overload
    def __call__(
        self, op: Literal["try_rule"], /, **arguments: Unpack[TryRuleRequest]
    ) -> DryRunReport: ...


class AsyncCall(Protocol):
    @overload
    async def __call__(
        self, root: str, op: Literal["hello"], /, **arguments: Unpack[NoArguments]
    ) -> Hello: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["status"], /, **arguments: Unpack[StatusRequest]
    ) -> Status: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["run"], /, **arguments: Unpack[RunRequest]
    ) -> Status: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["plan"], /, **arguments: Unpack[RunRequest]
    ) -> Plan: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["cancel"], /, **arguments: Unpack[CancelRequest]
    ) -> Cancelled: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["forget"], /, **arguments: Unpack[ForgetRequest]
    ) -> Acknowledgement: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["subscribe"], /, **arguments: Unpack[SubscribeRequest]
    ) -> Status: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["cases"], /, **arguments: Unpack[CasesRequest]
    ) -> CaseList: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["explain"], /, **arguments: Unpack[CaseRequest]
    ) -> Explanation: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["output"], /, **arguments: Unpack[CaseRequest]
    ) -> CheckOutput: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["history"], /, **arguments: Unpack[CheckRequest]
    ) -> History: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["affected"], /, **arguments: Unpack[AffectedRequest]
    ) -> AffectedChecks: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["doctor"], /, **arguments: Unpack[NoArguments]
    ) -> Diagnosis: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["stop"], /, **arguments: Unpack[NoArguments]
    ) -> Acknowledgement: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["baseline"], /, **arguments: Unpack[BaselineRequest]
    ) -> TakenBaseline: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["baselines"], /, **arguments: Unpack[NoArguments]
    ) -> BaselineList: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["acknowledge"], /, **arguments: Unpack[AcknowledgeRequest]
    ) -> Acknowledgement: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["submit"], /, **arguments: Unpack[SubmitRequest]
    ) -> SubmittedRuns: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["runs"], /, **arguments: Unpack[RunsRequest]
    ) -> RunList: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["get_run"], /, **arguments: Unpack[GetRunRequest]
    ) -> RunDetail: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["incidents"], /, **arguments: Unpack[IncidentsRequest]
    ) -> IncidentList: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["stats"], /, **arguments: Unpack[StatsRequest]
    ) -> Stats: ...
    @overload
    async def __call__(
        self, root: str, op: Literal["try_rule"], /, **arguments: Unpack[TryRuleRequest]
    ) -> DryRunReport: ...
