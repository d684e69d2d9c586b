"""A schema checks all that it says, or does not load."""

import json

import pytest

from eb_daemon.agent_runs.evaluation.verdicts import MAX_FAILURES
from eb_daemon.kinds.rules.schema_formats import FORMATS

DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
DRAFT_2019, DRAFT_2020 = (
    f"https://json-schema.org/draft/{name}/schema" for name in ("2019-09", "2020-12")
)


def problems(bench, schema, how="inline"):
    bench.write("eval_checks/my schema.json", json.dumps(schema))
    fields = {
        "inline": {"schema": schema},
        "file": {"schema_path": "my schema.json"},
        "reference": {"schema": {"items": {"$ref": "my%20schema.json"}}},
    }
    bench.rule("json_schema", runs="runs.jsonl", **fields[how])
    return [f"{problem.severity}: {problem.message}" for problem in bench.load().problems]


@pytest.mark.parametrize("how", ["inline", "file", "reference"])
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"requird": ["a"]}, "Did you mean `required`?"),
        ({"properties": {"a": {"max": 5}}}, "Did you mean `maximum`?"),
        ({"anyOf": [{"items": {"min_length": 1}}]}, "Did you mean `minLength`?"),
        ({"type": "object", "department": "billing"}, "`department` is no keyword"),
        ({"type": "object", "$defs": {"a": {"not": {"tpye": 1}}}}, "Did you mean `type`?"),
        ({"$ref": "#/parts/a", "parts": {"a": {"enums": [1]}}}, "Did you mean `enum`?"),
        ({"items": {"format": "emial"}}, "Did you mean `email`?"),
        ({"format": "phone"}, "`check_formats: false`"),
        ({"additionalItems": False}, "checks nothing in JSON Schema 2020-12"),
        ({"$schema": DRAFT_4, "const": 1}, "checks nothing in JSON Schema draft-04"),
        ({"$schema": DRAFT_7, "items": {"$ref": "#", "type": "array"}}, "Beside `$ref`, `type`"),
    ],
)
def test_what_would_be_ignored_is_an_error(bench, schema, words, how):
    (problem,) = problems(bench, schema, how)
    assert problem.startswith("error") and words in problem
    assert ("In the schema file my schema.json at $" in problem) == (how != "inline")


@pytest.mark.parametrize("how", ["inline", "file"])
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"department": "billing", "severity": 2}, "The schema checks nothing"),
        ({"title": "Printer on fire"}, "The schema checks nothing"),
        ({"$defs": {"a": {"type": "string"}}}, "The schema checks nothing"),
        ({"type": "objekt"}, '"objekt" is not one of array, boolean, integer, null,'),
        ({"items": {"type": ["null", "strng"]}}, '$.items.type[1]: "strng" is not one'),
    ],
)
def test_what_is_no_schema_is_an_error(bench, schema, words, how):
    (problem,) = problems(bench, schema, how)
    assert problem.startswith("error") and words in problem


def test_a_number_that_is_not_finite_is_found_behind_a_reference(bench):
    (problem,) = problems(bench, {"maximum": float("nan")}, "reference")
    assert "not finite at $.maximum" in problem


@pytest.mark.parametrize(
    "schema",
    [
        {},
        True,
        {"properties": {"requird": {"const": {"tpye": 1}}}, "default": {"enums": 1}},
        {"type": "string", "nullable": True, "x-enum": [], "example": "a", "$comment": "b"},
        {"$ref": "#/parts/a", "parts": {"a": {"items": {"$ref": "#/parts/a"}}}},
        {"$ref": DRAFT_2020},
        {"type": "integer", "format": "int64"},
    ],
)
def test_data_and_extensions_are_left_alone(bench, schema):
    assert problems(bench, schema) == []


def test_only_the_part_of_a_file_that_a_reference_names_is_a_schema(bench):
    parts = {"Good": {"type": "object"}, "Outer": {"$ref": "#/parts/Bad"}, "Bad": {"requird": []}}
    bench.write("eval_checks/api.json", json.dumps({"openapi": "3.1.0", "parts": parts}))
    assert problems(bench, {"$ref": "api.json#/parts/Good"}) == []
    (problem,) = problems(bench, {"$id": "https://a.example/s", "$ref": "api.json#/parts/Outer"})
    assert "api.json at $.parts.Bad.requird" in problem


SAMPLES = {
    **dict.fromkeys(("email", "idn-email"), "ann@example.com"),
    **dict.fromkeys(("hostname", "idn-hostname", "regex"), "example.com"),
    **dict.fromkeys(("uri", "uri-reference", "iri", "iri-reference", "uri-template"), "a:b"),
    "date": "2026-01-05",
    "time": "10:00:00Z",
    "date-time": "2026-01-05T10:00:00Z",
    "duration": "P1D",
    "ipv4": "127.0.0.1",
    "ipv6": "::1",
    "json-pointer": "/a",
    "relative-json-pointer": "0/a",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    **{f"uuid{n}": f"123e4567-e89b-{n}2d3-a456-426614174000" for n in "13457"},
}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("email", '"a b"@example.com', "A <a@example.com>"),
        ("uuid4", SAMPLES["uuid4"], SAMPLES["uuid1"]),
    ],
)
def test_what_is_only_nearly_of_a_format_fails(bench, name, good, bad):
    schema = {"properties": {"a": {"format": name}}}
    first, second = bench.judge_outputs("json_schema", [{"a": good}, {"a": bad}], schema=schema)
    assert first is None and second["got"]


@pytest.mark.parametrize("draft", [DRAFT_4, DRAFT_7, DRAFT_2019, DRAFT_2020])
def test_every_format_is_checked_in_every_draft_unless_that_is_turned_off(bench, draft):
    schema = {"$schema": draft, "properties": {name: {"format": name} for name in FORMATS}}
    tried = FORMATS[:MAX_FAILURES]
    outputs = [SAMPLES, *({name: "( {\\ ~no"} for name in tried)]
    good, *bad = bench.judge_outputs("json_schema", outputs, schema=schema)
    assert good is None
    assert [failure["expected"] for failure in bad] == [f'the format "{name}"' for name in tried]
    schema["format"] = "phone"
    assert all(bench.passes("json_schema", outputs, schema=schema, check_formats=False))
