"""Keeps, outside memory, the runs that cannot be read again from one line of their file."""

import pickle
from functools import cached_property
from typing import TYPE_CHECKING

from eb_daemon.runs.record import Run

if TYPE_CHECKING:
    import sqlite3


class Stash:
    """A private temporary database. `owner` tells one reading of a file from every other."""

    def __init__(self) -> None:
        self._owners: set[int] = set()

    @cached_property
    def _database(self) -> "sqlite3.Connection":
        import sqlite3

        database = sqlite3.connect("")
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("CREATE TABLE runs (owner, row, data, PRIMARY KEY (owner, row))")
        return database

    def put(self, owner: int, rows: list[tuple[int, Run, str]]) -> None:
        self._owners.add(owner)
        values = [(owner, row, pickle.dumps((run, source))) for row, run, source in rows]
        with self._database:
            self._database.executemany("INSERT INTO runs VALUES (?, ?, ?)", values)

    def get(self, owner: int, row: int) -> tuple[Run, str]:
        query = "SELECT data FROM runs WHERE owner = ? AND row = ?"
        run, source = pickle.loads(self._database.execute(query, (owner, row)).fetchone()[0])
        return run, source

    def discard(self, owner: int) -> None:
        if owner in self._owners:
            self._owners.remove(owner)
            with self._database:
                self._database.execute("DELETE FROM runs WHERE owner = ?", (owner,))
