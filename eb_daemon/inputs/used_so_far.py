"""All that a process has used so far, for a case that may depend on any of it."""

from collections.abc import Iterable
from itertools import chain

from eb_daemon.inputs.process_inputs import ProcessInputs
from eb_daemon.inputs.source import ALL
from eb_daemon.inputs.uses import Uses
from eb_daemon.model.interned import Part
from eb_daemon.model.record import Input


class UsedSoFar:
    """Each Python file counts as a whole, or every case would bring something new."""

    def __init__(self, inputs: ProcessInputs) -> None:
        self._inputs = inputs
        self._uses = Uses()
        self._parts: list[Part[Input]] = []
        self._taken: set[Part[Input]] = set()
        self._waiting: list[Part[Input]] = []

    def add(self, parts: Iterable[Part[Input]]) -> None:
        """Costs little until someone asks."""
        self._waiting += parts

    def parts(self, *more: Part[Input]) -> list[Part[Input]]:
        """Of falling sizes, so that there are few, and most are those of the case before."""
        fresh, self._waiting = {*more, *self._waiting} - self._taken, []
        self._taken |= fresh
        # What an inexact case may have read is left to that case.
        uses = Uses.of(each for each in chain.from_iterable(fresh) if each.kind != "project")
        if new := Uses({path: {ALL} for path in uses.code}, uses.others) - self._uses:
            self._uses |= new
            self._parts.append(self._inputs.part_of(new))
        parts = self._parts
        while parts[1:] and len(parts[-2].items) <= 2 * len(parts[-1].items):
            parts[-2:] = [self._inputs.part_of(chain(*parts[-2:]))]
        return parts
