"""The engine's decisions, as functions of plain values. No I/O and no clock comes near them.

A check's state follows from three facts (`state_of`):

    running?   has a reason to run?   may start by itself?   state
    yes        -                      -                      running
    no         no                     -                      current
    no         yes                    yes, or was asked to   queued
    no         yes                    no: manual or parked   stale

A change is *outside* when no check can have made it, and *inside* otherwise. People make outside
changes, and may make as many as they like. Inside changes could go on for ever, so `Doubt` counts
them: reruns first slow down, which gives an outside change the chance to show itself as one, and
then stop.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from eb_daemon.locate import display_path
from eb_daemon.model.outcome import Result
from eb_daemon.model.record import Identity, Input, Record
from eb_daemon.model.verdict import Cause, Counts, State

MAX_CANCELLATIONS = 2
MAX_RERUNS = 6
MAX_CAUSE_PATHS = 20
SIGHTINGS_OF_AN_OUTPUT = 3


@dataclass(frozen=True)
class Doubt:
    """What the runs since the last outside change have left unresolved."""

    reruns: int = 0
    confirming: Result | None = None
    """The status of a run that changed its own inputs."""
    suspects: frozenset[str] = frozenset()
    """Paths that changed during each of the last `sightings` runs."""
    sightings: int = 0
    alone: bool = False
    """Whether the next run must not overlap any that may write."""

    @property
    def parked(self) -> bool:
        return self.reruns >= MAX_RERUNS

    @property
    def pause(self) -> float:
        """Seconds to wait before the next run."""
        return 0.0 if self.reruns < 2 else 0.2 * (self.reruns - 1)


@dataclass(frozen=True)
class Conclusion:
    unsettled: frozenset[str]
    """The paths that keep the outcome from being believed. Empty when it is."""
    outputs: frozenset[str]
    """Paths now known to be written by the check."""
    doubt: Doubt


def state_of(*, running: bool, outdated: bool, requested: bool, waits: bool) -> State:
    if running:
        return "running"
    if requested:
        return "queued"
    if not outdated:
        return "current"
    return "stale" if waits else "queued"


def changed(paths: Collection[str], root: str) -> Cause:
    return Cause("changed", tuple(display_path(p, root) for p in sorted(paths)[:MAX_CAUSE_PATHS]))


def expiry(record: Record, max_age: float | None) -> float | None:
    if max_age is None:
        return None
    return record.outcome.started + record.outcome.duration_ms / 1000 + max_age


def why_outdated(
    record: Record | None,
    identity: Identity,
    fingerprint: Callable[[Input], str],
    *,
    max_age: float | None,
    now: float,
    root: str,
) -> Cause | None:
    """`None` when the record's outcome is what a fresh run would give."""
    if record is None:
        return Cause("new")
    if record.identity.definition != identity.definition:
        return Cause("definition")
    if record.identity.settings != identity.settings:
        return Cause("environment")
    differing = [i for i, recorded in record.inputs.items() if fingerprint(i) != recorded]
    if paths := {path for kind, path in differing if kind != "environment"}:
        return changed(paths, root)
    if differing:
        return Cause("environment", tuple(sorted(f"${name}" for _, name in differing)))
    if record.doubted is not None:
        return record.doubted
    expires = expiry(record, max_age)
    if expires is not None and not record.outcome.started <= now < expires:
        return Cause("expired")
    return None


def conclude(
    doubt: Doubt,
    status: Result,
    *,
    exact: bool,
    disturbed: Collection[str],
    self_changed: Collection[str],
    may_be_outputs: Callable[[frozenset[str]], Collection[str]],
) -> Conclusion:
    """Whether a finished run may be believed.

    An inexact run's writes cannot be seen, so what changed under it may be its own doing. Paths
    that change in each of several runs in a row, with no other writer running, are taken to be.
    """
    foreign = frozenset(disturbed)
    again = foreign & doubt.suspects
    sightings = doubt.sightings + 1 if again else 1
    outputs = frozenset[str]()
    if not exact and doubt.alone and sightings >= SIGHTINGS_OF_AN_OUTPUT:
        outputs = frozenset(may_be_outputs(again))
    reruns = doubt.reruns + 1
    if foreign := foreign - outputs:
        alone = not exact or doubt.reruns > 0
        next_doubt = Doubt(reruns, None, again - outputs or foreign, sightings, alone)
        return Conclusion(foreign, outputs, next_doubt)
    if self_changed and doubt.confirming != status:
        next_doubt = Doubt(reruns, confirming=status, alone=doubt.alone)
        return Conclusion(frozenset(self_changed), outputs, next_doubt)
    # The count outlives a believed run: two checks can each be believed and undo the other.
    return Conclusion(frozenset(), outputs, Doubt(doubt.reruns))


def may_cancel(*, paid: bool, cancellations: int, may_be_writing: bool) -> bool:
    """A judge is paid for, a writer could leave half a file, and every check must end sometime."""
    return not paid and not may_be_writing and cancellations < MAX_CANCELLATIONS


def is_green(counts: Counts, *, has_errors: bool, threshold: float) -> bool:
    """A stale check earns no point, and a project without checks is never green."""
    if has_errors or counts.pending or counts.error or not counts.total:
        return False
    return counts.passed / counts.total >= threshold
