"""Scripts that hang, flood, read their input or turn on their parent."""

import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.daemon import await_exit, is_alive
from tests.support.family import Family
from tests.support.watching import Gate, outcome


@pytest.fixture(params=["fork", "spawn"])
def isolation(request, project):
    project.config(f"[daemon]\nisolation = '{request.param}'\nstrace = false\n")


def test_a_script_that_hangs_is_an_error_and_its_children_go_with_it(
    project, either_tracer, tmp_path
):
    family = Family(tmp_path)
    project.script("c", f"{family.source}time.sleep(600)", timeout_seconds=4)
    daemon = project.start()
    members = family.members()
    verdict = daemon.verdict("c")
    assert (verdict["status"], verdict["reason"]) == ("error", "Timed out after 4 s")
    for member in members if sys.platform == "linux" else members[:2]:
        await_exit(member, 10)


def test_a_child_that_holds_the_pipes_does_not_hold_up_the_verdict(project, either_tracer):
    source = """
        import subprocess
        within = subprocess.Popen(["sleep", "600"])
        outside = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(within.pid, outside.pid)
    """
    project.script("c", source)
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert verdict["status"] == "passed"
    within, outside = map(int, verdict["reason"].split())
    with suppress(psutil.NoSuchProcess):
        await_exit(psutil.Process(within), 10)
    # One that left the group may be a build server, so it lives as long as the daemon.
    server = psutil.Process(outside)
    assert is_alive(server)
    daemon.stop()
    if sys.platform != "linux":
        server.kill()
        await_exit(server)
    assert not is_alive(server)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_500_mb_of_output_are_cut_and_cost_no_memory(project):
    def peak_megabytes():
        with open(f"/proc/{daemon.pid}/status") as file:
            return int(file.read().split("VmHWM:")[1].split()[0]) / 1024

    project.script("c", "print('warming up')")
    daemon = project.start()
    daemon.status()
    before = peak_megabytes()
    source = """
        import sys
        sys.stdout.buffer.write(b"head \\xff\\n")
        for _ in range(500):
            sys.stdout.buffer.write(b"x" * 1_000_000)
        sys.stdout.buffer.write(b"\\ntail \\xfe\\n")
    """
    project.script("c", source)
    verdict = daemon.verdict("c")
    assert (verdict["status"], verdict["reason"]) == ("passed", "tail \ufffd")
    stdout = daemon.call("output", check="c")["stdout"]
    assert stdout.startswith("head \ufffd\nxxx") and len(stdout) < 300_000
    assert f"[... {500_000_015 - 256 * 1024} bytes left out ...]" in stdout
    assert peak_megabytes() - before < 30


def test_standard_input_is_at_its_end_even_when_the_daemons_is_open(project, isolation):
    project.script("c", "import os, sys; print(repr(sys.stdin.read()), os.system('cat'))")
    foreground = project.popen("eb-daemon", "run")
    assert "started" in foreground.stderr.readline()
    assert project.attach().verdict("c")["reason"] == "'' 0"


def test_a_script_that_kills_its_parent_harms_no_other_run(project, isolation, tmp_path):
    gate = Gate(tmp_path)
    project.script("bystander", gate.line)
    daemon = project.start()
    gate.await_arrival()
    project.script("c", "import os, time; os.kill(os.getppid(), 9); time.sleep(600)")
    verdict = daemon.verdict("c")
    assert verdict["status"] == "error" and "killed" in verdict["reason"]
    gate.release()
    gate.let_through_until(lambda: daemon.call("status")["settled"])
    assert outcome(daemon, "bystander") == "passed"
    project.script("c", "pass")
    assert outcome(daemon) == "passed"


def test_a_script_that_suspends_its_parent_does_not_stop_later_runs(project):
    source = "import os, signal; os.kill(os.getppid(), signal.SIGSTOP)"
    project.script("c", source, timeout_seconds=1)
    daemon = project.start()
    assert outcome(daemon) == "error"
    project.script("c", "import os, signal", timeout_seconds=30)
    assert outcome(daemon) == "passed"


def test_a_warm_interpreter_that_dies_is_replaced(project):
    project.script("c", "import os; print(os.getppid())")
    daemon = project.start()
    first = int(daemon.verdict("c")["reason"])
    psutil.Process(first).kill()
    for _ in range(2):
        (verdict,) = daemon.call("run")["checks"]
        assert verdict["status"] == "passed" and int(verdict["reason"]) != first
    assert all(map(is_alive, daemon.process.children()))
