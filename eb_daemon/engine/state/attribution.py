"""Who changed a file? Pure, and only on evidence.

A change is a check's doing when its run was seen to write the path. It came from outside when no
run can have made it. Otherwise a run whose writes we cannot see was in progress, and its origin is
unknown: that never counts against any check.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Chain:
    """The tasks whose runs led to a change, each by writing an input of the next."""

    tasks: tuple[str, ...] = ()
    from_outside: bool = True
    """Whether the first of them is known to have run for a change from outside."""

    def then(self, name: str) -> "Chain":
        return Chain((*self.tasks, name), self.from_outside)


OUTSIDE = Chain()
UNKNOWN = Chain(from_outside=False)


@dataclass(frozen=True)
class Writer:
    """A run in progress, or one that has only just ended."""

    name: str
    chain: Chain
    """What led to the run."""
    paths: frozenset[str] = frozenset()
    """What it is known to write, and the folders of those."""
    untraced: bool = False
    """It may also have written anywhere else."""
    writes_in_project: bool = False
    calls_servers: bool = False


def shortest(chains: Iterable[Chain]) -> Chain:
    """A run with several causes is put down to the most direct: a save is never part of a loop."""
    return min(chains, key=lambda chain: (len(chain.tasks), not chain.from_outside))


def attribute(paths: Iterable[str], writers: Collection[Writer]) -> dict[Chain, set[str]]:
    """The paths, grouped by what led to their change."""
    default = UNKNOWN if any(writer.untraced for writer in writers) else OUTSIDE
    groups = defaultdict(set)
    for path in paths:
        chains = [writer.chain.then(writer.name) for writer in writers if path in writer.paths]
        groups[shortest(chains) if chains else default].add(path)
    return dict(groups)
