"""Predicates, and rules on a dataset's answers."""

import json

from tests.support.datasets import counts, eb_run, lay_out, reasons, write_rows
from tests.support.watching import Tally


def write_runs(project, *outputs):
    lines = (json.dumps({"id": f"r{n}", "output": output}) for n, output in enumerate(outputs))
    project.write("runs.jsonl", "".join(f"{line}\n" for line in lines))


def test_none_and_true_pass_false_and_assertions_fail_and_the_rest_are_errors(project):
    write_runs(project, "None", "True", "False", "wrong()", "1", "1 / 0")
    source = """
        def wrong():
            assert 1 == 2, "the total is wrong"

        def check(run):
            return eval(run["output"])
    """
    project.script("p", source, type="predicate", runs="runs.jsonl")
    assert reasons(project.start(), "p") == {
        "r2": ("failed", "`check` returned False."),
        "r3": ("failed", "the total is wrong"),
        "r4": ("error", "`check` returned 1, not None, True or False."),
        "r5": ("error", "ZeroDivisionError: division by zero"),
    }


def test_a_predicate_runs_on_new_subjects_until_its_inputs_change(project, tmp_path):
    tally = Tally(tmp_path)
    write_runs(project, 1, 5)
    project.write("limit.txt", "3")
    source = f"""
        def check(run):
            {tally.line}
            return run["output"] < int(open("limit.txt").read())
    """
    project.script("p", source, type="predicate", runs="runs.jsonl")
    daemon = project.start()
    assert (list(reasons(daemon, "p")), tally.runs) == (["r1"], 2)
    write_runs(project, 1, 5, 7)
    assert (list(reasons(daemon, "p")), tally.runs) == (["r1", "r2"], 3)
    project.write("limit.txt", "6")
    assert (list(reasons(daemon, "p")), tally.runs) == (["r2"], 6)


def test_a_predicate_sees_submitted_runs(project):
    project.script("p", "def check(run): return run['output'] == 1", type="predicate", agent="bot")
    daemon = project.start()
    for name, output in (("x", 1), ("y", 2)):
        run = json.dumps({"id": name, "output": output})
        project.cli("eb-client", "submit", "--agent", "bot", input=run)
    assert counts(daemon, "p") == {"total": 2, "passed": 1, "failed": 1}


def test_checks_of_a_dataset_follow_its_answers_and_start_no_call(project, server):
    lay_out(project, server)
    source = "def check(run): assert run['input'].upper() == run['expected'], run['expected']"
    project.script("p", source, type="predicate", of="d")
    project.check("n", type="numeric_range", of="d", field="seconds", max=100)
    project.check("t", type="tool_call", of="d", tool="refund")
    daemon = project.start()
    assert ({v["state"] for v in daemon.status()["checks"]}, server.take()) == ({"stale"}, [])
    daemon.call("run", checks=["d"])
    statuses = {"d": "passed", "n": "passed", "p": "passed", "t": "failed"}
    assert {v["check_id"]: v["status"] for v in daemon.status()["checks"]} == statuses
    places = [(at["path"], at["line"]) for at in daemon.verdict("t")["locations"]]
    assert places == [("rows.csv", line) for line in (2, 3, 4)]
    assert list(daemon.cases("t")) == ["a", "b", "c"]
    assert {i: result["status"] for i, result in eb_run(project).items()} == statuses
    write_rows(project, "abc", b="X")
    assert reasons(daemon, "p") == {"b": ("failed", "X")}
    project.write("prompt.txt", "x")
    assert {verdict["state"] for verdict in daemon.status()["checks"]} == {"stale"}
    assert len(server.take()) == 3


def test_a_row_without_an_answer_is_an_error_of_each_check_of_it(project, server):
    lay_out(project, server, app="def answer(text):\n    return 1 / (text != 'b')")
    project.script("p", "def check(run): pass", type="predicate", of="d")
    project.check("n", type="numeric_range", of="d", max=2)
    results = eb_run(project)
    assert [results[i]["status"] for i in "np"] == ["error", "error"]
    assert results["n"]["reason"] == "b: It has no answer: ZeroDivisionError: division by zero"


def test_of_must_name_a_dataset(project):
    project.script("s", "pass")
    project.check("n", type="numeric_range", of="s", max=2)
    project.check("m", type="numeric_range", of="nothing", max=2)
    said = project.cli("eb", "validate").stderr
    assert ("`s` is a deterministic check" in said, "`nothing`, and no check" in said) == (
        True,
        True,
    )
