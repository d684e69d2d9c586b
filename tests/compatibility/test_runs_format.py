"""Runs that were stored in format 1 are their owner's data, so every later release must read them.

Never make `runs_format_1/` anew. It has each kind of file and line, one alert that was sent and one
that is still to send. A new format gets a folder and a test of its own.
"""

import json
import shutil
from operator import itemgetter
from pathlib import Path

import pytest

from tests.support.daemon import eventually

STORE = Path(__file__).parent / "runs_format_1"
FOLDER = ".eval-banana/runs"
TRIAGE, CHAT = f"{FOLDER}/triage-0f916789d300.jsonl", f"{FOLDER}/chat-31e06f7d89fe.jsonl"
TEAM, UNNAMED = f"{FOLDER}/quipe-1-7aa93111dc18.jsonl", f"{FOLDER}/unnamed.jsonl"
RUNS = [
    (CHAT, 1, "run-18953f6e921c1654", "chat", "success", "unchecked", None, "Grüß dich"),
    (CHAT, 2, "thread-1", "chat", "error", "unchecked", None, ""),
    (TEAM, 1, "run-5", "Équipe 支援/1", "success", "unchecked", None, '{"severity":1}'),
    (TRIAGE, 2, "run-2", "triage", "success", "failed", 0, '{"severity":9}'),
    (TRIAGE, 3, "run-3", "triage", "running", "unchecked", None, '{"severity":1}'),
    (TRIAGE, 4, "run-1", "triage", "success", "passed", 1, '{"severity":3}'),  # Replaces line 1.
    (TRIAGE, 5, "run-4", "triage", "success", "failed", 0, '{"severity":0}'),
    (UNNAMED, 1, "run-6", None, "success", "unchecked", None, '{"severity":NaN}'),
]


@pytest.fixture
def daemon(project):
    project.config('[alerts]\ncommand = ["sh", "alert.sh"]\n')
    project.write("alert.sh", "cat >> ../alerts.jsonl\n")
    rule = {"type": "numeric_range", "select": "severity", "min": 1, "max": 5}
    project.check("severity", agent="triage", last=10, **rule)
    shutil.copytree(STORE, project.root / FOLDER)
    return project.start()


def stored_line(path, line):
    return json.loads((STORE / Path(path).name).read_bytes().splitlines()[line - 1])


def test_every_run_comes_out_whole(daemon):
    listed = daemon.call("runs")
    row = itemgetter("path", "line", "id", "agent", "status", "badge", "score", "output")
    assert (sorted(map(row, listed["runs"])), listed["total"]) == (RUNS, len(RUNS))
    for run in listed["runs"]:
        stored = stored_line(run["path"], run["line"])
        for field in "cost_usd", "started_at", "finished_at", "submitted_at":
            assert run[field] == stored.get(field)
        whole = daemon.call("get_run", path=run["path"], line=run["line"])
        assert whole["tool_calls"] == stored.get("tool_calls", [])
        assert (whole["output_json"] or whole["output"]) == run["output"]
    for agent, newest_first in {
        "triage": ["run-4", "run-1", "run-3", "run-2"],
        "chat": ["thread-1", "run-18953f6e921c1654"],
        "Équipe 支援/1": ["run-5"],
    }.items():
        assert [run["id"] for run in daemon.call("runs", agent=agent)["runs"]] == newest_first


def test_rules_and_statistics_count_each_finished_run_once(daemon):
    status = daemon.status()
    [verdict] = status["checks"]
    assert (verdict["state"], verdict["status"], status["problems"]) == ("current", "failed", [])
    assert verdict["reason"] == "2 of 3 subjects failed: run-2: $.severity: expected 1-5, got 9."
    failures = map(itemgetter("subject", "path", "line", "got"), verdict["details"]["failures"])
    assert list(failures) == [("run-2", TRIAGE, 2, 9), ("run-4", TRIAGE, 5, 0)]
    [stats] = daemon.call("stats", agent="triage")["agents"]
    counts = itemgetter("runs", "running", "passed", "failed", "successful_runs", "total_cost_usd")
    assert counts(stats) == (3, 1, 1, 2, 1, 0.75)


def test_incidents_are_kept_and_only_the_unsent_alert_is_sent(project, daemon):
    stored = json.loads((STORE / "incidents.json").read_text())["incidents"]
    unsent, sent = (stored[name]["incident"] for name in ("6414fb4a38cd", "bffde541a652"))
    daemon.status()
    assert daemon.call("incidents")["incidents"] == [unsent, sent]
    ledger = project.root / FOLDER / "incidents.json"
    eventually(lambda: not json.loads(ledger.read_text())["outbox"])
    alerts = (project.root.parent / "alerts.jsonl").read_text().splitlines()
    assert list(map(json.loads, alerts)) == [unsent]


def test_the_store_is_added_to_and_never_rewritten(project, daemon):
    known = stored_line(TRIAGE, 5)
    del known["submitted_at"], known["store_format"]
    new = {"id": "new", "agent": "triage", "output": {"severity": 1}}
    runs = daemon.call("submit", runs=[known, new])["runs"]
    assert [(run["stored"], run["line"]) for run in runs] == [("already", 5), ("new", 6)]
    for old in STORE.glob("*.jsonl*"):
        now = (project.root / FOLDER / old.name).read_bytes()
        assert now.startswith(old.read_bytes())
        assert now.removeprefix(old.read_bytes()).count(b"\n") == TRIAGE.endswith(old.name)
