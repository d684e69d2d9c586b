"""The database of records in the state folder. Whatever is wrong with its file, it is made anew."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from eb_daemon import __version__
from eb_daemon.model.case import case_name
from eb_daemon.model.interned import SMALLEST_SHARED, TABLE, InternedMap, Part
from eb_daemon.model.record import Input, Record
from eb_daemon.model.verdict import HistoryEntry
from eb_daemon.results.stores import input_rows
from eb_daemon.results.stores.input_rows import PackedItem, SetReader, SetWriter, pack, unpack

T = TypeVar("T")

HISTORY_LENGTH = 50
_FORMAT = f"11 {__version__}"
_PATH_SETS = ("raced_paths", "outputs", "rewrites", "generated", "appended")
_PACKED = ("inputs", "written", "listings", "passive", *_PATH_SETS)
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS owner (format TEXT, root BLOB);
    CREATE TABLE IF NOT EXISTS records (check_id TEXT PRIMARY KEY, record BLOB, paths BLOB);
    CREATE TABLE IF NOT EXISTS earlier
        (check_id TEXT, started REAL, record BLOB, paths BLOB, UNIQUE (check_id, started));
    CREATE TABLE IF NOT EXISTS history (check_id TEXT, entry BLOB);
    CREATE INDEX IF NOT EXISTS history_by_check ON history (check_id);
"""
_EARLIER = "earlier WHERE check_id = ? AND started = coalesce(?, started)"
_TRIM_HISTORY = """
    DELETE FROM history WHERE rowid IN
    (SELECT rowid FROM history WHERE check_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)
"""


class CacheUnavailable(Exception):
    """The disk is full or read-only, or the folder is gone."""


class EarlierChange(NamedTuple):
    """A change to a task's earlier records, which are told apart by when their runs began."""

    name: str
    started: float | None
    """`None` removes all."""
    record: Record | None
    """`None` removes it."""


class _Foreign(Exception):
    """Written by another version, or copied from another project."""


class _Part(msgspec.Struct, array_like=True):
    """Either the rows of a part that records may share, or the few items of one."""

    sets: tuple[int, ...] = ()
    items: list[PackedItem] = []


class _Paths(msgspec.Struct, array_like=True):
    """A record's paths, as bytes: not every name is valid Unicode."""

    inputs: list[_Part]
    order: bytes
    listings: tuple[int, ...]
    """Sets as of inputs, with names in the place of fingerprints."""
    written: dict[bytes, tuple[int, ...]]
    sets: dict[str, list[bytes]]
    passive: list[int]
    """Positions in the record's inputs."""

    @property
    def set_ids(self) -> Iterable[int]:
        return chain(self.listings, *(part.sets for part in self.inputs))


_decode_paths = msgspec.msgpack.Decoder(_Paths).decode


class SqliteCache:
    """Opens the file for each call, since it may be deleted or shared with `eb run` at any time."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._file = folder / "cache.sqlite"
        self._owner = (_FORMAT, os.fsencode(root))

    def load(self) -> dict[str, Record]:
        def read(db: sqlite3.Connection) -> dict[str, Record]:
            sets, rows = SetReader(db), db.execute("SELECT check_id, record, paths FROM records")
            return {check_id: _decode(rest, paths, sets) for check_id, rest, paths in rows}

        return self._use(read)

    def checks_with_earlier(self) -> set[str]:
        query = "SELECT DISTINCT check_id FROM earlier"
        return self._use(lambda db: {check_id for (check_id,) in db.execute(query)})

    def earlier(self, check_id: str) -> list[Record]:
        def read(db: sqlite3.Connection) -> list[Record]:
            query = "SELECT record, paths FROM earlier WHERE check_id = ? ORDER BY rowid DESC"
            sets = SetReader(db)
            return [_decode(rest, paths, sets) for rest, paths in db.execute(query, [check_id])]

        return self._use(read)

    def earlier_of_check(self, check_id: str) -> list[tuple[str, Record]]:
        """Those of all its cases, with their names. The last to be stored comes last."""

        def read(db: sqlite3.Connection) -> list[tuple[str, Record]]:
            where = "check_id = ? OR check_id GLOB ? ORDER BY rowid"
            query = f"SELECT check_id, record, paths FROM earlier WHERE {where}"
            sets, rows = SetReader(db), db.execute(query, [check_id, case_name(check_id, "*")])
            return [(name, _decode(rest, paths, sets)) for name, rest, paths in rows]

        return self._use(read)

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
        forgotten = [(check_id,) for check_id, record in records.items() if record is None]
        entries = [(check_id, msgspec.msgpack.encode(entry)) for check_id, entry in history]
        rows = [(i, record, record and _encode_rest(record)) for i, record in records.items()]
        changes = [(*change, change.record and _encode_rest(change.record)) for change in earlier]

        def write(db: sqlite3.Connection) -> None:
            sets = SetWriter(db)

            def remove(where: str, *values: object) -> None:
                for (paths,) in db.execute(f"SELECT paths FROM {where}", values):
                    sets.uses.subtract(_decode_paths(paths).set_ids)
                db.execute(f"DELETE FROM {where}", values)

            for check_id, started, record, rest in changes:
                remove(_EARLIER, check_id, started)
                if record:
                    row = check_id, started, rest, _encode_paths(record, sets)
                    db.execute("INSERT INTO earlier VALUES (?, ?, ?, ?)", row)
            for check_id, record, rest in rows:
                remove("records WHERE check_id = ?", check_id)
                if record:
                    paths = _encode_paths(record, sets)
                    db.execute("INSERT INTO records VALUES (?, ?, ?)", (check_id, rest, paths))
            sets.finish()
            db.executemany("INSERT INTO history VALUES (?, ?)", entries)
            db.executemany(_TRIM_HISTORY, {(check_id, HISTORY_LENGTH) for check_id, _ in entries})
            db.executemany("DELETE FROM history WHERE check_id = ?", forgotten)

        self._use(write, "IMMEDIATE")

    def _use(self, action: Callable[[sqlite3.Connection], T], mode: str = "DEFERRED") -> T:
        try:
            try:
                return self._transact(action, mode)
            except UnicodeEncodeError:
                raise  # The fault is not the file's.
            except (sqlite3.Error, ValueError, TypeError, LookupError, _Foreign) as error:
                passing = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
                if getattr(error, "sqlite_errorname", "").startswith(passing):
                    raise
            for suffix in ("", "-journal"):
                with suppress(FileNotFoundError):
                    os.unlink(f"{self._file}{suffix}")
            return self._transact(action, mode)
        except (sqlite3.Error, OSError, _Foreign) as error:
            raise CacheUnavailable(str(error)) from error

    def _transact(self, action: Callable[[sqlite3.Connection], T], mode: str) -> T:
        with closing(sqlite3.connect(self._file, timeout=5)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.executescript(_SCHEMA + input_rows.SCHEMA)
            owner = db.execute("SELECT format, root FROM owner").fetchone()
            if owner is None:
                db.execute("INSERT INTO owner VALUES (?, ?)", self._owner)
                db.commit()
            elif owner != self._owner:
                raise _Foreign
            # Rows refer to one another, so no other process may write between two queries.
            db.execute(f"BEGIN {mode}")
            return action(db)


def _encode_rest(record: Record) -> bytes:
    """JSON, because an outcome's details may hold integers too large for MessagePack."""
    fields = msgspec.structs.asdict(record).items()
    rest = {name: value for name, value in fields if name not in _PACKED}
    return msgspec.json.encode(rest | {"inputs": {}})


def _encode_paths(record: Record, sets: SetWriter) -> bytes:
    def stored(part: Part[Input]) -> _Part:
        if len(part.items) < SMALLEST_SHARED:
            return _Part(items=list(map(pack, part.items)))
        return _Part(sets.ids(part))

    inputs = InternedMap.of(record.inputs)
    paths = _Paths(
        list(map(stored, inputs.parts)),
        inputs.order,
        sets.ids(tuple((Input("listing", path), names) for path, names in record.listings.items())),
        {os.fsencode(path): signature for path, signature in record.written.items()},
        {name: list(map(os.fsencode, f)) for name in _PATH_SETS if (f := getattr(record, name))},
        [at for at, i in enumerate(inputs) if i in record.passive] if record.passive else [],
    )
    sets.uses.update(paths.set_ids)
    return msgspec.msgpack.encode(paths)


def _decode(rest: bytes, packed: bytes, sets: SetReader) -> Record:
    paths = _decode_paths(packed)
    parts = (
        sets.part(p.sets) if p.sets else TABLE.part(map(unpack, p.items)) for p in paths.inputs
    )
    inputs = InternedMap(tuple(parts), paths.order)
    return msgspec.structs.replace(
        msgspec.json.decode(rest, type=Record),
        inputs=inputs,
        passive=frozenset(map(list(inputs).__getitem__, paths.passive) if paths.passive else ()),
        written={os.fsdecode(path): signature for path, signature in paths.written.items()},
        listings={listing.path: names for listing, names in sets.part(paths.listings).items},
        **{name: frozenset(map(os.fsdecode, listed)) for name, listed in paths.sets.items()},
    )
