"""All that the engine knows of one check."""

from collections import deque
from dataclasses import dataclass, field

import anyio

from eb_daemon.engine import decisions
from eb_daemon.engine.decisions import Doubt
from eb_daemon.engine.queue import Ticket, urgency
from eb_daemon.inputs.assessment import Baseline
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.kind import Job
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, timestamp
from eb_daemon.model.record import Identity, Record
from eb_daemon.model.trace import Trace
from eb_daemon.model.verdict import Cause, State, Verdict


@dataclass(eq=False)
class Run:
    """Each run reports through an object of its own, so a cancelled one cannot speak late."""

    job: Job
    identity: Identity
    cause: Cause
    baseline: Baseline
    was_inexact: bool
    number: int = 0
    origin: int = 0
    scope: anyio.CancelScope | None = None
    """These three are set when it starts."""
    result: tuple[Outcome, Trace] | None = None
    scouted: set[str] | None = None
    """What `Ledger.scout` found once an inexact run had ended."""
    outrun: bool = False
    """An outside change reached one of its inputs."""

    def cancel(self) -> None:
        assert self.scope is not None
        self.scope.cancel()

    @property
    def writes_unseen(self) -> bool:
        return bool(self.result[1].inexact_because) if self.result else self.was_inexact


@dataclass(eq=False)
class Entry:
    check: Check
    identity: Identity
    record: Record | None
    cached: bool = True
    """The record is from before this daemon started."""
    outdated: Cause | None = field(default_factory=lambda: Cause("new"))
    run: Run | None = None
    doubt: Doubt = field(default_factory=Doubt)
    cancellations: int = 0
    not_before: float = 0.0
    requested_after: int | None = None
    """A run with a higher number than this has been asked for."""
    obstructed: bool = False
    over_budget: bool = False
    changed: set[str] = field(default_factory=set)
    """Paths that have changed since its last run began."""
    edited: set[str] = field(default_factory=set)
    """Paths that outside changes have reached since it was last believed or parked."""
    changed_before: frozenset[str] = frozenset()
    origin: int | None = None
    """The first run in the chain of inside changes that leads to its next. `None`: that one."""
    blamed: int = 0
    """The last run that was counted against it for an inside change."""
    last_run: int = 0
    outrun: deque[int] = field(default_factory=lambda: deque(maxlen=2))
    """The numbers of the latest runs whose outcomes an outside change overtook."""

    @property
    def paid(self) -> bool:
        return kind_of(self.check).pool == "judges"

    @property
    def state(self) -> State:
        held = self.obstructed or self.over_budget or self.doubt.parked
        return decisions.state_of(
            running=self.run is not None,
            outdated=self.outdated is not None,
            requested=self.requested_after is not None,
            waits=held or self.check.definition.manual,
        )

    @property
    def cause(self) -> Cause:
        if self.run is not None:
            return self.run.cause
        if self.requested_after is not None:
            return Cause("requested")
        if self.outdated is None and self.record is not None:
            return self.record.cause
        return self.outdated or Cause("new")

    def overtaken(self) -> None:
        if self.last_run not in self.outrun:
            self.outrun.append(self.last_run)

    def keeps_being_overtaken(self, since: int) -> bool:
        """Twice, since once may be another check's doing that we could not see in time."""
        return len(self.outrun) == 2 and self.outrun[0] > since

    def ticket(self) -> Ticket:
        record, pool = self.record, kind_of(self.check).pool
        may_write = record is None or bool(record.inexact_because) or record.writes_in_project
        return Ticket(
            urgency(record.outcome if record else None),
            self.check.id,
            pool,
            0.0 if self.requested_after is not None and self.paid else self.not_before,
            may_write=may_write and pool == "scripts",
            alone=self.doubt.alone and pool == "scripts",
        )

    def verdict(self) -> Verdict:
        definition = self.check.definition
        last = self.record.outcome if self.record else None
        return Verdict(
            check_id=definition.id,
            type=definition.type,
            description=definition.description,
            source_path=self.check.source_path,
            tags=definition.tags,
            state=self.state,
            status=last.status if last else None,
            reason=last.reason if last else None,
            exit_code=last.exit_code if last else None,
            details=last.details if last else {},
            locations=last.locations if last else (),
            cause=self.cause,
            cached=self.cached and last is not None,
            started_at=timestamp(last.started) if last else None,
            duration_ms=last.duration_ms if last else None,
        )
