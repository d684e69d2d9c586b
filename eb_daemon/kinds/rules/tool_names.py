"""Whether the name in a log is that of a rule's tool, which agents prefix in several ways."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

Match = Literal["yes", "maybe", "no"]

# Gemini CLI drops the middle of a name that is longer than 63 characters.
_SHORTENED = re.compile(r"(.{30})\.\.\.(.{30})").fullmatch
# `codex exec --json` has these names for kinds of tool, and Codex's rollouts have the tools' own.
_CODEX_KINDS = {
    "command_execution": ("exec_command", "write_stdin", "shell", "shell_command", "local_shell"),
    "file_change": ("apply_patch",),
}


def matcher(tool: str) -> Callable[[str], Match]:
    server, own_name = _split(tool)
    spellings = {tool, f"mcp_{server}_{own_name}"} if server else {tool}
    # Behind a namespace, and before any arguments that were logged as a part of the name.
    names = "|".join(map(re.escape, spellings))
    within = re.compile(rf"(?:^\s*|[.:/]|__|^mcp_(?:.*_)?)(?:{names})\s*(?:\(|$)").search

    @lru_cache(maxsize=1024)
    def match(name: str) -> Match:
        its_server, its_name = _split(name)
        if name in spellings or (its_server and tool in (its_name, f"mcp_{its_server}_{its_name}")):
            return "yes"
        # Gemini CLI writes mcp_<server>_<tool>, which splits in one way only if it has two parts.
        if name.startswith("mcp_") and name.split("_")[2:] == [tool]:
            return "yes"
        if name in _CODEX_KINDS.get(tool, ()):
            return "maybe"
        if shortened := _SHORTENED(name):
            head, tail = shortened.groups()
            if any(s.endswith(tail) and (not server or s.startswith(head)) for s in spellings):
                return "maybe"
        # In `mcp__bill__issue_refund` the split is plain, and a lone underscore is the tool's own.
        return "maybe" if within(its_name) else "no"

    return match


def _split(name: str) -> tuple[str, str]:
    """The server, if the name is `mcp__<server>__<tool>`, and the rest."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return (server, tool) if name.startswith("mcp__") and tool else ("", name)
