"""This machine's store of datasets' answers: one SQLite file in the user's cache folder.

docs/stores.md describes it. Any change to what a row means needs a new `FORMAT` and a migration,
and that includes the way in which keys and fingerprints are made. Each method blocks.
"""

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from eb_daemon.paths import make_private

T = TypeVar("T")

FORMAT = 1
MAX_PER_INPUT = 32
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS uses (id TEXT PRIMARY KEY, items TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS answers (
        function TEXT NOT NULL, input TEXT NOT NULL, uses TEXT NOT NULL, answers TEXT NOT NULL,
        inexact_because TEXT NOT NULL, started REAL NOT NULL, duration_ms INTEGER NOT NULL,
        UNIQUE (function, input, uses)
    );
    PRAGMA user_version = {FORMAT};
"""
_OF_ONE_INPUT = "FROM answers WHERE function = ? AND input = ? ORDER BY rowid DESC"
_FIND = f"SELECT uses, answers, inexact_because, started, duration_ms {_OF_ONE_INPUT}"
_TRIM = f"""
    DELETE FROM answers
    WHERE rowid IN (SELECT rowid {_OF_ONE_INPUT} LIMIT -1 OFFSET {MAX_PER_INPUT})
"""
_DROP_UNUSED = """
    DELETE FROM uses WHERE id NOT IN (SELECT value FROM answers, json_each(answers.uses))
"""


class StoredAnswer(NamedTuple):
    uses: Sequence[str]
    """The ids of the sets of inputs that it depends on."""
    answers: str
    inexact_because: Sequence[str]
    started: float
    duration_ms: int


class AnswerStore:
    """Safe in any thread. What goes wrong is a miss, and is said in `fault`."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / f"answers-v{FORMAT}.sqlite"
        self.fault: str | None = None
        self._open: tuple[sqlite3.Connection, int] | None = None
        """With the file's inode."""
        self._version: tuple[int, int] | None = None
        self._was_asked = False
        self._lock = threading.Lock()

    def find(self, function: str, key: str) -> list[StoredAnswer]:
        """Newest first."""

        def read(db: sqlite3.Connection) -> list[StoredAnswer]:
            return [
                StoredAnswer(json.loads(uses), answers, json.loads(inexact), *times)
                for uses, answers, inexact, *times in db.execute(_FIND, (function, key))
            ]

        self._was_asked = True
        return self._use(read) or []

    def items_of(self, set_id: str) -> str | None:
        query = "SELECT items FROM uses WHERE id = ?"
        row = self._use(lambda db: db.execute(query, [set_id]).fetchone())
        return row[0] if row else None

    def add(self, function: str, key: str, answer: StoredAnswer, sets: Mapping[str, str]) -> bool:
        """`sets` has the items of each of its `uses`. Returns whether the store took it."""
        uses, inexact = json.dumps(answer.uses), json.dumps(answer.inexact_because)
        row = function, key, uses, answer.answers, inexact, answer.started, answer.duration_ms

        def write(db: sqlite3.Connection) -> bool:
            db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            for each in sets.items():  # Asking first spares SQLite a copy of a large set.
                if not db.execute("SELECT 1 FROM uses WHERE id = ?", each[:1]).fetchone():
                    db.execute("INSERT INTO uses VALUES (?, ?)", each)
            db.execute(_TRIM, (function, key))
            return True

        return bool(self._use(write, makes=True))

    def has_news(self) -> bool:
        """Whether another process has written since the last call. Free until `find` is used."""
        if not self._was_asked:
            return False
        version = self._use(lambda db: db.execute("PRAGMA data_version").fetchone()[0])
        before, self._version = self._version, self._open and (self._open[1], version or 0)
        return before != self._version

    def count(self) -> int:
        return self._use(lambda db: db.execute("SELECT count(*) FROM answers").fetchone()[0]) or 0

    def forget(self, inputs: Iterable[tuple[str, str]] | None) -> int:
        """The answers of these functions to these inputs, or all. Returns how many they were."""

        def remove(db: sqlite3.Connection) -> int:
            if inputs is None:
                removed = db.execute("DELETE FROM answers").rowcount
            else:
                query = "DELETE FROM answers WHERE function = ? AND input = ?"
                removed = db.executemany(query, inputs).rowcount
            db.execute(_DROP_UNUSED)
            db.commit()
            db.execute("VACUUM")
            return max(removed, 0)

        return self._use(remove) or 0

    def _close(self) -> None:
        if self._open:
            self._open[0].close()
            self._open = None

    def _use(self, action: Callable[[sqlite3.Connection], T], *, makes: bool = False) -> T | None:
        with self._lock:
            try:
                if (db := self._connection(makes)) is None:
                    return None
                with db:
                    result = action(db)
            except (sqlite3.Error, OSError, ValueError) as error:
                why = getattr(error, "strerror", None) or error
                self.fault = (
                    f"Datasets' answers cannot be kept in {self.file}: {why}. They may be paid for "
                    "again. XDG_CACHE_HOME chooses another place."
                )
                self._close()
                return None
        self.fault = None if makes else self.fault
        return result

    def _connection(self, makes: bool) -> sqlite3.Connection | None:
        """Someone may have emptied the cache folder since the last call."""
        inode = 0
        with suppress(FileNotFoundError, NotADirectoryError):
            inode = os.stat(self.file).st_ino
        if self._open and self._open[1] == inode:
            return self._open[0]
        self._close()
        if not (inode or makes):
            return None
        self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
        make_private(str(self.file.parent))
        db = sqlite3.connect(self.file, timeout=10, check_same_thread=False)
        weakref.finalize(self, db.close)
        self._open = db, os.stat(self.file).st_ino
        # A commit then outlasts a kill with no wait for the disk, and a power cut spoils no other.
        db.execute("PRAGMA synchronous = NORMAL")
        if db.execute("PRAGMA user_version").fetchone()[0] == 0:
            db.executescript(_SCHEMA)
        return db
