"""A judge that uses our tools is stale only when an answer that it was given changes."""

import json
import os

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.reports import only_run
from tests.support.strace import needs_strace

BODY = "".join(f"line {n}\n" for n in range(1, 11))
NO_STRACE = "[daemon]\nstrace = false"


@pytest.fixture
def agent(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config(NO_STRACE, tools=True))
    for name in "ab":
        project.write(f"src/{name}.py", BODY)
    return agent


def call(tool, **arguments):
    return f"@call {tool} {json.dumps(arguments)}\n"


def judge(project, name, instructions, **fields):
    project.check(name, type="harness_judge", instructions=instructions, **fields)


def stale(daemon):
    return {v["check_id"] for v in daemon.status()["checks"] if v["state"] == "stale"}


@pytest.mark.parametrize("strace", [False, pytest.param(True, marks=needs_strace)])
def test_an_edit_makes_stale_only_the_judges_whose_answers_it_changes(project, agent, strace):
    project.config(agent.config("" if strace else NO_STRACE, tools=True))
    judge(project, "searches", call("search", pattern="TODO"))
    judge(project, "reads", call("read_file", path="src/a.py", offset=4, limit=2))
    judge(project, "lists", call("list_files", path="src"))
    project.write("eval_checks/.gitignore", "*.yaml")  # Or the search would find itself.
    daemon = project.start()
    assert daemon.call("run", stale=True)["run_passed"]
    project.write("src/a.py", "# A comment.\n" + BODY)
    assert not stale(daemon)
    project.write("src/b.py", "TODO\n")
    assert stale(daemon) == {"searches"}
    assert daemon.verdict("searches")["cause"] == {"kind": "changed", "paths": ["src/b.py"]}
    project.write("src/b.py", BODY)
    project.write("src/a.py", BODY.replace("line 4", "edited"))
    assert stale(daemon) == {"reads"}
    daemon.stop()
    project.write("src/c.py", "")
    daemon = project.start()
    assert stale(daemon) == {"reads", "lists"}
    project.write("AGENTS.md", "Be strict.")
    assert stale(daemon) == {"reads", "lists", "searches"} and len(agent.calls) == 3


def test_subscribers_hear_of_a_new_match_in_a_new_folder(project, agent):
    judge(project, "j", call("search", pattern="TODO", path="src"))
    daemon = project.start()
    daemon.call("run", stale=True)
    events = daemon.subscribe()
    project.write("src/new/c.py", "TODO")
    assert events.until_verdict("j", state="stale")["cause"]["paths"] == ["src/new/c.py"]


def test_a_failure_follows_its_line_in_the_daemon_and_in_eb_run(project, agent):
    project.write("src/a.py", "fine\nbad\n")
    judge(project, "j", call("search", pattern="bad", path="src"))
    daemon = project.start()
    daemon.call("run", stale=True)
    project.write("src/a.py", "new\nfine\nbad\n")
    verdict = daemon.verdict("j")
    assert (verdict["state"], verdict["reason"]) == ("current", "src/a.py:3 is bad")
    assert [at["line"] for at in verdict["locations"]] == [3]
    assert only_run(project).check("j")["reason"] == "src/a.py:3 is bad"
    daemon.stop()
    project.write("src/a.py", "bad\n")
    assert "src/a.py:1 is bad" in project.cli("eb", "run", "--cached").stdout
    assert len(agent.calls) == 1


@pytest.mark.parametrize(("line", "state"), [("line 9", "current"), ("line 2", "stale")])
def test_a_save_during_the_run_counts_only_if_an_answer_differs(
    project, agent, tmp_path, line, state
):
    for name in ("started", "resume"):
        os.mkfifo(tmp_path / name)
    pause = f"@shell echo > {tmp_path}/started; cat {tmp_path}/resume"
    judge(project, "j", call("read_file", path="src/a.py", limit=3) + pause)
    daemon = project.start()
    asking = daemon.connect()
    asking.send(op="run", stale=True)
    (tmp_path / "started").read_text()
    project.write("src/a.py", BODY.replace(line, "edited"))
    (tmp_path / "resume").write_text("")
    assert asking.receive()["result"]["checks"][0]["state"] == state
    project.write("src/a.py", BODY)
    assert not stale(daemon) and len(agent.calls) == 1


def test_an_agent_that_uses_none_of_our_tools_depends_on_the_whole_project(project, agent):
    judge(project, "j", "@read src/a.py")
    daemon = project.start()
    daemon.call("run", stale=True)
    assert (
        "its agent used none of our tools" in daemon.call("explain", check="j")["inexact_because"]
    )
    project.write("src/b.py", "edited")
    assert stale(daemon) == {"j"}


def test_an_agent_that_reports_another_tool_depends_on_the_whole_project(project, agent):
    event = json.dumps({"type": "tool_execution_start", "toolName": "bash"})
    judge(project, "j", f"{call('list_files')}@shell echo '{event}'")
    daemon = project.start()
    daemon.call("run", stale=True)
    assert "its agent used bash" in daemon.call("explain", check="j")["inexact_because"]
    project.write("src/b.py", "edited")
    assert stale(daemon) == {"j"}


@needs_strace
def test_strace_sees_what_an_agent_reads_besides_our_tools(project, agent):
    project.config(agent.config(tools=True))
    judge(project, "j", call("search", pattern="TODO", path="src") + "@read src/a.py")
    daemon = project.start()
    daemon.call("run", stale=True)
    project.write("src/b.py", "edited")
    assert not stale(daemon)
    project.write("src/a.py", "edited")
    assert stale(daemon) == {"j"}


def test_the_verdict_depends_on_what_every_vote_saw(project, agent, tmp_path):
    # The first vote reads a.py through the link, and the second b.py.
    (project.root / "link").symlink_to("src/a.py")
    judge(project, "j", call("read_file", path="link") + "@shell ln -sf src/b.py link", votes=3)
    project.write("src/b.py", "other")
    daemon = project.start()
    assert daemon.call("run", stale=True)["checks"][0]["state"] == "stale"
    assert len(agent.calls) == 2


def test_bad_calls_get_errors_and_a_missing_file_is_an_input(project, agent):
    calls = call("read_file", path="../secret") + call("search", pattern="(")
    judge(project, "j", calls + call("git", args=["push"]) + call("read_file", path="new.py"))
    daemon = project.start()
    assert daemon.call("run", stale=True)["run_passed"]
    assert "outside the project" in daemon.call("output", check="j")["stderr"]
    project.write("new.py", "")
    assert stale(daemon) == {"j"}


def test_affected_follows_the_calls(project, agent):
    judge(project, "searches", call("search", pattern="TODO", path="src"))
    judge(project, "reads", call("read_file", path="src/a.py"))
    daemon = project.start()
    daemon.call("run", stale=True)

    def affected(path):
        return [check["check_id"] for check in daemon.call("affected", paths=[path])["checks"]]

    assert affected("src/a.py") == ["reads", "searches"]
    assert (affected("src/new.py"), affected("README.md")) == (["searches"], [])


def test_explain_lists_the_calls_and_puts_the_one_that_changed_first(project, agent):
    reads = "".join(call("read_file", path=f"src/{n}.txt", limit=5) for n in range(40))
    judge(project, "j", reads + call("search", pattern="TO\x1bDO|XXX", path="src", context=1))
    daemon = project.start()
    daemon.call("run", stale=True)
    project.write("src/b.py", "XXX\n")
    lines = project.cli("eb-client", "explain", "j").stdout.splitlines()
    assert lines[1] == "Cause: src/b.py changed" and len(lines) <= 30
    assert lines[3:6] == [
        "41 calls, 1 answer changed",
        r'  search "TO\x1bDO|XXX" src context=1  changed: now matches in src/b.py',
        "  read_file src/0.txt limit=5  (an error (src/0.txt does not exist))",
    ]
    everything = project.cli("eb-client", "explain", "j", "--all").stdout
    assert "src/39.txt" in everything and "instruction files  (none)" in everything


@pytest.mark.parametrize("strace", [False, pytest.param(True, marks=needs_strace)])
def test_swapped_lines_and_an_edited_agent_make_a_judge_stale(project, agent, strace):
    wrapper = f'exec {agent.program} "$@"\n'
    project.write("agent.sh", wrapper)
    config = agent.config("" if strace else NO_STRACE, tools=True)
    project.config(config.replace(f'"{agent.program}"', '"sh", "agent.sh"'))
    judge(project, "j", "".join(call("search", pattern=f"e {n}", path="src") for n in (4, 5)))
    daemon = project.start()
    assert daemon.call("run", stale=True)["run_passed"]
    project.write("src/a.py", BODY.replace("4\nline 5", "5\nline 4"))
    assert daemon.verdict("j")["cause"] == {"kind": "changed", "paths": ["src/a.py"]}
    explained = project.cli("eb-client", "explain", "j").stdout
    assert "2 calls, 2 answers changed" in explained and "moved by different amounts" in explained
    daemon.stop()
    daemon = project.start()
    assert stale(daemon) == {"j"}
    project.write("src/a.py", "\n" + BODY)
    assert not stale(daemon)
    project.write("agent.sh", "# Edited.\n" + wrapper)
    assert stale(daemon) == {"j"}
    project.write("agent.sh", wrapper)
    assert not stale(daemon) and len(agent.calls) == 1
