"""Who depends on each input. An input leads to the parts that have it, and a part to its owners."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, filterfalse

from eb_daemon.inputs.few import Few, added, removed
from eb_daemon.model.interned import InternedMap, Keys, Part
from eb_daemon.model.record import Input


class _Holding:
    """One that has lost its last owner never gets another."""

    __slots__ = ("compared", "owners")

    def __init__(self) -> None:
        self.owners: Few[str] = ()
        self.compared: tuple[int, list[Input]] | None = None
        """For the index: which of the part's inputs differed, and as of when."""


class _Holdings(list[_Holding]):
    """Those with one input. A list is a fifth the size of a set, but is pruned only in bulk."""

    __slots__ = ("live",)
    live: int


class Owners:
    def __init__(self) -> None:
        self._parts: dict[str, tuple[Part[Input], ...]] = {}
        self._holdings: dict[Part[Input], _Holding] = {}
        self._by_input: dict[Input, _Holdings] = {}

    def of(self, input_: Input) -> Iterator[str]:
        return chain.from_iterable(each.owners for each in self._by_input.get(input_, ()))

    def holding(self, part: Part[Input]) -> _Holding | None:
        return self._holdings.get(part)

    def inputs_of(self, owner: str) -> list[Input]:
        return list(chain.from_iterable(self._parts.get(owner, ())))

    def parts_for(self, owner: str, inputs: Collection[Input]) -> tuple[Part[Input], ...]:
        if isinstance(inputs, InternedMap | Keys):
            return inputs.parts
        # Around a run, an owner's inputs are mostly those that it has.
        rest, kept = dict.fromkeys(inputs, ""), []
        for part in self._parts.get(owner, ()):
            if all(map(rest.__contains__, part)):
                kept.append(part)
                for input_ in part:
                    del rest[input_]
        return (*kept, *InternedMap.of(rest).parts) if rest else tuple(kept)

    def unowned(self, parts: Iterable[Part[Input]]) -> list[Input]:
        new = (part for part in parts if part not in self._holdings)
        return list(filterfalse(self._by_input.__contains__, chain.from_iterable(new)))

    def assign(self, owner: str, parts: tuple[Part[Input], ...]) -> list[Input]:
        """Returns the inputs that have lost their last owner."""
        before = self._parts.pop(owner, ())
        if parts:
            self._parts[owner] = parts
        for part in parts:
            holding = self._holdings.get(part) or self._hold(part)
            holding.owners = added(holding.owners, owner)
        orphans = []
        for part in set(before).difference(parts):
            holding = self._holdings[part]
            holding.owners = removed(holding.owners, owner) or ()
            if not holding.owners:
                orphans += self._let_go(part)
        return orphans

    def _hold(self, part: Part[Input]) -> _Holding:
        holding = self._holdings[part] = _Holding()
        for input_ in part:
            if (holdings := self._by_input.get(input_)) is None:
                holdings = self._by_input[input_] = _Holdings((holding,))
                holdings.live = 1
            else:
                holdings.append(holding)
                holdings.live += 1
        return holding

    def _let_go(self, part: Part[Input]) -> list[Input]:
        del self._holdings[part]
        orphans = []
        for input_ in part:
            holdings = self._by_input[input_]
            holdings.live -= 1
            if not holdings.live:
                del self._by_input[input_]
                orphans.append(input_)
            elif len(holdings) > 1.25 * holdings.live:
                holdings[:] = [holding for holding in holdings if holding.owners]
        return orphans
