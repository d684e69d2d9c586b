"""opencode."""

import json

from eb_daemon.kinds.judge.agents.base import (
    BuiltInAgent,
    Event,
    Reply,
    amount_at,
    at,
    complaint,
    text_at,
    token_sum,
)
from eb_daemon.kinds.judge.agents.command_line import SERVER, CommandLine
from eb_daemon.kinds.judge.tools.connection import TOOL_NAMES
from eb_daemon.model.calls import InstructionFiles

_STREAM = "run --format json"
_OUR_TOOLS = [f"eb_{name}" for name in TOOL_NAMES]
_CONFIG = f"""{{
  "mcp": {{"eb": {{"type": "local", "command": ["/bin/sh", {SERVER}], "timeout": 60000}}}}
}}"""


class OpenCode(BuiltInAgent):
    base = CommandLine(("opencode",), reasoning_effort_flag=("--variant", "{effort}"))
    widening = ("--dangerously-skip-permissions", "--agent", "--attach")
    event_types = frozenset({"step_start", "step_finish", "text", "error"})
    instruction_files = InstructionFiles(
        ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
        first_of=("AGENTS.md", "CLAUDE.md", "CONTEXT.md"),
        attaches=True,
    )

    def full(self) -> CommandLine:
        return self.line(_STREAM, permissions={"OPENCODE_PERMISSION": '{"*":"allow"}'})

    def read_only(self) -> CommandLine:
        return self.line(_STREAM, permissions=_allow_only("read", "grep", "glob", "list"))

    def recorded(self) -> CommandLine:
        settings = {"OPENCODE_CONFIG_CONTENT": _CONFIG}
        return self.line(_STREAM, permissions=_allow_only(*_OUR_TOOLS), settings=settings)

    def read(self, event: Event, reply: Reply) -> bool:
        match event:
            case {"type": "text", "part": {"text": str(text)}}:
                reply.text, reply.failure = text, None
            case {"type": "tool_use", "part": part}:
                reply.other_tools |= {text_at(part, "tool")} - {*_OUR_TOOLS}
            case {"type": "step_finish", "part": part}:
                names = ("input", "output", "reasoning", "cache.read", "cache.write")
                reply.add_usage(token_sum(at(part, "tokens"), *names), amount_at(part, "cost"))
            case {"type": "error"}:
                reply.failure = complaint(event) or reply.failure or "an error"
            case _:
                return False
        return True


def _allow_only(*tools: str) -> dict[str, str]:
    rules = {"*": "deny", **dict.fromkeys(tools, "allow")}
    return {"OPENCODE_PERMISSION": json.dumps(rules, separators=(",", ":"))}


AGENT = OpenCode()
