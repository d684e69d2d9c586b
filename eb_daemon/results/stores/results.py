"""What the database in the state folder shares with those who write to it."""

from typing import NamedTuple

from eb_daemon.model.record import Record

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
