"""What the daemon says about checks: their verdicts, and why they ran."""

from typing import Any

import msgspec

from eb_daemon.model.case import CaseCounts, CaseKind
from eb_daemon.model.cause import Cause, State
from eb_daemon.model.outcome import Location, OriginKind, Outcome, Result, Usage, timestamp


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
    cases: CaseCounts | None = None
    """`None` for a check that is not made of cases."""
    case_kind: CaseKind | None = None
    """What each case is, where they run by themselves and have events. Not for a rule."""
    metered: bool = False
    """A run may cost money."""
    estimate: Usage | None = None
    """What a run would probably use: of its stale cases, if it has any. An error leaves it be."""


class HistoryEntry(msgspec.Struct, frozen=True):
    """A change of a check's status."""

    at: str
    status: Result
    previous: Result | None
    reason: str | None
    cause: Cause
    duration_ms: int
