"""What `cases` says of each case on request: its source, its texts, its grades and its change."""

import pytest

from tests.support.daemon import ErrorReply
from tests.support.triage import Triage

ALL = ("holds", "rule", "triage")


def run(daemon):
    daemon.status()
    daemon.call("run", stale=True)
    daemon.status()


def column(daemon, check_id, *names, **request):
    cases = daemon.call("cases", check=check_id, **request)["cases"]
    return [tuple(case.get(name) for name in ("id", *names)) for case in cases]


def test_a_row_comes_with_its_line_input_expectation_output_and_grades(project):
    triage = Triage(project, "ab")
    triage.add_judges()
    triage.prompt(b="no " * 1000)
    run(daemon := project.start())
    long = ("no " * 1000)[:1999] + "…"
    for check_id in ALL:
        expected = "yes" if check_id == "triage" else None
        assert column(daemon, check_id, "source", "input", "expected", "output", details=True) == [
            ("b", {"path": "rows.csv", "line": 3}, "b", expected, long),
            ("a", {"path": "rows.csv", "line": 2}, "a", expected, "yes"),
        ], check_id
    (_, failing), (_, passing) = column(daemon, "triage", "grades", details=True)
    assert [(g["check_id"], g["state"], g["status"], "no no" in g["reason"]) for g in failing] == [
        ("holds", "current", "failed", True),
        ("rule", "current", "failed", True),
    ]
    assert [grade["status"] for grade in passing] == ["passed", "passed"]
    assert column(daemon, "triage", "source", "input") == [("b", None, None), ("a", None, None)]


def test_rows_can_be_read_before_any_has_been_called(project):
    Triage(project, "a").add_judges()
    daemon = project.start()
    daemon.status()
    found = column(daemon, "triage", "state", "input", "output", "grades", details=True)
    assert found == [("a", "stale", "a", None, [])]


def test_no_grade_is_current_while_its_row_is_stale(project):
    triage = Triage(project, "a")
    triage.add_judges()
    run(daemon := project.start())
    triage.prompt(a="no")
    daemon.status()
    for check_id in ALL:
        assert column(daemon, check_id, "state", "status") == [("a", "stale", "passed")], check_id
        assert daemon.verdict(check_id)["cases"]["stale"] == 1
        for status, ids in (("passed", []), ("stale", [("a",)])):
            assert column(daemon, check_id, status=status, current=True) == ids, check_id
    ((_, grades),) = column(daemon, "triage", "grades", details=True)
    assert [grade["state"] for grade in grades] == ["stale", "stale"]


def test_better_and_worse_rows_are_counted_and_can_be_listed_alone(project):
    triage = Triage(project)
    triage.add_judges()
    triage.prompt(a="no", b="no")
    run(daemon := project.start())
    assert "since" not in daemon.call("cases", check="triage", since=True)
    daemon.call("baseline", name="first")
    daemon.call("baseline", name="before")
    assert [each["name"] for each in daemon.call("baselines")["baselines"]] == ["before", "first"]
    triage.prompt(b="never", c="no", d="no")
    run(daemon)
    for check_id in ALL:
        page = daemon.call("cases", check=check_id, since=True, limit=0)
        since = page["since"]
        assert (since["baseline"]["name"], since["worse"], since["better"]) == ("before", 2, 1)
        found = column(daemon, check_id, "change", "old_output", since="before")
        assert sorted(found) == [
            *(("a", "better", "no"), ("b", None, "no")),
            *(("c", "worse", "yes"), ("d", "worse", "yes")),
        ], check_id
        assert sorted(column(daemon, check_id, since=True, change="worse")) == [("c",), ("d",)]
        assert column(daemon, check_id, since=True, change="better", case="c") == []


def test_a_row_without_an_expectation_gets_worse_by_the_worst_grade_of_its_calls(project):
    triage = Triage(project, repeat=2)
    project.write("rows.csv", "id,input\na,a\na#2,b\n")
    triage.add_judges()
    run(daemon := project.start())
    daemon.call("baseline")
    triage.prompt(a="no")
    run(daemon)
    found = column(daemon, "triage", "status", "grades", since=True, change="worse", details=True)
    ((row, status, grades),) = found
    assert (row, status) == ("a", "passed")
    assert [(grade["status"], grade["change"]) for grade in grades] == [("failed", "worse")] * 2
    assert sorted(column(daemon, "rule", "input", "output", details=True)) == [
        *(("a", "a", "no"), ("a#02", "a", "no")),
        *(("a#2", "b", "yes"), ("a#2#2", "b", "yes")),
    ]


def test_a_rule_on_another_part_of_the_answer_gets_no_old_output_of_the_datasets(project):
    triage = Triage(project, "a", select="team")
    project.check("rule", type="regex", of="triage", select="reply", pattern="Hello")
    triage.prompt(a='{"team": "yes", "reply": "Hello"}')
    run(daemon := project.start())
    daemon.call("baseline")
    found = column(daemon, "rule", "output", "old_output", details=True, since=True)
    assert found == [("a", "Hello", None)]


def test_a_search_looks_at_inputs_and_outputs_too(project):
    triage = Triage(project)
    project.write("rows.csv", 'id,input\n1,"Say ""Größe"""\n2,other\n3,third\n')
    triage.prompt(other="Perhaps")
    run(daemon := project.start())
    searches = {'"GRÖßE"': [("1",)], "perhaps": [("2",)], "3": [("3",)], "nowhere": []}
    assert {text: column(daemon, "triage", search=text) for text in searches} == searches


def test_a_key_in_a_row_is_masked(project):
    Triage(project)
    key = "sk-0123456789abcdefghij"
    project.write(".env", f"SOME_API_KEY={key}\n")
    project.write("rows.csv", f"id,input,expected\n1,use {key},{key}\n")
    found = column(project.start(), "triage", "input", "expected", details=True)
    assert found == [("1", "use ***", "***")]


def test_a_file_is_its_own_source_and_can_be_asked_for(project):
    project.script("pages", "pass", for_each="docs/*.md")
    project.write("docs/a.md", "")
    project.write("docs/b.md", "")
    daemon = project.start()
    for file in ("docs/b.md", "./docs/b.md", str(project.root / "docs/b.md")):
        found = column(daemon, "pages", "source", details=True, file=file)
        assert found == [("docs/b.md", {"path": "docs/b.md", "line": None})]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"check": "triage", "change": "worse"}, "`change` needs `since`"),
        ({"check": "triage", "since": "nope"}, "No baseline 'nope'"),
        ({"check": "rule", "file": "rows.csv"}, "cannot be listed by `file`"),
        ({"check": "nope", "look": False}, "No check 'nope'"),
    ],
)
def test_a_request_that_cannot_be_answered_says_why(project, request_, message):
    Triage(project).add_judges()
    with pytest.raises(ErrorReply, match=message):
        project.start().call("cases", **request_)


def test_a_rule_with_too_many_failures_to_name_does_not_claim_that_none_got_worse(project):
    project.write("runs.jsonl", '{"output": "no"}\n' * 10_001)
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")
    (daemon := project.start()).status()
    daemon.call("baseline")
    assert daemon.call("cases", check="rule", since=True)["since"]["uncompared"] == ["rule"]
    with pytest.raises(ErrorReply, match="Which cases got worse is not known"):
        daemon.call("cases", check="rule", since=True, change="worse")
