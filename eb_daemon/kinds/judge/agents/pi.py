"""pi."""

from importlib.resources import files

from eb_daemon.kinds.judge.agents.base import (
    BuiltInAgent,
    Event,
    Reply,
    amount_at,
    text_at,
    token_sum,
)
from eb_daemon.kinds.judge.agents.command_line import CommandLine
from eb_daemon.kinds.judge.tools.connection import TOOL_NAMES
from eb_daemon.model.calls import InstructionFiles

_STREAM = "--mode json"
_OUR_TOOLS = [f"eb_{name}" for name in TOOL_NAMES]
_EXTENSION = (files("eb_daemon.kinds.judge") / "agents/pi_extension.js").read_text("utf-8")


class Pi(BuiltInAgent):
    base = CommandLine(
        ("pi", "--print", "--no-session"), reasoning_effort_flag=("--thinking", "{effort}")
    )
    widening = ("--tools", "-t")
    event_types = frozenset(
        {"session", "message_start", "message_end", "tool_execution_start", "tool_execution_end"}
    )
    # Only later versions let the override take the place of the others.
    instruction_files = InstructionFiles(
        ("AGENTS.override.md", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"),
        first_of=("AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"),
        attaches=True,
    )

    def full(self) -> CommandLine:
        return self.line(_STREAM)

    def read_only(self) -> CommandLine:
        return self.line(f"{_STREAM} --tools read,grep,find,ls")

    def recorded(self) -> CommandLine:
        flags = f"{_STREAM} --extension {{extension}} --tools {','.join(_OUR_TOOLS)}"
        return self.line(flags, files={"extension.js": _EXTENSION})

    def read(self, event: Event, reply: Reply) -> bool:
        match event:
            case {"type": "tool_execution_start"}:
                reply.other_tools |= {text_at(event, "toolName")} - {*_OUR_TOOLS}
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                reply.text, reply.failure = _said(message)
                usage = message.get("usage")
                tokens = token_sum(usage, "input", "output", "cacheRead", "cacheWrite")
                reply.add_usage(tokens, amount_at(usage, "cost", "total"))
            case _:
                return False
        return True


def _said(message: Event) -> tuple[str, str | None]:
    if message.get("stopReason") in ("error", "aborted"):
        return "", text_at(message, "errorMessage") or message["stopReason"]
    content = message.get("content")
    if not isinstance(content, list):
        return text_at(message, "content"), None
    blocks = (block for block in content if text_at(block, "type") == "text")
    return "".join(text_at(block, "text") for block in blocks), None


AGENT = Pi()
