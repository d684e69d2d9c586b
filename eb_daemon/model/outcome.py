"""How one run of a check ended."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from eb_daemon.model.case import Case, CaseCounts, CaseStatus
from eb_daemon.model.cause import Cause, State

Result = Literal["passed", "failed", "error"]
OriginKind = Literal["run", "machine", "team"]
"""Run in this checkout, or taken from this machine's store or from the team's."""
_NO_DETAILS: dict[str, Any] = {}
"""Shared by outcomes, which are never changed."""


class Location(msgspec.Struct, frozen=True):
    path: str
    line: int | None = None
    column: int | None = None
    message: str = ""


class Usage(msgspec.Struct, frozen=True, gc=False):
    """An amount that was not reported is `None`, which is not to say that it was free."""

    tokens: int | None = None
    cost_usd: float | None = None


class CaseVerdict(msgspec.Struct, frozen=True, gc=False):
    """What clients see of a case: its last outcome, and whether that still holds."""

    id: str
    state: State
    cause: Cause
    status: CaseStatus | None = None
    reason: str | None = None
    locations: tuple[Location, ...] = ()
    duration_ms: int | None = None
    output: str | UnsetType = UNSET
    """The start of it, for a row or a subject that has one."""


class Outcome(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """All text in it is valid Unicode, so that it can be sent and stored as JSON."""

    status: Result
    reason: str | None = None
    """One line for people."""
    error_detail: str | None = None
    exit_code: int | None = None
    details: dict[str, Any] = msgspec.field(default_factory=lambda: _NO_DETAILS)
    locations: tuple[Location, ...] = ()
    stdout: str = ""
    stderr: str = ""
    prompt: str | None = None
    """What a judge was asked."""
    final_message: str = ""
    """The part of a judge's output that stores get. The rest can hold every file that it read."""
    agent_failed: bool = False
    """The error lies with a judge's agent, so the next judge would probably meet it too."""
    earlier_usage: Usage | None = None
    """For an error: what the last run that was none had used. See `price`."""
    warnings: tuple[str, ...] = ()
    """Shown as problems of severity `warning` for as long as the outcome stands."""
    provisional_until: float | None = None
    """The outcome waits for a write in progress, and holds no longer than until this time."""
    skipped: bool = False
    """The case judged nothing. Its `status` is `passed`, and it counts neither way."""
    run_failure: str | None = None
    """Why the run that this case ended has failed as a whole, though none of its cases did."""
    answers: str = ""
    """For a row: what its calls gave, as a JSON list of run records."""
    output: str | None = None
    """The start of what was judged, for a row or a subject."""
    collected: tuple[Case, ...] | None = None
    """What a collection found."""
    counts: CaseCounts | None = None
    cases: tuple[CaseVerdict, ...] = ()
    """These two are for an outcome that several cases add up to. Only reports get `cases`."""
    started: float = 0.0
    """Seconds since the epoch. The engine fills in this and the duration."""
    duration_ms: int = 0
    origin: OriginKind = "run"

    @property
    def ended(self) -> float:
        return self.started + self.duration_ms / 1000

    @property
    def usage(self) -> Usage | None:
        """What this run used."""
        tokens, cost = self.details.get("tokens"), self.details.get("cost_usd")
        return None if tokens is None and cost is None else Usage(tokens, cost)

    @property
    def price(self) -> Usage | None:
        """What another run would probably use. One that ended in an error may have done nothing."""
        return self.earlier_usage if self.status == "error" else self.usage


def error_outcome(reason: str) -> Outcome:
    """The outcome of a check that could not run."""
    reason = reason.encode("utf-8", "backslashreplace").decode()
    return Outcome(status="error", reason=reason, error_detail=reason)


def with_example(outcome: Outcome, case: Case | None) -> Outcome:
    """A row can move in its file and keep its outcome, so its place is added as it is shown."""
    example = case.example if case else None
    if example is None or (outcome.status == "passed" and example.output is None):
        return outcome
    at = Location(example.path, example.line, None, outcome.reason or "")
    return msgspec.structs.replace(
        outcome,
        locations=() if outcome.status == "passed" else (at,),
        output=outcome.output if example.output is None else example.output,
    )


def timestamp(seconds: float) -> str:
    """The protocol's form of a time: `2026-01-05T10:00:00.123Z`."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
