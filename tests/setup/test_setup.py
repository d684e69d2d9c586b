"""`eb setup`, and its settings used as each agent would use them."""

import json
import os
import re
import shlex
import subprocess
import tomllib

import pytest
import yaml

from tests.support.project import BIN
from tests.support.shown import todo_check

HOOKS = {
    "claude": (".claude/settings.json", "UserPromptSubmit", "Stop", 130),
    "codex": (".codex/hooks.json", "UserPromptSubmit", "Stop", 130),
    "gemini": (".gemini/settings.json", "BeforeAgent", "AfterAgent", 130_000),
    "cursor": (".cursor/hooks.json", "beforeSubmitPrompt", "stop", 130),
}
SERVERS = {
    "claude": ".mcp.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/mcp.json",
}


@pytest.fixture(autouse=True)
def on_path(project):
    project.env["PATH"] = f"{BIN}:{os.defpath}"


def files(project):
    found = (path for path in project.root.rglob("*") if path.is_file())
    return {str(path.relative_to(project.root)): path.read_bytes() for path in found}


def hooks_for(project, agent, event):
    entries = json.loads((project.root / HOOKS[agent][0]).read_bytes())["hooks"][event]
    return entries if agent == "cursor" else [hook for each in entries for hook in each["hooks"]]


@pytest.mark.parametrize("agent", HOOKS)
def test_the_settings_hold_an_agent_to_what_it_broke(project, agent):
    shown = project.cli("eb", "setup", agent, "--dry-run")
    assert (shown.returncode, files(project)) == (0, {})
    done = project.cli("eb", "setup", agent)
    assert done.returncode == 0
    written = files(project)
    added = [line[1:] for line in shown.stdout.splitlines() if re.match(r"\+(?!\+\+ )", line)]
    assert sorted(added) == sorted(b"".join(written.values()).decode().splitlines())
    assert project.cli("eb", "setup", agent).stdout.count("Unchanged") == len(written)
    assert files(project) == written

    text = written[SERVERS[agent]].decode()
    servers = (
        tomllib.loads(text)["mcp_servers"] if agent == "codex" else json.loads(text)["mcpServers"]
    )
    assert (servers["eb-daemon"]["command"], servers["eb-daemon"]["args"][0]) == (
        "eb-client",
        "mcp",
    )

    _, begin, end, limit = HOOKS[agent]
    assert hooks_for(project, agent, end)[0]["timeout"] == limit

    def fire(event):
        [hook] = hooks_for(project, agent, event)
        fields = {
            "hook_event_name": event,
            "conversation_id" if agent == "cursor" else "session_id": "s",
        }
        options = {"cwd": project.root, "env": project.env, "shell": True, "text": True}
        return subprocess.check_output(hook["command"], input=json.dumps(fields), **options)

    project.script("old", "raise SystemExit(1)")
    project.write("notes.txt", "done")
    todo_check(project)
    fire(begin)
    project.attach().status()
    project.write("notes.txt", "TODO")
    assert re.findall(r"(old|no_todo) \w+ to fail", fire(end)) == ["no_todo"]


def test_the_guides_example_is_a_check_that_can_pass_and_fail(project):
    project.cli("eb", "setup", "claude")
    _, front, guide = (
        (project.root / ".claude/skills/eval-checks/SKILL.md").read_text().split("---\n", 2)
    )
    assert yaml.safe_load(front).keys() == {"name", "description"}
    project.write("eval_checks/a.yaml", re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    project.write("prices.csv", "name,price\ntea,1\n")
    assert project.cli("eb", "run").returncode == 0
    project.write("prices.csv", "name,price\ntea,0\n")
    assert "prices.csv:2: tea costs 0" in project.cli("eb", "run").stdout


def test_what_the_user_has_is_kept_as_it_is(project):
    theirs = "uv run eb-client hook --tag fast"
    settings = (
        '\ufeff{\r\n\t"env": {"NAME": "Zoë", "N": 1.10},\r\n\t"hooks": {\r\n'
        f'\t\t"Stop": [{{"hooks": [{{"type": "command", "command": "{theirs}"}}]}}],\r\n'
        '\t\t"UserPromptSubmit": [\r\n\t\t\t{"hooks": [{"command": "date"}]}\r\n\t\t]\r\n\t}\r\n}'
    )
    shared = project.write("dotfiles/settings.json", settings)
    shared.chmod(0o600)
    project.write(".claude/skills/eval-checks/SKILL.md", "Mine.")
    (project.root / ".claude/settings.json").symlink_to(shared)
    project.write(".mcp.json", '{"mcpServers": {"x": {"command": "eb-client", "args": ["mcp"]}}}')
    before = files(project)
    (project.root / "src").mkdir()
    assert project.cli("eb", "setup", "claude", cwd=project.root / "src").returncode == 0

    head, tail = settings.encode().split(b"\r\n\t\t]")
    now = shared.read_bytes()
    assert (now.startswith(head), now.endswith(tail), shared.stat().st_mode & 0o777) == (
        True,
        True,
        0o600,
    )
    assert now.count(b"\n") == now.count(b"\r\n\t") + 1
    assert [hook["command"] for hook in hooks_for(project, "claude", "UserPromptSubmit")] == [
        "date",
        theirs,
    ]
    assert len(hooks_for(project, "claude", "Stop")) == 1
    assert files(project) == {**before, "dotfiles/settings.json": now, ".claude/settings.json": now}


def test_codexs_config_keeps_its_comments_and_other_servers(project):
    theirs = '# Mine.\nmodel = "m"\n\n[mcp_servers.docs]\ncommand = "docs"  # No newline.'
    config = project.write(".codex/config.toml", theirs)
    assert project.cli("eb", "setup", "codex").returncode == 0
    assert config.read_text().startswith(theirs)
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["docs", "eb-daemon"]


@pytest.mark.parametrize(
    ("agent", "name", "content", "why"),
    [
        ("gemini", ".gemini/settings.json", "{\n  // Mine.\n}", "not plain JSON (line 2, column 3"),
        ("gemini", ".gemini/settings.json", '{"mcpServers": []}', "`mcpServers` is not an object"),
        ("claude", ".claude/settings.json", "[]", "its content is not an object"),
        ("claude", ".claude/settings.json", '{"hooks": null}', "`hooks` is not an object"),
        ("cursor", ".cursor/hooks.json", '{"hooks": {"stop": {}}}', "`hooks.stop` is not a list"),
        ("claude", ".mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude", ".mcp.json/inside", "", "not a regular file"),
        ("codex", ".codex/config.toml", "model =", "not valid TOML"),
        ("codex", ".codex/config.toml", "mcp_servers = {}", "`mcp_servers` is not written as"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_alone(project, agent, name, content, why):
    before = project.write(name, content).read_bytes()
    result = project.cli("eb", "setup", agent)
    assert (result.returncode, files(project)[name]) == (1, before)
    assert f"{name.removesuffix('/inside')}: error: Left as it is: " in result.stderr
    assert why in result.stderr
    assert "Created" in result.stdout


def test_a_client_that_is_not_on_the_path_is_named_in_full(project):
    project.env["PATH"] = "/nowhere"
    assert "eb-client is not on PATH" in project.cli("eb", "setup", "claude").stderr
    assert hooks_for(project, "claude", "Stop")[0]["command"].startswith(f"{BIN}/eb-client hook")
    assert "Added" not in project.cli("eb", "setup", "claude").stdout


def let_out_by_claude(project):
    sandbox = json.loads((project.root / ".claude/settings.json").read_text())["sandbox"]
    assert sandbox.keys() == {"excludedCommands"}
    return [shlex.split(entry.removesuffix(" *")) for entry in sandbox["excludedCommands"]]


def let_out_by_codex(project):
    """Its rules are Starlark, and these are Python too."""
    rules, programs = [], []
    functions = {
        "prefix_rule": lambda **rule: rules.append(rule),
        "host_executable": lambda **program: programs.append(program),
    }
    exec((project.root / ".codex/rules/eb-daemon.rules").read_text(), functions)
    [rule] = rules
    assert (rule["decision"], programs) == ("allow", [{"name": "eb-client", "paths": []}])
    program, commands = rule["pattern"]
    return [[program, command] for command in commands]


@pytest.mark.parametrize(
    ("agent", "let_out"), [("claude", let_out_by_claude), ("codex", let_out_by_codex)]
)
def test_only_commands_that_ask_are_let_out_of_the_sandbox(project, agent, let_out):
    assert "outside its sandbox" in project.cli("eb", "setup", agent).stdout
    commands = let_out(project)
    assert ["eb-client", "status"] in commands and ["eb-client", "run"] not in commands
    for program, command in commands:
        assert project.cli(program, command, "--help").returncode == 0


@pytest.mark.parametrize(("theirs", "is_enough"), [("docker *", False), ("eb-client *", True)])
def test_claudes_own_exclusions_are_kept(project, theirs, is_enough):
    project.write(".claude/settings.json", json.dumps({"sandbox": {"excludedCommands": [theirs]}}))
    project.cli("eb", "setup", "claude")
    first, *added = let_out_by_claude(project)
    assert (first, not added) == (theirs.split()[:1], is_enough)
