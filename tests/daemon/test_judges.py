"""Judges in a real daemon: each run is paid for."""

import json
import os

import psutil
import pytest

from tests.support.daemon import is_alive
from tests.support.fake_agent import FakeAgent
from tests.support.strace import needs_strace


@pytest.fixture
def agent(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config())
    for name in "ab":
        project.write(f"docs/{name}.md", "fine\n")
    return agent


def judge(project, name, instructions, **fields):
    project.check(name, type="harness_judge", instructions=instructions, **fields)


def stale(daemon):
    return {v["check_id"] for v in daemon.status()["checks"] if v["state"] == "stale"}


def test_a_judge_waits_to_be_asked_and_its_verdict_outlives_a_restart(project, agent):
    judge(project, "a", "@read docs/a.md")
    daemon = project.start()
    assert stale(daemon) == {"a"} and not daemon.status()["run_passed"] and not agent.calls
    assert project.cli("eb-client", "run", "--stale").returncode == 0
    assert "@read docs/a.md" in daemon.call("output", check="a")["prompt"]
    daemon.stop()
    project.env["ANY_VARIABLE"] = "new"
    verdict = project.start().verdict("a")
    assert (verdict["state"], verdict["status"], verdict["cached"]) == ("current", "passed", True)
    assert len(agent.calls) == 1


@needs_strace
def test_an_edit_makes_stale_only_the_judges_that_saw_it(project, agent):
    judge(project, "a", "@read docs/a.md\n@stat docs/b.md")
    judge(project, "b", "@read docs/b.md")
    judge(project, "lists", "@list docs")
    judge(project, "misses", "@read docs/c.md")
    daemon = project.start()
    daemon.call("run", stale=True)
    assert not stale(daemon)
    project.write("docs/b.md", "fine\nbad\n")
    assert stale(daemon) == {"b"} and len(agent.calls) == 4
    daemon.call("run", stale=True)
    assert len(agent.calls) == 5
    [place] = daemon.verdict("b")["locations"]
    assert (place["path"], place["line"]) == ("docs/b.md", 2)
    project.write("docs/c.md", "fine\n")
    assert stale(daemon) == {"lists", "misses"}


@needs_strace
def test_only_what_the_agent_is_asked_makes_a_definition_stale(project, agent):
    judge(project, "a", "@read docs/a.md")
    daemon = project.start()
    daemon.call("run", stale=True)
    judge(project, "a", "@read docs/a.md", tags=["docs"])
    project.config(agent.config("timeout_seconds = 99"))
    assert not stale(daemon)
    project.config(agent.config('model = "other"'))
    assert stale(daemon) == {"a"}
    daemon.call("run", stale=True)
    judge(project, "a", "@read docs/b.md")
    assert stale(daemon) == {"a"}


@needs_strace
def test_the_index_is_no_input_of_an_agent_whose_model_cannot_run_git(project, agent):
    project.config(f'agents.pi.command = ["{agent.program}"]\n[harness]\nagent="pi"\ntools="agent"')
    judge(project, "a", "@shell git diff --stat -- docs/a.md")
    project.git("init", "-q")
    project.git("add", "docs/a.md")
    daemon = project.start()
    daemon.call("run", stale=True)
    project.git("add", "docs/b.md")
    assert not stale(daemon)


def test_without_strace_any_edit_makes_a_judge_stale_unless_it_has_inputs(project, agent):
    project.config(agent.config("[daemon]\nstrace = false"))
    judge(project, "all", "@read docs/a.md")
    judge(project, "declared", "@read docs/a.md", inputs=["docs/a.md"])
    daemon = project.start()
    daemon.call("run", stale=True)
    assert not stale(daemon)
    project.write("docs/b.md", "edited\n")
    assert stale(daemon) == {"all"}


def test_a_judge_whose_file_changes_under_it_finishes_once_and_is_stale(project, agent, tmp_path):
    for name in ("started", "resume"):
        os.mkfifo(tmp_path / name)
    prompt = f"@read docs/a.md\n@shell echo $$ > {tmp_path}/started; cat {tmp_path}/resume"
    judge(project, "a", prompt, inputs=["docs/a.md"])  # Known inputs, which would end a script.
    daemon = project.start()
    line = daemon.connect()
    line.send(op="run", stale=True)
    shell = psutil.Process(int((tmp_path / "started").read_text()))
    project.write("docs/a.md", "bad\n")
    daemon.status(timeout_seconds=1)
    assert is_alive(shell)
    (tmp_path / "resume").write_text("")
    [verdict] = line.receive()["result"]["checks"]
    assert (verdict["state"], verdict["status"]) == ("stale", "passed")
    assert stale(daemon) == {"a"} and len(agent.calls) == 1


def test_a_rate_limit_is_an_error_that_is_neither_retried_nor_cached(project, agent):
    judge(project, "a", "@say 429 Rate limit reached\n@exit 1")
    daemon = project.start()
    [verdict] = daemon.call("run", stale=True)["checks"]
    assert verdict["status"] == "error" and "Rate limit" in verdict["reason"]
    daemon.status()
    daemon.stop()
    assert stale(project.start()) == {"a"} and len(agent.calls) == 1


def test_trigger_change_runs_after_a_quiet_period(project, agent):
    project.config(agent.config("[daemon]\njudge_quiet_seconds = 3600"))
    judge(project, "a", "@read docs/a.md", trigger="change")
    daemon = project.start()
    daemon.call("run", checks=["a"])
    calls = len(agent.calls)
    for text in ("one", "two", "three"):
        project.write("docs/a.md", text)
        assert daemon.status(wait=False)["checks"][0]["state"] in ("queued", "stale")
    assert len(agent.calls) == calls
    events = daemon.subscribe()
    project.config(agent.config("[daemon]\njudge_quiet_seconds = 0.05"))
    project.write("next", "bad").rename(project.root / "docs/a.md")
    events.until_verdict("a", status="failed")
    assert len(agent.calls) == calls + 1


def test_trigger_change_stops_at_the_hourly_budget(project, agent):
    project.config(agent.config("[daemon]\njudge_quiet_seconds = 0\nmax_judge_runs_per_hour = 2"))
    judge(project, "a", "@read docs/a.md", trigger="change")
    daemon = project.start()
    assert not stale(daemon)
    project.write("docs/a.md", "second")
    assert not stale(daemon)
    project.write("docs/a.md", "third")
    assert stale(daemon) == {"a"} and len(agent.calls) == 2
    assert daemon.call("run", stale=True)["run_passed"]


def test_without_an_agent_the_daemon_shows_one_problem_and_eb_runs_nothing(project):
    judge(project, "a", "Look.")
    judge(project, "b", "Look.")
    project.script("s", "open('ran', 'w')")
    ran = project.cli("eb", "run")
    assert ran.returncode == 1 and "[harness] agent" in ran.stderr
    assert not (project.root / "ran").exists()
    [problem] = project.start().status()["problems"]
    assert problem["severity"] == "error" and "[harness] agent" in problem["message"]


def test_eb_run_saves_the_prompt_and_the_response(project, agent):
    judge(project, "a", "@read docs/a.md")
    assert project.cli("eb", "run").returncode == 0
    [report] = project.root.glob(".eval-banana/results/*/report.json")
    [check] = json.loads(report.read_text())["checks"]
    assert "All is well." in (report.parent / check["details"]["raw_response_path"]).read_text()
    assert (report.parent / "checks/a.prompt.txt").read_text() == agent.calls[0]["argv"][-1]


@needs_strace
def test_a_judge_with_a_shell_follows_what_git_diff_would_show(project, agent):
    project.config(agent.config('access = "full"'))
    project.write("a.txt", "one\n")
    os.utime(project.root / "a.txt", (1, 1))  # Or git would read so young a file to be sure.
    judge(project, "diff", "@shell git diff")
    project.git("init")
    project.git("add", "a.txt")
    daemon = project.start()
    assert daemon.call("run", stale=True)["run_passed"]
    project.write("a.txt", "two\n")
    assert daemon.verdict("diff")["state"] == "stale"


@needs_strace
def test_a_file_that_a_judge_only_tested_for_counts_by_its_presence(project, agent):
    project.write("LICENSE", "one")
    judge(project, "licence", "@stat LICENSE")
    daemon = project.start()
    assert daemon.call("run", stale=True)["run_passed"]
    project.write("LICENSE", "longer")
    assert daemon.verdict("licence")["state"] == "current"
    (project.root / "LICENSE").unlink()
    assert daemon.verdict("licence")["state"] == "stale"
