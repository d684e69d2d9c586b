"""An outcome together with everything that decides whether it still holds."""

from typing import Literal, NamedTuple

import msgspec

from eb_daemon.model.outcome import Outcome
from eb_daemon.model.verdict import Cause

InputKind = Literal[
    "content", "presence", "stat", "listing", "module", "glob", "project", "environment"
]


class Input(NamedTuple):
    kind: InputKind
    path: str
    """Absolute and free of links. A pattern for `glob`, a variable's name for `environment`."""


class Identity(msgspec.Struct, frozen=True):
    """Digests of what was run."""

    definition: str
    settings: str


class Record(msgspec.Struct, frozen=True, kw_only=True):
    identity: Identity
    outcome: Outcome
    cause: Cause
    inputs: dict[Input, str]
    """Each input's fingerprint when the run had ended."""
    doubted: Cause | None = None
    """Set when the outcome was never to be believed, as when an input changed during the run."""
    inexact_because: tuple[str, ...] = ()
    remedy: str | None = None
    needs_system_tracer: bool = False
    resists_system_tracer: bool = False
    writes_in_project: bool = False
    outputs: frozenset[str] = frozenset()
    """Files that change whenever the check runs. No fallback includes them."""
    overlooked: frozenset[str] = frozenset()
    """Ever-changing files that a child only passed in a walk: just their presence counts."""
