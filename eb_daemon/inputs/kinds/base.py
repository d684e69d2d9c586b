"""What each kind of input answers: its fingerprint, what changed, and how to say so."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from eb_daemon.fs import globs
from eb_daemon.inputs.kinds.context import Edit, Finder, Index, Since
from eb_daemon.inputs.path_state import PathState
from eb_daemon.model.record import Input, Record

Names = Mapping[str, str]
See = Callable[[str], PathState]
"""An input is measured again when a path changes that it has asked for."""


class Reading(NamedTuple):
    fingerprint: str = ""
    names: Names = MappingProxyType({})
    """A listing's entries, the files that a module could be, or a glob's matches."""
    memo: Any = None
    """Whatever spares the kind work when it measures next."""


class KindOfInput(ABC):
    change = "differs"
    """Said after its path, when its fingerprint is another."""
    lists_folders = False
    """The paths that it sees are folders, whose entries have to be watched."""
    takes_ignore = False
    """It covers many paths, and leaves out those that its check ignores."""

    @abstractmethod
    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading: ...

    def portable(self, input_: Input, index: Index) -> str:
        """Its fingerprint as it is in every checkout: without owners, times or absolute paths.

        Judges' stored entries hold these, so a change to one is a change of their format.
        """
        return index.fingerprint(input_)

    def came_or_went(self, input_: Input, old: Names, new: Names) -> set[str]:
        """The paths by which the names of two readings differ."""
        return {os.path.join(input_.path, name) for name, _ in old.items() ^ new.items()}

    def paths_behind(self, input_: Input, index: Index, record: Record) -> set[str]:
        """What to name when it differs from `record`, even if nobody saw it change. No I/O."""
        return index.paths_behind(input_)

    @abstractmethod
    def find_races(self, input_: Input, finder: Finder) -> None:
        """Tell `finder` how it has changed while a run was using it."""

    @abstractmethod
    def is_reached_by(self, input_: Input, edit: Edit) -> bool: ...

    def is_untouched(self, input_: Input, since: Since) -> bool:
        """Whether it is surely as it was at a moment when nobody took its fingerprint."""
        return all(map(globs.matcher(since.ignore.root, input_.ignore), since.touched_in_project))
