"""What a kind of input may ask of the index, an ended run, an imagined edit and the past."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from eb_daemon.inputs.git_hook import StandIn
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.path_state import PathState
from eb_daemon.inputs.tree import Tree
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.record import Input
from eb_daemon.model.trace import Access


class Index(Protocol):
    ignore: Ignore
    outputs: frozenset[str]
    stand_in: StandIn | None
    variables: dict[str, str]

    @property
    def tree(self) -> Tree: ...
    def fingerprint(self, input_: Input) -> str: ...
    def names(self, input_: Input) -> Mapping[str, str]: ...
    def path_states(self, input_: Input) -> list[PathState]: ...
    def paths_behind(self, input_: Input) -> set[str]: ...


class Finder(Protocol):
    """See `races.py`."""

    index: Index
    moment: int
    writes: frozenset[str]
    written_folders: frozenset[str]
    own: set[str]
    rewritten: set[str]
    only_lints: bool

    def knew(self, input_: Input) -> bool: ...
    def differs(self, input_: Input) -> bool: ...
    def access(self, input_: Input) -> Access | None: ...
    def is_named(self, glob: Input) -> bool: ...
    def saw_otherwise(self, input_: Input, state: PathState) -> bool: ...
    def may_be_harmless(self, state: PathState) -> bool: ...
    def came_or_went(self, input_: Input) -> set[str]: ...
    def written_meanwhile(self, paths: Iterable[str]) -> list[str]: ...
    def note(self, paths: Collection[str]) -> None: ...
    def note_path(self, input_: Input) -> None: ...


class Edit(Protocol):
    """See `affected.py`."""

    path: str
    ignore: Ignore
    created: dict[str, str]
    is_in_fallback: bool

    def touches(self, path: str) -> bool: ...
    def reaches(self, call: RecordedCall) -> bool: ...
    def entries_afterwards(self, folder: str) -> Mapping[str, str]: ...


class Since(Protocol):
    """What the disk shows of the time since some moment. See `baselines/joining.py`."""

    ignore: Ignore

    @property
    def touched_in_project(self) -> set[str]: ...
    def has_old_times(self, path: str) -> bool: ...
    def is_same_entry(self, path: str) -> bool: ...
    def has_same_names(self, folder: str, module: str | None = None) -> bool: ...
