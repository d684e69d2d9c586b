"""What is looked up: a check or one of its cases, with its keys and its kind's policies."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey


class Policy(Protocol):
    """`Traits` says what these mean."""

    @property
    def metered(self) -> bool: ...
    @property
    def may_write(self) -> bool: ...
    @property
    def reuses_earlier(self) -> bool: ...


class ActionKind(Protocol):
    """Supplies what an entry leaves to its reader. `Kind` says what these mean."""

    def named_paths(self, check: Check, root: str) -> tuple[str, ...]: ...
    def instruction_files(self, details: Mapping[str, object]) -> InstructionFiles | None: ...
    def own_files(self, command: Sequence[str], root: str) -> list[str]: ...
    def graded(self, check: Check, answers: str) -> Outcome | None: ...


class Action(Protocol):
    """A `TaskSpec` is one."""

    @property
    def check(self) -> Check: ...
    @property
    def kind(self) -> ActionKind: ...
    @property
    def key(self) -> ActionKey: ...
    @property
    def shared_key(self) -> str | None: ...
    @property
    def answer_key(self) -> str | None: ...
    @property
    def command(self) -> tuple[str, ...]: ...
    @property
    def traits(self) -> Policy: ...
    @property
    def manual(self) -> bool: ...
    @property
    def max_age(self) -> float | None: ...


def waits(action: Action) -> bool:
    """Whether it can lack a result for long, since no run starts as soon as it does."""
    return action.traits.metered or action.manual
