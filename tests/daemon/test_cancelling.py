"""However a run is ended, it gets to clean up."""

import signal

import psutil
import pytest

from tests.support.daemon import await_exit, eventually, is_alive
from tests.support.watching import Gate, outcome

MOVES_ASIDE = """
import os, subprocess, sys, time
def work():
    if open('f').read() == 'hang':
        {gate}
os.rename('settings.py', 'aside')
try:
    work()
finally:
    time.sleep(0.4)
    print('.' * 200_000, flush=True) if {loud} else None
    subprocess.run(['mv', 'aside', 'settings.py'], check=True)
"""
SUITE = """
import os, time, pytest

@pytest.fixture
def aside():
    os.rename('settings.py', 'aside')
    yield
    {teardown}
    time.sleep(0.6)
    os.rename('aside', 'settings.py')

def test_it(aside):
    {test}
"""


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def settings(project):
    project.write("f", "hang")
    return project.write("settings.py", "MINE = 1\n")


def ignoring_signals():
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)


def test_a_save_lets_finally_run_and_the_next_run_waits(project, either_tracer, settings, gate):
    project.script("c", MOVES_ASIDE.format(gate=gate.line, loud=True), inputs=["f"])
    daemon = project.start(preexec_fn=ignoring_signals)
    gate.await_arrival()
    project.write("f", "go")
    assert outcome(daemon) == "passed"  # Beside the first, it would have found nothing to move.
    assert settings.read_text() == "MINE = 1\n"
    gate.release()


@pytest.mark.parametrize("ending", ["time limit", "stop", "cancel", "removal", "kill", "eb run"])
def test_every_other_ending_does_too(project, settings, gate, ending):
    fields = {"timeout_seconds": 2} if ending == "time limit" else {}
    source = MOVES_ASIDE.format(gate=gate.line, loud=ending != "kill")
    path = project.script("c", source, **fields)
    if ending == "eb run":
        process = project.popen("eb", "run")
    else:
        daemon = project.start(preexec_fn=ignoring_signals)
    gate.await_arrival()
    assert not settings.exists()
    if ending == "time limit":
        assert daemon.verdict("c")["reason"] == "Timed out after 2 s"
    elif ending == "stop":
        assert project.cli("eb-daemon", "stop").returncode == 0
    elif ending == "cancel":
        daemon.call("cancel")
    elif ending == "eb run":
        process.terminate()
        process.communicate()
    else:
        path.unlink() if ending == "removal" else daemon.kill()
        eventually(settings.exists)
    assert settings.read_text() == "MINE = 1\n"
    gate.release()


@pytest.mark.parametrize(
    ("moment", "ending"), [("test", "stop"), ("teardown", "stop"), ("teardown", "kill")]
)
def test_a_slow_teardown_in_a_child_is_finished(
    project, either_tracer, settings, gate, moment, ending
):
    arrives = f"open({gate.quoted}).close()"
    parts = {"test": "pass", "teardown": "pass"}
    parts[moment] = gate.line if moment == "test" else arrives
    project.write("test_slow.py", SUITE.format(**parts))
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.script("c", "import subprocess, sys\nsubprocess.run([sys.executable, '-m', 'pytest'])")
    daemon = project.start()
    gate.await_arrival()
    family = daemon.process.children(recursive=True)
    getattr(daemon, ending)()
    for process in family:
        await_exit(process)
    assert settings.read_text() == "MINE = 1\n"
    gate.release()


def test_a_new_daemon_waits_for_the_runs_of_a_killed_one(project, settings, gate):
    project.script("c", MOVES_ASIDE.format(gate=gate.line, loud=False).replace("0.4", "2"))
    daemon = project.start()
    gate.await_arrival()
    daemon.kill()
    project.write("f", "go")
    assert (outcome(project.start()), settings.exists()) == ("passed", True)
    gate.release()


def test_a_finally_that_has_begun_is_finished_and_the_rest_is_not(project, settings, gate):
    source = f"""
        import os, time
        os.rename('settings.py', 'aside')
        try:
            pass
        finally:
            open({gate.quoted}).close()
            time.sleep(1)
            os.rename('aside', 'settings.py')
        try:
            time.sleep(600)
        except KeyboardInterrupt:
            open('interrupted', 'w')
        """
    project.script("c", source)
    daemon = project.start()
    gate.await_arrival()
    daemon.stop()
    assert settings.exists() and (project.root / "interrupted").exists()
    gate.release()


def test_a_shell_that_outlives_the_script_runs_its_trap(project, either_tracer, settings, gate):
    trap = "trap 'sleep 0.4; mv aside settings.py; exit' INT; mv settings.py aside"
    command = ["sh", "-c", f"{trap}; cat {gate.quoted}"]
    project.script("c", f"import subprocess, time\nsubprocess.Popen({command})\ntime.sleep(600)")
    daemon = project.start(preexec_fn=ignoring_signals)
    gate.await_arrival()
    daemon.stop()
    assert settings.exists()
    gate.release()


@pytest.mark.slow
def test_a_script_that_goes_on_gets_one_int_then_term_then_kill(project, tmp_path, gate):
    heard = tmp_path / "heard"
    source = f"""
        import os, signal
        def note(number, _): print(number, file=open({str(heard)!r}, 'a'))
        signal.signal(signal.SIGINT, note)
        signal.signal(signal.SIGTERM, note)
        note(os.getpid(), None)
        {gate.line}
        """
    project.script("c", source)
    daemon = project.start()
    gate.await_arrival()
    process = psutil.Process(int(heard.read_text()))
    assert project.cli("eb-daemon", "stop").returncode == 0
    await_exit(daemon.process)
    assert heard.read_text().split()[1:] == ["2", "15"] and not is_alive(process)
    gate.release()


def test_an_int_of_the_scripts_own_is_as_it_would_be_anywhere(project):
    source = """
        import asyncio, signal
        open('effect', 'w')
        async def handler(): return signal.getsignal(signal.SIGINT)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert asyncio.run(handler()) is not signal.default_int_handler
        try:
            try:
                pass
            finally:
                signal.raise_signal(signal.SIGINT)
                raise SystemExit('it was put off')
        except KeyboardInterrupt:
            pass
        """
    project.script("c", source)
    assert outcome(project.start(preexec_fn=ignoring_signals)) == "passed"
