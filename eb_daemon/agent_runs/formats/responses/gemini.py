"""A response of Gemini's `generateContent`."""

from collections.abc import Iterator

from eb_daemon.agent_runs.formats.base import Fields, add_new_calls, mapping, mappings, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.messages import read_messages
from eb_daemon.agent_runs.formats.responses.base import Response, check_alternatives, run_of
from eb_daemon.agent_runs.formats.usage import reply_tokens
from eb_daemon.agent_runs.record import AgentRun, ToolCall

_HISTORY = ("automaticFunctionCallingHistory", "automatic_function_calling_history")
_LOST_CALL = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


def recognises(value: Fields) -> bool:
    if "promptFeedback" in value or "prompt_feedback" in value:
        return True
    candidates = value.get("candidates")
    first = candidates[0] if isinstance(candidates, list) and candidates else None
    return isinstance(first, dict) and bool({"content", "finishReason", "finish_reason"} & {*first})


def read(value: Fields) -> Response:
    candidate, *others = mappings(value, "candidates") or [{}]
    reason = text(candidate, "finishReason", "finish_reason")
    ending = ending_of(reason) if candidate else "failed"
    content = mapping(candidate, "content")
    run = run_of(content, text(value, "responseId", "response_id") or None, ending)
    run.started_at = run.finished_at = text(value, "createTime", "create_time") or None
    run.tokens, run.timed = reply_tokens(value), False
    if reason in _LOST_CALL:
        run.miss_calls(f"a reply that ends with {reason}")
    if others:
        check_alternatives((mapping(other, "content") for other in others), run)
    if history := mappings(value, *_HISTORY):  # The SDK made these calls before it answered.
        earlier = AgentRun("")
        if read_messages(history, earlier):
            run.tokens = None  # It keeps only the last request's usage.
        run.tool_calls = earlier.tool_calls + run.tool_calls
        if earlier.not_understood:
            run.miss_calls(earlier.not_understood)
    if grounded := list(_grounding_calls(candidate)):
        add_new_calls(run, grounded)
        run.tool_calls_ordered = len(run.tool_calls) == 1
    parts = (part for part in content.get("parts") or () if type(part) is dict)
    waits = any(part.get("functionCall") or part.get("function_call") for part in parts)
    return Response(run, continues=waits or ending == "paused")


def _grounding_calls(candidate: Fields) -> Iterator[ToolCall]:
    """Google's own tools may leave no part, only their sources."""
    grounding = mapping(candidate, "groundingMetadata", "grounding_metadata")
    if queries := grounding.get("webSearchQueries") or grounding.get("web_search_queries"):
        yield ToolCall("google_search", {"queries": queries})
    context = mapping(candidate, "urlContextMetadata", "url_context_metadata")
    if pages := mappings(context, "urlMetadata", "url_metadata"):
        urls = [text(page, "retrievedUrl", "retrieved_url") for page in pages]
        yield ToolCall("url_context", {"urls": urls})
