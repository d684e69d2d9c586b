"""OpenAI's Codex."""

from eb_daemon.kinds.judge.agents.base import (
    BuiltInAgent,
    Event,
    Reply,
    complaint,
    text_at,
    token_sum,
)
from eb_daemon.kinds.judge.agents.command_line import SERVER, CommandLine
from eb_daemon.model.calls import InstructionFiles

_STREAM = "--json --skip-git-repo-check --ephemeral"
_READ_ONLY = f"--sandbox read-only {_STREAM}"
# It looks at git as it starts, and sends what it finds as metadata that its model never sees.
_OWN_PROGRAMS = ("codex", "node")
_HELD = (
    *("features.shell_tool=false", "features.view_image=false", "features.multi_agent=false"),
    *("agents.enabled=false", "features.hooks=false", "web_search=disabled"),
    "skills.include_instructions=false",
    "project_doc_fallback_filenames=[]",  # Or each user's config could add instruction files.
    f'mcp_servers.eb={{command="/bin/sh",args=[{SERVER}],required=true,startup_timeout_sec=60}}',
)
_NOT_TOOLS = ("agent_message", "reasoning", "todo_list", "error")


class Codex(BuiltInAgent):
    base = CommandLine(
        ("codex", "exec"),
        ("--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check"),
        default_model="gpt-5.6-sol",
        reasoning_effort="high",
        reasoning_effort_flag=("-c", "model_reasoning_effort={effort}"),
    )
    widening = (
        *("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto", "--sandbox", "-s"),
        *("--add-dir", "--enable", "--search"),
    )
    event_types = frozenset(
        {"thread.started", "turn.started", "turn.failed", "item.started", "item.completed"}
    )
    instruction_files = InstructionFiles(
        (".codex/config.toml",), first_of=("AGENTS.override.md", "AGENTS.md"), skills=True
    )

    def full(self) -> CommandLine:
        return self.line(f"--dangerously-bypass-approvals-and-sandbox {_STREAM}")

    def read_only(self) -> CommandLine:
        return self.line(_READ_ONLY, own_programs=_OWN_PROGRAMS)

    def recorded(self) -> CommandLine:
        # The sandbox refuses a patch, but the refusal tells whether the patch's lines are there.
        flags = " -c ".join((_READ_ONLY, *_HELD))
        return self.line(
            flags, own_programs=_OWN_PROGRAMS, silent_tools=("apply_patch", "patch rejected")
        )

    def read(self, event: Event, reply: Reply) -> bool:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                reply.text, reply.failure = text, None
            case {"type": "item.started" | "item.completed", "item": {"type": str(kind)} as item}:
                if kind == "mcp_tool_call" and item.get("server") != "eb":
                    reply.other_tools.add(f"{text_at(item, 'server')}.{text_at(item, 'tool')}")
                elif kind != "mcp_tool_call" and kind not in _NOT_TOOLS:
                    reply.other_tools.add(kind)
            case {"type": "turn.completed"}:
                reply.failure = None
                # Cached input is counted in the first, and reasoning in the second.
                reply.add_usage(token_sum(event.get("usage"), "input_tokens", "output_tokens"))
            case {"type": "turn.failed" | "error"}:
                reply.failure = complaint(event) or reply.failure or "an error"
            case _:
                return False
        return True


AGENT = Codex()
