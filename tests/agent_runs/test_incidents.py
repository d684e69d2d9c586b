"""Failures become incidents, and incidents become alerts."""

import json
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.daemon import PATIENCE, eventually
from tests.support.rules import jsonl

SCHEMA = {"properties": {"urgency": {"maximum": 5}, "tags": {"items": {"type": "string"}}}}


def run(urgency=1, agent="desk", **output):
    return {"agent": agent, "output": {"urgency": urgency, **output}}


def summary(daemon, **arguments):
    found = daemon.call("incidents", **arguments)["incidents"]
    return sorted((i["agent"], i["signature"], i["state"], i["count"]) for i in found)


def outbox(project):
    return json.loads((project.root / ".eval-banana/runs/incidents.json").read_text())["outbox"]


def is_incident(state):
    return lambda event: event.get("incident", {}).get("state") == state


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            up = server.up
            self.send_response(200 if up else 503)
            self.end_headers()
            if up:
                server.received.put(body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.up, server.received = True, queue.Queue()
        server.url = f"json://127.0.0.1:{server.server_port}/secret-token"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_failures_cluster_by_agent_place_and_kind_not_by_value(project):
    project.check("shape", type="json_schema", runs="log.jsonl", schema=SCHEMA)
    runs = [run(6 + n) for n in range(500)] + [run(9, "other")]
    runs += [run(tags=[1]), run(tags=["a", None])]
    project.write("log.jsonl", jsonl(*runs))
    daemon = project.start()
    assert summary(daemon) == [
        ("desk", "$.tags[*]: type", "open", 2),
        ("desk", "$.urgency: maximum", "open", 500),
        ("other", "$.urgency: maximum", "open", 1),
    ]
    (incident,) = daemon.call("incidents", agent="other")["incidents"]
    assert [(e["path"], e["line"], e["got"]) for e in incident["examples"]] == [
        ("log.jsonl", 501, 9)
    ]


def test_an_incident_resolves_after_enough_passes_in_a_row_and_can_reopen(project):
    project.config("[alerts]\nresolve_after = 3")
    project.check("shape", type="json_schema", runs="log.jsonl", schema=SCHEMA)
    project.write("log.jsonl", jsonl(run()))
    daemon = project.start()
    events = daemon.subscribe()

    def append(*runs):
        with open(project.root / "log.jsonl", "a") as log:
            log.write(jsonl(*runs))

    append(run(9))
    opened = events.until(is_incident("open"))["incident"]
    append(run(), run(), run(8), run(), run(), run(agent="other"))
    assert summary(daemon, state="open") == [("desk", "$.urgency: maximum", "open", 2)]
    append(run())
    assert events.until(is_incident("resolved"))["incident"]["id"] == opened["id"]
    append(run(7))
    assert events.until(is_incident("open"))["incident"]["count"] == 3
    assert sum(event["event"] == "incident" for event in events.events) == 3


def test_rotating_a_log_resolves_nothing_until_runs_pass(project):
    project.check("shape", type="json_schema", runs="log.jsonl", schema=SCHEMA)
    project.write("log.jsonl", jsonl(run(9)))
    daemon = project.start()
    for content, state in [(jsonl(run(9)), "open"), ("", "open"), (jsonl(run()), "resolved")]:
        project.write("log.jsonl", content)
        assert summary(daemon) == [("desk", "$.urgency: maximum", state, 1)]


def test_alerts_go_out_on_opening_and_resolving_and_not_again_after_a_restart(project, webhook):
    heard = project.root.parent / "heard.jsonl"
    command = [sys.executable, "-c", f"open({str(heard)!r}, 'a').write(input() + '\\n')"]
    project.config(f"[alerts]\nurls = [{webhook.url!r}]\ncommand = {json.dumps(command)}")
    project.check("shape", type="json_schema", agent="desk", schema=SCHEMA)
    daemon = project.start()
    for urgency in (7, 8, 9):
        daemon.call("submit", run=run(urgency))
    alert = webhook.received.get(timeout=PATIENCE)
    assert alert["title"] == "Incident opened: shape for desk"
    assert "expected <= 5, got 7" in alert["message"]
    eventually(lambda: not outbox(project))
    daemon.stop()

    daemon = project.start()
    assert summary(daemon) == [("desk", "$.urgency: maximum", "open", 3)]
    daemon.call("submit", runs=[run()] * 5)
    assert webhook.received.get(timeout=PATIENCE)["title"] == "Incident resolved: shape for desk"
    eventually(lambda: not outbox(project))
    incidents = list(map(json.loads, heard.read_text().splitlines()))
    assert [(i["state"], i["count"]) for i in incidents] == [("open", 1), ("resolved", 3)]


def test_a_route_that_is_down_is_retried_in_order_even_across_a_restart(project, webhook):
    webhook.up = False
    project.config(f"[alerts]\nurls = [{webhook.url!r}]\nresolve_after = 1")
    project.check("shape", type="json_schema", agent="desk", schema=SCHEMA, last=1)
    daemon = project.start()
    daemon.call("submit", run=run(9))
    daemon.call("submit", run=run())
    assert daemon.verdict("shape")["status"] == "passed"
    (problem,) = eventually(lambda: daemon.status()["problems"])
    assert "urls item 1 was not sent, and will be retried" in problem["message"]
    daemon.kill()

    daemon = project.start()
    eventually(lambda: daemon.status()["problems"])
    webhook.up = True
    titles = [webhook.received.get(timeout=PATIENCE)["title"] for _ in range(2)]
    assert [title.split(":")[0] for title in titles] == ["Incident opened", "Incident resolved"]
    eventually(lambda: not daemon.status()["problems"])
    for name in ("runs/incidents.json", "state/daemon.log"):
        assert "secret-token" not in (project.root / ".eval-banana" / name).read_text()


def test_a_route_that_cannot_work_says_why(project):
    project.config('[alerts]\nurls = ["nonsense"]\ncommand = ["./no-such-program"]')
    project.check("shape", type="json_schema", agent="desk", schema=SCHEMA)
    daemon = project.start()
    daemon.call("submit", run=run(9))
    eventually(lambda: len(daemon.status()["problems"]) == 2)
    messages = " ".join(problem["message"] for problem in daemon.status()["problems"])
    assert "does not understand the URL" in messages
    assert "./no-such-program cannot be started" in messages
    project.config("")
    eventually(lambda: not daemon.status()["problems"])


def test_unreadable_notes_are_kept_aside(project):
    project.write(".eval-banana/runs/incidents.json", "{garbage")
    project.check("shape", type="json_schema", agent="desk", schema=SCHEMA)
    daemon = project.start()
    daemon.call("submit", run=run(9))
    assert summary(daemon) == [("desk", "$.urgency: maximum", "open", 1)]
    assert "Cannot read which alerts were sent" in daemon.status()["problems"][0]["message"]
    assert (project.root / ".eval-banana/runs/incidents.json.unreadable").read_text() == "{garbage"
