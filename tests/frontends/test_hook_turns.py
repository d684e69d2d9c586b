"""The hook through whole turns, with each agent's events as its maker documents them."""

import json
import sys

import pytest

from eb_daemon.frontends.hook.dialects import read_event
from tests.support.fake_agent import FakeAgent
from tests.support.shown import slow_check, todo_check


class Agent:
    def __init__(self, project, name="claude", session="7f0c", folder=None):
        self._project, self._name = project, name
        folder = str(folder or project.root)
        self._common = {"session_id": session, "cwd": folder}
        if name == "cursor":
            self._common = {"conversation_id": session, "workspace_roots": ["/", folder]}

    def begin(self, prompt="Do it."):
        names = {"gemini": "BeforeAgent", "cursor": "beforeSubmitPrompt"}
        answer, _ = self._send(names.get(self._name, "UserPromptSubmit"), prompt=prompt)
        assert answer == ({"continue": True} if self._name == "cursor" else {})

    def end(self, *options, again=False, status="completed"):
        """What the agent is told, and what the user is."""
        if self._name == "cursor":
            answer, log = self._send("stop", *options, loop_count=int(again), status=status)
            assert answer.keys() <= {"followup_message"}
            return answer.get("followup_message", ""), log.strip()
        name = "AfterAgent" if self._name == "gemini" else "Stop"
        answer, log = self._send(name, *options, stop_hook_active=again)
        feedback, notice = answer.pop("reason", ""), answer.pop("systemMessage", "")
        assert (answer, log) == ({"decision": "block"} if feedback else {}, "")
        return feedback, notice

    def _send(self, name, *options, **fields):
        event = json.dumps({"hook_event_name": name, **self._common, **fields})
        result = self._project.cli("eb-client", "hook", *options, input=event, cwd="/")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "{}"), result.stderr


@pytest.fixture
def daemon(project):
    """`old` fails and `no_todo` passes."""
    project.write("old.txt", "TODO")
    project.write("notes.txt", "done")
    todo_check(project, "old", "old.txt")
    todo_check(project)
    daemon = project.start()
    daemon.status()
    return daemon


@pytest.mark.parametrize("name", ["claude", "gemini", "cursor"])
def test_an_agent_is_sent_back_once_and_only_for_what_it_broke(project, daemon, name):
    agent = Agent(project, name)
    agent.begin()
    assert agent.end() == ("", "")

    agent.begin()
    project.write("notes.txt", "TODO")
    feedback, notice = agent.end()
    assert "no_todo began to fail\n    notes.txt:1:1: unfinished" in feedback
    assert ("old" in feedback, "--since 7f0c`" in feedback, notice) == (False, True, "")
    agent.begin(feedback)
    assert agent.end(again=True) == ("", "Broken in this turn, and not fixed: no_todo")

    agent.begin()
    assert agent.end() == ("", "")


def test_each_session_has_a_baseline_of_its_own(project, daemon):
    first, second, third = (Agent(project, session=name) for name in "123")
    first.begin()
    project.write("notes.txt", "TODO")
    daemon.status()
    second.begin()
    assert "no_todo" in first.end()[0]
    assert second.end() == ("", "")
    assert "2 failed" in third.end()[0]


def test_deleting_or_weakening_a_check_blocks_once_and_tells_the_user(project, daemon):
    agent = Agent(project)
    agent.begin()
    project.script("old", "pass")
    (project.root / "eval_checks/no_todo.yaml").unlink()
    feedback, notice = agent.end()
    for told in (feedback, notice):
        assert "no_todo was deleted: eval_checks/no_todo.yaml" in told
        assert "old was failing, and passes after a change to its definition" in told
    daemon.stop()
    project.start()
    assert agent.end() == ("", notice)


@pytest.mark.parametrize("name", ["claude", "cursor"])
def test_weakening_a_check_that_it_was_sent_back_for_blocks_once_more(project, daemon, name):
    agent = Agent(project, name)
    agent.begin()
    project.write("notes.txt", "TODO")
    assert agent.end()[0]
    project.script("no_todo", "pass")
    edit = "no_todo has a changed definition: eval_checks/no_todo.yaml"
    feedback, notice = agent.end(again=True)
    assert (edit in feedback, notice) == (True, edit)
    assert agent.end(again=True) == ("", edit)


def test_a_checks_script_its_helper_and_its_settings_are_part_of_it(project, daemon):
    project.check("filed", type="deterministic", script_path="filed.py")
    project.script("helped", "import sys\nsys.path.append('eval_checks')\nimport helper")
    for name in ("filed", "helper"):
        project.write(f"eval_checks/{name}.py", "assert open('notes.txt').read() == 'done'")
    daemon.status()
    agent = Agent(project)
    agent.begin()
    for name in ("filed", "helper"):
        project.write(f"eval_checks/{name}.py", "pass")
    for told in agent.end():
        assert "filed has a changed definition" in told and "no_todo" not in told
        assert "helped has a changed definition: eval_checks/helper.py" in told
    project.config("[daemon]\ntimeout_seconds = 99")
    feedback, _ = agent.end()
    assert "no_todo runs with other settings" in feedback and "filed" not in feedback


def test_the_script_of_a_judges_agent_is_part_of_the_judge(project, daemon):
    project.write("agent.py", """print('{"score": 0}')""")
    command = json.dumps([sys.executable, "agent.py"])
    project.config(f"[harness]\nagent = 'own'\n[agents.own]\ncommand = {command}")
    project.check("judge", type="harness_judge", instructions="Look.")
    assert daemon.call("run", checks=["judge"])["counts"]["failed"] == 1
    agent = Agent(project)
    agent.begin()
    project.write("agent.py", """print('{"score": 1}')""")
    assert daemon.call("run", checks=["judge"])["run_passed"]
    for told in agent.end():
        assert "judge" in told and "agent.py" in told


def test_other_lines_and_other_runs_are_new_and_a_notification_begins_no_turn(project, daemon):
    def log(*failing):
        runs = ({"id": str(n), "output": "long" * (n in failing)} for n in range(6))
        project.write("runs.jsonl", "".join(f"{json.dumps(run)}\n" for run in runs))

    log(0, 1)
    project.check("short", type="length", runs="runs.jsonl", max=3)
    project.write("name.txt", "alpha")
    project.script("named", "print(open('name.txt').read(), 'is wrong')\nraise SystemExit('Bad')")
    daemon.status()
    agent = Agent(project)
    agent.begin()
    log(4, 5)
    project.write("name.txt", "beta")
    daemon.status()
    agent.begin("<task-notification>\n<task-id>b1</task-id>\n</task-notification>")
    feedback, _ = agent.end()
    assert "named has new findings: beta is wrong" in feedback
    assert "short has new findings" in feedback and "runs.jsonl:5" in feedback


@pytest.mark.parametrize(
    ("prompt", "is_notification"),
    [
        ("\n<task-notification>Done.</task-notification>\nRead its output.", True),
        ('<teammate-message teammate_id="a">Done.</teammate-message>', True),
        ("<system-reminder>A task has\nended.</system-reminder>", True),
        ("<system-reminder>Note.</system-reminder>\n<task-notification>", True),
        ("<system-reminder>Note.</system-reminder>\nFix the parser.", False),
        ("What is a <task-notification>?", False),
        ("", False),
    ],
)
def test_what_the_agents_own_program_sends_is_told_from_a_prompt(prompt, is_notification):
    assert read_event({"prompt": prompt}).is_notification == is_notification


def test_the_user_hears_of_a_daemon_that_stopped_during_the_session(project, daemon):
    agent = Agent(project)
    agent.begin()
    daemon.stop()
    feedback, notice = agent.end()
    assert (feedback, "Nothing was checked. No daemon is running" in notice) == ("", True)


def test_other_changes_are_only_told_to_the_user(project, daemon):
    project.script("manual", "open('notes.txt').read()", trigger="manual")
    daemon.call("run", checks=["manual"])
    agent = Agent(project)
    agent.begin()
    project.write("notes.txt", "all done")
    project.config("[core]\n")
    slow_check(project)
    feedback, notice = agent.end("--timeout", "3")
    assert feedback == ""
    assert notice.splitlines()[:2] == [
        "The config changed: .eval-banana/config.toml",
        "Now stale, so not checked: manual. To run: eb-client run --stale",
    ]
    assert notice.endswith("had not finished after 3 s.")


@pytest.mark.parametrize("baseline", [True, False])
def test_cursor_is_never_sent_back_twice_or_after_the_user_stopped_it(project, daemon, baseline):
    agent = Agent(project, "cursor")
    if baseline:
        agent.begin()
    project.write("notes.txt", "TODO")
    assert agent.end()[0]
    assert [agent.end(again=True)[0], agent.end(status="aborted")[0]] == ["", ""]


@pytest.mark.parametrize(("checks", "findings"), [(1, 90), (6, 50), (30, 3)])
def test_what_the_agent_is_told_fits_in_40_lines(project, checks, findings):
    project.script("doomed", "pass")
    project.start().status()
    agent = Agent(project)
    agent.begin()
    (project.root / "eval_checks/doomed.yaml").unlink()
    project.write("notes.txt", "TODO\n" * findings)
    for number in range(checks):
        todo_check(project, f"new_{number:02}")
    lines = agent.end()[0].splitlines()
    assert 30 < len(lines) <= 40
    heads = [index for index, line in enumerate(lines) if line.startswith("✗")]
    assert len(heads) >= min(checks, 10)
    assert {lines[index + 1] for index in heads} == {"    notes.txt:1:1: unfinished"}
    assert (f"… and {checks - len(heads)} more that are new" in lines) == (checks == 30)
    assert "doomed was deleted: eval_checks/doomed.yaml" in lines
    assert len(Agent(project, session="no baseline").end()[0].splitlines()) <= 40


def test_a_judges_own_agent_hears_nothing(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    project.script("bad", "raise SystemExit(1)")
    told = tmp_path / "told"
    event = json.dumps({"hook_event_name": "Stop"})
    hook = f"echo '{event}' | {project.cli('eb-client', '--version').args[0]} hook >{told}"
    project.check("judge", type="harness_judge", instructions=f"Do:\n@shell {hook}")
    [verdict] = project.start().call("run", checks=["judge"])["checks"]
    assert (verdict["status"], told.read_text()) == ("passed", "")


@pytest.mark.parametrize("place", ["../beside", ".claude/worktrees/inside"])
@pytest.mark.parametrize("tracked", [True, False])
def test_in_a_worktree_the_main_checkouts_verdicts_are_never_used(project, place, tracked):
    project.script("bad", "raise SystemExit(1)")
    if tracked:
        project.config("[core]\n")
    for command in ("init", "add .", "commit -m first", f"worktree add --detach {place}"):
        project.git(*command.split())
    worktree = (project.root / place).resolve()
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    agent = Agent(project, folder=worktree / "eval_checks")
    assert f"No daemon is running for {worktree}." in agent.end()[1]

    project.start()
    agent.begin()
    feedback, notice = agent.end()
    assert feedback == ""
    assert f"Nothing was checked: the git worktree {worktree} has no daemon" in notice
    assert ("eb init" in notice) != tracked

    (worktree / "eval_checks/bad.yaml").rename(worktree / "eval_checks/moved.yaml")
    try:
        assert "eval_checks/moved.yaml" in agent.end("--start")[0]
    finally:
        project.cli("eb-daemon", "stop", cwd=worktree)
