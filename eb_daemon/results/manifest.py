"""An action's manifest: the stored results that may hold for it, and the loop that tries them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Protocol

from eb_daemon.inputs.probe import Probe, Witness
from eb_daemon.model.record import Record
from eb_daemon.results.action import Action
from eb_daemon.results.stores.conversion import unrecorded
from eb_daemon.results.stores.entry import Name


class Store(Protocol):
    """This checkout's, this machine's or the team's. Each method blocks, never on the network."""

    def candidates(self, action: Action) -> Sequence["Candidate"]:
        """The likeliest first. A result is the same object each time, so it keeps its witness."""

    def read(self, action: Action, candidate: "Candidate") -> Record | None:
        """`None` if it is gone or damaged. That of an entry has portable fingerprints."""


@dataclass(eq=False, slots=True)
class Candidate:
    """What is kept in memory of a stored result."""

    store: Store
    entry: str = ""
    """Its name in a shared store, from which it is read again whenever it may hold."""
    record: Record | None = None
    """In the checkout's store."""
    status: str | None = None
    """`None` until it has been read."""
    replaces: tuple[str, ...] = ()
    witness: Witness | None = None


def manifest(action: Action, stores: Iterable[Store]) -> list[Candidate]:
    """The checkout's results, and then the entries, newest first."""
    found = (candidate for store in stores for candidate in store.candidates(action))
    return sorted(found, key=attrgetter("entry"))


def holding(
    action: Action,
    candidates: Iterable[Candidate],
    probe: Probe,
    wanted: Callable[[Candidate], bool] = lambda _: True,
    *,
    superseded_too: bool = False,
) -> Iterator[tuple[Candidate, Record]]:
    """Those whose inputs are as they saw them. Blocks."""
    replaced, seen_inputs = set[str](), set[str]()
    for candidate in candidates:
        name, record, read = candidate.entry, None, candidate.store.read
        inputs = name and Name.of(name).inputs
        if name in replaced or inputs in seen_inputs:
            continue
        if candidate.status is None and not (record := read(action, candidate)):
            continue
        if name and not superseded_too:
            replaced.update(candidate.replaces)
            seen_inputs.add(inputs)
        if not wanted(candidate) or probe.still_differs(candidate.witness):
            continue
        if record := record or read(action, candidate):
            candidate.witness = probe.difference(record.inputs, portable=bool(name))
            if candidate.witness is None and name and action.command:
                left_out = unrecorded(record.inputs, probe.index.ignore, action)
                candidate.witness = probe.difference(left_out, portable=True)
            if candidate.witness is None:
                yield candidate, record
