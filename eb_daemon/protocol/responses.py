"""The results of the operations on checks and on the daemon. Field names are on the wire."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from eb_daemon.model.cause import Cause, State
from eb_daemon.model.outcome import CaseVerdict, Result
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import HistoryEntry, Origin, Verdict
from eb_daemon.protocol.baseline_responses import BaselineComparison


class Hello(msgspec.Struct, kw_only=True):
    protocol: int
    version: str
    instance: str
    pid: int
    project_root: str
    started_at: str
    ops: list[str]


class Counts(msgspec.Struct):
    total: int = 0
    passed: int = 0
    failed: int = 0
    error: int = 0
    pending: int = 0
    stale: int = 0


class BatchSummary(msgspec.Struct, kw_only=True):
    """What the judges of one `run` used, and what a limit or a `cancel` kept from running."""

    tokens: int | None = None
    cost_usd: float | None = None
    left: list[str]
    why_left: str | None
    cases_left: dict[str, int] = {}
    """For the checks in `left` that are made of cases: how many of those."""


class Status(msgspec.Struct, kw_only=True):
    seq: int
    settled: bool
    run_passed: bool
    percentage: float
    pass_threshold: float
    counts: Counts
    checks: list[Verdict]
    problems: list[Problem]
    environment_differs: list[str] | UnsetType = UNSET
    """Only for a request that has an `environment`."""
    since: BaselineComparison | UnsetType = UNSET
    """Only for a request that has `since`."""
    batch: BatchSummary | UnsetType = UNSET
    """Only for a `run` that has a `batch` or a limit."""


class Plan(msgspec.Struct):
    checks: list[Verdict]
    """Those that would run, in order. Each has its cause, and what its last run took."""
    batch: BatchSummary
    cases: dict[str, list[CaseVerdict]] = {}
    """For those that are made of cases: the ones that would run."""
    then_grading: list[str] = []
    """Metered checks that would go on to judge the new answers. Their cases are not known yet."""
    problems: list[Problem] = []
    """Why the cases of some of the chosen checks cannot be listed, and so would not run."""


class Cancelled(msgspec.Struct):
    cancelled: list[str]


class ExplainedInput(msgspec.Struct, frozen=True):
    path: str
    kind: str
    functions: tuple[str, ...] | msgspec.UnsetType = msgspec.UNSET
    """For `code`. `*` is all of them, and with `@` it also matters on which lines one is."""


InputArea = Literal["project", "globs", "folder", "packages", "system", "environment"]


class InputGroup(msgspec.Struct, frozen=True):
    area: InputArea
    folder: str | None
    count: int
    read: list[str]
    """Names of files in the folder; or the globs, packages, system files or variables."""
    looked_for: list[str]
    """Files that count only by being there or not."""
    listed: bool


class ExplainedCall(msgspec.Struct):
    tool: str
    arguments: dict[str, Any]
    answer: str
    """What the judge was told, in a few words."""
    difference: str | None
    """How the answer would differ now. None while it holds."""


class Difference(msgspec.Struct):
    path: str
    how: str


class OtherResult(msgspec.Struct):
    """A stored result, and how the project now differs from what its run saw."""

    status: Result
    origin: Origin
    differences: list[Difference]
    """The first hundred."""
    count: int


class CalibrationStatus(msgspec.Struct, frozen=True):
    state: Literal["waiting", "running", "done", "off"]
    note: str
    """What that means for the next edit."""


class Explanation(msgspec.Struct, kw_only=True):
    check_id: str
    case: str | None = None
    """The case that is explained. If none was named: one that fails, waits or ran last."""
    state: State
    cause: Cause
    exact: bool
    inexact_because: list[str]
    remedy: str | None
    """What would make an inexact check exact."""
    inputs: list[ExplainedInput]
    outputs: list[str]
    """Paths that an inexact check was found to write, which no fallback includes."""
    programs: list[str]
    servers: list[str]
    """Those that its last run called. Then only its traced inputs start a run."""
    expires_at: str | None = None
    volatile: list[str] = []
    """Why it expires by default, and is never taken from a store."""
    groups: list[InputGroup]
    """Of the inputs other than calls."""
    calls: list[ExplainedCall]
    origin: Origin | None
    nearest: OtherResult | None = None
    """While no stored result holds: the one with the fewest differences."""
    last_pass: OtherResult | None = None
    """While the check fails."""
    calibration: CalibrationStatus | None = None
    """For a check whose cases share a process."""


class CheckOutput(msgspec.Struct):
    check_id: str
    state: State
    stdout: str = ""
    stderr: str = ""
    prompt: str | None = None
    case: str | None = None
    """As in `Explanation`."""


class History(msgspec.Struct):
    check_id: str
    entries: list[HistoryEntry]


class AffectedCheck(msgspec.Struct):
    check_id: str
    effect: Literal["run", "stale"]
    paths: list[str]


class AffectedChecks(msgspec.Struct):
    checks: list[AffectedCheck]


class InexactCheck(msgspec.Struct):
    check_id: str
    because: tuple[str, ...]
    remedy: str | None


class CheckDuration(msgspec.Struct):
    check_id: str
    duration_ms: int


class Diagnosis(msgspec.Struct, kw_only=True):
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


class Acknowledgement(msgspec.Struct):
    pass
