import json
import os
import socket
import threading

import pytest

from eb_daemon import paths
from eb_daemon.client.mirror import Mirror, follow
from tests.support.shown import todo_check


@pytest.fixture(autouse=True)
def same_socket_folder(project, monkeypatch):
    monkeypatch.setenv("EB_DAEMON_SOCKET_DIR", project.env["EB_DAEMON_SOCKET_DIR"])


def test_the_mirror_equals_the_daemons_status_after_every_kind_of_change(project):
    project.write("notes.txt", "done")
    todo_check(project)
    project.script("a_b", "pass")
    daemon = project.start()
    mirror, events = Mirror(), follow(str(project.root))
    mirror.apply(next(events))
    nested = "schema_version: 1\nid: nested\ntype: deterministic\ndescription: d\nscript: pass\n"
    for change in (
        lambda: project.write("eval_checks/a/z.yaml", nested),
        lambda: project.write("eval_checks/a-z.yaml", nested.replace("nested", "beside")),
        lambda: project.write("notes.txt", "TODO"),
        lambda: project.config("[core]\npass_threshold = 0.5\n"),
        lambda: project.script("manual", "pass", trigger="manual"),
        lambda: project.write("eval_checks/broken.yaml", "id: ["),
        lambda: (project.root / "eval_checks/broken.yaml").unlink(),
        lambda: (project.root / "eval_checks/a_b.yaml").unlink(),
        lambda: project.script("gone", "raise SystemExit(3)"),
    ):
        change()
        expected = daemon.status()
        while mirror.status()["seq"] < expected["seq"]:
            mirror.apply(next(events))
        assert mirror.status() == expected
    events.close()


def test_following_outlives_daemons_and_vouches_for_nothing_between_them(project):
    project.script("fine", "pass")
    stop, mirror = threading.Event(), Mirror()
    events = follow(str(project.root), stop)
    assert "eb-daemon start" in next(events)["message"]
    for ending in ("stop", "kill"):
        daemon = project.start()
        while not mirror.status()["run_passed"]:
            mirror.apply(next(events))
        getattr(daemon, ending)()
        while (event := next(events))["event"] != "disconnected":
            mirror.apply(event)
        mirror.apply(event)
        assert not mirror.status()["run_passed"]
        assert mirror.verdicts["fine"]["state"] == "stale"
    stop.set()
    assert list(events) == []


def test_a_suspended_daemon_vouches_for_nothing_until_it_answers_again(project):
    project.script("fine", "pass")
    daemon = project.start()
    daemon.status()
    events = follow(str(project.root))
    assert next(events)["status"]["run_passed"]
    daemon.process.suspend()
    try:
        absence = next(event for event in events if "seq" not in event)
    finally:
        daemon.process.resume()
    assert absence["event"] == "disconnected"
    assert "eb-daemon restart" in absence["message"]
    assert next(events)["status"]["run_passed"]
    events.close()


@pytest.mark.slow
def test_a_daemon_that_is_slow_to_subscribe_but_says_hello_is_waited_for(project):
    def answer(connection, request, result):
        reply = {"id": request["id"], "ok": True, "result": result}
        connection.sendall(json.dumps(reply).encode() + b"\n")

    def serve():
        with listener.accept()[0] as first:
            while (request := json.loads(first.recv(999)))["op"] == "hello":
                answer(first, request, {"version": "99", "protocol": paths.PROTOCOL})
            with listener.accept()[0] as second:
                answer(second, json.loads(second.recv(999)), {})
            answer(first, request, {"seq": 7})

    path = paths.socket_path(str(project.root))
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        events = follow(str(project.root))
        assert next(events) == {"event": "connected", "status": {"seq": 7}}
        events.close()
    os.unlink(path)
