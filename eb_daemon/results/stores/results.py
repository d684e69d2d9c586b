"""What the engine needs of a place that keeps results between processes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from eb_daemon.model.record import Record
from eb_daemon.model.verdict import HistoryEntry

HISTORY_LENGTH = 50


class CacheUnavailable(Exception):
    """The disk is full or read-only, or the folder is gone."""


class EarlierChange(NamedTuple):
    """A change to a check's earlier records, which are told apart by when their runs began."""

    check_id: str
    started: float | None
    """`None` removes all."""
    record: Record | None
    """`None` removes it."""


class ResultCache(Protocol):
    """Each method blocks, and may raise `CacheUnavailable`. What is damaged counts as missing."""

    def load(self) -> dict[str, Record]:
        """Each check's latest record."""

    def checks_with_earlier(self) -> set[str]: ...

    def earlier(self, check_id: str) -> list[Record]:
        """The last to be stored comes first."""

    def store(
        self,
        records: Mapping[str, Record | None],
        history: Iterable[tuple[str, HistoryEntry]] = (),
        earlier: Iterable[EarlierChange] = (),
    ) -> None:
        """`None` forgets a check."""

    def history(self, check_id: str) -> list[HistoryEntry]:
        """Newest first, and at most `HISTORY_LENGTH`."""
