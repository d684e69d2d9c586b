"""Stored records and history. Only a cache: whatever is wrong with the file, it is made anew."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from eb_daemon import __version__
from eb_daemon.model.record import Input, Record
from eb_daemon.model.verdict import HistoryEntry

T = TypeVar("T")

HISTORY_LENGTH = 50
_FORMAT = f"1 {__version__}"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS owner (format TEXT, root BLOB);
    CREATE TABLE IF NOT EXISTS records (check_id TEXT PRIMARY KEY, record BLOB, paths BLOB);
    CREATE TABLE IF NOT EXISTS history (check_id TEXT, entry BLOB);
    CREATE INDEX IF NOT EXISTS history_by_check ON history (check_id);
"""
_TRIM_HISTORY = """
    DELETE FROM history WHERE rowid IN
    (SELECT rowid FROM history WHERE check_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)
"""


class CacheUnavailable(Exception):
    """The disk is full or read-only, or the folder is gone."""


class _Foreign(Exception):
    """Written by another version, or copied from another project."""


class _Paths(msgspec.Struct, array_like=True):
    """A record's paths, as bytes: not every name is valid Unicode."""

    inputs: list[tuple[Any, bytes, str]]
    outputs: list[bytes]
    overlooked: list[bytes]


class Cache:
    """Opens the file for each call, since it may be deleted or shared with `eb run` at any time."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._file = folder / "cache.sqlite"
        self._owner = (_FORMAT, os.fsencode(root))

    def load(self) -> dict[str, Record]:
        shared: dict[Input, Input] = {}
        query = "SELECT check_id, record, paths FROM records"
        return self._use(lambda db: {i: _decode(r, p, shared) for i, r, p in db.execute(query)})

    def history(self, check_id: str) -> list[HistoryEntry]:
        """Newest first."""
        query = "SELECT entry FROM history WHERE check_id = ? ORDER BY rowid DESC"
        decode = msgspec.msgpack.Decoder(HistoryEntry).decode
        return self._use(lambda db: [decode(entry) for (entry,) in db.execute(query, [check_id])])

    def store(
        self,
        records: Mapping[str, Record | None],
        history: Iterable[tuple[str, HistoryEntry]] = (),
    ) -> None:
        """`None` forgets a check."""
        rows = [(i, *_encode(record)) for i, record in records.items() if record is not None]
        forgotten = [(check_id,) for check_id, record in records.items() if record is None]
        entries = [(check_id, msgspec.msgpack.encode(entry)) for check_id, entry in history]

        def write(db: sqlite3.Connection) -> None:
            db.executemany("INSERT INTO history VALUES (?, ?)", entries)
            db.executemany(_TRIM_HISTORY, {(check_id, HISTORY_LENGTH) for check_id, _ in entries})
            db.executemany("REPLACE INTO records VALUES (?, ?, ?)", rows)
            db.executemany("DELETE FROM records WHERE check_id = ?", forgotten)
            db.executemany("DELETE FROM history WHERE check_id = ?", forgotten)

        self._use(write)

    def _use(self, action: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                return self._transact(action)
            except (sqlite3.Error, ValueError, TypeError, _Foreign) as error:
                passing = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
                if getattr(error, "sqlite_errorname", "").startswith(passing):
                    raise
            for suffix in ("", "-journal"):
                with suppress(FileNotFoundError):
                    os.unlink(f"{self._file}{suffix}")
            return self._transact(action)
        except (sqlite3.Error, OSError, _Foreign) as error:
            raise CacheUnavailable(str(error)) from error

    def _transact(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with closing(sqlite3.connect(self._file, timeout=5)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.executescript(_SCHEMA)
            owner = db.execute("SELECT format, root FROM owner").fetchone()
            if owner is None:
                db.execute("INSERT INTO owner VALUES (?, ?)", self._owner)
            elif owner != self._owner:
                raise _Foreign
            return action(db)


def _encode(record: Record) -> tuple[bytes, bytes]:
    paths = _Paths(
        [(kind, os.fsencode(path), value) for (kind, path), value in record.inputs.items()],
        list(map(os.fsencode, record.outputs)),
        list(map(os.fsencode, record.overlooked)),
    )
    rest = msgspec.structs.replace(record, inputs={}, outputs=frozenset(), overlooked=frozenset())
    # JSON, because an outcome's details may hold integers too large for MessagePack.
    return msgspec.json.encode(rest), msgspec.msgpack.encode(paths)


def _decode(rest: bytes, packed: bytes, shared: dict[Input, Input]) -> Record:
    paths = msgspec.msgpack.decode(packed, type=_Paths)
    inputs = ((Input(kind, os.fsdecode(path)), value) for kind, path, value in paths.inputs)
    return msgspec.structs.replace(
        msgspec.json.decode(rest, type=Record),
        inputs={shared.setdefault(input_, input_): value for input_, value in inputs},
        outputs=frozenset(map(os.fsdecode, paths.outputs)),
        overlooked=frozenset(map(os.fsdecode, paths.overlooked)),
    )
