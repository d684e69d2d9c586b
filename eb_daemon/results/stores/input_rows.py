"""The cache's tables of inputs, and of the sets of them that records share.

A row counts what uses it, and goes with its last user. Each class here serves one transaction.
"""

import hashlib
import os
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec

from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.interned import TABLE, Part
from eb_daemon.model.record import Input

SCHEMA = """
    CREATE TABLE IF NOT EXISTS inputs
        (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, uses INTEGER, data BLOB);
    CREATE TABLE IF NOT EXISTS sets
        (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, uses INTEGER, data BLOB);
"""
_LONGEST_SET = 256
"""A longer part takes several rows, so that a change to one input rewrites only one of them."""

Item = tuple[Input, str]
PackedItem = tuple[Any, bytes, tuple[str, ...], RecordedCall | None, tuple[str, ...], bytes]
"""With bytes for text: not every name is valid Unicode."""

_encode = msgspec.msgpack.encode
_decode_item = msgspec.msgpack.Decoder(PackedItem).decode
decode_ids = msgspec.msgpack.Decoder(list[int]).decode


def pack(item: Item) -> PackedItem:
    (kind, path, ignore, call, pieces), fingerprint = item
    return kind, os.fsencode(path), ignore, call, pieces, os.fsencode(fingerprint)


def unpack(packed: PackedItem) -> Item:
    kind, path, ignore, call, pieces, fingerprint = packed
    name, pieces = sys.intern(os.fsdecode(path)), tuple(map(sys.intern, pieces))
    return Input(kind, name, ignore, call, pieces), os.fsdecode(fingerprint)


class SetReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._items: dict[int, Item] = {}
        self._parts: dict[tuple[int, ...], Part[Input]] = {}

    def part(self, set_ids: tuple[int, ...]) -> Part[Input]:
        if set_ids not in self._parts:
            self._parts[set_ids] = TABLE.part(chain.from_iterable(map(self._set, set_ids)))
        return self._parts[set_ids]

    def _set(self, set_id: int) -> Iterable[Item]:
        (members,) = self._db.execute("SELECT data FROM sets WHERE id = ?", [set_id]).fetchone()
        ids = decode_ids(members)
        if missing := [each for each in ids if each not in self._items]:
            query = f"SELECT id, data FROM inputs WHERE id IN ({','.join('?' * len(missing))})"
            for each, data in self._db.execute(query, missing):
                self._items[each] = unpack(_decode_item(data))
        return map(self._items.__getitem__, ids)


class SetWriter:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._packed: dict[Item, bytes] = {}
        self._item_ids: dict[bytes, int] = {}
        self._set_ids: dict[Sequence[Item] | Part[Input], tuple[int, ...]] = {}
        self._item_uses: Counter[int] = Counter()
        self.uses: Counter[int] = Counter()
        """For the caller to fill in: by how much the number of each set's users has changed."""

    def ids(self, items: tuple[Item, ...] | Part[Input]) -> tuple[int, ...]:
        """Of the sets that, joined, have these items."""
        if items not in self._set_ids:
            each = items.items if isinstance(items, Part) else items
            pieces = (each[at : at + _LONGEST_SET] for at in range(0, len(each), _LONGEST_SET))
            self._set_ids[items] = tuple(map(self._set_id, pieces))
        return self._set_ids[items]

    def finish(self) -> None:
        for (data,) in self._count("sets", self.uses):
            self._item_uses.subtract(decode_ids(data))
        self._count("inputs", self._item_uses)

    def _set_id(self, items: Sequence[Item]) -> int:
        packed = [self._packed.get(item) or self._pack(item) for item in items]
        digest = _digest(b"".join(packed))
        if (found := self._find("sets", digest)) is None:
            ids = [self._item_ids.get(each) or self._item_id(each) for each in packed]
            self._item_uses.update(ids)
            found = self._insert("sets", digest, _encode(ids))
        return found

    def _pack(self, item: Item) -> bytes:
        packed = self._packed[item] = _encode(pack(item))
        return packed

    def _item_id(self, packed: bytes) -> int:
        digest = _digest(packed)
        found = self._find("inputs", digest) or self._insert("inputs", digest, packed)
        self._item_ids[packed] = found
        return found

    def _find(self, table: str, digest: bytes) -> int | None:
        row = self._db.execute(f"SELECT id FROM {table} WHERE digest = ?", [digest]).fetchone()
        return row[0] if row else None

    def _insert(self, table: str, digest: bytes, data: bytes) -> int:
        cursor = self._db.execute(f"INSERT INTO {table} VALUES (NULL, ?, 0, ?)", [digest, data])
        assert cursor.lastrowid is not None
        return cursor.lastrowid

    def _count(self, table: str, uses: Counter[int]) -> list[tuple[bytes]]:
        """Returns the data of the rows that it removed."""
        changes = [(change, each) for each, change in uses.items() if change]
        self._db.executemany(f"UPDATE {table} SET uses = uses + ? WHERE id = ?", changes)
        # With no change, it may have been made and given up in this very transaction.
        suspects = [(each,) for each, change in uses.items() if change <= 0]
        unused = f"FROM {table} WHERE id = ? AND uses <= 0"
        rows = [row for each in suspects for row in self._db.execute(f"SELECT data {unused}", each)]
        self._db.executemany(f"DELETE {unused}", suspects if rows else ())
        return rows


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
