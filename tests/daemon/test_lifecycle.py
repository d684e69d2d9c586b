"""Starting, finding and stopping the daemon, and what it leaves on disk."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys

import pytest

from eb_daemon import __version__
from tests.support.daemon import await_exit, eventually, is_alive
from tests.support.family import Family

POINTER = ".eval-banana/state/daemon.json"


@pytest.mark.parametrize("how", ["stop", "SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
def test_however_it_ends_mid_run_no_process_is_left(project, either_tracer, tmp_path, how):
    family = Family(tmp_path, daemonised=sys.platform == "linux")
    project.script("c", f"{family.source}time.sleep(600)")
    daemon = project.start()
    processes = {*family.members(), daemon.process, *daemon.process.children(recursive=True)}
    if how == "stop":
        assert project.cli("eb-daemon", "stop").returncode == 0
    else:
        daemon.process.send_signal(signal.Signals[how])
        for process in processes if how == "SIGKILL" else [daemon.process]:
            await_exit(process, 20)
    assert not list(filter(is_alive, processes))

    if how == "SIGKILL":
        assert project.cli("eb-client", "status").returncode == 4
        project.script("c", "pass")
        daemon = project.start()
        assert daemon.status()["run_passed"]
        daemon.stop()
    assert not list(project.socket_folder.iterdir()) and not (project.root / POINTER).exists()


def test_six_starts_at_once_give_one_daemon(project, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(project.root)
    starts = [project.popen("eb-daemon", "start", "--cwd", p) for p in [project.root, link] * 3]
    said = [start.communicate()[0] for start in starts]
    daemon = project.attach()
    assert [start.returncode for start in starts] == [0] * 6
    assert all(f"(process {daemon.pid})" in line for line in said)
    assert sum(line.startswith("Watching") for line in said) == 1


def test_the_daemon_holds_none_of_its_starters_descriptors(project):
    reader, writer = os.pipe()
    daemon = project.start(pass_fds=[writer], stdin=writer)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert select.select([pipe], [], [], 0)[0] and pipe.read() == b""
    assert daemon.process.cwd() == "/" and os.getsid(daemon.pid) == daemon.pid


def test_stop_does_not_touch_the_process_that_a_stale_pointer_names(project):
    project.start().kill()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        pointer = json.loads((project.root / POINTER).read_text())
        project.write(POINTER, json.dumps({**pointer, "pid": bystander.pid}))
        stopped = project.cli("eb-daemon", "stop")
        assert (stopped.returncode, stopped.stdout) == (0, "No daemon was running.\n")
    assert bystander.returncode == 0


def test_stop_ends_a_daemon_that_has_been_suspended(project, tmp_path):
    family = Family(tmp_path)
    project.script("c", f"{family.source}time.sleep(600)")
    daemon = project.start()
    processes = [*family.members(), daemon.process]
    daemon.process.suspend()
    assert project.cli("eb-daemon", "stop").returncode == 0
    assert not list(filter(is_alive, processes))


def test_stop_kills_a_daemon_that_is_stuck(project, tmp_path):
    family = Family(tmp_path)
    project.script("c", f"{family.source}time.sleep(600)")
    reader, writer = os.pipe()
    with open(reader, "rb") as log, open(writer, "wb", buffering=0) as flood:
        project.popen("eb-daemon", "run", stderr=flood)
        log.readline()
        daemon = project.attach()
        processes = [*family.members(), daemon.process]
        while select.select([], [flood], [], 0)[1]:
            flood.write(bytes(select.PIPE_BUF))
        project.script("logged", "pass")
        line = daemon.connect()
        line.socket.settimeout(2)
        with pytest.raises(TimeoutError):
            line.call("status", checks=["logged"], wait=True)
        assert project.cli("eb-daemon", "stop").returncode == 0
        assert not list(filter(is_alive, processes))


def test_a_newer_client_names_both_versions_and_can_restart(project):
    older = """
        import eb_daemon, sys
        eb_daemon.__version__ = "0.0.1"
        from eb_daemon.cli.daemon import main
        sys.exit(main(["run"]))
    """
    command = [sys.executable, "-c", f"if 1:{older}"]
    project.script("c", "pass")
    with subprocess.Popen(
        command, cwd=project.root, env=project.env, stderr=subprocess.PIPE
    ) as old:
        try:
            old.stderr.readline()
            status = project.cli("eb-client", "status", "--wait")
            assert status.returncode == 2
            assert "0.0.1" in status.stderr and __version__ in status.stderr
            assert (
                "0.0.1" in (said := project.cli("eb-daemon", "start").stderr) and "restart" in said
            )
            assert project.cli("eb-daemon", "restart").returncode == 0
            assert old.poll() == 0
        finally:
            old.kill()
    assert project.attach().call("hello")["version"] == __version__


@pytest.mark.parametrize("fault", ["is open to other users", "belongs to another user"])
def test_an_unsafe_socket_folder_is_refused_by_daemon_and_client(project, fault):
    if "belongs" in fault and os.getuid():
        pytest.skip("only root can give a folder away")
    daemon = project.start()
    if "belongs" in fault:
        os.chown(project.socket_folder, 54321, -1)
    else:
        project.socket_folder.chmod(0o750)

    def assert_refused(code, *command):
        refused = project.cli(*command)
        assert refused.returncode == code and f"{project.socket_folder} {fault}" in refused.stderr
        assert "Traceback" not in refused.stderr

    assert_refused(4, "eb-client", "status")
    assert_refused(1, "eb-daemon", "stop")
    daemon.stop()
    assert_refused(1, "eb-daemon", "start")
    assert_refused(1, "eb-daemon", "run")


@pytest.mark.parametrize(
    ("folder", "cause"), [("x" * 100, "at most 103 bytes"), ("no/where", "No such file")]
)
def test_a_start_that_fails_gives_the_cause(project, folder, cause):
    project.env["EB_DAEMON_SOCKET_DIR"] += f"/{folder}"
    failed = project.cli("eb-daemon", "start")
    assert failed.returncode == 1
    assert cause in failed.stderr and "EB_DAEMON_SOCKET_DIR" in failed.stderr


def test_a_socket_that_a_clean_up_of_tmp_took_comes_back(project):
    project.script("c", "pass")
    daemon = project.start()
    daemon.status()
    line = daemon.connect()
    shutil.rmtree(project.socket_folder.rename(project.socket_folder.with_suffix(".old")), True)
    assert line.call("run")["run_passed"]
    assert f"process {daemon.pid}" in project.cli("eb-daemon", "start").stdout
    os.unlink(daemon.socket)
    assert project.cli("eb-daemon", "stop").returncode == 0
    assert not is_alive(daemon.process)


def test_in_the_foreground_it_logs_json_lines_and_refuses_a_second(project):
    project.script("c", "import os; os.environ['TOKEN']")
    project.env["TOKEN"] = "hunter2"
    nohup = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    foreground = project.popen("eb-daemon", "run", **nohup)
    started = json.loads(foreground.stderr.readline())
    assert (started["event"], started["root"]) == ("started", str(project.root))
    foreground.send_signal(signal.SIGHUP)
    second = project.cli("eb-daemon", "run")
    assert second.returncode == 1 and "already running" in second.stderr
    project.attach().status()
    foreground.terminate()
    stdout, stderr = foreground.communicate()
    ran, stopped = map(json.loads, stderr.splitlines())
    assert (ran["check"], ran["status"], stopped["event"]) == ("c", "passed", "stopped")
    assert (foreground.returncode, stdout) == (0, "")
    for path in (project.root / ".eval-banana").rglob("*"):
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


def test_on_a_terminal_the_log_is_for_people_and_the_terminal_may_go(project):
    project.script("c", "pass")
    project.env["NO_COLOR"] = "1"
    ours, theirs = pty.openpty()
    project.popen("eb-daemon", "run", stderr=theirs)
    os.close(theirs)
    with open(ours) as terminal:
        assert "] started" in terminal.readline()
        assert "check=c" in terminal.readline()
    assert project.attach().call("run")["run_passed"]


def test_the_log_is_rotated(project):
    project.script("c", "pass")
    older = project.write(".eval-banana/state/daemon.log.1", "oldest\n")
    log = project.write(".eval-banana/state/daemon.log", "older\n" * 200_000)
    project.start().status()
    assert older.read_text().startswith("older\n")
    assert json.loads(log.read_text())["check"] == "c"
    assert len(list(log.parent.glob("daemon.log*"))) == 2


def test_the_live_report_has_the_layout_of_a_run_and_follows_the_checks(project):
    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()}

    source = """
        import json, sys
        open(json.load(open(sys.argv[1]))["output_dir"] + "/artifact", "w").close()
        print("said")
    """
    project.script("c", source)
    failing = project.script("d", "exit('no')")
    project.cli("eb", "run")
    results = project.root / ".eval-banana/results"
    (once,) = (path for path in results.iterdir() if path.is_dir())
    daemon, live = project.start(), results / "live"
    daemon.status()
    assert files(live) == files(once) >= {"report.md", "checks/c/artifact", "checks/d.stderr.txt"}

    def report():
        found = json.loads((live / "report.json").read_text())
        return found["run_id"], found["total_checks"], found["run_passed"]

    assert report() == ("live", 2, False)
    failing.unlink()
    eventually(lambda: report() == ("live", 1, True))
    assert not [name for name in files(live) if name.startswith("checks/d")]
    shutil.rmtree(results)
    daemon.status()
    assert report() == ("live", 1, True) and (live / "checks/c.stdout.txt").exists()
