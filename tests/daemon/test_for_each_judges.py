"""`for_each` on a judge: each case is stored, budgeted and counted like a judge of its own."""

import shutil

import pytest

from tests.support.daemon import eventually
from tests.support.fake_agent import FakeAgent
from tests.support.watching import Gate


@pytest.fixture
def agent(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    daemon = "judge_quiet_seconds = 0\nmax_parallel_judges = 1\nmax_judge_runs_per_hour = 2"
    project.config(agent.config(f"[daemon]\n{daemon}", tools=True))
    for name in "abc":
        project.write(f"docs/{name}.md", "fine")
    define(project)
    return agent


def define(project, **fields):
    instructions = '@cost 0.1\n@call read_file {"path": "{file}"}'
    fields = {"for_each": "docs/*.md", "instructions": instructions, **fields}
    project.check("judge", type="harness_judge", **fields)


def counts(daemon):
    return {name: count for name, count in daemon.verdict("judge")["cases"].items() if count}


def test_cases_wait_to_be_asked_and_only_stale_ones_are_paid_for(project, agent):
    daemon = project.start()
    assert (counts(daemon), daemon.verdict("judge")["metered"]) == ({"total": 3, "stale": 3}, True)
    assert daemon.call("run", stale=True)["checks"][0]["details"] == {
        "tokens": 3000,
        "cost_usd": 0.3,
    }
    project.write("docs/b.md", "bad")
    assert counts(daemon) == {"total": 3, "passed": 2, "stale": 1}
    plan = daemon.call("plan", stale=True)
    assert ([case["id"] for case in plan["cases"]["judge"]], plan["batch"]["cost_usd"]) == (
        ["docs/b.md"],
        0.1,
    )
    assert daemon.call("run", stale=True)["checks"][0]["reason"] == "docs/b.md:1 is bad"
    project.write("docs/b.md", "fine")
    assert (counts(daemon), len(agent.calls)) == ({"total": 3, "passed": 3}, 4)


@pytest.mark.parametrize("limit", [{"max_runs": 2}, {"max_cost_usd": 0.25}])
def test_limits_count_cases(project, agent, limit):
    daemon = project.start()
    batch = daemon.call("run", stale=True, **limit)["batch"]
    assert (batch["left"], batch["cases_left"], batch["cost_usd"]) == (["judge"], {"judge": 1}, 0.2)
    assert (counts(daemon), len(agent.calls)) == ({"total": 3, "passed": 2, "stale": 1}, 2)


@pytest.mark.parametrize(("has_cases", "cost"), [(True, 0.3), (False, 0.1)])
def test_a_known_cost_outlasts_failures_of_the_agent_and_a_restart(project, agent, has_cases, cost):
    if not has_cases:
        project.check("judge", type="harness_judge", instructions="@cost 0.1")
    daemon = project.start()
    daemon.call("run", stale=True)
    agent.program.write_text("#!/bin/sh\nexit 1\n")
    for _ in range(2):
        status = daemon.call("run", checks=["judge"], batch="again")
        assert (status["checks"][0]["status"], status["batch"]["cost_usd"]) == ("error", None)
    daemon.stop()
    daemon = project.start()
    assert daemon.verdict("judge")["estimate"] == {"tokens": cost * 10_000, "cost_usd": cost}
    assert daemon.call("plan", checks=["judge"])["batch"]["cost_usd"] == cost


def test_the_hourly_budget_counts_cases(project, agent):
    define(project, trigger="change")
    daemon = project.start()
    assert counts(daemon) == {"total": 3, "passed": 2, "stale": 1}
    assert [
        "`eb-client run judge --stale`" in p["message"] for p in daemon.status()["problems"]
    ] == [True]


def test_a_failing_agent_is_not_tried_for_every_case(project, agent):
    for number in range(9):
        project.write(f"docs/{number}.md", "fine")
    define(project, instructions="{file}\n@exit 1")
    project.start().call("run", stale=True)
    assert len(agent.calls) == 3
    assert (project.cli("eb", "run").returncode, len(agent.calls)) == (1, 6)


@pytest.mark.parametrize("meanwhile", ["touch", "edit", "delete"])
def test_what_happens_to_its_file_during_a_run_costs_no_second_one(
    project, agent, tmp_path, meanwhile
):
    gate, page = Gate(tmp_path), project.root / "docs/a.md"
    project.config(agent.config("[daemon]\nstrace = false", tools=True))
    wait = f"@shell cat {gate.quoted}"
    define(project, instructions=f'@call read_file {{"path": "{{file}}", "limit": 1}}\n{wait}')
    daemon = project.start()
    daemon.call("run", checks=["judge"], case="docs/a.md", timeout_seconds=0)
    gate.await_arrival()
    {"touch": page.touch, "edit": lambda: page.write_text("fine\nmore"), "delete": page.unlink}[
        meanwhile
    ]()
    eventually(lambda: len(daemon.call("cases", check="judge")["cases"]) == 2 + page.exists())
    gate.release()
    eventually(lambda: list(project.cache_home.glob("eb-daemon/verdicts/*/*/*.json")))
    assert counts(daemon).get("passed") == (1 if meanwhile == "touch" else None)
    page.write_text("fine")
    assert (counts(daemon)["passed"], len(agent.calls)) == (1, 1)


def test_nothing_is_paid_for_a_file_that_the_agent_could_not_read(project, agent):
    project.write("odd/\udcff.md", "fine")
    (project.root / "odd/link.md").symlink_to("nowhere")
    define(project, for_each="odd")
    daemon = project.start()
    daemon.call("run", stale=True)
    assert (counts(daemon), agent.calls) == ({"total": 2, "error": 2}, [])


def test_verdicts_outlive_the_state_folder_and_another_glob_until_they_are_forgotten(
    project, agent
):
    assert project.cli("eb", "run").returncode == 0
    shutil.rmtree(project.root / ".eval-banana/state", ignore_errors=True)
    project.write("more/d.md", "fine")
    define(project, for_each=["docs/*.md", "more"], min_pass_rate=0.5)
    done = project.cli("eb", "run", "--cached")
    assert (done.returncode, len(agent.calls)) == (0, 4) and "used 1,000 tokens" in done.stdout
    daemon = project.start()
    assert counts(daemon) == {"total": 4, "passed": 4}
    assert project.cli("eb", "cache", "forget", "judge").returncode == 0
    assert counts(daemon) == {"total": 4, "stale": 4}


def test_files_with_the_same_content_do_not_share_a_verdict(project, agent):
    daemon = project.start()
    daemon.call("run", checks=["judge"], case="docs/a.md")
    assert counts(daemon) == {"total": 3, "passed": 1, "stale": 2}


def test_a_wide_glob_opens_no_secret(project, agent):
    project.write("docs/.env", "KEY=bad-0123456789")
    define(project, for_each="**/.*nv")
    daemon = project.start()
    daemon.call("run", stale=True)
    output = daemon.call("output", check="judge", case="docs/.env")
    assert "docs/.env" in output["prompt"] and "KEY=" not in output["stderr"]


def test_instructions_have_to_say_where_the_file_goes(project, agent):
    define(project, instructions="Read the file.")
    done = project.cli("eb", "validate")
    assert done.returncode == 1 and "write {file} in `instructions`" in done.stderr
