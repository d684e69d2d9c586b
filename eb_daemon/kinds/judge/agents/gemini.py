"""Gemini CLI.

It cannot be held to our tools. It takes MCP servers only from the user's settings, the project's,
and system files that must belong to root, and none of those is ours to write.
"""

from typing import TYPE_CHECKING

from eb_daemon.kinds.judge.agents.base import BuiltInAgent, Event, Reply, complaint, token_sum
from eb_daemon.kinds.judge.agents.command_line import CommandLine
from eb_daemon.kinds.judge.tools.connection import TOOL_NAMES
from eb_daemon.model.calls import InstructionFiles

if TYPE_CHECKING:
    from eb_daemon.calls.gate import Gate

_STREAM = "--skip-trust --output-format stream-json"
_OUR_TOOLS = {f"mcp_eb_{name}" for name in TOOL_NAMES}


def _policy(gate: "Gate") -> str:
    from eb_daemon.kinds.judge.agents.gemini_policy import policy

    return policy(gate)


class Gemini(BuiltInAgent):
    base = CommandLine(
        ("gemini",), ("--approval-mode", "yolo", "--output-format", "stream-json"), "-p"
    )
    widening = (
        *("--yolo", "-y", "--approval-mode", "--policy", "--admin-policy", "--allowed-tools"),
        "--include-directories",
    )
    event_types = frozenset({"init", "message", "tool_use", "tool_result"})
    instruction_files = InstructionFiles(
        ("GEMINI.md", ".gemini/settings.json"), imports=True, attaches=True
    )

    def full(self) -> CommandLine:
        return self.line(f"{_STREAM} --approval-mode yolo")

    def read_only(self) -> CommandLine:
        flags = f"{_STREAM} --approval-mode default --policy {{policy}}"
        return self.line(flags, gated_files={"policy.toml": _policy})

    def read(self, event: Event, reply: Reply) -> bool:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                reply.text, reply.failure = reply.text + text, None
            case {"type": "tool_use", "tool_name": name}:
                reply.text = ""  # What it said before it called a tool was not its final message.
                reply.other_tools |= {str(name)} - _OUR_TOOLS
            case {"type": "result", "status": status}:
                failure = complaint(event) or reply.failure or "an error"
                reply.failure = None if status == "success" else failure
                stats = event.get("stats")
                parts = token_sum(stats, "input_tokens", "output_tokens")
                reply.add_usage(token_sum(stats, "total_tokens") or parts)
            case _:
                return False
        return True


AGENT = Gemini()
