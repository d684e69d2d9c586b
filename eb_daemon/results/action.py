"""What is looked up: a check or one of its cases, with its keys and its kind's policies."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.check import Check
from eb_daemon.model.record import ActionKey


class ActionKind(Protocol):
    """`Kind` says what these mean. The methods supply what an entry leaves to its reader."""

    @property
    def metered(self) -> bool: ...
    @property
    def may_write(self) -> bool: ...
    @property
    def reuses_earlier(self) -> bool: ...
    def named_paths(self, check: Check, root: str) -> tuple[str, ...]: ...
    def instruction_files(self, details: Mapping[str, object]) -> InstructionFiles | None: ...
    def own_files(self, command: Sequence[str], root: str) -> list[str]: ...


class Action(Protocol):
    """A `CheckSpec` is one."""

    @property
    def check(self) -> Check: ...
    @property
    def kind(self) -> ActionKind: ...
    @property
    def key(self) -> ActionKey: ...
    @property
    def shared_key(self) -> str | None: ...
    @property
    def command(self) -> tuple[str, ...]: ...


class Policy(NamedTuple):
    reuses_earlier: bool
    may_write: bool
    waits: bool
    """It can stay without a result for long, since no run starts as soon as it lacks one."""


def policy_of(action: Action) -> Policy:
    """The one place in this package that reads a flag."""
    kind = action.kind
    waits = kind.metered or action.check.definition.manual
    return Policy(kind.reuses_earlier, kind.may_write, waits)
