"""Without strace, the files and programs that a command names are its inputs."""

import os
import sqlite3
from contextlib import closing

import pytest

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.named import NamedPaths
from eb_daemon.execution.tracing.events import TraceEvent
from tests.support.scripts import in_project, run_traced

FILES = {
    "a.log": "",
    "my file": "",
    "logs/day/b.log": "",
    "build/made": "",
    "bin/tool": "#!/usr/bin/env engine\n",
    "bin/engine": "",
    "node_modules/.bin/lint": "",
    "ci/run.sh": '#!/bin/sh\ncd "$(dirname "$0")/../logs"\ncat "$1" ${OTHER:-other.log}\n',
    "Makefile": "LOG = a.log\nbuild:\n\tcat $(LOG) $(NONE)/ $$HOME/home.log\n",
    "package.json": '{"scripts": {"build": "lint a.log"}}',
}
FAR_FUTURE = 1 << 80


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("named").resolve()
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return root


def named_by(root, line, *, search_path="", started_ns=0):
    """Each as `call path`. With the default start, every file counts as written since."""
    variables = {"PATH": search_path or "/nowhere", "HOME": f"{root}/home"}
    named, question = NamedPaths(), TraceEvent(0, "command", "question")
    named.add(question, expand(Invocation(("sh", "-c", line), str(root), variables=variables)))
    events = [e for e in named.events(question, started_ns) if e.path.startswith((str(root), "/x"))]
    found = (f"{event.call} {os.path.relpath(event.path, root)}" for event in events)
    return ", ".join(dict.fromkeys(found))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("! grep -q ERROR a.log", "searched a.log"),
        ("sqlite3 'file:a.log?mode=ro'", "named a.log"),
        ("grep -e ERROR a.log missing.log", "searched a.log, searched missing.log"),
        ("if [ -f done ]; then cat 'my file'; fi", "named done, named ], named my file"),
        ("t --config=../up.toml -fa.log", "named ../up.toml, named a.log"),
        ("t @a.log", "named @a.log, named a.log"),
        ("t <a.log 2>&1 >build/made", "named a.log, output build/made"),
        ("while read l; do :; done < a.log", "named a.log"),
        ("t --junitxml=a.log | tee -a build/made", "output a.log, output build/made"),
        ("grep -o x a.log", "searched a.log"),
        ("cat *.log logs/**/*.txt", "matched *.log, matched logs/**/*.txt"),
        ("t logs/*", "matched logs/*, named logs/day, list logs"),
        ("ls -a logs; ls -R bin; : >build/$$", "list logs, searched bin, output build/*"),
        ("t logs --exclude build; test -d bin", "named logs, exists build, exists bin"),
        ("(cd logs && cat c.log); cat c.log", "exists logs, named logs/c.log, named c.log"),
        ("cat ~/a.log $HOME/b.log $UNKNOWN/c.log", "named home/a.log, named home/b.log"),
        ("F='1.log 2.log'; cat $F", "named 1.log 2.log, named 1.log, named 2.log"),
        ('test -z "$(nice grep 9 a.log)"', "searched a.log"),
        ("cat <<E\nb.log / c.log\nE\necho a.log; tr / _", ""),
        ("ci/run.sh c.log", "named ci/run.sh, named c.log, exists logs, named logs/c.log, "
         "named logs/other.log"),
        ("make build", "named Makefile, named a.log, named home/home.log"),
        ("npm run build", "named node_modules/.bin/lint, named package.json, named a.log"),
        ("coverage report", "named report, named .coverage"),
        ("t -H 'Authorization: Bearer a.b' sk-0123456789abcdefghij --password hunter2", ""),
    ],
)  # fmt: skip
def test_what_a_command_names(root, line, expected):
    assert named_by(root, line) == expected


def test_a_separator_is_no_folder(root):
    def names_the_disk(*argv):
        named, question = NamedPaths(), TraceEvent(0, "command", "question")
        named.add(question, [Invocation(argv, str(root))])
        return any(e.path == "/" and e.call != "exists" for e in named.events(question, 0))

    assert names_the_disk("du", "/") and not names_the_disk("cut", "-d", "/")


def test_an_output_that_was_not_written_may_have_been_read(root):
    assert named_by(root, "t -o a.log", started_ns=FAR_FUTURE) == "named a.log"


def test_programs_are_looked_for_along_the_path_with_their_interpreters(root):
    found = named_by(root, "echo | nice tool", search_path=f"{root}/first:{root}/bin")
    assert found.endswith(
        "exists first/tool, named bin/tool, exists first/engine, named bin/engine"
    )


def test_python_is_seen_to_hand_paths_to_git_and_to_sqlite(project):
    for name in ("plain.db", "a b.db"):
        with closing(sqlite3.connect(project.root / name)) as database:
            database.execute("create table t (x)")
    project.write("fix.patch", "")
    source = """
        import sqlite3, subprocess
        subprocess.run(["git", "apply", "--check", "fix.patch"])
        sqlite3.connect("plain.db").execute("select * from t")
        sqlite3.connect("file:a%20b.db?mode=ro", uri=True)
        sqlite3.connect("new.db").execute("create table t (x)")
    """
    found = in_project(project, run_traced(project, source)[1].trace)
    read = {"content plain.db", "presence plain.db-wal", "content a b.db", "named fix.patch"}
    assert found >= {*read, "write new.db"} and not found & {"content new.db", "write plain.db"}
