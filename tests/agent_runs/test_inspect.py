"""Inspect's logs. Those in `inspect_logs` are from the releases in their names, on `mockllm`."""

import io
import json
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from eb_daemon.agent_runs.formats import inspect_log
from eb_daemon.agent_runs.logs import eval_files
from eb_daemon.agent_runs.record import BrokenRecord
from tests.support.damage import variants

LOGS = Path(__file__).parent / "inspect_logs"
HASH = "0123456789abcdef" * 2
SPEC = {"task": "desk", "dataset": {"samples": 9, "sample_ids": [1, 2]}, "config": {"epochs": 1}}


def asks(name, id="c1", **arguments):
    made = {"id": id, "function": name, "arguments": arguments}
    return {"role": "assistant", "content": "", "tool_calls": [made]}


def model(message, **fields):
    return {"event": "model", "output": {"choices": [{"message": message}]}, **fields}


def tool(name, id="c1", **arguments):
    return {"event": "tool", "id": id, "function": name, "arguments": arguments}


def sample(*events, id=1, **fields):
    answer = model({"role": "assistant", "content": "Done."})
    return {"id": id, "epoch": 1, "output": answer["output"], "events": [*events, answer], **fields}


def log(*samples, status="success"):
    return {"version": 2, "status": status, "eval": SPEC, "samples": list(samples)}


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content if type(content) is bytes else json.dumps(content))
    return data.getvalue()


def as_eval(value, **options):
    header = {key: value[key] for key in ("version", "status", "eval")}
    parts = [(f"samples/{each['id']}_epoch_1.json", each) for each in value["samples"]]
    if header["status"] == "started":
        return zipped(("_journal/start.json", {"version": 2, "eval": SPEC}), *parts)
    return zipped(*parts, ("header.json", header), **options)


def with_sizes(archive, size):
    """The archive, with a directory that gives each part this size."""
    first, *records = archive.split(b"PK\x01\x02")
    changed = (record[:20] + struct.pack("<I", size) + record[24:] for record in records[:-1])
    return b"PK\x01\x02".join([first, *changed, records[-1]])


@pytest.fixture(params=["eval", "json"])
def read_log(request, read):
    pack = as_eval if request.param == "eval" else lambda value: json.dumps(value, indent=2)
    return lambda value: read(pack(value), f"a.{request.param}")


def names(run):
    return [made.name for made in run.tool_calls]


@pytest.mark.parametrize(("release", "cost"), [("0.3.60", None), ("0.3.299", 1.0)])
def test_a_real_log_has_the_calls_that_its_messages_lost_and_not_the_scorers(read, release, cost):
    (run,) = read((LOGS / f"{release}.eval").read_bytes(), "a.eval")
    assert (run.id, run.status, run.output) == ("desk/trimmed/1", "success", "Refunded. " * 15)
    assert [(made.name, made.arguments) for made in run.tool_calls] == [
        ("lookup", {"invoice": "A-17"}),
        ("refund", {"note": "late " * 30}),
    ]
    assert run.tool_calls_recorded and run.tool_calls_ordered
    assert (run.tokens, run.cost_usd, bool(run.seconds)) == (60, cost, bool(cost))


def test_rules_judge_a_log_and_follow_it(bench):
    bench.write("a.eval", as_eval(log(sample(), status="started")))
    outcome = bench.judge("tool_call", runs="*.eval", tool="refund", called=False)
    assert (outcome.status, outcome.details["left_out"]) == ("passed", {"unfinished": 1})
    bench.write("a.eval", as_eval(log(sample(), sample(model(asks("refund")), id=2))))
    assert [each["subject"] for each in bench.outcome().details["failures"]] == ["desk/2/1"]


SEARCH = {"type": "tool_use", "tool_type": "web_search", "name": "search", "arguments": "{}"}
ON_SERVER = SEARCH | {"tool_type": "mcp_call", "context": "bill"}
SCORING = [
    {"event": "span_begin", "id": "s", "type": "scorers"},
    {"event": "span_begin", "id": "t", "parent_id": "s", "type": "tool"},
    tool("grade") | {"span_id": "t"},
]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([model(asks("a")), tool("a")] * 2, ["a", "a"]),
        ([model(asks("a", x=1)), tool("a", x=2)], ["a", "a"]),
        ([tool("a") | {"events": [model(asks("b"))]}], ["a", "b"]),
        ([model({"content": [SEARCH, ON_SERVER]})], ["web_search", "mcp__bill__search"]),
        ([*SCORING, tool("a")], ["a"]),
        ([model(asks("allow"), origin="approval")], []),
    ],
)
def test_calls_come_from_the_agents_events(read_log, events, expected):
    (run,) = read_log(log(sample(*events)))
    assert (names(run), run.tool_calls_recorded) == (expected, True)


def test_a_call_that_only_the_messages_have_counts_unless_it_was_input(read_log):
    messages = [asks("shown", "c0") | {"source": "input"}, asks("a"), asks("b", "c2")]
    (run,) = read_log(log(sample(model(asks("a")), messages=messages)))
    assert (names(run), run.tool_calls_ordered) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (sample({"event": "robot"}), 'event of the unknown type "robot"'),
        (sample(model({"content": [{"type": "robot"}]})), 'part of the unknown type "robot"'),
        (sample(error_retries=[{"message": "x"}]), "an earlier attempt"),
        (sample() | {"events": []}, "no event with a model's reply"),
    ],
)
def test_what_may_hide_a_call_makes_the_calls_unknown(read_log, value, cause):
    (run,) = read_log(log(value))
    assert (run.output, run.tool_calls_recorded) == ("Done.", False)
    assert cause in run.not_understood


@pytest.mark.parametrize(
    "fields",
    [
        {"error": {"message": "boom"}},
        {"limit": {"type": "token", "limit": 5}},
        {"output": {"choices": [{"message": {"content": "Do"}, "stop_reason": "max_tokens"}]}},
    ],
)
def test_a_sample_that_did_not_finish_is_an_error(read_log, fields):
    assert [run.status for run in read_log(log(sample(**fields)))] == ["error"]


def test_a_cost_is_unknown_unless_every_model_has_one(read_log):
    usage = {"a": {"total_tokens": 3, "total_cost": 0.5}, "b": {"total_tokens": 4}}
    (run,) = read_log(log(sample(model_usage=usage)))
    assert (run.tokens, run.cost_usd) == (7, None)


def test_a_missing_attachment_fails_its_sample_alone(read_log):
    lost, sound = read_log(log(sample(tool("a", x=f"attachment://{HASH}")), sample(id=2)))
    assert "has no such attachment" in lost.output and sound.id == "desk/2/1"


def test_attachments_cannot_multiply_a_sample_past_the_limit(read_log):
    references = [f"attachment://{HASH}"] * ((inspect_log.MAX_ATTACHED >> 20) + 1)
    (run,) = read_log(log(sample(tool("a", x=references), attachments={HASH: "x" * 2**20})))
    assert "limit of 128 MiB of attachments" in run.output


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (log(sample(), status="cancelled"), 'ended as "cancelled", with 1 of 2 samples'),
        (log(status="error"), 'ended as "error", with 0 of 2 samples'),
        (log(), "has no samples"),
        (log(sample()) | {"version": 3}, "unknown version 3"),
        (log(sample(), sample(id=2), status="cancelled"), None),
    ],
)
def test_a_log_that_lacks_samples_says_so(read_log, value, fault):
    faults = [run.output for run in read_log(value) if type(run) is BrokenRecord]
    assert [fault in each for each in faults] == ([True] if fault else [])


def test_a_json_log_may_be_larger_than_a_record(read):
    samples = (sample(id=number, input="x" * 2**20) for number in range(17))
    assert len(read(json.dumps(log(*samples), indent=2), "a.json")) == 17


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_sample_that_was_written_again_counts_once(read):
    (run,) = read(as_eval(log(sample(error={"message": "x"}), sample())), "a.eval")
    assert run.status == "success"


WHOLE = as_eval(log(sample()))
HEADER = ("header.json", log())


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "is not a whole zip archive"),
        (WHOLE[:-30], "is not a whole zip archive"),
        (zipped(("a.txt", b"")), "has no `header.json`"),
        (zipped(("header.json", b"{")), "has a `header.json` that is not JSON"),
        (
            zipped(HEADER, ("samples/1_epoch_1.json", b"{")),
            '1_epoch_1.json" of the log is not JSON',
        ),
        (zipped(HEADER, ("samples/1_epoch_1/sample.json", {})), "in an unknown layout"),
        (as_eval(log(sample()), method=zipfile.ZIP_BZIP2), "by the unknown method 12"),
        (with_sizes(WHOLE, eval_files.MAX_MEMBER_BYTES + 1), "more than the limit of 64 MiB"),
        (with_sizes(WHOLE, eval_files.MAX_UNPACKED_BYTES + 1), "more than the limit of 1 GiB"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_an_archive_that_cannot_be_read_names_the_cause(read, content, fault):
    (run,) = read(content, "a.eval")
    assert type(run) is BrokenRecord and fault in run.output


def test_a_part_that_is_larger_than_it_claims_is_not_unpacked(read):
    bomb = with_sizes(zipped(("samples/1_epoch_1.json", b" " * (32 << 20)), HEADER), 100)
    tracemalloc.start()
    try:
        (run,) = read(bomb, "a.eval")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "is damaged" in run.output and peak < 8 << 20


@pytest.mark.parametrize("release", ["0.3.60", "0.3.299"])
def test_a_changed_byte_never_changes_a_run(read, release):
    data = (LOGS / f"{release}.eval").read_bytes()
    whole = read(data, "a.eval")
    for place in range(0, len(data), 13):
        runs = read(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :], "a.eval")
        assert runs == whole or any(type(run) is BrokenRecord for run in runs)


def test_no_field_of_the_wrong_type_stops_the_reader(read):
    events = [*SCORING, model(asks("a")), tool("a"), model({"content": [ON_SERVER]})]
    value = log(sample(*events, messages=[asks("b")], model_usage={"m": {"total_tokens": 1}}))
    for variant in variants(value):
        read(json.dumps(variant), "a.json")
