"""The built-in agents, and the command line that a project's config makes of one.

A new agent is one module with an `AGENT`, and its name here.
"""

from dataclasses import replace
from importlib import import_module
from typing import Any

import msgspec

from eb_daemon.kinds.judge.agents.base import BuiltInAgent
from eb_daemon.kinds.judge.agents.command_line import BadAgent, CommandLine
from eb_daemon.kinds.judge.agents.overlay import overlaid
from eb_daemon.kinds.judge.tools.connection import MCP_CONFIG
from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.config import Agent, Config, Harness
from eb_daemon.text import did_you_mean

BUILT_IN: dict[str, BuiltInAgent] = {
    name: import_module(f"{__name__}.{name}").AGENT
    for name in ("claude", "codex", "gemini", "grok", "opencode", "openhands", "pi")
}


def agent_line(config: Config, model: str | None) -> CommandLine:
    """The line of the configured agent, with its model and effort chosen. Raises `BadAgent`."""
    harness, name = config.harness, _known_name(config)
    table = agent_table(config)
    agent = BUILT_IN.get(name)
    line = _built_in_line(agent, harness, table) if agent else CommandLine(**table)
    if not line.command or not line.command[0]:
        raise BadAgent(f'[agents.{name}] needs a command, such as command = ["{name}"].')
    if line.mcp_config_flag and not any("{mcp_config}" in flag for flag in line.mcp_config_flag):
        raise BadAgent(
            f"[agents.{name}] mcp_config_flag needs the placeholder, as in "
            '["--mcp-config", "{mcp_config}"].'
        )
    if line.mcp_config_flag and line.tools == "none" and _wants_our_tools(harness):
        line = replace(line, tools="offered", files={**line.files, **MCP_CONFIG})
    return replace(
        line,
        default_model=model or harness.model or line.default_model,
        reasoning_effort=harness.reasoning_effort or line.reasoning_effort,
    )


def agent_table(config: Config) -> dict[str, Any]:
    """The keys that the user has set in the configured agent's `[agents.NAME]`."""
    table = msgspec.structs.asdict(config.agents.get(config.harness.agent or "", Agent()))
    return {key: value for key, value in table.items() if value is not None}


def configured_words(config: Config) -> tuple[str, ...]:
    """What the agent's table puts on its command line."""
    lists = ("command", "shared_flags", "reasoning_effort_flag", "mcp_config_flag")
    table = agent_table(config)
    return tuple(word for key in lists for word in table.get(key, ()))


def instruction_files(name: str | None) -> InstructionFiles | None:
    return BUILT_IN[name].instruction_files if name in BUILT_IN else None


def _built_in_line(agent: BuiltInAgent, harness: Harness, table: dict[str, Any]) -> CommandLine:
    if harness.access == "full":
        if "shared_flags" in table:
            return replace(agent.base, **table)
        return overlaid(agent.full(), table, ())
    if _wants_our_tools(harness) and (line := agent.recorded()):
        return overlaid(replace(line, tools="only"), table, agent.widening)
    if line := agent.read_only():
        return overlaid(line, table, agent.widening)
    raise BadAgent(
        f"{harness.agent} cannot be held to reading: as a judge it may write files and run "
        'commands. To allow that, set [harness] access = "full". Or choose another agent.'
    )


def _wants_our_tools(harness: Harness) -> bool:
    return harness.access != "full" and harness.tools != "agent"


def _known_name(config: Config) -> str:
    name, known = config.harness.agent, sorted({*BUILT_IN, *config.agents})
    if not name:
        raise BadAgent(
            "harness_judge checks need an agent, and none is configured. Set [harness] agent, or "
            f"pass --harness-agent to eb, to one of: {', '.join(known)}."
        )
    if name not in known:
        guess = f" {did_you_mean(name, known)}".rstrip()
        raise BadAgent(
            f"Unknown agent {name!r}.{guess} Choose one of {', '.join(known)}, or describe it "
            f"under [agents.{name}]."
        )
    return name
