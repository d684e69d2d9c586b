"""Checks that start other programs, in a real daemon with strace."""

import os
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import pytest

from tests.support.project import BIN
from tests.support.strace import needs_strace

pytestmark = needs_strace

PYTEST = [sys.executable, "-m", "pytest", "-q", "tests", "--junitxml=junit.xml"]
RUFF = [str(BIN / "ruff"), "check", "src"]
GIT_DIFF = ["git", "diff", "--exit-code", "--", "src"]


class Checks:
    """Scripts that note each of their runs outside the project."""

    def __init__(self, project):
        self._project = project
        self._log = project.root.parent / "runs.txt"
        self._log.touch()

    def script(self, name, source, noted_after=""):
        note = f"print({name!r}, file=open({str(self._log)!r}, 'a'))"
        self._project.script(name, f"{noted_after}{note}\n{source}")

    def command(self, name, argv):
        self.script(name, f"import subprocess\nraise SystemExit(subprocess.run({argv}).returncode)")

    def settle(self, daemon, **statuses):
        """Wait until all is current and stays so. Returns the runs since the last call."""
        for _ in range(5):
            before = self._log.read_text()
            verdicts = daemon.status()["checks"]
            if before == self._log.read_text() and all(v["state"] == "current" for v in verdicts):
                break
        else:
            pytest.fail(f"never settled: {verdicts}")
        for verdict in verdicts:
            assert verdict["status"] == statuses.get(verdict["check_id"], "passed"), verdict
        self._log.write_text("")
        return Counter(before.split())


@pytest.fixture
def checks(project):
    project.write("docs/page.md", "A page.\n")
    return Checks(project)


def make_package(project):
    project.write("src/limits.py", "MAX = 5\n")
    project.write("src/unused.py", "NAME = 'a'\n")
    project.write("tests/test_limits.py", "import limits\ndef test_max(): assert limits.MAX == 5\n")
    project.write("pytest.ini", "[pytest]\npythonpath = src\n")
    project.write(".gitignore", "junit.xml\n*.log\n__pycache__\n")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def commit(project):
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "Work")


def test_grep_follows_its_file_and_nothing_else(project, checks):
    project.write("f", "good\n")
    checks.command("grep", ["grep", "-q", "good", "f"])
    daemon = project.start()
    assert checks.settle(daemon) == {"grep": 1}
    explanation = daemon.call("explain", check="grep")
    assert explanation["exact"] and {"path": "f", "kind": "content"} in explanation["inputs"]
    project.write("docs/page.md", "Mended.\n")
    project.write("new", "")
    assert not checks.settle(daemon)
    project.write("f", "poor\n")
    assert checks.settle(daemon, grep="failed") == {"grep": 1}
    daemon.stop()
    assert not checks.settle(project.start(), grep="failed")


def test_a_child_that_the_source_does_not_show_is_traced_from_the_second_run(project, checks):
    project.write("f", "good\n")
    checks.script("hidden", "from os import system\nassert not system('grep -q good f')")
    daemon = project.start()
    checks.settle(daemon)
    project.write("docs/page.md", "Mended.\n")
    assert checks.settle(daemon)["hidden"] <= 1
    assert daemon.call("explain", check="hidden")["exact"]
    project.write("docs/page.md", "Mended again.\n")
    assert not checks.settle(daemon)


def test_a_program_that_appears_earlier_on_the_path_is_noticed(project, checks):
    project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
    checks.command("tool", ["true"])
    daemon = project.start()
    checks.settle(daemon)
    project.write("next/true", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (project.root / "next").rename(project.root / "bin")
    checks.settle(daemon, tool="failed")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_queries_of_one_database_follow_it_and_stay_quiet(project, checks, journal):
    def execute(sql):
        with closing(sqlite3.connect(project.root / "db", isolation_level=None)) as database:
            database.executescript(sql)

    execute(f"pragma journal_mode = {journal}; create table t (x)")
    query = "import sqlite3\nassert not sqlite3.connect('db').execute('select * from t').fetchall()"
    for name in "abc":
        checks.script(name, query, noted_after="import sqlite3\nsqlite3.connect(':memory:')\n")
    daemon = project.start()
    assert max(checks.settle(daemon).values()) <= 4
    project.write("docs/page.md", "Mended.\n")
    assert not checks.settle(daemon)
    execute("insert into t values (1)")
    assert max(checks.settle(daemon, a="failed", b="failed", c="failed").values()) <= 4
    assert "db-shm" not in [each["path"] for each in daemon.call("explain", check="a")["inputs"]]


def test_a_file_that_is_only_named_like_a_databases_shared_memory_is_an_input(project, checks):
    project.write("demo", "A program.\n")
    project.write("demo-shm", "good\n")
    checks.command("grep", ["grep", "-q", "good", "demo-shm"])
    daemon = project.start()
    checks.settle(daemon)
    project.write("demo-shm", "poor\n")
    assert checks.settle(daemon, grep="failed") == {"grep": 1}


def test_a_row_that_an_open_connection_left_in_the_write_ahead_log_is_noticed(project, checks):
    query = "import sqlite3\nassert not sqlite3.connect('db').execute('select * from t').fetchall()"
    for name in "abc":
        checks.script(name, query)
    with closing(sqlite3.connect(project.root / "db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode = wal; create table t (x)")
        daemon = project.start()
        assert max(checks.settle(daemon).values()) <= 4
        database.execute("insert into t values (1)")
        assert max(checks.settle(daemon, a="failed", b="failed", c="failed").values()) <= 4


def test_git_status_follows_edits_and_commits_and_stays_quiet(project, checks):
    source = "import subprocess\nassert not subprocess.check_output(['git', 'status', '-s'])"
    for name in "abc":
        checks.script(name, source)
    commit(project)
    daemon = project.start()
    assert max(checks.settle(daemon).values()) <= 4
    project.write("docs/page.md", "Mended.\n")
    assert max(checks.settle(daemon, a="failed", b="failed", c="failed").values()) <= 4
    commit(project)
    assert max(checks.settle(daemon).values()) <= 4
    project.git("status")
    assert not checks.settle(daemon)


def test_an_edit_runs_only_the_tools_that_read_the_file(project, checks):
    make_package(project)
    for name, argv in {"pytest": PYTEST, "ruff": RUFF, "diff": GIT_DIFF}.items():
        checks.command(name, argv)
    commit(project)
    os.utime(project.root / "docs/page.md", (1, 1))  # git rereads files as young as its index.
    project.git("status")
    daemon = project.start()
    assert max(checks.settle(daemon).values()) <= 4
    assert all(daemon.call("explain", check=name)["exact"] for name in ("pytest", "ruff", "diff"))
    project.write("docs/page.md", "Mended.\n")
    assert not checks.settle(daemon)
    project.write("src/unused.py", "import os\n")
    assert set(checks.settle(daemon, ruff="failed", diff="failed")) == {"ruff", "diff"}
    project.write("src/limits.py", "MAX = 1\n")
    runs = checks.settle(daemon, pytest="failed", ruff="failed", diff="failed")
    assert set(runs) == {"pytest", "ruff", "diff"} and max(runs.values()) <= 2


def test_tools_that_write_while_they_read_settle_side_by_side(project, checks):
    make_package(project)
    project.write("tests/test_temporary.py", "def test_it(tmp_path): (tmp_path / 'f').touch()\n")
    # Two pytests that end together may both remove one link there, and the second then crashes.
    project.write("conftest.py", "import _pytest.pathlib as p\np.cleanup_dead_symlinks = id\n")
    project.env["TMPDIR"] = str(project.root.parent)
    for number in "12":
        checks.command(f"pytest{number}", PYTEST)
        checks.command(f"ruff{number}", RUFF)
        checks.command(f"status{number}", ["git", "status"])
    commit(project)
    daemon = project.start()
    assert max(checks.settle(daemon).values()) <= 5
    project.write("src/limits.py", "MAX = 5  # Enough.\n")
    assert max(checks.settle(daemon).values()) <= 4
    assert not checks.settle(daemon)


def test_a_check_that_strace_would_break_runs_without_it(project, checks):
    shutil.copy(shutil.which("grep"), project.root / "privileged")
    (project.root / "privileged").chmod(0o4755)
    checks.command("untraced", ["./privileged", "-q", "^TracerPid:.0$", "/proc/self/status"])
    daemon = project.start()
    assert checks.settle(daemon) == {"untraced": 2}
    assert not daemon.call("explain", check="untraced")["exact"]
    project.write("docs/page.md", "Mended.\n")
    assert checks.settle(daemon) == {"untraced": 1}


def test_with_strace_turned_off_a_child_depends_on_everything(project, checks):
    project.config("[daemon]\nstrace = false")
    checks.command("untraced", ["grep", "-q", "^TracerPid:.0$", "/proc/self/status"])
    daemon = project.start()
    checks.settle(daemon)
    assert "strace" in daemon.call("explain", check="untraced")["remedy"]
    project.write("docs/page.md", "Mended.\n")
    assert checks.settle(daemon) == {"untraced": 1}
