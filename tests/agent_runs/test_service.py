"""`submit`, `runs`, `stats` and `try_rule`, on a real daemon."""

import json

import pytest

from tests.support.confinement import start_with_file_size_limit
from tests.support.daemon import ErrorReply
from tests.support.processes import started_with
from tests.support.rules import jsonl
from tests.support.transcripts import TRANSCRIPTS


def run(id, urgency=1, **fields):
    return {"id": id, "agent": "desk", "output": {"urgency": urgency}, **fields}


def add_rules(project, **where):
    where = where or {"agent": "desk"}
    project.check("range", type="numeric_range", select="urgency", min=1, max=5, **where)
    project.check("brief", type="length", max=13, **where)


@pytest.fixture
def daemon(project):
    add_rules(project)
    return project.start()


def store(project):
    (path,) = (project.root / ".eval-banana/runs").glob("*.jsonl")
    return path


def stored_ids(project):
    return [json.loads(line)["id"] for line in store(project).read_bytes().splitlines()]


def test_submit_gives_every_rules_result_and_the_verdicts_follow(daemon):
    status = daemon.status()
    assert not status["run_passed"] and not status["problems"]
    runs = [run("a"), run("b", 70), run("c", status="running"), run("d", agent="other")]
    good, bad, running, other = daemon.call("submit", runs=runs)["runs"]
    assert [(r["badge"], r["score"]) for r in (good, bad, running, other)] == [
        ("passed", 1),
        ("failed", 0),
        ("unchecked", None),
        ("unchecked", None),
    ]
    assert [(r["check_id"], r["status"], r["expected"], r["got"]) for r in bad["results"]] == [
        ("brief", "failed", "<= 13", 14),
        ("range", "failed", "1-5", 70),
    ]
    verdict = daemon.verdict("range")
    assert (verdict["status"], verdict["details"]["subjects"]) == ("failed", 2)
    assert not daemon.status()["problems"]


def test_an_old_failure_counts_until_the_rule_has_last_and_its_incident_resolves(project, daemon):
    daemon.call("submit", runs=[run("bad", 7), *(run(f"r{n}") for n in range(4))])
    assert "`last`" not in daemon.verdict("range")["reason"]
    daemon.call("submit", run=run("fifth"))
    verdict = daemon.verdict("range")
    assert verdict["status"] == "failed"
    assert "bad: " in verdict["reason"] and "Set `last`" in verdict["reason"]
    assert [each["state"] for each in daemon.call("incidents")["incidents"]] == ["resolved"]
    add_rules(project, agent="desk", last=5)
    assert daemon.verdict("range")["status"] == "passed"


def test_the_spellings_of_an_agent_are_one_agent_in_every_operation(daemon):
    (reply,) = daemon.call("submit", run=run("bad", 7, agent="De-sk"))["runs"]
    assert reply["badge"] == "failed"
    (incident,) = daemon.call("incidents", agent="DESK", state="open")["incidents"]
    daemon.call("submit", runs=[run(f"r{n}") for n in range(5)])
    assert daemon.call("incidents")["incidents"] == [incident | {"state": "resolved"}]
    assert daemon.call("runs", agent="DESK")["total"] == 6
    assert daemon.call("runs", incident=incident["id"])["total"] == 1
    assert daemon.call("get_run", agent="desk", run_id="bad")["agent"] == "De-sk"
    (stats,) = daemon.call("stats", agent="DESK")["agents"]
    assert (stats["runs"], stats["failed"]) == (6, 1)


def test_a_cut_line_fails_by_itself_and_its_provisional_pass_is_never_reused(project):
    project.check("whole", type="length", runs="a.jsonl", min=1)
    log = project.write("a.jsonl", jsonl(run("a")))
    daemon = project.start()
    assert daemon.verdict("whole")["status"] == "passed"
    with log.open("a") as file:
        file.write('{"output": ')
    assert daemon.verdict("whole")["details"]["left_out"] == {"cut_lines": 1}
    daemon.stop()
    assert project.cli("eb", "run", "--cached").returncode == 1
    daemon = project.start()
    with log.open("a") as file:
        file.write('"more')
    assert daemon.verdict("whole")["status"] == "passed"
    with daemon.subscribe() as events:
        events.until_verdict("whole", status="failed", state="current")


def test_submitting_twice_is_harmless(project, daemon):
    timed = {"agent": "desk", "output": 1, "finished_at": "2026-03-01T10:00:00Z"}
    runs = [run("a", status="running"), run("a"), run("b"), timed]
    first = daemon.call("submit", runs=runs)["runs"]
    assert [r["id"] for r in daemon.call("submit", runs=runs)["runs"]] == [r["id"] for r in first]
    assert len(stored_ids(project)) == 3
    daemon.call("submit", run=run("a", 7))
    assert [(r["id"], r["badge"]) for r in daemon.call("runs")["runs"]][::2] == [
        ("a", "failed"),
        ("b", "passed"),
    ]


def test_equal_outputs_without_an_id_or_a_time_are_separate_runs(daemon):
    bare = {"agent": "desk", "output": {"urgency": 1}}
    daemon.call("submit", runs=[bare, bare])
    daemon.call("submit", run=bare)
    assert daemon.call("runs")["total"] == 3


def test_an_acknowledged_run_survives_a_kill_with_all_its_fields(project, daemon):
    daemon.call("submit", run=run("a", prompt="v2", note="a\u2028b"))
    daemon.kill()
    (record,) = map(json.loads, store(project).read_bytes().splitlines())
    assert record.pop("submitted_at")
    assert record == run("a", prompt="v2", note="a\u2028b", store_format=1)
    assert project.cli("eb", "run").returncode == 0
    assert project.start().call("runs")["runs"][0]["id"] == "a"


def test_a_store_in_format_1_opens(project):
    add_rules(project)
    line = (
        '{"id":"a","agent":"desk","output":{"urgency":7},"submitted_at":"2026-01-05T10:00:00.000Z"'
    )
    project.write(".eval-banana/runs/desk-49be417ad740.jsonl", line + ',"store_format":1}\n')
    assert project.start().verdict("range")["details"]["got"] == 7


def test_an_agents_name_is_never_a_path(project, daemon):
    names = ["*", "../../escape", "/", "Desk", "desk", "é" * 500]
    daemon.call("submit", runs=[run("a", agent=name) for name in names] + [{"output": 1}])
    assert len(list((project.root / ".eval-banana/runs").glob("*.jsonl"))) == 7
    names.remove("desk")
    *named, unnamed = (each["agent"] for each in daemon.call("stats")["agents"])
    assert ([name.replace("desk", "Desk") for name in named], unnamed) == (names, None)
    assert daemon.verdict("range")["details"]["subjects"] == 2


def test_a_torn_tail_harms_no_later_record(project, daemon):
    daemon.call("submit", run=run("a"))
    with open(store(project), "ab") as file:
        file.write(b'{"id":"torn","agent":"desk","outp')
    assert daemon.call("submit", run=run("b"))["runs"][0]["badge"] == "passed"
    assert stored_ids(project) == ["a", "b"]
    assert daemon.verdict("range")["status"] == "passed"
    assert b'"torn"' in store(project).with_suffix(".jsonl.torn").read_bytes()
    store(project).write_bytes(store(project).read_bytes().rstrip())
    daemon.call("submit", run=run("c"))
    assert stored_ids(project) == ["a", "b", "c"]


def test_a_full_disk_fails_submit_clearly_and_stores_none_of_the_request(project):
    add_rules(project)
    daemon = start_with_file_size_limit(project, 1 << 20)
    daemon.call("submit", run=run("a"))
    before = store(project).read_bytes()
    with pytest.raises(ErrorReply, match=r"Cannot write to \.eval-banana/runs: File too large"):
        daemon.call("submit", runs=[run("b"), run("c", agent="other", log="x" * (2 << 20))])
    sizes = [path.stat().st_size for path in (project.root / ".eval-banana/runs").glob("*.jsonl")]
    assert sorted(sizes) == [0, len(before)]
    assert daemon.call("submit", run=run("d"))["runs"][0]["badge"] == "passed"
    assert daemon.call("runs")["total"] == 2


def test_a_bad_submission_is_refused_whole_and_names_the_run(project, daemon):
    deep = json.loads("[" * 201 + "]" * 201)
    for arguments, words in [
        ({}, "exactly one of"),
        ({"run": run("a"), "runs": []}, "exactly one of"),
        ({"runs": [run("a"), {"agent": "desk"}]}, "Run 2: .* no `output`"),
        ({"run": "text"}, "not an object"),
        ({"run": run("a", tool_calls=True)}, "`tool_calls`"),
        ({"run": run("a", output=deep)}, "200 deep"),
        ({"run": run("a" * 1001)}, "1000 characters"),
        ({"text": jsonl(run("a")) + '{"output":\n' + jsonl(run("b")), "first_line": 11}, "Line 12"),
    ]:
        with pytest.raises(ErrorReply, match=f"bad_request: .*{words}"):
            daemon.call("submit", **arguments)
    assert not (project.root / ".eval-banana/runs").exists()


def test_replies_are_strict_json_whatever_the_output(daemon):
    line = daemon.connect()
    line.socket.sendall(b'{"op":"submit","run":{"agent":"desk","output":{"urgency":1e999}}}\n')
    assert line.receive()["result"]["runs"][0]["results"][1]["got"] == "Infinity"
    (judged,) = daemon.call("submit", text=jsonl(run("a", float("nan"))))["runs"]
    assert (judged["output"], judged["results"][1]["got"]) == ('{"urgency":NaN}', "NaN")


def test_transcripts_are_submitted_as_runs_of_the_named_agent(project):
    project.check("tracks", type="tool_call", agent="desk", tool="track_parcel")
    daemon = project.start()
    for values in TRANSCRIPTS.values():
        (judged,) = daemon.call("submit", runs=values, agent="desk")["runs"]
        assert (judged["agent"], judged["badge"]) == ("desk", "passed")
    turns = daemon.call("submit", runs=TRANSCRIPTS["codex"] * 2, agent="desk")["runs"]
    assert [(t["id"][:2], t["stored"]) for t in turns] == [("t", "already"), ("t#", "new")]


def test_the_reply_says_whether_a_run_is_new_was_known_or_replaced_another(daemon):
    def fates(*runs):
        return [each["stored"] for each in daemon.call("submit", runs=runs)["runs"]]

    assert fates(run("a"), run("b")) == ["new", "new"]
    assert fates(run("a"), run("b", 2), run("c")) == ["already", "replaced", "new"]
    assert fates(run("d", 7), run("d")) == ["replaced"]


@pytest.mark.parametrize("name", ["claude code", "codex"])
def test_turns_of_one_session_stay_apart_however_they_are_submitted(daemon, name):
    def submit(*turns):
        runs = daemon.call("submit", text="".join(turns))["runs"]
        return [(each["stored"], each["status"]) for each in runs]

    one = jsonl(*TRANSCRIPTS[name])
    two, three = (one.replace("shipping", team) for team in ("sales", "legal"))
    new, known = ("new", "success"), ("already", "success")
    assert submit(one) + submit(two) + submit(two) == [new, new, known]
    assert submit(one, two, three) == [known, known, new]
    assert submit(three) == [known]
    four = one.replace("P-9", "P-4")
    assert submit("".join(four.splitlines(True)[:-1])) == [("new", "error")]
    assert submit(four) == [("replaced", "success")]
    (stats,) = daemon.call("stats")["agents"]
    assert (stats["runs"], stats["total_cost_usd"]) == (4, 1 if name == "claude code" else 0)


def test_a_turn_is_known_again_whether_or_not_the_turns_before_it_come_along(daemon):
    one = jsonl(*TRANSCRIPTS["claude code"])
    two = one.replace("0.25", "0.75")
    runs = daemon.call("submit", text=one + two)["runs"] + daemon.call("submit", text=two)["runs"]
    assert [each["stored"] for each in runs] == ["new", "new", "already"]
    assert daemon.call("stats")["agents"][0]["total_cost_usd"] == 0.75


def test_runs_and_stats_cover_nested_runs_and_kept_duplicates(project, daemon):
    project.check("kept", type="length", runs="a.jsonl", run_at="it", keep_duplicates=True, min=1)
    project.write("a.jsonl", jsonl(*[{"it": run("a", cost_usd=1)}] * 2))
    assert [each["badge"] for each in daemon.call("runs")["runs"]] == ["passed"] * 2
    assert daemon.call("stats")["agents"][0]["total_cost_usd"] == 2


def test_runs_from_both_sources_are_listed_newest_first(project, daemon):
    def at(minute):
        return {"finished_at": f"2026-03-01T10:0{minute}:00Z"}

    project.check("logged", type="length", runs="logs/*.jsonl", max=13)
    project.write("logs/a.jsonl", jsonl(run("one", **at(1)), run("three", 70, **at(3))) + "oops\n")
    daemon.call("submit", runs=[run("two", 7, **at(2)), run("four", agent="other", **at(4))])

    def ids(**arguments):
        result = daemon.call("runs", **arguments)
        return [listed["id"] for listed in result["runs"]], result["total"]

    assert ids() == (["four", "three", "two", "one"], 4)
    assert ids(offset=1, limit=2) == (["three", "two"], 4)
    assert ids(agent="desk", badge="failed", limit=1) == (["three"], 2)
    assert ids(badge="unchecked") == (["four"], 1)
    three = daemon.call("runs", offset=1)["runs"][0]
    assert (three["path"], three["line"], three["output"]) == ("logs/a.jsonl", 2, '{"urgency":70}')
    assert [result["check_id"] for result in three["results"]] == ["logged"]


def test_stats_cover_all_runs_whatever_the_rules_last(project):
    add_rules(project, runs="log.jsonl", last=1, keep_duplicates=False)
    runs = [run("a"), run("b", 7), run("c", 70), run("d", status="error"), run("e"), run("f")]
    runs += [run("g", status="running"), run("a"), run("h", 7, agent="other")]
    project.write("log.jsonl", jsonl(*(each | {"cost_usd": 0.1} for each in runs)))
    daemon = project.start()
    desk, other = daemon.call("stats")["agents"]
    assert (desk["runs"], desk["running"], desk["successful_runs"]) == (6, 1, 3)
    assert (desk["total_cost_usd"], desk["cost_per_successful_run_usd"]) == (0.6, 0.2)
    assert [(s["score"], s["runs"]) for s in desk["score_distribution"]] == [
        (0, 1),
        (0.5, 1),
        (1, 4),
    ]
    assert [(c["check_id"], c["passed"], c["failed"]) for c in desk["checks"]] == [
        ("brief", 5, 1),
        ("range", 4, 2),
    ]
    assert [(b["runs"], b["passed"], b["from"]) for b in desk["series"]] == [
        (3, 1, None),
        (3, 3, None),
    ]
    assert other["cost_per_successful_run_usd"] is None
    assert daemon.call("stats", agent="other")["agents"] == [other]


def test_a_run_that_stalls_a_rule_is_stored_and_is_not_called_passed(project, daemon):
    project.check("runaway", type="regex", agent="slow", pattern="^(a+)+$", trigger="manual")
    runs = [run("bait", agent="slow", output="a" * 80 + "!"), run("fine", agent="slow", output="a")]
    bait, fine = daemon.call("submit", runs=runs)["runs"]
    assert (bait["badge"], bait["results"][0]["status"]) == ("unchecked", "error")
    assert fine["badge"] == "passed"
    assert daemon.call("stats", agent="slow")["agents"][0]["successful_runs"] == 1


def test_try_rule_judges_the_newest_runs_and_saves_nothing(project, daemon):
    daemon.call("submit", runs=[run(f"r{n}", n) for n in range(10)])

    def trial(fields, id="new", **arguments):
        text = f"schema_version: 1\nid: {id}\ndescription: New.\n{fields}"
        return daemon.call("try_rule", yaml=text, **arguments)

    rule = "type: numeric_range\nagent: desk\nselect: urgency\nmax: 8\n"
    result = trial(rule, limit=7)
    assert (result["check_id"], result["subjects"], result["passed"]) == ("new", 7, 6)
    assert ([f["subject"] for f in result["failures"]], result["problems"]) == (["r9"], [])
    loaded = trial(rule, limit=0)
    assert (loaded["subjects"], loaded["files_digest"]) == (0, result["files_digest"])
    for result, line, words in [
        (trial(rule, id="range"), 2, "is taken by eval_checks/range.yaml"),
        (trial(rule + "min: 9\n"), 8, "above `max`"),
        (trial("type: deterministic\nscript: pass\n"), 4, "Unknown type"),
        (trial("type: regex\nagent: desk\npattern: '(.*.*.*.*)*!'\n"), None, "could not judge"),
    ]:
        (problem,) = result["problems"]
        assert (problem["severity"], problem["line"], result["subjects"]) == ("error", line, 0)
        assert words in problem["message"]
    assert len(daemon.status()["checks"]) == 2


def test_a_rule_follows_the_projects_time_limit(project):
    project.write("a.txt", "fine")
    project.check("rule", type="regex", files="a.txt", pattern="fine")
    daemon = project.start()
    assert daemon.verdict("rule")["status"] == "passed"
    project.config("[daemon]\ntimeout_seconds = 1e-9\n")
    assert daemon.verdict("rule")["reason"] == "The rule timed out after 1e-09 s."
    project.config("[daemon]\ntimeout_seconds = 60\n")
    assert daemon.verdict("rule")["status"] == "passed"


def test_a_project_without_rules_or_runs_gets_no_worker(project):
    daemon = project.start()
    assert daemon.call("runs") == {"runs": [], "total": 0}
    assert daemon.call("stats") == {"agents": []}
    assert daemon.call("incidents") == {"incidents": []}
    assert not started_with(daemon.process, "-m")


def test_a_verdict_follows_a_referenced_schema(project):
    project.write("out.json", "7")
    project.write("eval_checks/limit.json", '{"maximum": 5}')
    project.check("shape", type="json_schema", files="out.json", schema={"$ref": "limit.json"})
    daemon = project.start()
    assert daemon.verdict("shape")["status"] == "failed"
    project.write("eval_checks/limit.json", '{"maximum": 9}')
    assert daemon.verdict("shape")["status"] == "passed"


@pytest.mark.parametrize("name", ["claude code", "codex"])
def test_a_turn_with_a_running_total_of_tokens_is_known_again_on_its_own(daemon, name):
    def turn(tokens):
        *events, end = TRANSCRIPTS[name]
        usage = {"input_tokens": tokens, "output_tokens": 1}
        figures = {"usage": usage} if name == "codex" else {"modelUsage": {"m": usage}}
        return jsonl(*events, end | figures)

    runs = [daemon.call("submit", text=text)["runs"] for text in (turn(5) + turn(20), turn(20))]
    assert [each["stored"] for each in runs[0] + runs[1]] == ["new", "new", "already"]
