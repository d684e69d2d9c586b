"""How to call an agent. It names no path of this machine until a run fills those in."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eb_daemon.model.secrets import ENV_REFERENCE

if TYPE_CHECKING:
    from eb_daemon.calls.gate import Gate

SERVER = "{server}"
"""Stands for the script that starts our MCP server, quoted for JSON, TOML and JavaScript."""


class BadAgent(Exception):
    """The config names no agent that can be started."""


@dataclass(frozen=True)
class CommandLine:
    """The first fields are the keys of an `[agents.NAME]` table."""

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
    mcp_config_flag: tuple[str, ...] = ()

    prompt_on_stdin: bool = False
    permissions: Mapping[str, str] = field(default_factory=dict)
    """Variables that say what the agent may do. Nothing overrides them."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """Variables that hold a JSON object. Ours is merged into any that the user has set."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Written for each run. In flags and permissions, `{policy}` is the path of `policy.toml`."""
    gated_files: Mapping[str, Callable[["Gate"], str]] = field(default_factory=dict)
    """More `files`, which tell its own tools what is withheld."""
    tools: Literal["none", "offered", "only"] = "none"
    """Whether the agent gets our tools, and whether its own are turned off."""
    silent_tools: tuple[str, ...] = ()
    """Its own tools that cannot be turned off, and whose failed calls show only on stderr."""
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

    def write_files(self, folder: Path, server: Path, gate: "Gate") -> dict[str, str]:
        """Blocks. Returns what each placeholder stands for."""
        values = (
            {SERVER: json.dumps(str(server), ensure_ascii=False)} if self.tools != "none" else {}
        )
        gated = {name: content_for(gate) for name, content_for in self.gated_files.items()}
        for name, content in {**self.files, **gated}.items():
            (folder / name).write_text(_filled(content, values), "utf-8", "surrogateescape")
            values[f"{{{Path(name).stem}}}"] = str(folder / name)
        return values

    def argv(self, prompt: str, placeholders: Mapping[str, str]) -> list[str]:
        flags = [*self.shared_flags, *(self.mcp_config_flag if self.tools == "offered" else ())]
        flags = [_filled(flag, placeholders) for flag in flags]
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

    def environment(
        self,
        inherited: Mapping[str, str],
        added: Mapping[str, str],
        placeholders: Mapping[str, str],
    ) -> dict[str, str]:
        configured = {
            name: ENV_REFERENCE.sub(lambda match: inherited.get(match[1], ""), value)
            for name, value in {**self.provider_env, **added}.items()
        }
        model = dict.fromkeys(filter(str.strip, self.model_env_vars), self.default_model)
        variables = {
            **inherited,
            "CI": "1",
            "PYTHONUNBUFFERED": "1",
            **configured,
            **(model if self.model else {}),
            **{name: _filled(value, placeholders) for name, value in self.permissions.items()},
        }
        for name, text in self.settings.items():
            ours = json.loads(_filled(text, placeholders))
            variables[name] = json.dumps(_merged(_json_object(name, variables), ours))
        return variables

    def unreachable_choice(self) -> str | None:
        """A model or effort that the agent would never hear of, and the key that would pass it."""
        if self.model and not "".join((self.model_flag, *self.model_env_vars)).strip():
            return f"the model {self.model!r}: set model_flag or model_env_vars"
        if self.effort and not any("{effort}" in flag for flag in self.reasoning_effort_flag):
            return (
                f"the reasoning effort {self.effort!r}: set reasoning_effort_flag, with {{effort}}"
            )
        return None


def _json_object(name: str, variables: Mapping[str, str]) -> dict[str, object]:
    with suppress(ValueError):
        if isinstance(value := json.loads(variables.get(name) or "{}"), dict):
            return value
    raise BadAgent(f"${name} must be a JSON object without comments, since we add our tools to it.")


def _merged(theirs: object, ours: object) -> object:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return ours


def _filled(text: str, placeholders: Mapping[str, str]) -> str:
    return re.sub(r"\{\w+\}", lambda match: placeholders.get(match[0], match[0]), text)
