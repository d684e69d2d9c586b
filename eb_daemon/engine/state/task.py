"""All that the state machine knows of one task, and what follows from it. Only it writes here.

A task is what runs and has a record: a case, or the collection of a check's cases. There can be
100,000 of them, so they have slots, and share their empty sets.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from eb_daemon.engine.state.attribution import Chain
from eb_daemon.engine.state.queue import Writes
from eb_daemon.engine.state.retry import NO_RETRY, Backoff, RetryState
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.inputs.moves import with_moves
from eb_daemon.kinds.base import Traits
from eb_daemon.model.calls import Move
from eb_daemon.model.case import check_id_of
from eb_daemon.model.cause import Cause, State
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, with_example
from eb_daemon.model.record import Input, Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects

MAX_LAPS = 6
"""How often a check may come up in the chain that leads to its own next run."""
LONG_PAUSE_SECONDS = 10.0
"""A check that pauses for longer shows as stale, so that the project can settle without it."""
_NEVER = -math.inf
_NONE = frozenset[str]()
_NEW = Cause("new")


@dataclass(slots=True)
class RunState:
    number: int
    cause: Cause
    chain: Chain
    may_be_writing: bool
    """Ending it at once could leave half a file in the project."""
    superseded: bool = False
    """An input has changed, and not by its own hand."""
    interrupted: bool = False
    """An input has changed, and it was not seen to write it."""
    unexplained: bool = False
    """Something has changed that it may have written unseen."""
    replaced_at: float | None = None
    """When another run was asked for."""
    abandoned_at: float | None = None
    """When a client cancelled it."""
    cancelled: bool = False


@dataclass(slots=True)
class PendingChanges:
    """What has happened to a check's inputs since its last run began."""

    paths: frozenset[str] = _NONE
    chain: Chain | None = None
    previous: frozenset[str] = _NONE
    """The paths that led to the last run."""


@dataclass(slots=True)
class PathHistory:
    """Evidence on which of a check's inputs people edit."""

    edited: frozenset[str] = _NONE
    """Seen to change while no check could have done it."""
    tracked: frozenset[str] = _NONE
    """Found in git's index when they last changed."""


@dataclass(eq=False, slots=True)
class Common:
    """What all the tasks of a check share."""

    side_effects: SideEffects = NO_SIDE_EFFECTS
    by_case: dict[str, SideEffects] = field(default_factory=dict)
    """Those of the cases' records that have any."""
    sample: Record | None = None
    """A case's record. It says what to expect of a case that has not run."""
    upstream_pending: tuple[str, ...] = ()
    upstream_stale: tuple[str, ...] = ()
    """The checks that come before it and are not current. Kept up to date by each `Tick`."""

    @property
    def precautions(self) -> object:
        """While this stays the same, nothing here changes the state of a task."""
        known, upstream = self.side_effects, (self.upstream_pending, self.upstream_stale)
        return bool(known.servers), known.reaches_out, known.fixer, self.sample is None, upstream


@dataclass(eq=False, slots=True)
class TaskState:
    name: str
    spec: TaskSpec
    common: Common
    record: Record | None = None
    moves: tuple[Move, ...] = ()
    """Of the lines that the record's run saw."""
    cached: bool = True
    """The record is a cache hit, or is from before this daemon started."""
    announced_hit: Outcome | None = None
    """The last stored outcome that has been its check's newest."""
    outdated: Cause | None = _NEW
    is_due: bool = True
    """False while it is outdated for a reason that is not worth a call to its server."""
    may_retry: bool = False
    """A fixer's run rewrote nothing, yet was not accepted. Its command can still be refused."""
    run: RunState | None = None
    pending: PendingChanges = field(default_factory=PendingChanges)
    history: PathHistory = field(default_factory=PathHistory)
    retry: RetryState = NO_RETRY
    backoff: Backoff = field(default_factory=Backoff)
    requested_after: int | None = None
    """A run with a higher number than this has been asked for."""
    requested_at: float = _NEVER
    over_budget_until: float = _NEVER
    locked_until: float = _NEVER
    """Another checkout is running the same judge. This is when to try again."""
    held: bool = False
    """It is over budget or in a long pause. Kept up to date by each `Tick`."""
    stopped: bool = False
    """A client or a brake has stopped it. It stays stale until the next change or request."""
    searching: bool = False
    """The team's store is being asked for its result."""
    last_run: int = 0
    """The number of the last run that finished."""
    overtaken: tuple[tuple[int, bool], ...] = ()
    """The latest runs that an outside change overtook, and whether each had finished."""

    @property
    def check(self) -> Check:
        return self.spec.check

    @property
    def traits(self) -> Traits:
        return self.spec.traits

    @property
    def side_effects(self) -> SideEffects:
        """Among cases that share a process, each answers for its own servers."""
        if self.spec.collects:
            return NO_SIDE_EFFECTS
        known = self.common.side_effects
        if self.spec.shares_process and (own := self.common.by_case.get(self.name)):
            return SideEffects(own.servers, known.fixer)
        return known

    @property
    def model(self) -> Record | None:
        """The record that says most about its next run: its own, or else another case's."""
        return self.record or (self.common.sample if self.check.case else None)

    @property
    def outcome(self) -> Outcome | None:
        if self.record is None:
            return None
        return with_example(with_moves(self.record.outcome, self.moves), self.check.case)

    @property
    def follows_all(self) -> bool:
        """Its own file says so, which overrides the precautions against fixers and callers."""
        return self.check.definition.trigger == "change"

    @property
    def is_manual(self) -> bool:
        waits = self.side_effects.fixer is not None and not (self.follows_all or self.may_retry)
        return self.spec.manual or waits

    @property
    def is_metered(self) -> bool:
        return self.traits.metered or self.side_effects.reaches_out

    @property
    def is_sparing(self) -> bool:
        """It calls a server, so it never runs for a change that goes back to its own run."""
        return bool(self.side_effects.servers) and not self.follows_all

    @property
    def renews(self) -> bool:
        """Whether it runs by itself when its verdict expires. Time alone must not spend money."""
        if self.record and self.record.unfollowed:
            return False
        is_polling = self.follows_all and self.check.definition.max_age_seconds is not None
        return is_polling or not self.side_effects.servers

    @property
    def looping(self) -> bool:
        chain, laps = self.pending.chain, 1 if self.is_sparing else MAX_LAPS
        return chain is not None and [*map(check_id_of, chain.tasks)].count(self.check.id) >= laps

    @property
    def is_blocked(self) -> bool:
        return bool(self.common.upstream_pending)

    @property
    def state(self) -> State:
        if self.run is not None:
            return "running"
        if self.requested_after is not None:
            return "queued"
        if self.outdated is None:
            return (
                "stale"
                if self.common.upstream_stale
                else "queued"
                if self.is_blocked
                else "current"
            )
        is_futile = self.common.upstream_stale and (
            self.is_metered or self.is_sparing or self.check.definition.answers_of
        )
        waits = self.is_manual or self.spec.config_errors or not self.is_due or is_futile
        return "stale" if waits or self.stopped or self.held or self.looping else "queued"

    @property
    def is_pending(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def cause(self) -> Cause:
        if self.run is not None:
            return self.run.cause
        if self.requested_after is not None:
            return Cause("requested")
        if self.outdated is None and (
            upstream := self.common.upstream_stale or self.common.upstream_pending
        ):
            return Cause("needs", upstream)
        if self.outdated is None and self.record is not None:
            return self.record.cause
        return self.outdated or _NEW

    @property
    def writes(self) -> Writes:
        if not self.traits.may_write:
            return "seen"
        if (model := self.model) is None:
            return "unknown"
        return "unseen" if model.inexact_because else "seen"

    def is_source(self, path: str) -> bool:
        """Whether a change to `path` is, on the evidence, no write of this check's."""
        if self.writes != "unseen" or self.record is None:
            return True
        return path not in self.record.written and (
            path in self.history.edited
            or path in self.history.tracked
            or Input("content", path) in self.record.inputs
        )

    def only_stats(self, paths: Collection[str]) -> bool:
        """Whether it took the size or time of each of these, and read none."""
        inputs = self.record.inputs if self.record else {}
        return bool(paths) and all(
            Input("stat", path) in inputs and Input("content", path) not in inputs for path in paths
        )

    def keeps_being_overtaken(self, since: int) -> bool:
        """Whether a client that has waited since run number `since` should be told `stale`."""
        finished = [done for number, done in self.overtaken if number > since]
        if sum(finished) >= 2 or len(finished) >= 4:
            return True
        # What a check is writing will come to an end, so that is worth waiting for.
        by_a_check = self.pending.chain is not None and bool(self.pending.chain.tasks)
        tried = self.last_run > since and self.run is None
        return self.backoff.restless and tried and not by_a_check
