"""Sets of inputs that are compared and combined function by function. Pure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from eb_daemon.model.record import Input


@dataclass(slots=True)
class Uses:
    code: dict[str, set[str]] = field(default_factory=dict)
    """By file, its pieces."""
    others: set[Input] = field(default_factory=set)

    @classmethod
    def of(cls, inputs: Iterable[Input]) -> Self:
        uses = cls()
        for input_ in inputs:
            if input_.kind == "code":
                uses.code.setdefault(input_.path, set()).update(input_.pieces)
            else:
                uses.others.add(input_)
        return uses

    def __bool__(self) -> bool:
        return bool(self.code or self.others)

    def __iter__(self) -> Iterator[Input]:
        yield from (code_input(path, pieces) for path, pieces in self.code.items())
        yield from self.others

    def __ior__(self, other: "Uses") -> Self:
        for path, pieces in other.code.items():
            self.code.setdefault(path, set()).update(pieces)
        self.others |= other.others
        return self

    def __sub__(self, other: "Uses") -> "Uses":
        left = (
            (path, each.difference(other.code.get(path, ()))) for path, each in self.code.items()
        )
        return Uses({path: pieces for path, pieces in left if pieces}, self.others - other.others)


def code_input(path: str, pieces: Iterable[str]) -> Input:
    return _first_seen(Input("code", path, (), None, tuple(sorted(pieces))))


@lru_cache(maxsize=16384)
def _first_seen(input_: Input) -> Input:
    """A test's earlier records mostly have the same inputs, with other fingerprints."""
    return input_
