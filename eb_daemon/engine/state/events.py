"""What the state machine is told (events), and what it asks for in return (effects)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from eb_daemon.engine.state.attribution import Chain, Writer
from eb_daemon.engine.state.batch import RunBatch
from eb_daemon.engine.state.retry import NO_RETRY, RetryState
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.model.calls import Move
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects
from eb_daemon.model.verdict import HistoryEntry, Verdict


@dataclass(frozen=True)
class RunReport:
    """What a run that was not cancelled came to."""

    record: Record
    retry: RetryState = NO_RETRY
    raced: Mapping[Chain, Collection[str]] = field(default_factory=dict)
    """The record's raced paths, by origin. Those that the run changed itself are left out."""
    tracked: Collection[str] = ()
    """Those of them that git tracks."""
    learned: frozenset[str] = frozenset()
    """Outputs that this run was the one to establish."""
    answer_changed: bool = False
    """One of a judge's calls would already get another answer."""
    script: str = ""
    """A digest of the code that was run."""


@dataclass(frozen=True)
class ProjectLoaded:
    project: Project
    specs: Sequence[TaskSpec]
    calling: Collection[str] = ()
    """The tasks whose runs in progress have connected to a server."""


@dataclass(frozen=True)
class FilesChanged:
    by_task: Mapping[str, Collection[str]]
    """For each task with an input that differs, the paths behind that."""
    writers: Sequence[Writer] = ()
    outputs: Collection[str] = ()
    """Changed files that the fallback leaves out."""
    tracked: Collection[str] = ()
    """Those of the paths that git tracks. Only needed when `needs_git` says so."""
    moved: Collection[str] = ()
    """Judges that saw lines which now have other numbers."""
    passive: Mapping[str, Collection[str]] = field(default_factory=dict)
    """As `by_task`, for what only calls for a look-up: see `callers` and `generated`."""


@dataclass(frozen=True)
class LookedUp:
    """The answer to `LookUp`."""

    name: str
    record: Record | None
    outdated: Cause | None
    moves: tuple[Move, ...] = ()
    is_due: bool = True
    """False if only passive inputs differ."""


@dataclass(frozen=True)
class CacheHits:
    """Earlier results that hold, by task. Their inputs are tracked already."""

    records: Mapping[str, Record]


@dataclass(frozen=True)
class Calibrated:
    """Idle tasks' records with other inputs, which are tracked already."""

    records: Mapping[str, Record]


@dataclass(frozen=True)
class Searching:
    """A case that waits for an answer of the team's store does not start by itself."""

    cases: Mapping[str, bool]
    """Those that have begun to wait, and those that have ceased to."""


@dataclass(frozen=True)
class Forgotten:
    names: Collection[str]


@dataclass(frozen=True)
class RunRequested:
    names: Collection[str]
    batch: RunBatch = field(default_factory=RunBatch)


@dataclass(frozen=True)
class CancelRequested:
    names: Collection[str]
    batch_name: str | None = None
    """With it, only the runs that this batch asked for."""
    cancelled: list[str] = field(default_factory=list)
    """Filled in by the state machine."""


@dataclass(frozen=True)
class Awaited:
    """A client has begun to wait for these verdicts."""

    names: Collection[str]


@dataclass(frozen=True)
class RunStarted:
    """The answer to `Start`."""

    name: str


@dataclass(frozen=True)
class RunAverted:
    """The other answer to `Start`: another checkout is running the same judge, or just has."""

    name: str
    record: Record | None
    """Its result, if there is one yet. Its inputs are tracked already."""
    among: int = 1
    """How many cases were to share the run."""


@dataclass(frozen=True)
class RunEnded:
    name: str
    report: RunReport | None
    """`None` for a cancelled run."""
    side_effects: SideEffects = NO_SIDE_EFFECTS
    """Of a cancelled run."""


@dataclass(frozen=True)
class Tick:
    """Ends a round of events: fires the timers that are due, and publishes what has changed."""


@dataclass(frozen=True)
class Schedule:
    """Asks which tasks may start now."""


Event = (
    ProjectLoaded
    | FilesChanged
    | LookedUp
    | CacheHits
    | Calibrated
    | Searching
    | Forgotten
    | RunRequested
    | CancelRequested
    | Awaited
    | RunStarted
    | RunAverted
    | RunEnded
    | Tick
    | Schedule
)


@dataclass(frozen=True)
class Track:
    """Follow these records' inputs, and leave `outputs` out of the fallback."""

    records: Mapping[str, Record | None]
    outputs: frozenset[str]


@dataclass(frozen=True, slots=True)
class LookUp:
    """Find out whether a record holds for the task. Until then it counts as outdated."""

    name: str


@dataclass(frozen=True)
class Start:
    runs: Sequence[Sequence[str]]
    """The tasks of each."""


@dataclass(frozen=True)
class Cancel:
    name: str


@dataclass(frozen=True)
class Store:
    name: str
    record: Record | None
    """`None` forgets the task."""


@dataclass(frozen=True)
class SaveLedger:
    """To be done before any run that follows it."""


@dataclass(frozen=True)
class ShowVerdict:
    verdict: Verdict
    warnings: Sequence[Problem]


@dataclass(frozen=True)
class ShowCases:
    check_id: str
    changed: Sequence[CaseVerdict]
    removed: Sequence[str]


@dataclass(frozen=True)
class ShowRemoved:
    check_id: str


@dataclass(frozen=True)
class Drop:
    """The task has gone, so nothing need be kept in memory for it."""

    name: str


@dataclass(frozen=True)
class AddHistory:
    check_id: str
    entry: HistoryEntry


@dataclass(frozen=True)
class ShowProblems:
    problems: Sequence[Problem]


Effect = (
    Track
    | LookUp
    | Start
    | Cancel
    | Store
    | Drop
    | AddHistory
    | SaveLedger
    | ShowVerdict
    | ShowCases
    | ShowRemoved
    | ShowProblems
)
