"""For each agent: how to point it at the scripted model, and what its tools are called."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from scripts.real_agents.model import Json, Turn

KEY = "dummy"


@dataclass(frozen=True)
class Setup:
    model: str
    our_call: Callable[[str, Json], Turn]
    """How its model calls one of our tools."""
    own_reads: Callable[[str], list[Turn]]
    """Calls to its own tools that would read the file at an absolute path."""
    variables: Callable[[str], dict[str, str]]
    home_files: Callable[[str], dict[str, str]] = lambda url: {}
    effort: str = "low"
    own_searches: Callable[[str], list[Turn]] = lambda folder: []
    """For an agent that keeps its own tools: calls that look for "needle" in a folder."""


def _prefixed(prefix: str) -> Callable[[str, Json], Turn]:
    return lambda tool, given: (prefix + tool, given)


SETUPS = {
    "claude": Setup(
        "claude-sonnet-4-5",
        _prefixed("mcp__eb__"),
        lambda path: [("Read", {"file_path": path}), ("Bash", {"command": f"cat {path}"})],
        lambda url: {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY},
    ),
    "codex": Setup(
        "gpt-5.6-sol",
        lambda tool, given: (
            "exec",
            {"input": f"text(await tools.mcp__eb__{tool}({json.dumps(given)}))"},
        ),
        lambda path: [
            ("exec_command", {"cmd": f"cat {path}"}),
            ("exec", {"input": f"text(await tools.exec_command({{cmd: 'cat {path}'}}))"}),
        ],
        lambda url: {"SCRIPTED_KEY": KEY},
        lambda url: {
            ".codex/config.toml": f'model_provider = "s"\n[model_providers.s]\nname = "s"\n'
            f'base_url = "{url}/v1"\nenv_key = "SCRIPTED_KEY"\n'
        },
    ),
    "gemini": Setup(
        "gemini-2.5-pro",
        _prefixed("mcp_eb_"),
        lambda path: [
            ("read_file", {"file_path": path}),
            ("run_shell_command", {"command": f"cat {path}"}),
        ],
        lambda url: {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY},
        lambda url: {
            ".gemini/settings.json": '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
        },
        effort="",
        own_searches=lambda folder: [
            ("grep_search", {"pattern": "needle", **({"dir_path": folder} if folder else {})}),
            ("grep_search", {"pattern": "needle", "dir_path": folder, "no_ignore": True}),
        ],
    ),
    "opencode": Setup(
        "anthropic/claude-sonnet-4-5",
        _prefixed("eb_"),
        lambda path: [("read", {"filePath": path}), ("bash", {"command": f"cat {path}"})],
        lambda url: {"ANTHROPIC_API_KEY": KEY, "OPENCODE_DISABLE_MODELS_FETCH": "1"},
        lambda url: {
            ".config/opencode/opencode.json": json.dumps(
                {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
            )
        },
        effort="high",
    ),
    "pi": Setup(
        "anthropic/claude-sonnet-4-5",
        _prefixed("eb_"),
        lambda path: [("read", {"path": path}), ("bash", {"command": f"cat {path}"})],
        lambda url: {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1"},
        lambda url: {
            ".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": url}}})
        },
    ),
}
