"""No `[agents.NAME]` table lets a built-in agent do more than `[harness] access` says."""

import tomllib

import msgspec
import pytest

from eb_daemon.kinds.judge.agents import agent_line
from eb_daemon.kinds.judge.agents.command_line import BadAgent
from eb_daemon.model.config import Config

HELD = ["claude", "codex", "gemini", "opencode", "pi"]


def line(agent, table="", harness=""):
    text = f'[harness]\nagent = "{agent}"\n{harness}\n[agents.{agent}]\n{table}'
    return agent_line(msgspec.convert(tomllib.loads(text), Config), None)


def argv(*arguments):
    return line(*arguments).argv("PROMPT", {})


@pytest.mark.parametrize("agent", HELD)
@pytest.mark.parametrize("harness", ["", 'tools = "agent"', 'access = "full"'])
def test_another_path_changes_nothing_else(agent, harness):
    usual, moved = line(agent, "", harness), line(agent, f'command = ["/opt/{agent}"]', harness)
    assert moved.argv("", {}) == [f"/opt/{agent}", *usual.argv("", {})[1:]]
    assert {**vars(moved), "command": ()} == {**vars(usual), "command": ()}


@pytest.mark.parametrize("agent", HELD)
@pytest.mark.parametrize(
    "table",
    [
        'command = ["wrapper", "--quiet"]',
        "shared_flags = []",
        'shared_flags = ["--debug"]',
        'prompt_flag = "--ask"',
        'prompt_position = "after_command"',
    ],
)
def test_every_flag_of_ours_stays(agent, table):
    usual, changed = line(agent), line(agent, table)
    added = ("--quiet", "--debug")
    assert tuple(f for f in changed.shared_flags if f not in added) == usual.shared_flags
    assert (changed.tools, changed.permissions) == (usual.tools, usual.permissions)
    assert ("PROMPT" in changed.argv("PROMPT", {})) == table.startswith("prompt_")
    assert changed.prompt_on_stdin != table.startswith("prompt_")


def test_shared_flags_are_added_and_none_is_given_twice():
    table = """
        command = ["/opt/codex", "exec", "--json"]
        shared_flags = ["--sandbox", "read-only", "--skip-git-repo-check", "-c", "a=b", "--oss"]
    """
    assert argv("codex", table) == ["/opt/codex", "exec", "-c", "a=b", "--oss", *argv("codex")[2:]]
    assert argv("claude", 'shared_flags = ["-p", "--output-format", "json"]') == argv("claude")
    given = argv("opencode", 'command = ["opencode", "run"]\nshared_flags = ["--pure"]')
    assert given == ["opencode", "run", "--pure", "--format", "json"]


@pytest.mark.parametrize(
    ("agent", "table"),
    [
        ("claude", 'shared_flags = ["-p", "--dangerously-skip-permissions"]'),
        ("claude", 'command = ["npx", "claude", "--permission-mode=bypassPermissions"]'),
        ("claude", 'reasoning_effort_flag = ["--allowedTools", "Bash"]'),
        ("codex", 'command = ["wrapper", "--yolo"]'),
        ("codex", 'shared_flags = ["--sandbox", "danger-full-access"]'),
        ("codex", 'shared_flags = ["-sworkspace-write"]'),
        ("gemini", 'shared_flags = ["--approval-mode", "yolo"]'),
        ("gemini", 'prompt_flag = "-y"'),
        ("opencode", 'shared_flags = ["--agent", "build"]'),
        ("pi", 'shared_flags = ["--tools", "bash"]'),
        ("grok", ""),
        ("grok", "shared_flags = []"),
        ("openhands", 'command = ["/opt/openhands"]'),
    ],
)
def test_more_than_reading_takes_full_access(agent, table):
    with pytest.raises(BadAgent, match='access = "full"'):
        line(agent, table)
    assert line(agent, table, 'access = "full"').tools == "none"


def test_with_full_access_shared_flags_take_the_place_of_ours():
    given = argv("codex", 'shared_flags = ["--full-auto"]', 'access = "full"')
    assert given[:4] == ["codex", "exec", "--full-auto", "--model"] and given[-1] == "PROMPT"


def test_the_flags_of_a_launcher_are_not_the_agents():
    assert argv("pi", 'command = ["docker", "run", "-e", "KEY", "pi"]')[4:] == argv("pi")
