"""Claude Code."""

import os

from eb_daemon.kinds.judge.agents.base import (
    BuiltInAgent,
    Event,
    Reply,
    amount_at,
    text_at,
    token_sum,
)
from eb_daemon.kinds.judge.agents.command_line import CommandLine
from eb_daemon.kinds.judge.tools.connection import MCP_CONFIG, TOOL_NAMES
from eb_daemon.model.calls import InstructionFiles

_STREAM = "-p --output-format stream-json --verbose --no-session-persistence"
_LOCKED = f"{_STREAM} --permission-mode dontAsk --strict-mcp-config --setting-sources user"
# It would put git's status in the prompt, and any commit or new file would change that.
_NO_GIT = {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}
_OUR_TOOLS = [f"mcp__eb__{name}" for name in TOOL_NAMES]


class Claude(BuiltInAgent):
    base = CommandLine(
        ("claude",),
        ("-p", "--dangerously-skip-permissions", "--output-format", "stream-json", "--verbose"),
        model_env_vars=(
            "ANTHROPIC_MODEL",
            "ANTHROPIC_DEFAULT_SONNET_MODEL",
            "ANTHROPIC_DEFAULT_OPUS_MODEL",
        ),
        reasoning_effort_flag=("--effort", "{effort}"),
    )
    widening = (
        *("--dangerously-skip-permissions", "--allow-dangerously-skip-permissions", "--tools"),
        *("--permission-mode", "--permission-prompt-tool", "--allowedTools", "--allowed-tools"),
        *("--mcp-config", "--setting-sources", "--plugin-dir", "--add-dir"),
    )
    event_types = frozenset({"system", "assistant", "user", "result"})
    # It falls back on AGENTS.md, and a setting in the user's home makes it read that in any case.
    instruction_files = InstructionFiles(
        ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", ".claude/AGENTS.md"),
        folders=(".claude/rules",),
        imports=True,
        attaches=True,
    )

    def full(self) -> CommandLine:
        if os.geteuid():
            return self.line(f"{_STREAM} --dangerously-skip-permissions")
        # It does not let root skip its permissions, so the tools are allowed by name.
        tools = "Bash,Edit,Write,Read,Grep,Glob"
        return self.line(f"{_STREAM} --allowedTools {tools} --permission-mode dontAsk")

    def read_only(self) -> CommandLine:
        flags = f"{_LOCKED} --tools Read,Grep,Glob"
        return self.line(flags, permissions=_NO_GIT, unseen=(".git/refs",))

    def recorded(self) -> CommandLine:
        return self.line(
            f"{_LOCKED} --tools= --mcp-config {{mcp_config}} --allowedTools {','.join(_OUR_TOOLS)}",
            permissions=_NO_GIT,
            files=MCP_CONFIG,
            unseen=(".git/refs",),
        )

    def read(self, event: Event, reply: Reply) -> bool:
        match event:
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                calls = (block for block in blocks if text_at(block, "type").endswith("tool_use"))
                reply.other_tools |= {text_at(call, "name") for call in calls} - {*_OUR_TOOLS}
            case {"type": "result"} if "status" not in event:
                failed = event.get("is_error") or event.get("subtype", "success") != "success"
                reply.text = text_at(event, "result")
                said = reply.text or text_at(event, "subtype") or "an error"
                reply.failure = said if failed else None
                reply.tokens = reply.cost_usd = None  # Each result has the totals so far.
                reply.add_usage(_tokens(event), amount_at(event, "total_cost_usd"))
            case _:
                return False
        return True


def _tokens(result: Event) -> int | None:
    """`usage` leaves out the small models that it calls on the side."""
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    if isinstance(models := result.get("modelUsage"), dict) and models:
        return sum(token_sum(usage, *names) or 0 for usage in models.values())
    cached = ("cache_read_input_tokens", "cache_creation_input_tokens")
    return token_sum(result.get("usage"), "input_tokens", "output_tokens", *cached)


AGENT = Claude()
