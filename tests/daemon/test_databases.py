"""Checks that query an SQLite database which has a write-ahead log."""

import sqlite3
import sys
from contextlib import closing

QUERY = """import sqlite3, sys
print(sqlite3.connect(sys.argv[1]).execute("select * from t").fetchall())"""


def test_readers_settle_and_see_a_row_that_is_only_in_the_log(project, either_tracer):
    database = project.root.parent / "d.db"
    project.write("../query.py", QUERY)
    for name in ("a", "b"):
        line = f"{sys.executable} ../query.py ../d.db | cat"
        project.script(f"shell_{name}", f"import os; os.system({line!r})")
        project.script(f"python_{name}", QUERY.replace("sys.argv[1]", "'../d.db'"))
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("pragma journal_mode = wal; create table t (x)")
    daemon = project.start()

    def shown():
        status = daemon.status()
        assert not status["problems"]
        return {(verdict["state"], verdict["reason"]) for verdict in status["checks"]}

    assert shown() == {("current", "[]")}
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("insert into t values (1)")
        assert shown() == {("current", "[(1,)]")}
    assert shown() == {("current", "[(1,)]")}
