"""An action's manifest: the stored results that may hold for it, and the loop that tries them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Protocol, TypeVar

from eb_daemon.inputs.probe import Probe, Witness
from eb_daemon.model.record import Record
from eb_daemon.results.action import Action
from eb_daemon.results.conversion import SharedResult, unrecorded
from eb_daemon.results.entry import Name

C = TypeVar("C", bound="Candidate")
Result = Record | SharedResult


@dataclass(eq=False, slots=True, kw_only=True)
class Candidate:
    """What is kept in memory of a stored result."""

    entry: str = ""
    """Its name, if it is in a shared store."""
    status: str | None = None
    """`None` until it has been read."""
    replaces: tuple[str, ...] = ()
    witness: Witness | None = None

    def read(self, action: Action) -> Result | None:
        """Blocks. `None` if it is gone or damaged."""
        raise NotImplementedError


class Store(Protocol):
    """This checkout's, this machine's or the team's."""

    def candidates(self, action: Action) -> Sequence[Candidate]:
        """Blocks, but never on the network. Each is the same object as before, with its witness."""


def manifest(action: Action, stores: Iterable[Store]) -> list[Candidate]:
    """The checkout's results, and then the entries, newest first."""
    found = (candidate for store in stores for candidate in store.candidates(action))
    return sorted(found, key=attrgetter("entry"))


def holding(
    action: Action,
    candidates: Iterable[C],
    probe: Probe,
    wanted: Callable[[Candidate], bool] = lambda _: True,
    *,
    superseded_too: bool = False,
) -> Iterator[tuple[C, Result]]:
    """Those whose inputs are as they saw them. Blocks."""
    replaced, seen_inputs = set[str](), set[str]()
    for candidate in candidates:
        name, result = candidate.entry, None
        inputs = name and Name.of(name).inputs
        if name in replaced or inputs in seen_inputs:
            continue
        if candidate.status is None and not (result := candidate.read(action)):
            continue
        if name and not superseded_too:
            replaced.update(candidate.replaces)
            seen_inputs.add(inputs)
        if not wanted(candidate) or probe.still_differs(candidate.witness):
            continue
        if result := result or candidate.read(action):
            candidate.witness = probe.difference(result.inputs, portable=bool(name))
            if candidate.witness is None and name and action.command:
                left_out = unrecorded(result.inputs, probe.index.ignore, action)
                candidate.witness = probe.difference(left_out, portable=True)
            if candidate.witness is None:
                yield candidate, result
