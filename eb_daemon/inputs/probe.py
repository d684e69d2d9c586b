"""Finds an input by which an earlier result does not hold, at as little cost as it can."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, filterfalse
from typing import NamedTuple

from eb_daemon.inputs.index import InputIndex
from eb_daemon.model.calls import Git, Spacing, Walk
from eb_daemon.model.interned import InternedMap, Part
from eb_daemon.model.record import Input


class Witness(NamedTuple):
    """An input that differed. While it still does, no other input of its result needs a look."""

    input: Input
    then: str
    portable: bool

    def differs(self, index: InputIndex) -> bool:
        """Only for a tracked input."""
        measure = InputIndex.portable_fingerprint if self.portable else InputIndex.fingerprint
        return measure(index, self.input) != self.then


def known_difference(
    index: InputIndex, inputs: Mapping[Input, str], portable: bool = False
) -> Witness | None:
    """Among the inputs that are tracked anyway."""
    measure = InputIndex.portable_fingerprint if portable else InputIndex.fingerprint
    for input_, then in inputs.items() if portable else _suspects(index, inputs):
        if index.tracks(input_) and measure(index, input_) != then:
            return Witness(input_, then, portable)
    return None


def _suspects(index: InputIndex, inputs: Mapping[Input, str]) -> Iterator[tuple[Input, str]]:
    """A part that many records have is compared once for all of them."""
    if not isinstance(inputs, InternedMap):
        yield from inputs.items()
        return
    for part in inputs.parts:
        if not index.tracks_all_of(part):
            yield from part.items
        elif differing := index.differing_in(part):
            yield differing[0], part.get(differing[0]) or ""


class Probe:
    """Tracks, for `owner`, what it has to measure. That blocks."""

    def __init__(self, index: InputIndex, owner: str) -> None:
        self.index, self._owner = index, owner
        self._witnesses: set[Input] = set()
        self._earlier = set(index.tracked_for(owner))
        self._parts = [_part_of(self._earlier)] if self._earlier else []

    def still_differs(self, witness: Witness | None) -> bool:
        if witness is None:
            return False
        if not self.index.tracks(witness.input):
            self._track([_part_of([witness.input])])
        if differs := witness.differs(self.index):
            self._witnesses.add(witness.input)
        return differs

    def difference(self, inputs: Mapping[Input, str], portable: bool) -> Witness | None:
        """With none, all of `inputs` are tracked until `close`."""
        witness = known_difference(self.index, inputs, portable)
        parts = (
            () if witness else InternedMap.of(inputs).parts if not portable else [_part_of(inputs)]
        )
        unsure = [part for part in parts if not self.index.tracks_all_of(part)]
        if unsure and any(map(_is_costly, chain(*unsure))):
            self._track([_part_of(filterfalse(_is_costly, chain(*unsure)))])
            witness = known_difference(self.index, inputs, portable)
        if unsure and witness is None:
            self._track(unsure)
            witness = known_difference(self.index, inputs, portable)
        if witness is not None:
            self._witnesses.add(witness.input)
        return witness

    def close(self, keep_witnesses: bool) -> None:
        """With `keep_witnesses`, a change that could make a result hold reaches `owner`."""
        kept = self._witnesses if keep_witnesses else set()
        if kept != self._earlier or len(self._parts) > bool(self._earlier):
            self.index.track(self._owner, kept)

    def _track(self, parts: list[Part[Input]]) -> None:
        self._parts += parts
        self.index.track(self._owner, InternedMap(tuple(dict.fromkeys(self._parts)), b""))


def _part_of(inputs: Iterable[Input]) -> Part[Input]:
    return Part(tuple((input_, "") for input_ in inputs))


def _is_costly(input_: Input) -> bool:
    call = input_.call and input_.call.call
    return input_.kind == "project" or isinstance(call, Walk | Git | Spacing)
