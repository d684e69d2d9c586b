"""`make run` shows the example at work, and stops the daemon that it started, and no other."""

import shutil
import signal
import sys

import pytest

from tests.support.daemon import await_exit
from tests.support.shown import REPOSITORY
from tests.support.terminal import Terminal


@pytest.fixture
def demo(project):
    project.config("[core]\n")
    project.script("fine", "pass")
    argv = [sys.executable, "-m", "scripts.demo", project.root]
    return lambda: Terminal(argv, REPOSITORY, project.env)


def test_closing_the_terminal_stops_the_daemon(project, demo):
    with demo() as terminal:
        terminal.until("PASS")
        daemon = project.attach()
        terminal.hang_up()
        terminal.process.send_signal(signal.SIGHUP)
        await_exit(daemon.process)
        terminal.process.wait(30)


def test_a_daemon_that_was_running_is_left_and_named(project, demo):
    daemon = project.start()
    with demo() as terminal:
        terminal.until("PASS")
        terminal.press("q")
        terminal.until("The daemon keeps running")
        assert terminal.finish() == 0
    assert daemon.status()["run_passed"]


def test_the_examples_test_suite_goes_red_and_green_with_its_source(project):
    shutil.copytree(REPOSITORY / "config/example", project.root, dirs_exist_ok=True)
    daemon = project.start()
    assert daemon.verdict("unit_tests")["status"] == "passed"
    assert len(daemon.cases("unit_tests")) == 4
    source = (project.root / "helpdesk/routing.py").read_text()
    project.write("helpdesk/routing.py", source.replace('return "support"', 'return "sales"'))
    verdict = daemon.verdict("unit_tests")
    assert (verdict["status"], "'sales' == 'support'" in verdict["reason"]) == ("failed", True)
    project.write("helpdesk/routing.py", source)
    assert daemon.verdict("unit_tests")["status"] == "passed"
