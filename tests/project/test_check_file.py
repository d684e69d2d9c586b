"""Check files as people save them: what is read, and how each refusal is worded and placed."""

from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.check import Definition
from eb_daemon.project.check_file import read_check

HEAD = "schema_version: 1\nid: a\ntype: deterministic\ndescription: Café.\n"
GOOD = f"{HEAD}script: |\n  x = 1\n  print(x)\n"


class Probe(Definition, frozen=True, tag="probe"):
    anything: Any = None
    names: tuple[str, ...] = ()
    bound: int | float | None = None
    count: int = 0
    switch: bool = False


def read(content, folder=Path("/nowhere")):
    content = content.encode() if isinstance(content, str) else content
    return read_check(content, folder / "a.yaml", "a.yaml", DEFINITIONS)


def probe(fields):
    content = (HEAD.replace("deterministic", "probe") + fields).encode()
    reading = read_check(content, Path("/a.yaml"), "a.yaml", {"probe": Probe})
    assert reading.problems == ()
    return reading.check.definition


@pytest.mark.parametrize(
    "content",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + GOOD).encode("utf-16-be"),
        GOOD.encode("utf-32"),
        GOOD.encode("utf-16-le"),
        f"---\n{GOOD}",
        f"%YAML 1.2\n---\n{GOOD}",
        f"{GOOD}...\n",
        f"{GOOD}---\n",
        f"---\n{GOOD}---\n# nothing more\n",
        GOOD.replace("version: 1", "version: '1'"),
        GOOD.replace("id: a", "id: ' a '").replace("Café.", ">\n  Café."),
        f"<<: {{id: b, description: Café.}}\n{GOOD.replace('description: Café.', '')}",
        f"tags:\n{GOOD}",
    ],
)
def test_every_ordinary_way_to_save_a_check_reads_the_same(content):
    reading = read(content)
    assert reading.problems == ()
    assert reading.check.definition == read(GOOD).check.definition
    assert reading.check.definition.description == "Café."
    assert reading.check.definition.script == "x = 1\nprint(x)\n"


@pytest.mark.parametrize("typed", ["no", "007", "1e3", "true", "2024-01-01", "0x10", "1_000"])
def test_ids_and_tags_are_kept_as_typed(typed):
    definition = read(GOOD.replace("id: a", f"id: {typed}\ntags: [{typed}]")).check.definition
    assert (definition.id, definition.tags) == (typed, (typed,))


def test_one_tag_needs_no_brackets():
    assert read(f"{GOOD}tags: fast").check.definition.tags == ("fast",)


def test_tags_joined_by_a_comma_are_an_error():
    (problem,) = read(f"{GOOD}tags: fast, docs").problems
    assert (problem.severity, problem.line) == ("error", 8)
    assert "[fast, docs]" in problem.message


def test_untyped_values_follow_yaml_1_2():
    found = probe(
        "anything: {on: [yes, no, 2024-01-01, 1:30, 1e3, 010, 0x1f, true, ~, '1', !!str 2],"
        " 3: -.inf}"
    )
    assert repr(found.anything) == repr(
        {
            "on": ["yes", "no", "2024-01-01", "1:30", 1000.0, 10, 31, True, None, "1", "2"],
            "3": float("-inf"),
        }
    )


def test_typed_values_follow_their_field():
    found = probe("names: [on, 1.10]\nbound: 1e3\ncount: 1e2\nswitch: yes")
    assert repr((found.names, found.bound, found.count, found.switch)) == repr(
        (("on", "1.10"), 1000.0, 100, True)
    )


@pytest.mark.parametrize(
    ("kind", "field", "text", "value"),
    [
        ("json_schema", "schema", "{enum: [yes, 2024-01-01]}", {"enum": ["yes", "2024-01-01"]}),
        ("required_fields", "fields", "[on]", ("on",)),
        ("numeric_range", "max", "1e3", 1000),
        ("length", "max", "1e3", 1000),
        ("regex", "pattern", "1.10", "1.10"),
    ],
)
def test_rules_read_their_values_as_typed(kind, field, text, value):
    reading = read(f"{HEAD.replace('deterministic', kind)}files: out/*.json\n{field}: {text}\n")
    assert getattr(reading.check.definition, field) == value


def test_aliases_are_expanded():
    assert probe("names: &n [a, b]\nanything: [*n, *n]").anything == [["a", "b"], ["a", "b"]]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
REFUSALS = {
    "latin-1": (GOOD.encode("latin-1"), 4, "not UTF-8"),
    "repeated key": (f"{GOOD}script: pass\n", 8, "`script` is already set on line 5"),
    "two documents": (f"{GOOD}---\n{GOOD}", 9, "second YAML document"),
    "empty": ("", 1, "empty"),
    "only comments": ("# later\n", 1, "empty"),
    "tab": (f"{HEAD}script: |\n\tpass\n", 6, "tab"),
    "tab before a list": (f"{GOOD}tags:\n\t- a\n", 9, "tab"),
    "fence": (f"```yaml\n{GOOD}```\n", 1, "Markdown fence"),
    "no-break space": (GOOD.replace("version: ", "version:\xa0"), 1, "U+00A0"),
    "a list": ("- id: a\n", 1, "mapping"),
    "colon": (GOOD.replace("Café.", "Note: this"), 4, "quotes"),
    "open quote": (GOOD.replace("Café.", '"Café.'), 4, "quoted"),
    "quote closed by a later one": (
        GOOD.replace("Café.", '"Café.') + 'tags: ["a"]\n',
        4,
        "closing",
    ),
    "quote before an escape": (GOOD.replace("Café.", '"Café.') + "tags: [\\d]\n", 4, "closing"),
    "open single quote": (GOOD.replace("Café.", "'Café.") + "tags: [it's a]\n", 4, "closing quote"),
    "no colon": (GOOD.replace("description:", "description"), 4, "follow the key `description`"),
    "no space after the colon": (GOOD.replace("type: ", "type:"), 3, "follow the key `type`"),
    "no colon on the first line": (GOOD.replace("version:", "version"), 1, "`schema_version`"),
    "no colon before a block": (GOOD.replace("script:", "script"), 5, "follow the key `script`"),
    "no colon on the last line": (f"{GOOD}trigger manual\n", 8, "follow the key `trigger`"),
    "no colon in a nested key": (f"{GOOD}env:\n  A 1\n  B: 2\n", 9, "follow the key `A`"),
    "open bracket": (f"{GOOD}tags: [a, b\ntrigger: manual\nenv: {{}}\n", 8, "not closed with `]`"),
    "escape character": (GOOD.replace("x = 1", "\x1b"), 6, "U+001B"),
    "misspelt": (GOOD.replace("description", "descripton"), 4, "Did you mean `description`?"),
    "target_paths": (f"{GOOD}target_paths: [a]\n", 8, "was removed"),
    "its replacement": (f"{GOOD}target_paths: [a]\n", 8, "`inputs`"),
    "llm_judge": (GOOD.replace("deterministic", "llm_judge"), 3, "`harness_judge`"),
    "misspelt type": (GOOD.replace("deterministic", "determinstic"), 3, "`deterministic`?"),
    "no type": (GOOD.replace("type: deterministic\n", ""), 1, "`type` is missing"),
    "no version": (GOOD.replace("schema_version: 1\n", ""), 1, "`schema_version` is missing"),
    "version 2": (GOOD.replace("version: 1", "version: 2"), 1, "must be `1`, not 2"),
    "version true": (GOOD.replace("version: 1", "version: true"), 1, "must be `1`"),
    "dot in id": (GOOD.replace("id: a", "id: a.b"), 2, "^[a-zA-Z0-9_-]+$"),
    "space in id": (GOOD.replace("id: a", "id: a b"), 2, '"a b"'),
    "slash in id": (GOOD.replace("id: a", "id: a/b"), 2, '"a/b"'),
    "blank description": (GOOD.replace("Café.", "' '"), 4, "not empty"),
    "both scripts": (f"{GOOD}script_path: a.py\n", 8, "script_path"),
    "no script": (HEAD, 3, "script_path"),
    "empty script": (f"{HEAD}script: |\n", 3, "script_path"),
    "brackets": (GOOD.replace("Café.", "[draft]"), 4, "in quotes"),
    "nested tag": (f"{GOOD}tags:\n- a\n- [b]\n", 10, "item 2 is a list"),
    "zero time": (f"{GOOD}timeout_seconds: 0\n", 8, "above 0"),
    "time with a unit": (f"{GOOD}timeout_seconds: 5s\n", 8, "must be a number"),
    "no number": (f"{GOOD}max_age_seconds: .nan\n", 8, "must be a number"),
    "trigger": (f"{GOOD}trigger: save\n", 8, "`change` or `manual`"),
    "empty glob": (f"{GOOD}inputs:\n- src/**\n- ''\n", 10, "glob"),
    "unquoted glob": (f"{GOOD}inputs: [*.json]\n", 8, "quotes"),
    "python tag": (f"{GOOD}tags: !!python/name:os.getcwd ''\n", 8, "not supported"),
    "alias bomb": (BOMB, 16, "aliases"),
    "alias loop": ("a: &a [*a]\n", 1, "without bound"),
    "large": (GOOD + "#" * 4 * 1024 * 1024, 1, "4 MiB"),
    "deep": ("a: " + "[" * 1_000_000, 1, "100"),
    "deep by aliases": (TOWER, 100, "100"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_file_the_line_and_the_cause(name):
    content, line, cause = REFUSALS[name]
    reading = read(content)
    assert reading.check is None
    (problem,) = reading.problems
    assert (problem.severity, problem.path, problem.line) == ("error", "a.yaml", line)
    assert cause in problem.message


def test_all_of_a_files_problems_are_reported():
    reading = read(
        "schema_version: 2\nid: a.b\ntype: deterministic\nid: c\ncolour: red\ndescription:"
    )
    assert [problem.line for problem in reading.problems] == [1, 2, 4, 5, 6]


def test_a_syntax_error_in_a_script_is_a_warning_on_its_own_line():
    reading = read(GOOD.replace("print(x)", "print(x"))
    assert reading.check.lines["script"] == 6
    assert [(problem.severity, problem.line) for problem in reading.problems] == [("warning", 7)]


def test_a_missing_script_path_is_a_warning(tmp_path):
    reading = read(f"{HEAD}script_path: gone.py\n", tmp_path)
    assert reading.check is not None
    assert [(problem.severity, problem.line) for problem in reading.problems] == [("warning", 5)]


def assert_check_or_problems(content):
    reading = read(content)
    errors = [problem for problem in reading.problems if problem.severity == "error"]
    assert (reading.check is None) == bool(errors)
    for problem in reading.problems:
        assert problem.line >= 1
        assert "could not be validated" not in problem.message.encode().decode()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary())
def test_any_bytes_give_a_check_or_problems(content):
    assert_check_or_problems(content)


PIECES = st.sampled_from(
    [*"\n\t :-[]{},#&*!|>'\"%?\\\0\x85é", "---\n", "<<: ", "&a ", "*a ", "!!int ", "!%ff ", "1e999"]
)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.lists(st.tuples(st.integers(0, len(GOOD)), PIECES), min_size=1, max_size=4))
def test_any_damage_to_a_check_gives_a_check_or_problems(edits):
    text = GOOD
    for position, piece in edits:
        text = text[:position] + piece + text[position:]
    assert_check_or_problems(text)


VALUES = st.sampled_from(
    [
        "",
        "1",
        "-1",
        "x",
        "''",
        "[]",
        "{}",
        "[[]]",
        "[~]",
        "{a: b}",
        ".inf",
        "9" * 400,
        '"\\0"',
        "no",
    ]
)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.data())
def test_any_value_in_any_field_of_any_type_gives_a_check_or_problems(data):
    kind = data.draw(st.sampled_from(list(DEFINITIONS)))
    names = st.sampled_from(DEFINITIONS[kind].__struct_encode_fields__)
    fields = {"schema_version": 1, "id": "a", "type": kind, "description": "d"}
    fields |= data.draw(st.dictionaries(names, VALUES, max_size=4))
    assert_check_or_problems("".join(f"{name}: {value}\n" for name, value in fields.items()))
