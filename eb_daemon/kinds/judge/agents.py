"""The built-in agents, and the command line that a project's config makes of one."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import msgspec

from eb_daemon.model.config import Agent, Config

POLICY_FILE = "{policy}"
GEMINI_POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"""
_VARIABLE = re.compile(r"\{env:([A-Za-z_]\w*)\}", re.ASCII)


class BadAgent(Exception):
    """The config names no agent that can be started."""


@dataclass(frozen=True)
class Line:
    """How to call an agent. The first fields are the keys of an `[agents.NAME]` table."""

    command: tuple[str, ...] = ()
    shared_flags: tuple[str, ...] = ()
    prompt_flag: str = ""
    prompt_position: str = "tail"
    model_flag: str = "--model"
    model_env_vars: tuple[str, ...] = ()
    default_model: str = ""
    reasoning_effort: str = ""
    reasoning_effort_flag: tuple[str, ...] = ()
    provider_env: Mapping[str, str] = field(default_factory=dict)

    prompt_on_stdin: bool = False
    permissions: Mapping[str, str] = field(default_factory=dict)
    """Variables that say what the agent may do. Nothing overrides them."""
    own_programs: tuple[str, ...] = ()
    """When these start git directly, it is for the agent's records and not for its model."""
    unseen: tuple[str, ...] = ()
    """Folders of the project that the agent reads for its records."""

    @property
    def model(self) -> str | None:
        return self.default_model or None

    @property
    def effort(self) -> str | None:
        return self.reasoning_effort or None

    def argv(self, prompt: str, policy_file: str) -> list[str]:
        flags = [policy_file if flag == POLICY_FILE else flag for flag in self.shared_flags]
        if self.model and self.model_flag.strip():
            flags += [self.model_flag, self.model]
        if self.effort:
            flags += [flag.replace("{effort}", self.effort) for flag in self.reasoning_effort_flag]
        if self.prompt_on_stdin:
            return [*self.command, *flags]
        asking = [self.prompt_flag, prompt] if self.prompt_flag else [prompt]
        if self.prompt_position == "after_command":
            return [*self.command, *asking, *flags]
        return [*self.command, *flags, *asking]

    def environment(self, inherited: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
        provider = {
            name: _VARIABLE.sub(lambda match: inherited.get(match[1], ""), value)
            for name, value in self.provider_env.items()
        }
        model = dict.fromkeys(filter(str.strip, self.model_env_vars), self.default_model)
        return {
            **inherited,
            "CI": "1",
            "PYTHONUNBUFFERED": "1",
            **provider,
            **added,
            **(model if self.model else {}),
            **self.permissions,
        }

    def unreachable_choice(self) -> str | None:
        """A model or effort that the agent would never hear of, and the key that would pass it."""
        if self.model and not "".join((self.model_flag, *self.model_env_vars)).strip():
            return f"the model {self.model!r}: set model_flag or model_env_vars"
        if self.effort and not any("{effort}" in flag for flag in self.reasoning_effort_flag):
            return (
                f"the reasoning effort {self.effort!r}: set reasoning_effort_flag, with {{effort}}"
            )
        return None


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# As eval-banana 0.5.0 calls them. A table that reshapes a line was written against these.
BUILT_IN = {
    "claude": Line(
        ("claude",),
        _words("-p --dangerously-skip-permissions --output-format stream-json --verbose"),
        model_env_vars=_words(
            "ANTHROPIC_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL"
        ),
        reasoning_effort_flag=("--effort", "{effort}"),
    ),
    "codex": Line(
        ("codex", "exec"),
        _words("--dangerously-bypass-approvals-and-sandbox --skip-git-repo-check"),
        default_model="gpt-5.6-sol",
        reasoning_effort="high",
        reasoning_effort_flag=("-c", "model_reasoning_effort={effort}"),
    ),
    "gemini": Line(("gemini",), _words("--approval-mode yolo --output-format stream-json"), "-p"),
    "grok": Line(
        ("grok",),
        _words("--always-approve --no-auto-update"),
        "-p",
        default_model="grok-4.5",
        reasoning_effort="high",
        reasoning_effort_flag=("--reasoning-effort", "{effort}"),
    ),
    "opencode": Line(("opencode",), model_flag=""),
    "openhands": Line(
        ("openhands",),
        _words("--headless --json --override-with-envs"),
        "-t",
        model_flag="",
        model_env_vars=("LLM_MODEL",),
    ),
    "pi": Line(("pi", "--print", "--no-session"), model_flag=""),
}

# Our own flags for each level of access. These lines get the prompt on standard input.
_FLAGS = {
    "read-only": {
        "claude": "-p --tools Read,Grep,Glob --permission-mode dontAsk --strict-mcp-config "
        "--no-session-persistence --setting-sources user",
        "codex": "--sandbox read-only --skip-git-repo-check --ephemeral",
        "gemini": f"--skip-trust --approval-mode default --policy {POLICY_FILE}",
        "opencode": "run",
        "pi": "--tools read,grep,find,ls",
    },
    "full": {
        "claude": "-p --dangerously-skip-permissions --no-session-persistence",
        "codex": "--dangerously-bypass-approvals-and-sandbox --skip-git-repo-check --ephemeral",
        "gemini": "--skip-trust --approval-mode yolo",
        "opencode": "run",
        "pi": "",
    },
}
# claude does not let root skip its permissions, so there the tools are allowed by name.
_CLAUDE_FULL_AS_ROOT = (
    "-p --allowedTools Bash,Edit,Write,Read,Grep,Glob --permission-mode dontAsk "
    "--no-session-persistence"
)
# Left alone, codex and claude look at git as they start, and any commit or new file would make
# every verdict stale. codex sends what it finds as metadata; claude would put it in the prompt.
_EXTRAS: dict[tuple[str, str], dict[str, Any]] = {
    ("codex", "read-only"): {"own_programs": ("codex", "node")},
    ("claude", "read-only"): {
        "permissions": {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"},
        "unseen": (".git/refs",),
    },
    ("opencode", "read-only"): {
        "permissions": {
            "OPENCODE_PERMISSION": (
                '{"*":"deny","read":"allow","grep":"allow","glob":"allow","list":"allow"}'
            )
        }
    },
    ("opencode", "full"): {"permissions": {"OPENCODE_PERMISSION": '{"*":"allow"}'}},
}
_RESHAPING = {"command", "shared_flags", "prompt_flag", "prompt_position"}


def agent_line(config: Config, model: str | None) -> Line:
    """The line of the configured agent, with its model and effort chosen. Raises `BadAgent`."""
    harness = config.harness
    name = _known_name(config)
    table: dict[str, Any] = msgspec.structs.asdict(config.agents.get(name, Agent()))
    table = {key: value for key, value in table.items() if value is not None}
    line = replace(BUILT_IN.get(name, Line()), **table)
    if not line.command or not line.command[0]:
        raise BadAgent(f'[agents.{name}] needs a command, such as command = ["{name}"].')
    if _RESHAPING.isdisjoint(table) and name in _FLAGS[harness.access]:
        line = _with_access(line, name, harness.access)
    return replace(
        line,
        default_model=model or harness.model or line.default_model,
        reasoning_effort=harness.reasoning_effort or line.reasoning_effort,
    )


def _with_access(line: Line, name: str, access: str) -> Line:
    flags = _FLAGS[access][name]
    if (name, access) == ("claude", "full") and os.geteuid() == 0:
        flags = _CLAUDE_FULL_AS_ROOT
    extras = _EXTRAS.get((name, access), {})
    return replace(line, shared_flags=_words(flags), prompt_on_stdin=True, **extras)


def _known_name(config: Config) -> str:
    name, known = config.harness.agent, sorted({*BUILT_IN, *config.agents})
    if not name:
        raise BadAgent(
            "harness_judge checks need an agent, and none is configured. Set [harness] agent, or "
            f"pass --harness-agent to eb, to one of: {', '.join(known)}."
        )
    if name not in known:
        guess = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, known, 1))
        raise BadAgent(
            f"Unknown agent {name!r}.{guess} Choose one of {', '.join(known)}, or describe it "
            f"under [agents.{name}]."
        )
    return name
