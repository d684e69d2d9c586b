"""What the daemon says about checks: their verdicts, and why they ran."""

from typing import Any, Literal

import msgspec

from eb_daemon.model.outcome import Location, OriginKind, Outcome, Result, timestamp

State = Literal["current", "queued", "running", "stale"]
CauseKind = Literal["new", "definition", "changed", "environment", "expired", "requested", "needs"]


class Cause(msgspec.Struct, frozen=True):
    """Why a check ran, or has to.

    For `environment`, `paths` may name variables as `$NAME`. For `needs`, it has the ids of the
    checks that come before this one and are not current.
    """

    kind: CauseKind
    paths: tuple[str, ...] = ()


class Origin(msgspec.Struct, frozen=True):
    """Where an outcome came from, and when the run that gave it began."""

    kind: OriginKind
    at: str


def origin_of(outcome: Outcome) -> Origin:
    return Origin(outcome.origin, timestamp(outcome.started))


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
    origin: Origin | None = None
    started_at: str | None = None
    duration_ms: int | None = None


class HistoryEntry(msgspec.Struct, frozen=True):
    """A change of a check's status."""

    at: str
    status: Result
    previous: Result | None
    reason: str | None
    cause: Cause
    duration_ms: int
