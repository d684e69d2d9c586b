"""An outcome together with everything that decides whether it still holds."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import force_setattr

from eb_daemon.model.calibration import Calibration
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.cause import Cause
from eb_daemon.model.check import Volatile
from eb_daemon.model.interned import InternedMap, shared
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects

InputKind = Literal[
    "content",
    "code",
    "presence",
    "stat",
    "listing",
    "module",
    "glob",
    "project",
    "tracked",
    "environment",
    "call",
]


class Input(NamedTuple):
    kind: InputKind
    path: str
    """Absolute and free of links. A pattern for `glob`, a variable's name for `environment`."""
    ignore: tuple[str, ...] = ()
    """Globs that a `listing`, `glob`, `project` or `call` leaves out: its check's `ignore`."""
    call: RecordedCall | None = None
    """For `call`: a judge's tool call with its answer. `path` is then only what it was about."""
    pieces: tuple[str, ...] = ()
    """For `code`: the functions of the file that count, as `inputs/source.py` names them."""


HOLDS = ""
"""The fingerprint of a `call` that would get the same answer now."""


class ActionKey(msgspec.Struct, frozen=True):
    """Digests of what was run."""

    definition: str
    settings: str
    behaviour: str = ""
    """For a script: of its definition, less comments, description and tags."""
    answers: str = ""
    """For a check with `of`: of those that it judged."""
    case: str = ""
    """`Case.digest`, which covers such things as a row or the answer to be graded."""


class Record(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    key: ActionKey
    outcome: Outcome
    cause: Cause
    inputs: Mapping[Input, str]
    """Each input's fingerprint when the run had ended. Any mapping becomes an `InternedMap`."""
    listings: Mapping[str, str] = {}
    """The names in the project's folders that it listed, joined by `/`. They only explain."""
    raced_paths: frozenset[str] = frozenset()
    """What changed under the run, or of its writes has been undone. Then it does not hold."""
    reusable: bool = True
    """False for an outcome from an earlier process that may not have come from its inputs."""
    inexact_because: tuple[str, ...] = ()
    remedy: str | None = None
    programs: tuple[str, ...] = ()
    """What the run started, as users see it."""
    tracer_notes: tuple[str, ...] = ()
    written: Mapping[str, tuple[int, ...]] = {}
    """The project's files that the run is known to have written, with their stat signatures."""
    generated: frozenset[str] = frozenset()
    appended: frozenset[str] = frozenset()
    """Those of them that are files: the ones that it made without reading them, and its logs."""
    outputs: frozenset[str] = frozenset()
    """Files whose content changes whenever the check runs. No fallback includes them."""
    rewrites: frozenset[str] = frozenset()
    """Inputs that are touched whenever the check runs, and left as they were."""
    side_effects: SideEffects = NO_SIDE_EFFECTS
    passive: frozenset[Input] = frozenset()
    """For a run that called a server: the inputs whose changes make it stale, and start no run."""
    is_overtaken: bool = False
    """For such a run: someone else changed one of its other inputs under it."""
    volatile: Mapping[Volatile, str] = {}
    """As in `Trace`. Such a record expires, and is never taken from a store."""
    mentioned: frozenset[str] = frozenset()
    """As in `Trace`."""
    unfollowed: tuple[str, ...] = ()
    """Folders that it may have read and that are too large to follow. Then it never holds."""
    entry: str = ""
    """Its name in the stores, if it is in one."""
    retention: Literal["none", "explain", "reuse"] = "none"
    """What this checkout keeps it for once it is displaced. To `explain` takes the last pass."""
    is_hit: bool = False
    """It was found among earlier results, and `cause` is why one was looked for."""
    roles: tuple[str, ...] = ()
    """For a case that shared its process: why it has each part of `inputs`. See `Role`."""
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        """The records of a check's cases are much alike, and there may be 100,000 of them."""
        force_setattr(self, "inputs", InternedMap.of(self.inputs))
        for name in _OFTEN_EQUAL:
            force_setattr(self, name, shared(getattr(self, name)))
        for name in ("listings", "written", "volatile"):
            force_setattr(self, name, _shared_dict(tuple(getattr(self, name).items())))


_OFTEN_EQUAL = (
    *("key", "cause", "raced_paths", "inexact_because", "remedy", "programs", "tracer_notes"),
    *("generated", "appended", "outputs", "rewrites", "side_effects", "passive", "mentioned"),
    *("roles", "calibration"),
)


@lru_cache(maxsize=64)
def _shared_dict(items: tuple[tuple[Any, Any], ...]) -> dict[Any, Any]:
    return dict(items)
