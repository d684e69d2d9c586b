"""Which subjects a rule finds in files, as they are really written and as they change."""

import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.rules import jsonl

SMALL = {"runs": "logs/*", "max": 5}


def run(output, id=None, **fields):
    return {"output": output, **({"id": id} if id else {}), **fields}


def at(second):
    return f"2026-03-01T10:00:{second:02}Z"


def counts(outcome):
    return outcome.details["passed"], outcome.details["failed"]


def places(outcome):
    return [(location.path, location.line) for location in outcome.locations]


def test_details_list_the_first_twenty_failures_each_with_a_location(bench):
    bench.write("logs/a.jsonl", jsonl(run(1), *(run(9, f"r{n}") for n in range(25))))
    outcome = bench.judge("numeric_range", **SMALL)
    assert (outcome.status, counts(outcome)) == ("failed", (1, 25))
    assert outcome.reason == "25 of 26 subjects failed: r0: Expected <= 5, got 9."
    assert places(outcome) == [("logs/a.jsonl", line) for line in range(2, 22)]
    assert "expected" not in outcome.details


def test_a_single_failure_is_also_at_the_top_of_details(bench):
    bench.write("note.txt", "x" * 47)
    details = bench.judge("length", files="note.txt", min=100, max=500).details
    assert (details["expected"], details["got"]) == ("100-500", 47)
    assert details["failures"][0]["subject"] == "note.txt"


@pytest.mark.parametrize(("rate", "status"), [(0.7, "passed"), (0.71, "failed")])
def test_min_pass_rate_is_inclusive(bench, rate, status):
    bench.write("logs/a.jsonl", jsonl(*[run(1)] * 7, *[run(9)] * 3))
    assert bench.judge("numeric_range", min_pass_rate=rate, **SMALL).status == status


def test_no_subjects_is_never_green_and_says_what_it_looked_for(bench):
    outcome = bench.judge("numeric_range", min_pass_rate=0, **SMALL)
    assert outcome.status == "failed"
    assert "no file matches logs/*" in outcome.reason
    bench.write("logs/a.jsonl", jsonl(run(1, agent="triage")))
    outcome = bench.judge("numeric_range", agent="traige", **SMALL)
    assert outcome.status == "failed"
    assert 'It has runs of "triage"' in outcome.reason


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"agent": "traige"}, 'No finished runs of the agent "traige" have been submitted yet.'),
        ({"runs": "gone/*"}, "no file matches"),
        ({"files": "empty.jsonl"}, "holds no outputs"),
        ({"runs": "a.jsonl", "agent": "traige"}, 'It has runs of "Busy", "Triage".'),
        ({"runs": "a.jsonl", "agent": "busy", "min_pass_rate": 0}, "One is unfinished"),
    ],
)
def test_a_rule_that_judged_nothing_fails_unless_it_allows_that(bench, where, words):
    bench.write("empty.jsonl", "\n")
    bench.write("a.jsonl", jsonl(run(1, agent="Triage"), run(1, agent="Busy", status="running")))
    outcome = bench.judge("numeric_range", max=5, **where)
    assert outcome.status == "failed"
    assert words in outcome.reason and "`allow_empty: true`" in outcome.reason
    assert bench.judge("numeric_range", max=5, allow_empty=True, **where).status == "passed"


def test_a_later_record_replaces_one_with_the_same_agent_and_id(bench):
    started = {"id": "b", "agent": "x", "status": "running"}
    bench.write("logs/a.jsonl", jsonl(run(9, "a", agent="x"), run(9, "a", agent="y"), started))
    assert counts(bench.judge("numeric_range", keep_duplicates=False, **SMALL)) == (0, 2)
    bench.append("logs/a.jsonl", jsonl(run(1, "a", agent="x"), run(1, "b", agent="x")))
    assert counts(bench.outcome()) == (2, 1)
    outcome = bench.judge("numeric_range", agent="x", keep_duplicates=False, **SMALL)
    assert counts(outcome) == (2, 0)


def test_between_files_the_runs_own_times_say_which_are_newest(bench):
    bench.write("logs/b.jsonl", jsonl(run(9, "x", finished_at=at(1)), run(1, finished_at=at(4))))
    bench.write("logs/a.jsonl", jsonl(run(9, finished_at=at(2)), run(1, "x", finished_at=at(3))))
    assert counts(bench.judge("numeric_range", keep_duplicates=False, **SMALL)) == (2, 1)
    assert counts(bench.judge("numeric_range", last=2, **SMALL)) == (2, 0)
    assert not bench.trace.accesses


def test_without_times_the_files_own_decide_and_are_inputs(bench):
    os.utime(bench.write("out/a.txt", "1"), (200, 200))
    os.utime(bench.write("out/b.txt", "9"), (100, 100))
    assert bench.judge("numeric_range", files="out/*", last=1, max=5).status == "passed"
    assert [access.kind for access in bench.trace.accesses] == ["stat", "stat"]
    os.utime(bench.root / "out/b.txt", (300, 300))
    assert bench.outcome().status == "failed"


def test_a_string_in_a_json_file_stays_a_string(bench):
    for name in ("a.json", "b.jsonl", "c.txt"):
        bench.write(f"out/{name}", json.dumps("[1]") + "\n")
    assert counts(bench.judge("json_schema", files="out/*", schema={"type": "string"})) == (3, 0)


def test_a_failure_is_on_the_offending_line_of_a_file_of_many(bench):
    output = {"note": "a\nb", "items": [{"n": 1}, {"n": 9}]}
    bench.write("out/a.json", json.dumps(output, indent=1))
    bench.write("out/b.md", f"\n```json\n{json.dumps(output, indent=1)}\n```\n")
    bench.write("out/c.json", '{\n"items": [\n,]}')
    bench.write("logs/r.json", json.dumps([run({"items": [{"n": 1}]}), run(output)], indent=1))
    fields = {"select": "items[*].n", "max": 5}
    assert [line for _, line in places(bench.judge("numeric_range", files="out/*", **fields))] == [
        8,
        10,
        3,
    ]
    assert places(bench.judge("numeric_range", runs="logs/*", **fields)) == [("logs/r.json", 19)]
    outcome = bench.judge("regex", files="out/b.md", pattern="items", must_match=False)
    assert places(outcome) == [("out/b.md", 5)]


RECORDS = [run("a\u2028b", "one"), run("too long", "two"), run("é", "three")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n \r\n"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.log"])
def test_records_read_the_same_however_they_were_saved(bench, encoding, newline, name):
    text = newline.join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
    bench.write(f"logs/{name}", text.encode(encoding))
    outcome = bench.judge("length", runs="logs/*", max=3)
    assert counts(outcome) == (2, 1)
    assert places(outcome) == [(f"logs/{name}", 1 + newline.count("\n"))]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_file_from_windows_has_the_same_length_and_line_ends(bench, encoding):
    bench.write("a.txt", "é\r\nb\r\n".encode(encoding))
    assert bench.judge("length", files="a.txt", min=4, max=4).status == "passed"
    assert bench.judge("regex", files="a.txt", pattern="(?m)^é$").status == "passed"


def test_bad_lines_are_failing_subjects_and_the_rest_are_still_judged(bench):
    lines = [b'{"output": 1}', b"{oops", b'{"output": "\xff"}', b"[3]", b'{"out": 1}']
    lines += [b'{"output": 1, "tool_calls": [{}]}', b'{"output": 1, "id": 7, "tool_calls": null}']
    bench.write("logs/a.jsonl", b"\n".join(lines) + b"\n")
    outcome = bench.judge("numeric_range", **SMALL)
    assert counts(outcome) == (2, 5)
    words = ["not JSON", "not UTF-8", "no known shape", "no `output`", "without a `name`"]
    for line, (location, word) in enumerate(zip(outcome.locations, words, strict=True), 2):
        assert location.line == line
        assert word in location.message


def test_a_last_line_still_being_written_is_left_for_later(bench):
    bench.write("logs/a.jsonl", b'{"output": 1}\n{"output": "\xc3')
    bench.rule("numeric_range", **SMALL)
    assert counts(bench.outcome(is_watched=True)) == (1, 0)
    bench.append("logs/a.jsonl", b'\xa9"}')
    assert counts(bench.outcome()) == (1, 1)
    bench.append("logs/a.jsonl", b'\n{"output": 2}')
    assert counts(bench.outcome()) == (2, 1)
    bench.append("logs/a.jsonl", b"garbage\n")
    assert counts(bench.outcome()) == (1, 2)


@pytest.mark.parametrize("field", ["files", "runs"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_record_past_a_limit_is_a_failing_subject_that_says_so(bench, field, name):
    def nested(depth):
        return '{"output":' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"

    bench.write(f"1/{name}", nested(200))
    bench.write(f"2/{name}", nested(201))
    bench.write(f"3/{name}", nested(100_000))
    bench.write(f"4/{name}", jsonl(run("x" * (17 << 20))))
    outcome = bench.judge("length", min=0, **{field: f"*/{name}"})
    assert counts(outcome) == (1, 3)
    words = ["200 deep", "200 deep", "16 MiB"]
    assert all(word in at.message for word, at in zip(words, outcome.locations, strict=True))


def test_the_lines_after_an_overlong_one_keep_their_numbers(bench):
    bench.write("logs/a.jsonl", jsonl(run(1), run("x" * (17 << 20)), run(9), run(1)))
    assert [line for _, line in places(bench.judge("numeric_range", **SMALL))] == [2, 3]
    bench.append("logs/a.jsonl", jsonl(run(9)))
    assert [line for _, line in places(bench.outcome())] == [2, 3, 5]


def test_a_dangling_link_or_a_link_to_a_fifo_fails_without_hanging(bench):
    bench.write("logs/a.jsonl", jsonl(run(1)))
    os.mkfifo(bench.root / "fifo")
    os.symlink("../fifo", bench.root / "logs/b.jsonl")
    os.symlink("gone", os.fsencode(bench.root) + b"/logs/\xff.jsonl")
    outcome = bench.judge("numeric_range", **SMALL)
    assert counts(outcome) == (1, 2)
    assert all("cannot be read" in location.message for location in outcome.locations)


@pytest.mark.parametrize("padding", [0, 600])
def test_a_rewrite_is_noticed_even_at_the_same_size_and_time_or_with_an_append(bench, padding):
    def run(output):
        return {"output": output, "note": "x" * padding}

    path = bench.write("logs/a.jsonl", jsonl(*[run(1)] * 30_000))
    assert counts(bench.judge("numeric_range", **SMALL)) == (30_000, 0)
    before = path.stat()
    bench.write("logs/a.jsonl", jsonl(*[run(1)] * 15_000, run(9), *[run(1)] * 14_999))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert places(bench.outcome()) == [("logs/a.jsonl", 15_001)]
    bench.write("logs/a.jsonl", jsonl(*[run(1)] * 30_001))
    assert counts(bench.outcome()) == (30_001, 0)
    path.rename(bench.root / "logs/a.1.jsonl")
    bench.write("logs/a.jsonl", jsonl(run(9)))
    assert counts(bench.outcome()) == (30_001, 1)


_RECORD = st.fixed_dictionaries(
    {"output": st.sampled_from([1, 9])},
    optional={
        "id": st.sampled_from("abc"),
        "agent": st.sampled_from("xy"),
        "status": st.just("running"),
        "finished_at": st.integers(0, 9).map(at),
    },
)
_TEXT = _RECORD.map(jsonl) | _RECORD.map(json.dumps) | st.sampled_from(["\n", '{"output":', "9}\n"])
_EDIT = st.tuples(st.sampled_from("ab"), st.sampled_from(["ab", "ab", "ab", "wb"]), _TEXT)


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(_EDIT, min_size=4, max_size=12), st.sampled_from([None, 2]), st.booleans())
def test_following_edits_gives_what_a_fresh_reading_gives(bench, edits, last, one_agent):
    bench.clear()
    fields = {"max": 5, "last": last, "agent": "x" if one_agent else None}
    bench.rule("numeric_range", runs="logs/*", **fields)
    for name, mode, text in edits:
        bench.write(f"logs/{name}.jsonl", text, mode)
        followed = bench.outcome()
    (bench.root / "logs").rename(bench.root / "copy")
    fresh = bench.judge("numeric_range", runs="copy/*", **fields)
    assert json.dumps(fresh.details) == json.dumps(followed.details).replace("logs/", "copy/")


@pytest.mark.parametrize("text", ["done\nx", "done\r\nx", "\ufeffdone\r\nx"])
@pytest.mark.parametrize(
    ("kind", "fields"), [("regex", {"pattern": "(?m)^done$"}), ("length", {"min": 6, "max": 6})]
)
def test_line_ends_and_a_byte_order_mark_change_no_verdict(bench, text, kind, fields):
    bench.write("out.txt", text)
    bench.write("out.json", json.dumps(text))
    assert bench.judge(kind, files="out.*", **fields).details["passed"] == 2
    assert bench.passes(kind, [text], **fields) == [True]
    assert bench.passes(kind, [{"a": text}], select="a", **fields) == [True]


def test_the_failure_of_a_crashed_run_gives_its_status(bench):
    bench.write("runs.jsonl", jsonl({"id": "e", "status": "error"}))
    outcome = bench.judge("numeric_range", runs="runs.jsonl", select="severity", max=5)
    assert outcome.reason.endswith("""got null. The run's status is "error".""")
