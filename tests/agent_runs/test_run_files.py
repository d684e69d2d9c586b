"""Archives, tables, indented JSON, and runs that records hold under a key of their own."""

import gzip
import json
import tracemalloc

import pytest

from eb_daemon.agent_runs.logs import archives
from tests.support.rules import jsonl
from tests.support.transcripts import ANSWER, TRANSCRIPTS

RECORDS = [{"id": "a", "output": "ok"}, {"id": "b", "output": "too long"}]
(MESSAGES,) = TRANSCRIPTS["bare message list"]
TRACKS = {"runs": "a.*", "tool": "track_parcel"}


def failures(outcome):
    return [(failure["subject"], failure["line"]) for failure in outcome.details["failures"]]


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.jsonl", jsonl(*RECORDS), 2),
        ("a.log", jsonl(*RECORDS), 2),
        ("a.json", json.dumps(RECORDS), 1),
        ("a.csv", "id,output\na,ok\nb,too long\n", 3),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_archive_is_read_as_the_file_in_it(bench, name, text, line, encoding):
    bench.write(f"{name}.gz", gzip.compress(text.encode(encoding)))
    outcome = bench.judge("length", runs="*.gz", max=3)
    assert (outcome.details["passed"], failures(outcome)) == (1, [("b", line)])


def test_an_archive_is_followed_as_it_grows_and_may_be_an_output(bench):
    bench.write("a.jsonl.gz", gzip.compress(jsonl(RECORDS[0]).encode()))
    assert bench.judge("length", runs="*.gz", max=3).status == "passed"
    bench.append("a.jsonl.gz", gzip.compress(jsonl(RECORDS[1]).encode()))
    assert failures(bench.outcome()) == [("b", 2)]
    bench.write("b.txt.gz", gzip.compress(b"12345"))
    assert bench.judge("length", files="b.txt.gz", max=3).details["got"] == 5


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"text", bytes.swapcase])
def test_a_damaged_archive_fails_as_a_whole(read, damage):
    (run,) = read(damage(gzip.compress(jsonl(*RECORDS * 50).encode())), "a.jsonl.gz")
    assert "is not a whole gzip archive" in run.output


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json.gz", "a.csv.gz"])
def test_an_archive_past_the_limit_is_refused_in_bounded_memory(read, name):
    member = gzip.compress(b'{"output": 123}\n' * 65_536)
    archive = member * ((archives.MAX_UNPACKED_BYTES >> 20) + 1)
    tracemalloc.start()
    try:
        (run,) = read(archive, name)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "unpacks to more than the limit of 256 MiB" in run.output
    assert peak < 8 << 20


TABLE = 'id,output,tool_calls,cost_usd\na,"é, ""so""\nyes","look, up",0.5\nb,,,\n'


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        'id, output, tool_calls, cost_usd\na, "é, ""so""\nyes", "look, up", 0.5\nb, , ,\n',
        TABLE.replace("\nb", "\r\n\r\n,,,\r\nb"),
        TABLE.replace("id,output,tool_calls", " ID ,Output,Tool calls"),
        "Outputs for March,,,\n\n" + TABLE,
        TABLE.replace("b,,,", "id,output,tool_calls,cost_usd\nb,"),
        'sep=;\nid;output;tool_calls;cost_usd;\na;"é, ""so""\nyes";look, up;0,5;\nb;;;;\n',
        'id\toutput\ttool_calls\tcost_usd\na\t"é, ""so""\nyes"\tlook|up\t0.5\nb\t\n'.encode(
            "utf-16"
        ),
        TABLE.replace('"look, up"', '"[""look"", {""name"": ""up""}]"'),
    ],
)
def test_a_table_gives_a_run_a_row_however_it_was_saved(read, content):
    assert [
        (run.id, run.output, [call.name for call in run.tool_calls], run.cost_usd)
        for run in read(content, "a.csv")
    ] == [("a", 'é, "so"\nyes', ["look", "up"], 0.5), ("b", "", [], None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,answer\na,b\n", 'without an `output` column (its columns are ["id","answer"])'),
        ("output,Output\na,b\n", "2 columns named `output`"),
        ("id,output\na,one, two\n", "has 3 cells, which do not fit the header's 2"),
        ("id,output\na\n", "has 1 cells"),
        ('id,output\na,"open\nb,c\n', "the rest of the file is not read"),
        ("output\né\n".encode("cp1252"), "is not UTF-8 text. Save it as CSV in UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(read, content, cause):
    (run,) = read(content, "a.csv")
    assert not run.status
    assert cause in run.output


RUNS = "a,x,0.25\nb,y,0.5\n"


@pytest.mark.parametrize(
    ("rows", "line", "kind"),
    [
        *((f"{RUNS}{row}\n", 4, "totals") for row in ("Total,,0.75", "TOTAL:,2,$9", "Average,,")),
        *((f"{RUNS}{row}\n", 4, "totals") for row in (",,0.75", "Gesamt,,0.75", ",Total,0.75")),
        *((f"{row}\n{RUNS}", 2, "units") for row in (",,USD", "-,text,($)", "Kennung,,$")),
    ],
)
def test_a_row_of_totals_or_units_is_named_and_is_no_run(bench, rows, line, kind):
    bench.write("a.csv", f"id,output,cost_usd\n{rows}")
    details = bench.judge("length", runs="a.csv", max=9).details
    (failure,) = details["failures"]
    assert (details["passed"], failure["line"]) == (2, line)
    assert f"a row of {kind}" in failure["message"]


@pytest.mark.parametrize("row", ["c,Total,1", "sum,42,1", "c,,0.5", ",text,", "total,Done,0.75"])
def test_a_run_that_only_resembles_such_a_row_is_a_run(read, row):
    runs = read(f"id,output,cost_usd\n{row}\n{RUNS}{row.replace('c,', 'd,')}", "a.csv")
    assert [run.status for run in runs] == ["success"] * len(runs) and len(runs) >= 3


def test_a_table_knows_only_the_calls_and_times_that_it_plainly_gives(read):
    (run,) = read('output,cost_usd,started_at\nok,"1,234",01/02/2026\n', "a.csv")
    assert (run.tool_calls_recorded, run.unread_fields) == (False, ("cost_usd", "started_at"))
    (run,) = read("output,tool_calls\nok,['wipe']\n", "a.csv")
    assert (run.output, run.tool_calls_recorded) == ("ok", False)


@pytest.mark.parametrize("field", ["runs", "files"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=2),
        "\n\n\n\n" + json.dumps(RECORDS[1], indent=2),
        json.dumps(RECORDS).replace("}, ", "},\r\n"),
    ],
)
def test_indented_json_is_read_the_same_under_the_name_of_json_lines(bench, field, text):
    bench.write("a.json", text)
    expected = bench.judge("length", max=3, **{field: "a.json"}).details
    bench.write("a.jsonl", text[:4])
    bench.judge("length", max=3, **{field: "a.jsonl"})
    bench.append("a.jsonl", text[4:])
    assert json.dumps(bench.outcome().details).replace(".jsonl", ".json") == json.dumps(expected)


@pytest.mark.parametrize(
    ("record", "path", "runs"),
    [
        ({"task_id": 1, "traj": MESSAGES}, "traj", 1),
        ({"a-b": {"reply": TRANSCRIPTS["chat completions"][0]}}, '$["a-b"].reply', 1),
        ({"results": [{"messages": MESSAGES}] * 2}, "results[*]", 2),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_the_refusal_of_a_record_names_the_run_at_that_reads_it(bench, record, path, runs, name):
    bench.write(name, jsonl(record, record) if name == "a.jsonl" else json.dumps([record] * 2))
    assert f"`run_at: {path}`" in bench.judge("tool_call", **TRACKS).reason
    assert bench.judge("tool_call", run_at=path, **TRACKS).details["passed"] == 2 * runs


def test_a_nested_run_takes_its_records_id_and_agent_and_may_be_json_in_a_string(bench):
    records = [{"id": 7, "agent": "x", "log": json.dumps(MESSAGES)}, {"other": 1}]
    bench.write("a.jsonl", jsonl(*records))
    outcome = bench.judge("length", runs="a.jsonl", run_at="log", agent="x", max=1)
    assert failures(outcome) == [("7", 1), ("a.jsonl:2", 2)]
    assert outcome.details["failures"][0]["got"] == len(ANSWER)
    assert 'no run at $.log (its keys are ["other"])' in outcome.locations[1].message


def test_two_rules_read_one_file_each_in_its_own_way(bench):
    bench.write("a.jsonl", jsonl({"output": 1, "retry": {"output": 9}}))
    bench.rule("numeric_range", "inner", runs="a.jsonl", run_at="retry", max=5)
    assert bench.judge("numeric_range", runs="a.jsonl", max=5).status == "passed"
    assert bench.outcome("inner").details["got"] == 9


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"runs": "a", "run_at": "a b"}, "`run_at` is not a JSONPath"),
        ({"files": "a", "run_at": "a"}, "`run_at` is for the files that `runs` names"),
        ({"agent": "a", "keep_duplicates": True}, "`keep_duplicates` is for the files"),
    ],
)
def test_an_option_that_cannot_apply_is_a_problem(bench, fields, words):
    bench.rule("length", max=1, **fields)
    (problem,) = bench.load().problems
    assert words in problem.message
