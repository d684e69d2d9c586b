"""The `ResultCache` in the state folder. Whatever is wrong with its file, it is made anew."""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from eb_daemon import __version__
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.record import Input, Record
from eb_daemon.model.verdict import HistoryEntry
from eb_daemon.results.stores.results import HISTORY_LENGTH, CacheUnavailable, EarlierChange

T = TypeVar("T")

_FORMAT = f"7 {__version__}"
_PATH_SETS = ("raced_paths", "outputs", "rewrites")
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS owner (format TEXT, root BLOB);
    CREATE TABLE IF NOT EXISTS records (check_id TEXT PRIMARY KEY, record BLOB, paths BLOB);
    CREATE TABLE IF NOT EXISTS earlier
        (check_id TEXT, started REAL, record BLOB, paths BLOB, UNIQUE (check_id, started));
    CREATE TABLE IF NOT EXISTS history (check_id TEXT, entry BLOB);
    CREATE INDEX IF NOT EXISTS history_by_check ON history (check_id);
"""
_REMOVE_EARLIER = "DELETE FROM earlier WHERE check_id = ? AND started = coalesce(?, started)"
_TRIM_HISTORY = """
    DELETE FROM history WHERE rowid IN
    (SELECT rowid FROM history WHERE check_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)
"""


class _Foreign(Exception):
    """Written by another version, or copied from another project."""


class _Paths(msgspec.Struct, array_like=True):
    """A record's paths, as bytes: not every name is valid Unicode."""

    inputs: list[tuple[Any, bytes, tuple[str, ...], RecordedCall | None, str]]
    written: dict[bytes, tuple[int, ...]]
    listings: dict[bytes, bytes]
    sets: dict[str, list[bytes]]
    passive: list[int]
    """Positions in `inputs`."""


class SqliteCache:
    """Opens the file for each call, since it may be deleted or shared with `eb run` at any time."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._file = folder / "cache.sqlite"
        self._owner = (_FORMAT, os.fsencode(root))

    def load(self) -> dict[str, Record]:
        shared: dict[Input, Input] = {}
        query = "SELECT check_id, record, paths FROM records"
        return self._use(lambda db: {i: _decode(r, p, shared) for i, r, p in db.execute(query)})

    def checks_with_earlier(self) -> set[str]:
        query = "SELECT DISTINCT check_id FROM earlier"
        return self._use(lambda db: {check_id for (check_id,) in db.execute(query)})

    def earlier(self, check_id: str) -> list[Record]:
        shared: dict[Input, Input] = {}
        query = "SELECT record, paths FROM earlier WHERE check_id = ? ORDER BY rowid DESC"
        return self._use(
            lambda db: [_decode(r, p, shared) for r, p in db.execute(query, [check_id])]
        )

    def history(self, check_id: str) -> list[HistoryEntry]:
        query = "SELECT entry FROM history WHERE check_id = ? ORDER BY rowid DESC"
        decode = msgspec.msgpack.Decoder(HistoryEntry).decode
        return self._use(lambda db: [decode(entry) for (entry,) in db.execute(query, [check_id])])

    def store(
        self,
        records: Mapping[str, Record | None],
        history: Iterable[tuple[str, HistoryEntry]] = (),
        earlier: Iterable[EarlierChange] = (),
    ) -> None:
        rows = [(i, *_encode(record)) for i, record in records.items() if record is not None]
        forgotten = [(check_id,) for check_id, record in records.items() if record is None]
        entries = [(check_id, msgspec.msgpack.encode(entry)) for check_id, entry in history]
        changes = [(i, started, record and _encode(record)) for i, started, record in earlier]

        def write(db: sqlite3.Connection) -> None:
            for check_id, started, row in changes:
                if row:
                    db.execute(
                        "REPLACE INTO earlier VALUES (?, ?, ?, ?)", (check_id, started, *row)
                    )
                else:
                    db.execute(_REMOVE_EARLIER, (check_id, started))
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
        [
            (i.kind, os.fsencode(i.path), i.ignore, i.call, value)
            for i, value in record.inputs.items()
        ],
        {os.fsencode(path): signature for path, signature in record.written.items()},
        {os.fsencode(path): os.fsencode(names) for path, names in record.listings.items()},
        {name: list(map(os.fsencode, getattr(record, name))) for name in _PATH_SETS},
        [position for position, i in enumerate(record.inputs) if i in record.passive],
    )
    emptied = dict.fromkeys((*_PATH_SETS, "passive"), frozenset[str]())
    rest = msgspec.structs.replace(record, inputs={}, written={}, listings={}, **emptied)
    # JSON, because an outcome's details may hold integers too large for MessagePack.
    return msgspec.json.encode(rest), msgspec.msgpack.encode(paths)


def _decode(rest: bytes, packed: bytes, shared: dict[Input, Input]) -> Record:
    paths = msgspec.msgpack.decode(packed, type=_Paths)
    inputs = [
        (Input(kind, os.fsdecode(path), ignore, call), value)
        for kind, path, ignore, call, value in paths.inputs
    ]
    return msgspec.structs.replace(
        msgspec.json.decode(rest, type=Record),
        inputs={shared.setdefault(input_, input_): sys.intern(value) for input_, value in inputs},
        passive=frozenset(inputs[position][0] for position in paths.passive),
        written={os.fsdecode(path): signature for path, signature in paths.written.items()},
        listings={os.fsdecode(path): os.fsdecode(names) for path, names in paths.listings.items()},
        **{name: frozenset(map(os.fsdecode, listed)) for name, listed in paths.sets.items()},
    )
