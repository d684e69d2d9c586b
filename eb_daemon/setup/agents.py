"""Where each coding agent keeps a project's settings, and what we add to them."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from eb_daemon.setup.json_document import JsonDocument, Unusable
from eb_daemon.setup.sandbox import claude_exclusions, codex_rules

_SERVER = "eb-daemon"
_WAIT_SECONDS = 120
_MARGIN_SECONDS = 10
"""The agent's own limit for the hook is this much longer, so that the hook gets to answer."""
_OUR_HOOK = re.compile(r"""(?:^|[\s/'"])eb-client['"]?\s+hook\b""")
_DESCRIPTION = (
    "How to read this project's eval check verdicts and how to write a good check. Use when a "
    "check fails, or before adding or changing a file in eval_checks/."
)
_LET_OUT = "The `eb-client` commands that ask for verdicts run outside its sandbox."

Edit = Callable[[str, str], str]
"""Takes a file's text, empty if there is none, and the `eb-client` program. Raises `Unusable`."""


@dataclass(frozen=True)
class CodingAgent:
    title: str
    edits: Mapping[str, Sequence[Edit]]
    """By the file's path from the project's root."""
    approval: str
    """What the user has to do before the agent uses these settings."""


def _hooks(begin: str, end: str, *, per_second: int = 1, grouped: bool = True) -> Edit:
    def edit(text: str, program: str) -> str:
        document = JsonDocument(text)
        present = {
            event: list(_our_commands(document.get(["hooks", event], list)))
            for event in (begin, end)
        }
        # The user's own way to call it, such as with `uv run` or `--cwd`, must hold for both.
        ours = f"{shlex.quote(program)} hook --start --timeout {_WAIT_SECONDS}"
        command = next(iter(present[end] + present[begin]), ours)
        if not grouped:
            document.set_default(["version"], 1)
        for event, seconds in ((begin, 0), (end, _WAIT_SECONDS)):
            if not present[event]:
                hook = {"command": command, "timeout": (seconds + _MARGIN_SECONDS) * per_second}
                entry = {"hooks": [{"type": "command", **hook}]} if grouped else hook
                document.append(["hooks", event], entry)
        return document.text

    return edit


def _our_commands(entries: object) -> Iterator[str]:
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            if isinstance(command := entry.get("command"), str) and _OUR_HOOK.search(command):
                yield command
            yield from _our_commands(entry.get("hooks"))


def _server(*arguments: str) -> Edit:
    def edit(text: str, program: str) -> str:
        document = JsonDocument(text)
        if not _has_server(document.get(["mcpServers"], dict) or {}):
            server = {"command": program, "args": ["mcp", *arguments]}
            document.set_default(["mcpServers", _SERVER], server)
        return document.text

    return edit


def _server_in_toml(text: str, program: str) -> str:
    try:
        servers = tomllib.loads(text).get("mcp_servers", {})
    except (ValueError, RecursionError) as error:
        raise Unusable(f"it is not valid TOML ({error})") from None
    if isinstance(servers, dict) and _has_server(servers):
        return text
    command = json.dumps(program, ensure_ascii=False)
    table = f'[mcp_servers.{_SERVER}]\ncommand = {command}\nargs = ["mcp"]\n'
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    added = text + (gap + table).replace("\n", "\r\n" if "\r\n" in text else "\n")
    try:
        if isinstance(tomllib.loads(added)["mcp_servers"], dict):
            return added
    except ValueError:
        pass
    raise Unusable("`mcp_servers` is not written as a table that another can be added to")


def _has_server(servers: Mapping[str, object]) -> bool:
    """Also under a name of the user's choosing."""
    described = (json.dumps(server, default=str) for server in servers.values())
    return _SERVER in servers or any('eb-client"' in each and '"mcp"' in each for each in described)


def _guide(front_matter: str) -> Edit:
    def edit(text: str, program: str) -> str:
        guide = (files("eb_daemon.setup") / "guide.md").read_text(encoding="utf-8")
        return text or f"---\n{front_matter}\n---\n\n{guide}"  # Once there, it is the user's.

    return edit


_SKILL = _guide(f"name: eval-checks\ndescription: {_DESCRIPTION}")
_RULE = _guide(f"description: {_DESCRIPTION}\nalwaysApply: false")

AGENTS = {
    "claude": CodingAgent(
        "Claude Code",
        {
            ".claude/settings.json": [_hooks("UserPromptSubmit", "Stop"), claude_exclusions],
            ".mcp.json": [_server()],
            ".claude/skills/eval-checks/SKILL.md": [_SKILL],
        },
        f"Claude Code asks you to approve the MCP server when it next starts here. {_LET_OUT}",
    ),
    "codex": CodingAgent(
        "Codex",
        {
            ".codex/hooks.json": [_hooks("UserPromptSubmit", "Stop")],
            ".codex/config.toml": [_server_in_toml],
            ".codex/rules/eb-daemon.rules": [codex_rules],
            ".agents/skills/eval-checks/SKILL.md": [_SKILL],
        },
        "Codex runs the hooks once you have trusted this project, and approved them with /hooks. "
        + _LET_OUT,
    ),
    "gemini": CodingAgent(
        "Gemini CLI",
        {
            ".gemini/settings.json": [
                _hooks("BeforeAgent", "AfterAgent", per_second=1000),
                _server(),
            ],
            ".gemini/skills/eval-checks/SKILL.md": [_SKILL],
        },
        "Gemini CLI uses these settings once you have trusted this folder.",
    ),
    "cursor": CodingAgent(
        "Cursor",
        {
            ".cursor/hooks.json": [_hooks("beforeSubmitPrompt", "stop", grouped=False)],
            ".cursor/mcp.json": [_server("--cwd", "${workspaceFolder}")],
            ".cursor/rules/eval-checks.mdc": [_RULE],
        },
        "Cursor uses these once you have trusted the workspace and switched the MCP server on.",
    ),
}
