import os
import shutil
import signal

import pytest

from eb_daemon import paths
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused
from tests.support.shown import slow_check


@pytest.fixture
def daemon(project, monkeypatch):
    monkeypatch.setenv("EB_DAEMON_SOCKET_DIR", project.env["EB_DAEMON_SOCKET_DIR"])
    project.script("fine", "pass")
    return project.start()


def test_a_refusal_leaves_the_connection_usable(project, daemon):
    with Connection.open(str(project.root)) as connection:
        with pytest.raises(Refused, match="fine") as refusal:
            connection.call("explain", check="fien")
        assert refusal.value.code == "unknown_check"
        assert connection.call("hello")["pid"] == daemon.pid


@pytest.mark.parametrize("pointer", [None, "", "[1]", '{"root": 1}', "\0\xff"])
def test_the_daemon_is_found_without_a_usable_pointer(project, daemon, pointer):
    (project.root / paths.POINTER).unlink()
    if pointer is not None:
        project.write(paths.POINTER, pointer)
    with Connection.open(str(project.root)) as connection:
        assert connection.call("hello")["pid"] == daemon.pid


def test_a_copy_of_the_project_does_not_get_the_originals_daemon(project, daemon, tmp_path):
    copy = tmp_path / "a copy"
    (copy / paths.STATE).mkdir(parents=True)
    shutil.copy(project.root / paths.POINTER, copy / paths.POINTER)
    with pytest.raises(NoDaemon, match=r"eb-daemon start --cwd '.*a copy'"):
        Connection.open(str(copy))


def test_a_socket_folder_open_to_others_is_refused(project, daemon):
    folder = os.path.dirname(daemon.socket)
    os.chmod(folder, 0o755)
    try:
        with pytest.raises(NoDaemon, match="open to other users"):
            Connection.open(str(project.root))
    finally:
        os.chmod(folder, 0o700)


def test_events_that_arrive_during_a_call_are_kept(project, daemon):
    daemon.status()
    with Connection.open(str(project.root)) as connection:
        start = connection.call("subscribe")["seq"]
        connection.call("run")
        daemon.stop()
        events = list(connection.events())
    assert [event["seq"] for event in events] == list(range(start + 1, start + 1 + len(events)))
    assert (events[0]["event"], events[-1]["event"]) == ("verdict", "stopping")


def test_a_daemon_that_dies_mid_request_is_no_daemon(project, daemon):
    slow_check(project)
    with Connection.open(str(project.root)) as connection:
        connection.call("hello")
        daemon.kill()
        with pytest.raises(NoDaemon, match="has stopped"):
            connection.call("status", wait=True)


def test_a_stuck_daemon_does_not_hang_a_caller_with_a_time_limit(project, daemon):
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        with Connection.open(str(project.root), 0.1) as connection, pytest.raises(NoAnswer):
            connection.call("status")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
