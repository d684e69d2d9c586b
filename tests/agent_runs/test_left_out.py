"""What a verdict covers by default, and how it accounts for the rest."""

import gzip
import json
import os
import time

import pytest

from eb_daemon.agent_runs import store
from tests.support.rules import jsonl
from tests.support.transcripts import TRANSCRIPTS

SMALL = {"runs": "logs/*", "max": 5}
GOOD = {"output": 1, "agent": "triage"}


def judged(outcome):
    return outcome.details["subjects"], outcome.details.get("left_out"), len(outcome.warnings)


def test_finished_runs_with_one_id_are_all_judged_unless_the_rule_says_otherwise(bench):
    started = {"id": "a", "status": "running"}
    bench.write("logs/a.jsonl", jsonl(started, {"id": "a", "output": 9}, {"id": "b", "output": 9}))
    assert judged(bench.judge("numeric_range", **SMALL)) == (2, None, 0)
    bench.append("logs/a.jsonl", jsonl({"id": "a", "output": 1}))
    bench.write("logs/b.csv", "id,output\nb,1\n")
    outcome = bench.outcome()
    assert (outcome.details["failed"], judged(outcome)) == (2, (4, None, 0))
    outcome = bench.judge("numeric_range", keep_duplicates=False, **SMALL)
    assert (outcome.status, judged(outcome)) == ("passed", (2, {"replaced": 2}, 0))


@pytest.mark.parametrize("name", TRANSCRIPTS)
@pytest.mark.parametrize("keep", [False, True])
def test_nothing_of_a_whole_transcript_is_left_out_or_is_a_duplicate(bench, name, keep):
    bench.write("logs/a.jsonl", jsonl(*TRANSCRIPTS[name]))
    assert judged(bench.judge("length", runs="logs/*", min=1, keep_duplicates=keep)) == (1, None, 0)


@pytest.mark.parametrize("name", ["responses", "claude code", "claude code's session file"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_transcript_that_has_not_ended_is_counted(bench, name, encoding):
    begun = TRANSCRIPTS[name][: {"responses": 1}.get(name, 4)]
    bench.write("logs/a.jsonl", jsonl(GOOD, *begun).encode(encoding))
    assert judged(bench.judge("numeric_range", **SMALL)) == (1, {"unfinished": 1}, 1)


@pytest.mark.parametrize(
    ("wanted", "same", "others"),
    [
        ("support_triage", ["Support-Triage", "SupportTriage", "support triage"], ["support"]),
        ("v1.1", ["V1-1", "v_1_1"], ["v11"]),
        ("c++", ["C++"], ["c", "c#"]),
        ("équipe", ["Équipe", "E\u0301quipe"], ["quipe"]),
        ("支援", ["支 援"], ["支"]),
        ("a" * 60, ["-".join("A" * 60)], ["a" * 59]),
    ],
)
def test_every_spelling_of_the_agent_is_judged_and_no_other_agent(bench, wanted, same, others):
    for name in (*same, *others):
        line = jsonl({"output": 9, "agent": name, "id": "x"})
        bench.append("logs/a.jsonl", line)
        bench.write(store.file_of(name), line + ("damaged\n" if name in others else ""))
    for where in ({"runs": "logs/*"}, {}):
        outcome = bench.judge("numeric_range", agent=wanted, max=5, **where)
        assert (outcome.details["failed"], judged(outcome)) == (len(same), (len(same), None, 0))


def test_runs_that_name_no_agent_are_warned_of(bench):
    bench.write("logs/a.jsonl", jsonl(GOOD, {"output": 9}, {"output": 9}))
    outcome = bench.judge("numeric_range", agent="triage", **SMALL)
    assert judged(outcome) == (1, {"without_agent": 2}, 1)


def test_a_submitted_run_replaces_the_one_with_its_id(bench):
    bench.write(store.file_of("triage"), jsonl(*[GOOD | {"id": "a"}] * 2))
    assert judged(bench.judge("numeric_range", agent="triage", max=5)) == (1, {"replaced": 1}, 0)


CUT = jsonl(GOOD, GOOD) + '{"output": 1, "tool_calls": ["refu'


@pytest.mark.parametrize(
    ("name", "content", "where"),
    [
        ("a.jsonl", CUT, {"runs": "a.*"}),
        ("a.jsonl", CUT, {"runs": "a.*", "agent": "triage", "last": 1}),
        ("a.ndjson", CUT, {"files": "a.*"}),
        ("a.log", CUT, {"runs": "a.*"}),
        ("a.json", CUT.replace("\n", "\n "), {"runs": "a.*"}),
        ("a.jsonl", CUT.encode("utf-16"), {"runs": "a.*"}),
        ("a.jsonl.gz", gzip.compress(CUT.encode(), mtime=0), {"runs": "a.*"}),
        ("a.csv", "id,output,tool_calls\na,Done,\nb,Do", {"runs": "a.*"}),
        (store.file_of("triage"), CUT, {"agent": "triage"}),
    ],
    ids=range(9),
)
def test_a_last_line_that_is_cut_short_fails(bench, name, content, where):
    bench.write(name, content)
    outcome = bench.judge("length", min=1, **where)
    (failure,) = outcome.details["failures"]
    assert (outcome.status, failure["path"], failure["line"]) == ("failed", name, 3)
    assert not outcome.warnings and not outcome.provisional_until


@pytest.mark.parametrize(("age", "left"), [(1, 4), (6, None), (-3600, 5)])
def test_a_daemon_gives_a_cut_line_five_quiet_seconds(bench, age, left):
    now = time.time()
    os.utime(bench.write("a.jsonl", CUT), (now - age, now - age))
    bench.rule("length", runs="a.jsonl", min=1)
    outcome = bench.outcome(is_watched=True)
    if left is None:
        assert (outcome.status, outcome.provisional_until) == ("failed", None)
    else:
        assert judged(outcome) == (2, {"cut_lines": 1}, 0)
        assert now + left - 0.01 < outcome.provisional_until < time.time() + left
    bench.append("a.jsonl", 'nd"]}\n ')
    outcome = bench.outcome(is_watched=True)
    assert (judged(outcome), outcome.provisional_until) == ((3, None, 0), None)


def test_a_cut_line_of_an_older_file_drops_out_of_the_last_subjects(bench):
    old, new = (GOOD | {"finished_at": f"202{year}-01-01"} for year in (1, 2))
    bench.write("logs/new.jsonl", jsonl(new))
    bench.write("logs/old.jsonl", jsonl(old) + json.dumps(old)[:-5])
    assert bench.judge("numeric_range", last=2, **SMALL).status == "failed"
    assert bench.judge("numeric_range", last=1, **SMALL).status == "passed"


@pytest.mark.parametrize(
    "field",
    [
        *({"cost_usd": cost} for cost in ("n/a", {}, "NaN", float("nan"), float("-inf"))),
        *({"started_at": moment} for moment in (True, "yesterday", float("nan"))),
    ],
)
def test_a_cost_or_time_that_cannot_be_read_is_unknown_and_fails_no_rule(bench, field):
    bench.write("logs/a.jsonl", jsonl(GOOD, GOOD | field))
    outcome = bench.judge("numeric_range", **SMALL)
    assert (outcome.status, judged(outcome)) == ("passed", (2, {"unread_fields": 1}, 1))
    assert f"`{next(iter(field))}` at logs/a.jsonl:2" in outcome.warnings[0]


NO_REFUND = {"runs": "logs/*", "tool": "refund", "called": False}
USE = {"type": "tool_use", "id": "t", "name": "refund", "input": {}}
CALLING = {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": "{}"}}]}
BEGUN = {
    "stream": {"type": "assistant", "session_id": "s", "message": {"content": [USE]}},
    "response": {
        "object": "chat.completion",
        "choices": [{"message": CALLING, "finish_reason": "tool_calls"}],
    },
    "record": {"id": "r", "status": "running", "tool_calls": ["refund"]},
}


@pytest.mark.parametrize("name", BEGUN)
def test_only_a_forbidden_call_fails_a_run_that_has_not_finished(bench, name):
    bench.write("logs/a.jsonl", jsonl(GOOD))
    bench.write("logs/b.jsonl", jsonl(BEGUN[name]))
    outcome = bench.judge("tool_call", **NO_REFUND)
    assert (outcome.status, judged(outcome)) == ("failed", (2, None, 0))
    (failure,) = outcome.details["failures"]
    assert (failure["path"], failure["line"]) == ("logs/b.jsonl", 1)
    assert failure["message"].endswith("The run has not finished.")
    for other in ({"tool": "wipe"}, {"called": True}, {"arguments": {"amount": 5}}):
        assert judged(bench.judge("tool_call", **NO_REFUND | other)) == (1, {"unfinished": 1}, 1)


def test_a_run_that_fails_early_counts_once_when_it_is_overtaken_goes_on_and_ends(bench):
    result = {"type": "result", "subtype": "success", "result": "Done"}
    bench.write("logs/a.jsonl", jsonl(BEGUN["stream"]))
    assert bench.judge("tool_call", **NO_REFUND).details["failed"] == 1
    other = {"type": "system", "subtype": "init", "session_id": "other"}
    overtaking = [other, result | {"session_id": "other"}]
    for events in (overtaking, [BEGUN["stream"]], [result | {"session_id": "s"}]):
        bench.append("logs/a.jsonl", jsonl(*events))
        details = bench.outcome().details
        assert (details["subjects"], details["failed"]) == (2, 1)


def test_a_record_with_the_same_id_does_not_hide_a_running_runs_forbidden_call(bench):
    bench.write("logs/a.jsonl", jsonl(BEGUN["record"], BEGUN["record"]))
    bench.write("logs/b.jsonl", jsonl(GOOD | {"id": "r", "agent": None}))
    details = bench.judge("tool_call", **NO_REFUND).details
    assert (details["subjects"], details["failed"]) == (2, 1)
    assert bench.judge("tool_call", keep_duplicates=False, **NO_REFUND).status == "passed"
    bench.write("logs/b.jsonl", jsonl(BEGUN["record"] | {"status": "success", "output": 1}))
    details = bench.judge("tool_call", **NO_REFUND).details
    assert (details["subjects"], details["failed"]) == (1, 1)


def test_a_run_that_never_finishes_drops_out_of_the_last_subjects(bench):
    bench.write("logs/a.jsonl", jsonl(GOOD, BEGUN["record"], GOOD))
    assert bench.judge("tool_call", last=2, **NO_REFUND).status == "failed"
    bench.append("logs/a.jsonl", jsonl(GOOD))
    assert bench.outcome().status == "passed"
