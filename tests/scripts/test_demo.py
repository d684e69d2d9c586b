"""`make run` on a terminal stops the daemon that it started, and no other."""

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
