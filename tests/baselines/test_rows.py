"""Baselines of datasets, and of the checks that judge their answers."""

import json

import pytest

from eb_daemon.baselines.outputs import kept_outputs
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import CaseVerdict
from tests.frontends.test_hook_turns import Agent
from tests.support.triage import Triage

ALL = ("holds", "rule", "triage")


def run(daemon):
    daemon.status()
    daemon.call("run", stale=True)
    daemon.status()


def changes(daemon, way):
    found = daemon.status(since="default")["since"][f"{way}_cases"]
    return {
        check_id: [(case["id"], case["old_output"], case["new_output"]) for case in cases]
        for check_id, cases in found.items()
    }


def regressions(daemon):
    return [each["check_id"] for each in daemon.status(since="default")["since"]["regressions"]]


def baseline_after_run(project):
    run(daemon := project.start())
    daemon.call("baseline")
    return daemon


def test_better_and_worse_rows_show_both_outputs_and_cost_no_call(project):
    triage = Triage(project)
    triage.add_judges()
    triage.prompt(a="no", b="no")
    baseline_after_run(project).stop()
    daemon = project.start()
    triage.prompt(b="never", c="no\n\x1b[31m")
    since = daemon.status(since="default")["since"]
    assert (since["went_stale"], since["regressions"], triage.calls) == ([*ALL], [], 4)

    project.cli("eb-client", "run", "triage")
    assert changes(daemon, "worse") == {key: [("c", "yes", "no\n\x1b[31m")] for key in ALL}
    assert changes(daemon, "better") == {key: [("a", "no", "yes")] for key in ALL}
    result = project.cli("eb-client", "status", "triage", "--since")
    assert (result.returncode, result.stdout.splitlines()[:-1], triage.calls) == (
        1,
        [
            "✗ triage has new findings",
            "    1 case got worse:",
            r'    ✗ c (rows.csv:4): Expected "yes", got "no\n\u001b[31m"',
            *("        old: yes", r"        new: no\n\x1b[31m"),
            *("✓ triage has fixed cases", "    1 case got better:", "    ✓ a"),
            *("        old: no", "        new: yes"),
        ],
        8,
    )


def test_another_wrong_answer_is_not_new_but_an_error_is(project):
    triage = Triage(project)
    triage.add_judges()
    triage.prompt(a="no")
    daemon = baseline_after_run(project)
    triage.prompt(a="never")
    run(daemon)
    assert regressions(daemon) == []
    triage.prompt(a="raise")
    run(daemon)
    assert changes(daemon, "worse") == {key: [("a", "no", None)] for key in ALL}
    daemon.call("baseline")
    for reply in ("raise another", "no"):
        triage.prompt(a=reply)
        run(daemon)
        assert regressions(daemon) == []


def test_answers_join_a_baseline_with_their_outputs(project):
    triage = Triage(project, counts=False)
    triage.add_judges()
    triage.prompt(a="no")
    daemon = project.start()
    daemon.status()
    daemon.call("baseline")
    run(daemon)
    assert regressions(daemon) == []
    triage.prompt(b="no")
    run(daemon)
    assert changes(daemon, "worse") == {key: [("b", "yes", "no")] for key in ALL}
    assert changes(daemon, "better") == {key: [("a", "no", "yes")] for key in ALL}


@pytest.mark.parametrize("edit", ["prompt", "expected", "call"])
def test_no_answer_joins_after_an_edit_that_it_depends_on(project, edit):
    triage = Triage(project, counts=False)
    triage.add_judges()
    project.write("other.py", "def answer(text):\n    return 'no'\n")
    run(daemon := project.start())
    triage.prompt(unused="")
    daemon.status()
    daemon.call("baseline")
    if edit == "prompt":
        triage.prompt(a="no")
    elif edit == "expected":
        triage.rows("abcd", a="no")
    else:
        project.check("triage", type="dataset", dataset="rows.csv", call="other:answer")
    run(daemon)
    assert regressions(daemon) == (["triage"] if edit == "expected" else [*ALL])


def test_the_hook_names_a_row_that_got_worse_in_the_turn(project):
    triage = Triage(project)
    run(daemon := project.start())
    (agent := Agent(project)).begin()
    triage.prompt(a="no")
    assert (agent.end()[0], triage.calls) == ("", 4)
    run(daemon)
    assert "        old: yes\n        new: no\n" in agent.end()[0]


def test_a_baseline_without_outputs_still_compares(project):
    triage = Triage(project)
    triage.prompt(a="no", b="raise")
    baseline_after_run(project).stop()
    (path,) = project.root.glob(".eval-banana/state/baselines/*.json")
    stored = json.loads(path.read_text())
    del stored["checks"]["triage"]["outputs"], stored["checks"]["triage"]["errors"]
    stored["checks"]["triage"]["cases"]["a"] = {"located": [["0123456789abcdef", 2]]}
    path.write_text(json.dumps(stored))
    triage.prompt(a="never", b="raise", c="no")
    run(daemon := project.start())
    assert changes(daemon, "worse") == {"triage": [("c", None, "no")]}


def test_many_rows_are_counted_and_few_are_shown(project):
    triage = Triage(project, ids := [f"r{n:03}" for n in range(120)])
    daemon = baseline_after_run(project)
    triage.prompt(**dict.fromkeys(ids, "no"))
    run(daemon)
    for flags, shown in (((), 5), (("--all",), 100)):
        text = project.cli("eb-client", "status", "--since", *flags).stdout
        assert (text.count("new: no"), f"    and {120 - shown} more\n" in text) == (shown, True)


def test_an_output_is_masked_even_if_it_became_a_secret_later(project):
    triage, secret = Triage(project), "sk-0123456789abcdef"
    triage.prompt(a=f"no {secret}")
    daemon = baseline_after_run(project)
    project.write(".env", f"API_KEY={secret}\n")
    triage.prompt()
    run(daemon)
    assert changes(daemon, "better") == {"triage": [("a", "no ***", "yes")]}


@pytest.mark.parametrize(("rows", "kept"), [(1000, 300), (50_000, 40)])
def test_less_is_kept_of_each_output_when_there_are_very_many(rows, kept):
    case = CaseVerdict("a", "current", Cause("new"), "passed", output="x" * 300)
    assert len(kept_outputs([case], rows)["a"]) == kept


def test_a_baseline_right_after_a_datasets_run_has_what_its_judges_said(project):
    triage = Triage(project, "a")
    triage.add_judges()
    triage.prompt(a="no")
    daemon = project.start()
    daemon.call("run", checks=["triage"])
    assert daemon.call("baseline")["pending"] == 0
    triage.prompt(a="never")
    run(daemon)
    assert regressions(daemon) == []


def test_long_texts_that_begin_alike_are_shown_where_they_differ(project):
    start = "word " * 100
    triage = Triage(project)
    triage.rows("a", a=f"{start}Refund 10")
    triage.prompt(a=f"{start}Refund 10")
    daemon = baseline_after_run(project)
    triage.prompt(a=f"{start}Refund 100")
    run(daemon)
    reason, outputs = project.cli("eb-client", "status", "--since").stdout.splitlines()[2:4]
    near = f"…{start}Refund 10"[-40:]
    assert reason.endswith(f'Expected "…{near}", got "…{near}0"')
    assert outputs.startswith("        both begin: word word")


def test_a_dataset_that_cannot_be_read_is_one_old_failure(project):
    Triage(project).rows("aa")
    baseline_after_run(project)
    said = project.cli("eb-client", "status", "--since").stdout
    assert said.endswith("no new failure, 1 failing as before\n")
