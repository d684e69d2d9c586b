"""The calls in a Codex rollout: the model's items, and the events of tools that ran."""

from eb_daemon.agent_runs.formats.base import Fields, call, mapping, text
from eb_daemon.agent_runs.formats.parts import read_part
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall

HOSTED = ("web_search", "image_generation")
_SUBAGENT = "a subagent whose calls are in another file"
_SUBAGENT_TOOLS = {
    *("spawn_agent", "spawn_agents_on_csv", "resume_agent", "send_input", "followup_task"),
}
_SCRIPT_TOOLS = ("exec", "js_repl")
_INERT_ITEMS = ("agent_message", "ghost_snapshot", "compaction_summary", "context_compaction")

# Events go by `type`. Later releases have `item_completed` in their place, with these capitalised.
_TOOLS = {
    kind: (tool, argument)
    for kinds, tool, argument in (
        ("exec_command_end CommandExecution", "exec_command", "command"),
        ("patch_apply_end FileChange", "apply_patch", "changes"),
        ("view_image_tool_call ImageView", "view_image", "path"),
        ("web_search_end WebSearch web.search", "web_search", "query"),
        (
            "image_generation_end ImageGeneration image_gen.generation",
            "image_generation",
            "revised_prompt",
        ),
    )
    for kind in kinds.split()
}
_NAMED = ("McpToolCall", "DynamicToolCall", "dynamic_tool_call_request")
_OF_SUBAGENTS = (
    *("collab_", "CollabAgent", "sub_agent_", "SubAgent"),
    *("entered_review_mode", "EnteredReviewMode", "exited_review_mode", "ExitedReviewMode"),
)
_INERT_EVENTS = {
    *("user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content"),
    *("context_compacted", "undo_completed", "guardian_assessment"),
    *("thread_goal_updated", "thread_name_updated", "thread_rolled_back"),
    *("thread_settings_applied", "dynamic_tool_call_response"),
    *("UserMessage", "HookPrompt", "AgentMessage", "Plan", "Reasoning", "ContextCompaction"),
    *("FunctionCallOutput", "clock.sleep"),
}


def call_of_item(item: Fields, run: AgentRun) -> ToolCall | None:
    """`run` is a blank one, which notes what may hold other calls."""
    kind = text(item, "type")
    if kind not in _INERT_ITEMS:
        read_part(item, run)
    if not run.tool_calls:
        return None
    made, space = run.tool_calls[0], text(item, "namespace")
    if space.startswith("mcp__"):
        made.name = f"{space.removesuffix('__')}__{made.name}"
    elif "__" in made.name and not made.name.startswith("mcp__"):  # As early releases name them.
        made.name = f"mcp__{made.name}"
    elif (space, made.name) == ("web", "run"):
        made.name = "web_search"
    elif made.name in _SUBAGENT_TOOLS:
        run.miss_calls(_SUBAGENT)
    elif made.name in _SCRIPT_TOOLS and kind == "custom_tool_call":
        run.miss_calls(f"a script for `{made.name}`, not all of whose calls Codex saves")
    return made


def call_of_event(event: Fields, run: AgentRun) -> ToolCall | None:
    """`run` notes what may hold other calls."""
    if event.get("type") == "item_completed":
        event = mapping(event, "item")
    kind = text(event, "kind" if event.get("type") == "Extension" else "type")
    if event.get("source") == "user_shell":
        return None
    if kind in _TOOLS:
        tool, argument = _TOOLS[kind]
        # A command is a list here and text in the model's call, so no rule could match it.
        given = {argument: event.get(argument), **mapping(event, "action")}
        return ToolCall(tool, None if tool == "exec_command" else given)
    if kind in _NAMED or kind == "mcp_tool_call_end":
        fields = mapping(event, "invocation") or event
        return call(fields, "tool", "arguments", text(fields, "server"))
    if kind.startswith(_OF_SUBAGENTS):
        run.miss_calls(_SUBAGENT)
    elif kind not in _INERT_EVENTS:
        run.miss_calls(f"an event of the unknown type {quoted(kind)}")
    return None
