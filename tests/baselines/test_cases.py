"""Baselines, case by case."""

import pytest

from tests.frontends.test_hook_turns import Agent
from tests.support.fake_agent import FakeAgent
from tests.support.pages import pages_check
from tests.support.rules import jsonl


def compared(daemon):
    found = daemon.status(since="default")["since"]
    found["regressions"] = {r["check_id"]: (r["kind"], r["cases"]) for r in found["regressions"]}
    found["edits"] = [(edit["kind"], edit["source_path"]) for edit in found["edits"]]
    for check_id, described in found.pop("worse_cases").items():
        assert [case["id"] for case in described] == found["regressions"][check_id][1][:100]
    return {key: value for key, value in found.items() if value and key != "baseline"}


def settled_baseline(project):
    daemon = project.start()
    daemon.status()
    daemon.call("baseline")
    return daemon


def test_a_new_failure_counts_though_fewer_fail_and_a_deleted_one_is_not_fixed(project):
    pages_check(project, {"a": "bad", "b": "bad", "c": "bad", "d": "ok"})
    daemon = settled_baseline(project)
    project.write("a.md", "ok\nbad")
    assert compared(daemon) == {"still_failing": ["pages"]}
    project.write("a.md", "worse\nbad")
    assert compared(daemon) == {"regressions": {"pages": ("new_findings", [])}}

    for name, content in {"a": "ok", "b": "ok", "d": "bad", "e": "new"}.items():
        project.write(f"{name}.md", content)
    (project.root / "c.md").unlink()
    result = project.cli("eb-client", "status", "--wait", "--since")
    assert (result.returncode, result.stdout.splitlines()[:-1]) == (
        1,
        [
            "✗ pages has new findings",
            "    2 cases got worse:",
            *("    ✗ d.md (d.md:1): is bad", "    ✗ e.md (e.md:1): is new"),
            "Fixed in pages: a.md, b.md",
            "Failed, and no longer judged in pages: c.md",
        ],
    )
    for name in "abde":
        (project.root / f"{name}.md").unlink()
    project.write("f.md", "ok")
    assert compared(daemon) == {"gone_cases": {"pages": ["a.md", "b.md", "c.md"]}}
    project.write("a.md", "ok")
    assert compared(daemon)["fixed"] == ["pages"]


def test_the_hook_blocks_for_a_case_that_the_pass_rate_tolerates(project):
    pages_check(project, {"a": "bad", "b": "ok", "c": "ok"}, min_pass_rate=0.3)
    project.start().status()
    agent = Agent(project)
    agent.begin()
    assert agent.end() == ("", "")
    project.write("b.md", "bad")
    feedback, _ = agent.end()
    assert "but got worse\n    1 case got worse:\n    ✗ b.md (b.md:1): is bad\n" in feedback
    assert ("output pages --case=b.md" in feedback, "a.md" in feedback) == (True, False)
    assert agent.end(again=True) == ("", "Broken in this turn, and not fixed: pages (b.md)")


def test_a_check_that_falls_below_its_rate_with_no_new_failure_began_to_fail(project):
    pages_check(project, {"a": "bad", "b": "ok"}, min_pass_rate=0.5)
    daemon = settled_baseline(project)
    (project.root / "b.md").unlink()
    assert compared(daemon) == {"regressions": {"pages": ("began_to_fail", [])}}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_case_joins_late_if_its_own_inputs_are_unchanged(project, restarts):
    pages_check(project, {"a": "ok", "b": "ok", "c": "bad"}, trigger="manual")
    daemon = project.start()
    daemon.call("run", checks=["pages"])
    for name, content in {"a": "bad", "b": "bad", "c": "ok", "d": "bad"}.items():
        project.write(f"{name}.md", content)
    daemon.status()
    daemon.call("baseline")
    if restarts:
        daemon.stop()
        daemon = project.start()
    project.write("b.md", "worse")
    # A restart loses the listings of folders, and then a new file puts every case in doubt.
    added = [] if restarts else [project.write("e.md", "bad").name]
    daemon.call("run", checks=["pages"], case="b.md")
    assert compared(daemon) == {"regressions": {"pages": ("new_findings", ["b.md"])}}
    daemon.call("run", stale=True)
    assert compared(daemon) == {"regressions": {"pages": ("new_findings", ["b.md", *added])}}


def test_cases_join_that_were_not_yet_collected(project):
    project.script("gate", "import os, time\nwhile not os.path.exists('../open'): time.sleep(0.01)")
    pages_check(project, {"a": "bad", "b": "ok"}, needs=["gate"])
    daemon = project.start()
    daemon.call("baseline")
    project.write("c.md", "bad")
    project.write("../open", "")
    assert compared(daemon) == {"regressions": {"pages": ("new_findings", ["c.md"])}}
    (project.root / "c.md").unlink()
    assert compared(daemon) == {"still_failing": ["pages"]}


def test_a_helper_that_cases_read_is_part_of_the_definition(project):
    project.write("eval_checks/words.txt", "one")
    pages_check(project, {"a": "ok"}, first="open('eval_checks/words.txt').read()")
    daemon = settled_baseline(project)
    project.write("eval_checks/words.txt", "two")
    assert compared(daemon) == {"edits": [("changed", "eval_checks/words.txt")]}
    daemon.call("acknowledge", name="default", checks=["pages"])
    assert daemon.status(since="default")["since"]["edits"][0]["acknowledged"]


def test_a_case_whose_agent_failed_is_no_new_failure(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config())
    project.write("a.md", "fine")
    project.check("judge", type="harness_judge", for_each="*.md", instructions="@exit 1\n{file}")
    daemon = settled_baseline(project)
    project.write("a.md", "edited")
    assert daemon.call("run", stale=True)["checks"][0]["status"] == "error"
    assert compared(daemon) == {"unavailable": ["judge"]}


@pytest.mark.parametrize("rate", [1, 0.1])
def test_a_rules_subjects_are_compared_past_those_that_its_verdict_lists(project, rate):
    def write(failing, count=100):
        runs = [{"id": f"r{n}", "output": "no" if n in failing else "yes"} for n in range(count)]
        project.write("runs.jsonl", jsonl(*(run for run in runs if run["id"] not in gone)))

    gone = ()
    write(range(50))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes", min_pass_rate=rate)
    daemon = settled_baseline(project)
    gone = ("r49",)
    write({*range(47), 90})
    assert compared(daemon) == {
        "regressions": {"rule": ("new_findings", ["r90"])},
        "fixed_cases": {"rule": ["r47", "r48"]},
        "gone_cases": {"rule": ["r49"]},
    }
    (regression,) = daemon.status(since="default")["since"]["regressions"]
    assert (regression["reason"][:5], regression["locations"][0]["line"]) == ("r90: ", 90)
