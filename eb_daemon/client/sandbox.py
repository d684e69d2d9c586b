"""What to tell someone whose command runs in a sandbox that refuses the daemon's socket."""

import os

_MCP = "The tools of the `eb-daemon` MCP server work from outside the sandbox."
_ALONE = "Run it with no pipe or redirection."

# An agent can run in another's terminal, so the variables that only a sandbox sets come first.
_AGENTS = (
    (
        "Codex",
        ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
        "A `prefix_rule` in .codex/rules/ lets a command out, and `eb setup codex` writes one for "
        f"`eb-client status`. {_ALONE} {_MCP}",
    ),
    (
        "Cursor",
        ("CURSOR_SANDBOX",),
        "To let a command out, add `eb-client status` to the allowlist in Cursor's settings, or to "
        f"`terminalAllowlist` in .cursor/permissions.json if you use that. {_MCP}",
    ),
    (
        "Claude Code",
        ("CLAUDECODE",),
        "`sandbox.excludedCommands` in .claude/settings.json lets a command out, and "
        f"`eb setup claude` adds `eb-client status`. {_ALONE} {_MCP}",
    ),
    (
        "Gemini CLI",
        ("GEMINI_CLI", "SEATBELT_PROFILE"),
        "It allows the socket only with the whole network: `tools.sandboxNetworkAccess` in "
        ".gemini/settings.json or, under `gemini --sandbox`, a SEATBELT_PROFILE that ends in "
        "-open. The tools of the `eb-daemon` MCP server work, except under --sandbox.",
    ),
)
_UNKNOWN = (
    "A sandbox or a security policy probably forbids Unix sockets here. Run this outside it, or "
    "allow the socket in its settings. A coding agent can use the MCP server that `eb setup` adds."
)


def cannot_connect(path: str, error: OSError) -> str:
    cause = _UNKNOWN
    if agent := _agent():
        cause = f"{agent[0]}'s sandbox refuses the socket. {agent[1]}"
    return f"Cannot connect to {path}: {error.strerror}. {cause}"


def cannot_listen(path: str, error: OSError) -> str:
    return f"Cannot listen on {path}: {error.strerror}. {start_outside() or _UNKNOWN}"


def start_outside() -> str:
    """Empty where no agent is known."""
    if not (agent := _agent()):
        return ""
    return (
        f"A daemon cannot start in {agent[0]}'s sandbox. Run `eb-daemon start` in a terminal of "
        f"your own, or let the hooks of `eb setup` start it. {agent[1]}"
    )


def _agent() -> tuple[str, str] | None:
    """Its name, and the remedy."""
    for title, variables, remedy in _AGENTS:
        if any(map(os.environ.get, variables)):
            return title, remedy
    return None
