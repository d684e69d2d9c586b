"""`get_run`, the filters of `runs`, and the verdict that `try_rule` foretells, on a real daemon."""

import json

import pytest
import yaml

from tests.support.daemon import ErrorReply
from tests.support.rules import jsonl
from tests.support.transcripts import TRANSCRIPTS

CALL = {"name": "lookup", "arguments": {"invoice": "A-17"}}


def run(id, urgency=1, **fields):
    return {"id": id, "agent": "desk", "output": {"urgency": urgency}, **fields}


@pytest.fixture
def daemon(project):
    project.write("logs/a.jsonl", "")
    project.check("range", type="numeric_range", select="urgency", min=1, max=5, runs="logs/*")
    project.check("brief", type="length", max=14, runs="logs/*")
    return project.start()


def ids(daemon, **filters):
    listed = daemon.call("runs", **filters)
    assert listed["total"] == len(listed["runs"])
    return [each["id"] for each in listed["runs"]]


def refusal(daemon, op, **arguments):
    with pytest.raises(ErrorReply) as refused:
        daemon.call(op, **arguments)
    return str(refused.value)


def test_a_run_comes_whole_by_its_id_or_its_place(project, daemon):
    record = run("long", tool_calls=[CALL] * 300) | {"output": {"urgency": 9, "a": "x" * 2800}}
    project.write("logs/a.jsonl", jsonl(run("first"), record))
    whole = daemon.call("get_run", agent="desk", run_id="long")
    assert (whole["output"], whole["tool_calls"]) == (record["output"], record["tool_calls"])
    assert [(r["check_id"], r["at"]) for r in whole["results"]] == [
        ("brief", "$"),
        ("range", "$.urgency"),
    ]
    assert daemon.call("get_run", path="logs/a.jsonl", line=2) == whole
    assert daemon.call("get_run", path=str(project.root / "logs/a.jsonl"), line=2) == whole
    assert daemon.call("get_run", run_id="long") == whole
    # With both, as after a rotation, the id decides.
    assert daemon.call("get_run", run_id="long", path="logs/a.jsonl", line=1) == whole


def test_text_stays_text_and_its_json_comes_beside_it(project, daemon):
    outputs = ['```json\n{"b": 1.0, "2": NaN}\n```', "plain", None]
    project.write("logs/a.jsonl", jsonl(*({"output": output} for output in outputs)))
    found = [daemon.call("get_run", path="logs/a.jsonl", line=line) for line in (1, 2, 3)]
    assert [each["output"] for each in found] == outputs
    assert [each["output_json"] for each in found] == ['{"b":1.0,"2":NaN}', None, None]


@pytest.mark.parametrize("indent", [None, 2])
def test_each_failure_in_a_json_list_leads_to_its_own_run(project, daemon, indent):
    records = [{"output": {"urgency": urgency}} for urgency in (7, 1, 8, 9)]
    project.write("logs/list.json", json.dumps(records, indent=indent))
    failures = daemon.verdict("range")["details"]["failures"]
    for places, urgencies in ((failures, [7, 8, 9]), (daemon.call("runs")["runs"], [9, 8, 1, 7])):
        wanted = [{k: p[k] for k in ("path", "line", "index") if k in p} for p in places]
        assert [daemon.call("get_run", **w)["output"]["urgency"] for w in wanted] == urgencies


def test_every_listed_transcript_can_be_got_and_searched_for(project, daemon):
    for name, transcript in TRANSCRIPTS.items():
        project.write(f"logs/{name}.json", json.dumps(transcript))
    listed = daemon.call("runs")["runs"]
    assert len(listed) >= len(TRANSCRIPTS)
    for each in listed:
        place = {key: each[key] for key in ("path", "line", "index") if key in each}
        whole = daemon.call("get_run", **place)
        assert [call["name"] for call in whole["tool_calls"]] == each["tool_calls"]
        if each["id"]:
            assert (
                daemon.call("get_run", agent=each["agent"], run_id=each["id"])["id"] == each["id"]
            )
            assert each["id"] in ids(daemon, search=each["id"])


def test_what_is_no_run_is_refused_with_the_cause(project, daemon):
    project.write("logs/a.jsonl", jsonl(run("a"), run("a", agent="other")) + "oops\n")
    project.write("private.jsonl", jsonl(run("secret")))
    for arguments, words in [
        ({}, "bad_request: `get_run` takes"),
        ({"path": "logs/a.jsonl"}, "bad_request: `get_run` takes"),
        ({"run_id": "a"}, 'bad_request: The agents "desk", "other" each have'),
        ({"agent": "desk", "run_id": "b"}, 'unknown_run: No run of the agent "desk" has the id'),
        ({"path": "logs/a.jsonl", "line": 3}, "unknown_run: logs/a.jsonl:3 is no run. The line"),
        ({"path": "logs/a.jsonl", "line": 4}, "unknown_run: No run at logs/a.jsonl:4."),
        ({"path": "private.jsonl", "line": 1}, "no rule names that file"),
    ]:
        assert words in refusal(daemon, "get_run", **arguments)
    assert "Did you mean `range`?" in refusal(daemon, "runs", check="rnage")
    assert "No incident has the id 'x'" in refusal(daemon, "runs", incident="x")


def test_filters_narrow_the_list_alone_and_together(project, daemon):
    records = [
        run("replaced", 7, status="running"),
        run("high", 7),
        run("huge", 700, status="timeout"),
        run("word", "high", status="error"),
        run("theirs", 8, agent="other"),
        run("replaced", 2, status="error"),
        run("nameless", agent=None),
    ]
    project.write("logs/a.jsonl", jsonl(*records))
    assert ids(daemon, check="range") == ["theirs", "word", "huge", "high"]
    assert ids(daemon, check="brief") == ["word", "huge"]
    assert ids(daemon, status="error") == ["replaced", "word"]
    assert ids(daemon, status="success", agent="desk") == ["high"]
    assert ids(daemon, status="error", badge="passed") == ["replaced"]
    assert ids(daemon, search="HIGH") == ["word", "high"]
    assert ids(daemon, search="high", check="brief", status="error") == ["word"]
    assert ids(daemon, agent="") == ["nameless"]

    incidents = daemon.call("incidents")["incidents"]
    members = [ids(daemon, incident=each["id"]) for each in incidents]
    assert list(map(len, members)) == [each["count"] for each in incidents]
    assert sorted(members) == [["huge", "high"], ["theirs"], ["word"], ["word", "huge"]]

    (desk,) = daemon.call("stats", agent="desk")["agents"]
    assert desk["statuses"] == [{"status": "error", "runs": 2}, {"status": "timeout", "runs": 1}]
    assert (desk["errored"], desk["submitted"]) == (3, 0)
    assert desk["sources"] == [{"glob": "logs/*", "run_at": None}]


def test_search_reads_values_as_people_type_them_and_follows_the_file(project, daemon):
    filler = [run(f"n{number}") for number in range(600)]
    special = [
        run("accent", 'Say "STRASSE" à côté'),
        run("late") | {"output": "x" * 3000 + "needle"},
        run("call", tool_calls=[{"name": "refund", "arguments": '{"to": "Zo\\u00eb"}'}]),
    ]
    log = project.write("logs/a.jsonl", jsonl(*filler, *special))
    for text, found in {
        '"straße" À': ["accent"],
        "needle": ["late"],
        "zoë": ["call"],
        "refund": ["call"],
        "n599": ["n599"],
        "output": [],
        "desk": [],
    }.items():
        assert ids(daemon, search=text) == found
    with log.open("a") as file:
        file.write(jsonl(run("needle-2")))
    assert ids(daemon, search="needle") == ["needle-2", "late"]
    project.write("logs/a.jsonl", jsonl(run("needle-3"), *filler))
    assert ids(daemon, search="needle") == ["needle-3"]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"runs": "logs/*"}, "failed"),
        ({"runs": "logs/*", "last": 200}, "passed"),
        ({"runs": "logs/*", "min_pass_rate": 0.9}, "passed"),
        ({"runs": "nowhere/*"}, "failed"),
        ({"agent": "Desk"}, "failed"),
        ({"agent": "dsek"}, "failed"),
    ],
)
def test_a_trial_foretells_the_verdict(project, daemon, fields, status):
    records = [run("old", 9), *(run(f"r{number}") for number in range(200))]
    project.write("logs/a.jsonl", jsonl(*records))
    daemon.call("submit", runs=records[:6])
    rule = {"type": "regex", "pattern": "9", "must_match": False, **fields}
    text = yaml.safe_dump({"schema_version": 1, "id": "new", "description": "New.", **rule})
    trial = daemon.call("try_rule", yaml=text, verdict=True)
    project.write("eval_checks/new.yaml", text)
    verdict = daemon.verdict("new")
    assert (trial["status"], trial["reason"]) == (status, verdict["reason"])
    assert verdict["status"] == status
    assert trial["failures"] == verdict["details"]["failures"]


def test_runs_of_separate_rules_do_not_replace_each_other(project):
    for name in ("tools", "other"):
        project.write(f"{name}.csv", "id,output,tool_calls\n1,a,refund\n2,b,refund\n")
        project.check(name, type="tool_call", tool="refund", called=False, runs=f"{name}.csv")
    daemon = project.start()
    for name in ("tools", "other"):
        assert ids(daemon, check=name) == ["2", "1"]
        assert daemon.call("get_run", run_id="1", path=f"{name}.csv", line=2)["badge"] == "failed"
    assert sorted(ids(daemon)) == ["1", "1", "2", "2"]
    (stats,) = daemon.call("stats")["agents"]
    assert [check["failed"] for check in stats["checks"]] == [2, 2]


def test_a_run_that_is_also_submitted_is_listed_once_and_still_as_a_failure(project, daemon):
    text = jsonl(run("a", urgency=9, finished_at="2020-01-01T00:00:00Z"))
    project.write("logs/a.jsonl", text)
    daemon.call("submit", text=text.replace("2020", "2021"))
    assert ids(daemon) == ids(daemon, check="range") == ["a"]
