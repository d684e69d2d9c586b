"""Real programs under the real strace."""

import errno
import os
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import anyio
import psutil
import pytest

from eb_daemon.execution.command import Command
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.tracing.strace.tracer import SystemTracer
from tests.support.daemon import is_alive
from tests.support.strace import needs_strace

pytestmark = needs_strace


class Bench:
    def __init__(self, folder):
        self.root, self.scratch = folder / "project", folder / "scratch"
        self.root.mkdir()
        self.scratch.mkdir()

    def write(self, name, text="", mode=0o644):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def command(self, argv, **fields):
        return Command(argv, self.root, **{"environment": dict(os.environ), **fields})

    def run(self, *argv, agent=False, own_programs=(), **fields):
        async def main():
            async with Launcher() as launcher:
                tracer = SystemTracer(launcher)
                return await tracer.run(
                    self.command(argv, **fields),
                    self.scratch,
                    agent=agent,
                    own_programs=own_programs,
                )

        self.ended, self.trace = anyio.run(main)
        return self.ended

    def untraced(self, *argv, **fields):
        async def main():
            async with Launcher() as launcher:
                return await launcher.run(self.command(argv, **fields))

        return anyio.run(main)

    def sh(self, source, **options):
        assert self.run("sh", "-ec", source, **options).exit_code == 0, self.ended

    def python(self, source, **options):
        assert self.run(sys.executable, "-ISc", source, **options).exit_code == 0, self.ended

    def build(self, source, *flags):
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        self.write("main.c", source)
        if subprocess.run(["cc", *flags, "-o", "main", "main.c"], cwd=self.root).returncode:
            pytest.skip(f"the C compiler cannot build with {flags}")

    def accesses(self, kind=None, found=...):
        return {
            access.path.removeprefix(f"{self.root}/"): access
            for access in self.trace.accesses
            if access.path.startswith(f"{self.root}/")
            and kind in (None, access.kind)
            and found in (..., access.found)
        }

    @property
    def read(self):
        return set(self.accesses("content"))

    @property
    def written(self):
        inside = (path for path in self.trace.writes if path.startswith(f"{self.root}/"))
        return {path.removeprefix(f"{self.root}/") for path in inside}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path.resolve())


def test_each_use_of_a_path_is_told_apart(bench):
    for name in ("read", "sized", "asked", "listed/a", "opened/a"):
        bench.write(name)
    (bench.root / "link").symlink_to("read")
    bench.python(
        "import os\n"
        "open('read').read(); os.stat('sized'); os.access('asked', os.R_OK); os.listdir('listed')\n"
        "os.fstat(os.open('opened', os.O_RDONLY | os.O_DIRECTORY))\n"
        "os.readlink('link'); os.path.exists('absent')"
    )
    inside = [a for a in bench.trace.accesses if a.path.startswith(f"{bench.root}/")]
    assert {(os.path.basename(a.path), a.kind, a.found, a.follow) for a in inside} == {
        ("read", "content", True, True),
        ("sized", "glance", True, True),
        ("asked", "presence", True, True),
        ("listed", "presence", True, True),
        ("listed", "listing", True, True),
        ("opened", "presence", True, True),
        ("link", "presence", True, False),
        ("absent", "presence", False, True),
    }
    assert bench.accesses()["sized"].mode == stat.S_IFREG | 0o644
    assert (bench.trace.inexact_because, bench.trace.variables) == ([], {"*"})
    assert not bench.written and not bench.trace.tracer_notes


def test_each_process_has_its_own_working_directory(bench):
    for number in range(12):
        bench.write(f"d{number}/tool", "#!/bin/sh\n", 0o755)
    bench.write("top", "#!/bin/sh\n", 0o755)
    bench.sh("for d in d*; do (cd $d; ./tool; ./tool) & done; wait; ./top")
    tools = {os.path.normpath(path) for path in bench.read}
    assert tools == {"top", *(f"d{number}/tool" for number in range(12))}
    assert bench.trace.inexact_because == []


def test_threads_share_a_working_directory_and_may_exec(bench):
    bench.write("a/b/f")
    bench.python(
        "import os, threading\n"
        "def run(work, *arguments):\n"
        "    t = threading.Thread(target=work, args=arguments); t.start(); t.join()\n"
        "run(os.chdir, 'a'); os.access('x', 0)\n"
        "os.fchdir(os.open('b', os.O_RDONLY)); os.access('y', 0)\n"
        "run(os.execvp, 'cat', ['cat', 'f'])"
    )
    assert set(bench.accesses(found=False)) == {"a/x", "a/b/y"}
    assert "a/b/f" in bench.read
    assert bench.trace.inexact_because == []


@pytest.mark.needs("namespaces")
def test_a_process_in_its_own_pid_namespace_is_followed(bench):
    bench.write("d/tool", "#!/bin/sh\n", 0o755)
    argv = ("unshare", "--user", "--pid", "--fork", "sh", "-c", "cd d; ./tool; true")
    bench.run(*argv)
    assert "d/./tool" in bench.read
    assert bench.trace.inexact_because == []


@pytest.mark.parametrize(
    "name", ['a "b", c) = 3', "<x> = -1 ENOENT", "new\nline\\7", "é\udcff1", " <unfinished ...>"]
)
def test_odd_names_come_back_as_they_are(bench, name):
    bench.write(f"{name}/{name}", "x")
    assert bench.run("grep", "-rq", "x", ".").exit_code == 0
    assert f"{name}/{name}" in bench.accesses("content", found=True)
    assert name in bench.accesses("listing")


def test_programs_interpreters_and_misses_on_the_path_are_inputs(bench):
    bench.write("late/tool", f"#!{bench.root}/shell\nother\n", 0o755)
    bench.write("late/other", "#!/bin/sh\n", 0o755)
    shutil.copy("/bin/sh", bench.root / "shell")
    path = f"{bench.root}/early:{bench.root}/late:{os.environ['PATH']}"
    assert bench.run("tool", environment={"PATH": path}).exit_code == 0
    assert bench.read == {"late/tool", "late/other", "shell"}
    assert set(bench.accesses(found=False)) == {"early/tool", "early/other"}


def test_what_the_run_made_itself_is_no_input(bench):
    for name in ("emptied", "counter", "log", "moved", "removed", "mode", "touched"):
        bench.write(name, "1")
    bench.sh(
        "echo > new; cat new; echo > emptied; cat emptied; cat counter; echo 2 > counter\n"
        "echo >> log; cat log; mv moved there; cat there; rm removed; chmod +x mode\n"
        "touch touched; mkdir tmp; echo > tmp/f; ls tmp; rm -r tmp"
    )
    assert bench.read == {"counter", "log", "moved"}
    assert not bench.accesses("listing")
    assert bench.written == {
        *("new", "emptied", "counter", "log", "moved", "there"),
        *("removed", "mode", "touched", "tmp", "tmp/f"),
    }


def test_a_folder_that_the_run_leaves_in_the_project_can_be_filled_by_others(bench):
    bench.sh("mkdir -p out; ls out")
    assert set(bench.accesses("listing")) == {"out"}


def test_pytests_numbered_folders_are_no_inputs_unless_the_project_is_in_one(tmp_path):
    numbered = tmp_path.resolve() / "pytest-of-me"
    for number in "01":
        (numbered / f"pytest-{number}").mkdir(parents=True)
    bench = Bench(numbered / "pytest-1")
    bench.write("f")
    bench.sh(f"cat f; cd {numbered}; ls . pytest-0; mkdir pytest-2")
    listed = [access.path for access in bench.trace.accesses if access.kind == "listing"]
    assert (bench.read, listed) == ({"f"}, [])


def test_reads_through_the_runs_own_links_reach_their_origin(bench):
    for name in ("src/a", "b", "c"):
        bench.write(name)
    bench.sh("mkdir t; ln -s ../src t/link; cat t/link/a; ln b t/b; cat t/b; cat t/../c; rm -r t")
    assert {os.path.normpath(path) for path in bench.read} == {"src/a", "b", "c"}


@pytest.mark.parametrize("sql", ["select * from t", "insert into t values (1)"])
def test_a_database_is_written_only_when_it_changes(bench, sql):
    with closing(sqlite3.connect(bench.root / "db")) as database:
        database.execute("create table t (x)")
    bench.python(f"import sqlite3; c = sqlite3.connect('db'); c.execute({sql!r}); c.commit()")
    assert "db" in bench.read
    assert ("db" in bench.written) == sql.startswith("insert")


@pytest.mark.parametrize(
    "argv",
    [
        ["env"],
        ["sh", "-c", "cat; echo out; echo err >&2; exit 1"],
        ["sh", "-c", "kill -TERM $$"],
        ["sh", "-c", "kill -KILL $$"],
        ["ls", "/proc/self/fd"],
        ["grep", "^Sig[BI]", "/proc/self/status"],
        [sys.executable, "-ISc", "import os\ntry: os.wait()\nexcept OSError as e: print(e)"],
    ],
    ids=lambda argv: argv[-1][:20],
)
def test_a_run_ends_exactly_as_it_would_untraced(bench, argv):
    fields = {"stdin": b"in\n", "environment": {"PATH": os.environ["PATH"], "odd.name": "1"}}
    assert bench.run(*argv, **fields) == bench.untraced(*argv, **fields)
    assert bench.trace.inexact_because == []


@pytest.mark.parametrize(
    ("program", "code"),
    [("absent", errno.ENOENT), ("./plain", errno.EACCES), ("./orphan", errno.ENOENT)],
)
def test_a_program_that_cannot_start_raises(bench, program, code):
    bench.write("plain")
    bench.write("orphan", "#!/no/such/shell\n", 0o755)
    with pytest.raises(OSError) as raised:
        bench.run(program)
    assert raised.value.errno == code


def still_running(bench):
    mine = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(bench.root)]
    return [p for p in psutil.wait_procs(mine, timeout=5)[1] if is_alive(p)]


def test_the_run_ends_with_its_own_process_and_leaves_nothing(bench):
    bench.sh("sleep 600 &")
    assert bench.trace.inexact_because == []
    assert bench.run("sh", "-c", "sleep 600 & sleep 600", timeout=0.3).timed_out
    assert not still_running(bench)


def test_a_server_that_left_the_session_still_works_after_the_run(bench):
    bench.write("f", "served")
    for name in ("ready", "ask", "answer"):
        os.mkfifo(bench.root / name)
    bench.sh("setsid sh -c 'echo > ready; cat ask; cat f > answer' >/dev/null 2>&1 & cat ready")
    (bench.root / "ask").write_text("")
    assert (bench.root / "answer").read_text() == "served"
    assert not still_running(bench)


def test_writes_are_known_while_the_run_goes_on(bench):
    os.mkfifo(bench.root / "gate")

    async def main():
        async with Launcher() as launcher, anyio.create_task_group() as tasks:
            tracer = SystemTracer(launcher)
            command = bench.command(["sh", "-c", "echo > f; echo > gate; sleep 600"])
            tasks.start_soon(tracer.run, command, bench.scratch)
            await anyio.Path(bench.root / "gate").read_text()
            assert str(bench.root / "f") in tracer.writes_so_far(bench.scratch, bench.root)
            tasks.cancel_scope.cancel()

    anyio.run(main)
    assert not still_running(bench)


def test_only_a_server_that_others_started_makes_a_run_inexact(bench):
    connect = "import socket; socket.create_connection(('127.0.0.1', {}))"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        bench.python(connect.format(port))
        assert bench.trace.inexact_because == [f"it connected to localhost:{port}"]
        bench.python(connect.format(port), agent=True)
        assert bench.trace.inexact_because == []
    bench.python(
        "import socket; server = socket.create_server(('127.0.0.1', 0))\n"
        + connect.format("server.getsockname()[1]")
        + "; socket.socket(socket.AF_UNIX).connect_ex('nobody')"
    )
    assert bench.trace.inexact_because == []


def test_an_agent_in_a_container_is_inexact(bench, monkeypatch):
    monkeypatch.chdir(bench.root)
    with socket.create_server("docker.sock", family=socket.AF_UNIX):
        bench.python(
            "import socket; socket.socket(socket.AF_UNIX).connect('docker.sock')", agent=True
        )
    assert bench.trace.inexact_because == [f"it connected to {bench.root}/docker.sock"]


def test_io_uring_makes_a_run_inexact(bench):
    setup = (
        "import ctypes as c; exit(c.CDLL(None).syscall(425, 8, c.create_string_buffer(120)) < 0)"
    )
    if bench.run(sys.executable, "-c", setup).exit_code:
        pytest.skip("io_uring is not available")
    assert "io_uring" in bench.trace.inexact_because[0]


def test_a_setuid_program_resists(bench):
    shutil.copy(shutil.which("true"), bench.root / "true")
    (bench.root / "true").chmod(0o4755)
    bench.sh("./true")
    assert bench.trace.tracer_notes


def test_a_debugger_resists(bench):
    bench.run("strace", "-o", "/dev/null", "true")
    assert bench.trace.tracer_notes


def test_leak_sanitizer_resists(bench):
    bench.build("int main(void) { return 0; }", "-fsanitize=address")
    bench.run("./main", timeout=20)
    assert bench.trace.tracer_notes


def test_an_agent_depends_on_no_variable(bench):
    bench.python("pass", agent=True)
    assert bench.trace.variables == set()


def test_git_counts_when_a_shell_starts_it_and_not_when_the_agent_itself_does(bench):
    bench.write("git", '#!/bin/sh\ncat "$1"\n', 0o755)
    source = "import subprocess as s; s.run(['./git', 'own']); s.run('./git asked', shell=True)"
    bench.python(source, agent=True, own_programs=[os.path.basename(sys.executable)])
    assert set(bench.accesses(found=False)) == {"asked"}
    bench.python(source, agent=True)
    assert set(bench.accesses(found=False)) == {"own", "asked"}


@pytest.mark.parametrize(
    ("strace", "remedy"),
    [(None, "Install strace"), ("echo 'ptrace: not permitted' >&2; exit 1", "not permitted")],
)
def test_without_a_working_strace_the_command_runs_and_the_remedy_is_named(bench, strace, remedy):
    if strace:
        bench.write("bin/strace", f"#!/bin/sh\n{strace}\n", 0o755)
    ended = bench.run("/bin/sh", "-c", "echo hi", environment={"PATH": f"{bench.root}/bin"})
    assert (ended.exit_code, ended.stdout) == (0, "hi\n")
    assert bench.trace.inexact_because and remedy in bench.trace.remedy
