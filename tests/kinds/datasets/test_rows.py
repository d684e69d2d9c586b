"""Files of rows as people save them, and how an output is compared with what is expected."""

import json

import pytest

from eb_daemon.kinds.dataset.comparison import Ambiguous, mismatch
from eb_daemon.kinds.dataset.rows import read_rows
from eb_daemon.project.source import Unreadable
from tests.support.datasets import define, eb_run

CLEAN = 'id,input,expected\n007,"Café, please",sales\nb,"Two\nlines",help\n'
ROWS = [("007", "Café, please", "sales"), ("b", "Two\nlines", "help")]
SEMICOLONS = 'id;input;expected\n007;Café, please;sales\nb;"Two\nlines";help\n'
OBJECTS = [dict(zip(("id", "input", "expected"), row, strict=True)) for row in ROWS]
SAVED = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode.csv": CLEAN.encode("utf-16"),
    "semicolons.csv": SEMICOLONS,
    "stated.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "title.csv": "Tickets of May,,\n,,\n" + CLEAN + ",,\n\n",
    "capitals.csv": CLEAN.replace("id,input,expected", "ID, Input ,Expected"),
    "pandas.csv": ',id,input,expected,note\n0,007,"Café, please",sales,x\n1,b,"Two\nlines",help,\n',
    "lines.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "list.json": json.dumps(OBJECTS, indent=2),
    "list.yaml": "- {id: 007, input: 'Café, please', expected: sales}\n"
    '- {id: b, input: "Two\\nlines", expected: help}\n',
}


def rows_of(project, name, content):
    rows = read_rows(str(project.write(name, content)))
    return [(row.id, json.loads(row.input), json.loads(row.expected or "null")) for row in rows]


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_the_rows_gives_the_same(project, name):
    assert rows_of(project, name, SAVED[name]) == ROWS


def test_without_ids_and_inputs_the_order_of_rows_and_columns_does_not_count(project):
    first = rows_of(project, "a.csv", "plan,text,expected\npro,Hi there,x\nfree,Bye,y\n")
    second = rows_of(project, "b.csv", "expected,text,plan\ny,Bye,free\nx,Hi there,pro\n")
    assert first == second[::-1]
    assert (first[0][0][:13], first[0][1]) == ("pro-hi-there-", {"plan": "pro", "text": "Hi there"})


@pytest.mark.parametrize(
    ("name", "content", "line", "said"),
    [
        ("a.csv", "id,input\na,x\na,y\n", 3, 'The id "a" is on line 2 too'),
        ("a.csv", "input\nx\nx\n", 3, "The same input is on line 2 too"),
        ("a.csv", "id,expected\na,x\n", 2, "no `input`"),
        ("a.csv", "id,input,expeted\na,x,y\n", 2, '"expeted" but no `expected`'),
        ("a.csv", "id,input\na,x, and y\n", 2, "Put quotes around"),
        ("a.csv", "id,input,expected\na,x,y\nb,x", 3, "is cut short"),
        ("a.csv", 'id,input\na,"x\n', 2, "Check its quotes"),
        ("a.csv", "id,input\n,x\n", 2, "`id` is empty"),
        ("a.csv", "id,input\n", 1, "no rows"),
        ("a.csv", "", 1, "no rows"),
        ("a.csv", "```csv\nid,input\na,x\n```\n", 1, "Markdown fence"),
        ("a.csv", b"PK\3\4", 0, "Save it as CSV"),
        ("a.csv", "id,input\na,café\n".encode("cp1252"), 2, "Save it as UTF-8"),
        ("a.jsonl", '{"input": 1}\n{"id": 1, "input": 2}\n', 1, "no `id`, which that on line 2"),
        ("a.json", '{"rows": [{"input": 1}]}', 1, "inside `rows`"),
        ("a.yaml", "input: x\n", 1, "a list of rows"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, name, content, line, said):
    with pytest.raises(Unreadable) as raised:
        rows_of(project, name, content)
    assert (raised.value.line, said in raised.value.message) == (line, True), raised.value.message


@pytest.mark.parametrize(
    ("cell", "got"),
    [
        *[(cell, 1200) for cell in ("1200", "1200.0", "1 200", "1\xa0200", "1'200", "１２００")],
        *[(cell, 1200.5) for cell in ("1200,5", "1,200.5", "1.200,5", "1 200,50", "1.2005E+03")],
        *[(cell, 1_200_000) for cell in ("1,200,000", "1.200.000")],
        *[("3.142", 3.142), ("0,125", 0.125), ("−3", -3), ("0.3", 0.1 + 0.2)],
        *[("TRUE", True), ("no", False), ("007", "007"), ("yes", " yes\n"), ("null", None)],
        *[('{"a": 1}', {"a": 1, "b": 2}), ('{"a": 1}', '{"b": 2, "a": 1}'), ("[1, 2]", [1, 2])],
    ],
)
def test_a_cell_is_compared_as_the_type_of_the_output(cell, got):
    assert mismatch(cell, got, is_cell=True) is None


@pytest.mark.parametrize(("cell", "got"), [("1,200", 1200), ("1,200", 1.2), ("1.200", 1200)])
def test_a_number_that_can_be_read_in_two_ways_is_not_guessed(cell, got):
    with pytest.raises(Ambiguous, match="may mark decimals or thousands"):
        mismatch(cell, got, is_cell=True)


@pytest.mark.parametrize(
    ("expected", "got", "said"),
    [
        ("Sales", "sales", 'Expected "Sales", got "sales"'),
        (1, True, "Expected 1, got true"),
        ("1", 1, 'Expected "1", got 1'),
        ([1], [1, 2], "Expected [1], got [1,2]"),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, "$.a.b: expected 1, got 2"),
        ({"a": None}, {}, "$.a: expected null, and there is none"),
    ],
)
def test_a_difference_is_named(expected, got, said):
    assert mismatch(expected, got, is_cell=False) == said


def test_select_picks_what_is_compared_and_a_blank_cell_is_skipped(project):
    project.write("app.py", "def answer(text):\n    return {'team': text, 'other': 1}")
    project.write("rows.csv", "id,input,expected\na,x,x\nb,y,x\nc,z,\n")
    define(project, select="team", min_pass_rate=0.5)
    result = eb_run(project)["d"]
    assert (result["status"], "1 of 2" in result["reason"]) == ("passed", True), result["reason"]
    project.write("rows.csv", "id,input\na,x\na,y\n")
    assert eb_run(project)["d"]["reason"].startswith("rows.csv:3: The id")


def test_a_dry_run_says_why_a_dataset_has_no_rows_to_run(project):
    project.write("app.py", "def answer(text): return text")
    project.write("rows.csv", "id,input\na,one\na,two\n")
    define(project)
    project.start()
    for choice in ("d", "--stale"):
        done = project.cli("eb-client", "run", choice, "--dry-run")
        nothing, why = done.stdout.splitlines()
        assert (done.returncode, nothing) == (2, "Nothing would run.")
        assert why.startswith('eval_checks/d.yaml: error: rows.csv:3: The id "a" is on line 2 too.')


def test_eb_run_puts_each_failing_rows_place_under_it(project):
    project.write("app.py", "def answer(text): return text")
    project.write("rows.csv", "id,input,expected\n" + "".join(f"{c},{c},-\n" for c in "zyxwvu"))
    define(project)
    lines = [line.strip() for line in project.cli("eb", "run").stdout.splitlines()]
    places = {lines[n - 1][:8]: line for n, line in enumerate(lines) if line.startswith("at ")}
    assert places == {f"failed {c}": f"at rows.csv:{n}" for n, c in enumerate("zyxwv", 2)}


@pytest.mark.parametrize(
    ("rows", "fields", "said"),
    [
        ("id,input\na,one\n", {}, ""),
        ("id,input\na,one\na,two\n", {}, 'rows.csv:3: error: The id "a" is on line 2 too.'),
        (None, {}, "rows.csv: error: The file cannot be read"),
        (None, {"needs": ["export"]}, ""),
    ],
)
def test_validate_reads_the_rows_unless_another_check_may_write_them(project, rows, fields, said):
    project.script("export", "pass")
    if rows:
        project.write("rows.csv", rows)
    define(project, **fields)
    done = project.cli("eb", "validate")
    assert (done.returncode, done.stderr[: len(said) or None]) == (1 if said else 0, said)


def test_a_broken_file_is_one_new_failure_and_mending_it_is_no_pass(project):
    project.write("app.py", "def answer(text): return text")
    project.write("rows.csv", rows := "id,input,expected\na,one,one\n")
    define(project)
    daemon = project.start()
    daemon.call("run", stale=True)
    daemon.call("baseline")
    project.write("app.py", "def answer(text): return 'wrong'")
    project.write("rows.csv", f"{rows}a,two,two\n")
    said = project.cli("eb-client", "status", "--wait", "--since").stdout
    assert said.endswith(": 1 new failure\n")
    project.write("rows.csv", rows)
    assert daemon.verdict("d")["state"] == "stale"
    daemon.call("run", stale=True)
    entries = daemon.call("history", check="d")["entries"]
    assert [entry["status"] for entry in entries] == ["failed", "error", "passed"]
