"""Paths that are awkward, files that are not files, and state that is damaged or deleted."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.confinement import start_bound_by_permissions, start_in_namespace
from tests.support.daemon import await_exit, eventually
from tests.support.project import Sandbox
from tests.support.watching import Gate, outcome

READS_F = "exit(open('f').read() != 'good')"
STATE = ".eval-banana/state"
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="names must be UTF-8 here")


def assert_follows_f(project, daemon):
    """Without being asked, so that the watcher is tested too."""
    assert outcome(daemon) == "passed"
    with daemon.subscribe() as subscription:
        project.write("f", "bad")
        subscription.until_verdict("c", status="failed")


@pytest.mark.parametrize(
    "name", ["my café 100% [x] {a,b} *?#'\"$x", pytest.param("caf\udce9", marks=only_linux)]
)
def test_a_long_and_awkward_path_works_as_does_a_long_tmpdir(tmp_path, name):
    with Sandbox(tmp_path / ("deep " * 30) / ("er" * 75) / name) as project:
        temporary = tmp_path / ("t" * 200)
        temporary.mkdir()
        project.env["TMPDIR"] = project.env["XDG_RUNTIME_DIR"] = str(temporary)
        project.write("f", "good")
        project.script("c", READS_F)
        project.script("child", "import subprocess; subprocess.run(['cat', 'f'], check=True)")
        daemon = project.start()
        assert_follows_f(project, daemon)
        status = daemon.status()
        assert (outcome(daemon, "child"), status["problems"]) == ("passed", [])
        assert project.cli("eb-daemon", "doctor").returncode == 0
        assert project.cli("eb-daemon", "restart").returncode == 0
        assert project.attach().verdict("c")["cached"]


@only_linux
def test_odd_files_give_one_problem_each_at_most_and_never_a_hang(project, either_tracer):
    project.write("f", "good")
    project.script("c", READS_F)
    project.script("child", "import os; os.system('ls -R >/dev/null')")
    project.script("walks", "import os; print([os.path.exists(n) for n in os.listdir()])")
    project.write("locked/eval_checks/x.yaml", "").parent.parent.chmod(0)

    def add_oddities(folder):
        folder.mkdir(exist_ok=True)
        (folder / "dangling").symlink_to("nowhere")
        (folder / "loop").symlink_to("loop")
        (folder / "up").symlink_to("..")
        os.mkfifo(folder / "fifo")
        project.write(folder / "dossi\udce9r" / "caf\udce9", "")

    add_oddities(project.root)
    try:
        daemon = start_bound_by_permissions(project)
        daemon.status()
        add_oddities(project.root / "later")
        add_oddities(project.root / "eval_checks")
        assert_follows_f(project, daemon)
        status = daemon.status()
    finally:
        (project.root / "locked").chmod(0o700)
    assert status["counts"]["passed"] == 2
    paths = ["dossi\\xe9r", "eval_checks/dossi\\xe9r", "later/dossi\\xe9r", "locked"]
    assert [(p["severity"], p["path"]) for p in status["problems"]] == [
        ("error" if p.startswith("eval_checks") else "warning", p) for p in paths
    ]


@only_linux
def test_a_check_file_that_is_odd_is_one_problem_and_stops_no_other(project):
    project.write("f", "good")
    project.script("c", READS_F)
    folder = project.root / "eval_checks"
    os.mkfifo(folder / "fifo.yaml")
    (folder / "dangling.yaml").symlink_to("nowhere")
    (folder / "loop.yaml").symlink_to("loop.yaml")
    project.write("caf\udce9", "good")
    project.script("misnamed", "pass").rename(folder / "caf\udce9.yaml")
    project.script("named", "exit(open(b'caf\\xe9').read())")
    daemon = project.start()
    assert_follows_f(project, daemon)
    project.write("caf\udce9", "changed")
    status = daemon.status()
    paths = [problem["path"] for problem in status["problems"]]
    assert sorted(paths) == [
        f"eval_checks/{n}.yaml" for n in ("caf\\xe9", "dangling", "fifo", "loop")
    ]
    verdict = daemon.verdict("named")
    assert (verdict["reason"], verdict["cause"]["paths"]) == ("changed", ["caf\\xe9"])


@pytest.mark.parametrize("limit", ["max_inotify_watches", "max_inotify_instances"])
def test_at_the_inotify_limit_the_daemon_polls_and_says_how_to_raise_it(project, limit):
    project.write("f", "good")
    project.script("c", READS_F)
    daemon = start_in_namespace(project, f"echo 0 > /proc/sys/user/{limit}")
    (problem,) = eventually(lambda: daemon.status()["problems"])
    assert problem["severity"] == "warning" and "fs.inotify.max_user_watches" in problem["message"]
    assert daemon.status()["run_passed"] and daemon.call("doctor")["watcher"] == "poll"
    assert_follows_f(project, daemon)


def test_a_project_that_fits_the_inotify_limit_is_watched_until_it_outgrows_it(project):
    def grow_to(count):
        for number in range(count):
            (project.root / f"folder{number}").mkdir(exist_ok=True)
        eventually(lambda: (found := daemon.call("doctor"))["problems"] or found["watches"] > count)
        return daemon.call("doctor")["watcher"]

    project.write("f", "good")
    project.script("c", READS_F)
    daemon = start_in_namespace(project, "echo 300 > /proc/sys/user/max_inotify_watches")
    assert [grow_to(count) for count in (160, 230, 400)] == ["events", "events", "poll"]
    assert_follows_f(project, daemon)


def overwrite(cache):
    cache.write_bytes(b"garbage" * 1000)


def truncate(cache):
    os.truncate(cache, 5000)


def execute(statement):
    def damage(cache):
        with closing(sqlite3.connect(cache)) as database, database:
            database.executescript(statement)

    return damage


DAMAGES = [
    overwrite,
    truncate,
    execute("UPDATE records SET record = x'22ff22'"),
    execute("UPDATE records SET paths = 5"),
    execute("UPDATE owner SET format = 'of another version'"),
    execute("DROP TABLE records; CREATE TABLE records (other)"),
]


def test_a_cache_that_is_garbage_is_rebuilt(project):
    project.script("c", "pass")
    daemon = project.start()
    daemon.status()
    for damage in DAMAGES:
        daemon.stop()
        damage(project.root / STATE / "cache.sqlite")
        daemon = project.start()
        status = daemon.status()
        assert status["run_passed"] and not status["checks"][0]["cached"]
        assert daemon.status()["problems"] == []
    overwrite(project.root / STATE / "cache.sqlite")
    assert daemon.call("run")["run_passed"]
    daemon.stop()
    assert project.start().verdict("c")["cached"]


def test_after_git_clean_there_is_one_daemon_and_its_state_comes_back(project):
    project.config("[core]\n")
    project.write("f", "good")
    project.script("c", READS_F)
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "All")
    daemon = project.start()
    daemon.status()
    assert project.git("status", "--porcelain") == ""

    project.git("clean", "-xdf")
    assert f"process {daemon.pid}" in project.cli("eb-daemon", "start").stdout
    assert project.cli("eb-client", "status", "--wait").returncode == 0
    pointer = project.root / STATE / "daemon.json"
    eventually(pointer.exists)
    assert json.loads(pointer.read_text())["pid"] == daemon.pid
    eventually((project.root / ".eval-banana/results/live/checks/c.json").exists)
    assert project.git("status", "--porcelain") == "" and daemon.status()["problems"] == []

    pointer.write_text("garbage")
    eventually(lambda: pointer.read_text() != "garbage")
    daemon.stop()
    assert project.start().verdict("c")["cached"]


def test_when_the_project_is_deleted_the_daemon_exits_and_recreates_nothing(project, tmp_path):
    gate = Gate(tmp_path)
    project.script("c", gate.line)
    daemon = project.start()
    gate.await_arrival()
    processes = daemon.process.children(recursive=True)
    shutil.rmtree(project.root)
    gate.release()
    for process in (daemon.process, *processes):
        await_exit(process)
    assert not project.root.exists() and not list(project.socket_folder.iterdir())


def test_a_project_that_is_replaced_gets_a_daemon_of_its_own(project, tmp_path):
    project.script("c", "exit(1)")
    old = project.start()
    old.status()
    project.root.rename(tmp_path / "moved")
    project.config("[core]\n")
    project.script("c", "pass")
    new = project.start()
    await_exit(old.process)
    assert new.pid != old.pid and new.call("run")["run_passed"]
