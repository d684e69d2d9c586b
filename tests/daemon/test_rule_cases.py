"""A rule's subjects answer the requests about cases."""

import pytest

from tests.support.daemon import ErrorReply
from tests.support.rules import jsonl


def run(id, output="yes", **fields):
    return {"id": id, "output": output, **fields}


def listed(daemon, **arguments):
    return [(name, case["status"]) for name, case in daemon.cases("rule", **arguments).items()]


def test_every_subject_has_an_id_of_its_own_that_finds_it(project):
    long = "x" * 300
    runs = [run("a"), run("b", "no"), run("a", "no"), run("a", agent="other"), {"output": "yes"}]
    project.write("logs/a@1.jsonl", jsonl(*runs, run(long)) + "not json\n")
    project.write("logs/b.json", '[{"output": "yes"}, {"output": "no"}, {"id": "b", "output": 1}]')
    project.check("rule", type="regex", runs="logs/*", pattern="yes")
    daemon = project.start()
    expected = [
        *(("b", "failed"), ("a@logs/a@1.jsonl:3", "failed"), ("logs/a@1.jsonl:7", "failed")),
        *(("logs/b.json:1#2", "failed"), ("b@logs/b.json:1#3", "failed")),
        *(("a", "passed"), ("a@logs/a@1.jsonl:4", "passed"), ("logs/a@1.jsonl:5", "passed")),
        *((f"{long[:199]}…@logs/a@1.jsonl:6", "passed"), ("logs/b.json:1", "passed")),
    ]
    assert listed(daemon) == expected
    counts = daemon.verdict("rule")["cases"]
    assert (counts["total"], counts["passed"], counts["failed"]) == (10, 5, 5)
    for case in expected:
        assert listed(daemon, case=case[0]) == [case]
    assert listed(daemon, offset=4, limit=2) == expected[4:6]
    assert listed(daemon, status="passed", offset=3) == expected[8:]
    assert listed(daemon, status=["pending", "error"]) == []
    assert listed(daemon, search="B.JSON", status="failed") == expected[3:5]
    assert listed(daemon, search="logs/a@1.jsonl:5") == [expected[7]]

    with (project.root / "logs/a@1.jsonl").open("a") as log:
        log.write(jsonl(run("b"), run("c")))
    assert set(listed(daemon)) - set(expected) == {
        ("b@logs/a@1.jsonl:8", "passed"),
        ("c", "passed"),
    }


def test_requests_take_a_subject_and_refuse_one_that_is_not_there(project):
    project.write("runs.jsonl", jsonl(run("old"), run("a", "no"), run("b")))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes", last=2)
    daemon = project.start()
    reason = daemon.cases("rule")["a"]["reason"]
    assert listed(daemon, search=reason[:12]) == [("a", "failed")]
    output = daemon.call("output", check="rule", case="a")
    assert (output["case"], output["stdout"], output["stderr"]) == ("a", "no", reason)
    assert daemon.call("explain", check="rule", case="b")["case"] == "b"
    assert (
        daemon.call("run", checks=["rule"], case="b")["checks"][0]["cause"]["kind"] == "requested"
    )
    assert daemon.call("cancel", checks=["rule"], case="b") == {"cancelled": []}
    for op in ("run", "plan", "cancel", "explain", "output"):
        for case in ("old", "runs.jsonl:2", "runs.jsonl", ""):
            with pytest.raises(ErrorReply) as refusal:
                daemon.call(op, check="rule", checks=["rule"], case=case)
            assert refusal.value.code == "unknown_case"


def test_files_are_known_by_path_and_a_stale_rules_subjects_are_stale(project):
    project.write("out/a.txt", "yes")
    project.write("out/b.txt", "no")
    project.check("rule", type="regex", files="out/*", pattern="yes", trigger="manual")
    daemon = project.start()
    daemon.call("run", checks=["rule"])
    assert listed(daemon) == [("out/b.txt", "failed"), ("out/a.txt", "passed")]
    assert listed(daemon, case="out/a.txt") == [("out/a.txt", "passed")]
    project.write("out/b.txt", "yes")
    counts = daemon.verdict("rule")["cases"]
    assert (counts["stale"], counts["passed"], counts["failed"]) == (2, 0, 0)
    assert [case["state"] for case in daemon.cases("rule", status="stale").values()] == [
        "stale"
    ] * 2


def test_a_run_that_fails_before_it_ends_is_a_case(project):
    calls = [{"name": "rm", "arguments": {}}]
    project.write(
        "runs.jsonl", jsonl(run("a", tool_calls=[]), run("b", status="running", tool_calls=calls))
    )
    project.check("rule", type="tool_call", runs="runs.jsonl", tool="rm", called=False)
    daemon = project.start()
    assert listed(daemon) == [("b", "failed"), ("a", "passed")]
    assert listed(daemon, offset=1) == [("a", "passed")]
    assert "not finished" in daemon.call("output", check="rule", case="b")["stderr"]


def test_secrets_are_masked_in_subjects(project):
    secret = project.env["SOME_API_KEY"] = "sk-4f9a1c77e2b04d58a6c3"
    project.write("runs.jsonl", jsonl(run("a", secret), run(f"b-{secret}")))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")
    daemon = project.start()
    assert len(cases := daemon.cases("rule")) == 2
    report = (project.root / ".eval-banana/results/live/report.json").read_text()
    assert secret not in f"{cases}{daemon.call('output', check='rule', case='a')}{report}"
