"""What the daemon says about checks: verdicts, and the status that sums them up."""

from typing import Any, Literal

import msgspec

from eb_daemon.model.outcome import Location, Result
from eb_daemon.model.problem import Problem

State = Literal["current", "queued", "running", "stale"]
CauseKind = Literal["new", "definition", "changed", "environment", "expired", "requested"]


class Cause(msgspec.Struct, frozen=True):
    """Why a check ran, or has to. For `environment`, `paths` may name variables as `$NAME`."""

    kind: CauseKind
    paths: tuple[str, ...] = ()


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    check_id: str
    type: str
    description: str
    source_path: str
    tags: tuple[str, ...]
    state: State
    status: Result | None = None
    reason: str | None = None
    exit_code: int | None = None
    details: dict[str, Any] = {}
    locations: tuple[Location, ...] = ()
    cause: Cause
    cached: bool = False
    started_at: str | None = None
    duration_ms: int | None = None


class Counts(msgspec.Struct):
    total: int = 0
    passed: int = 0
    failed: int = 0
    error: int = 0
    pending: int = 0
    stale: int = 0


class Status(msgspec.Struct, kw_only=True):
    seq: int
    settled: bool
    run_passed: bool
    percentage: float
    pass_threshold: float
    counts: Counts
    checks: list[Verdict]
    problems: list[Problem]


class HistoryEntry(msgspec.Struct, frozen=True):
    """A change of a check's status."""

    at: str
    status: Result
    previous: Result | None
    reason: str | None
    cause: Cause
    duration_ms: int


class ExplainedInput(msgspec.Struct, frozen=True):
    path: str
    kind: str


class Explanation(msgspec.Struct, kw_only=True):
    check_id: str
    state: State
    cause: Cause
    exact: bool
    inexact_because: list[str]
    remedy: str | None
    """What would make an inexact check exact."""
    inputs: list[ExplainedInput]
    outputs: list[str]
    """Paths that an inexact check was found to write, which no fallback includes."""
