"""Conversations in the message shapes of OpenAI, Anthropic and Gemini."""

from collections.abc import Iterable

from eb_daemon.runs.jsontext import Unreadable
from eb_daemon.runs.record import Entry, Run, ToolCall, read_cost, read_name
from eb_daemon.runs.transcripts.parts import Fields, Format, call, mapping, mappings, text


class Conversations(Format):
    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        key = "messages" if "messages" in value else "contents"
        if not isinstance(value.get(key), list):
            return None
        messages = [message for message in mappings(value, key) if _is_the_models(message)]
        if not messages:
            raise Unreadable("is a conversation in which the assistant never speaks")
        run = Run(
            message_text(messages[-1]),
            id=read_name(value, "id"),
            agent=read_name(value, "agent"),
            tool_calls=tuple(made for message in messages for made in message_calls(message)),
            cost_usd=read_cost(value, "cost_usd"),
        )
        return [Entry(run, line)]


def message_text(message: Fields) -> str:
    if isinstance(message.get("content"), str):
        return text(message, "content")
    said = (
        text(part, "text", "refusal")
        for part in mappings(message, "content", "parts")
        if part.get("type") in (None, "text", "output_text", "refusal") and not part.get("thought")
    )
    return "".join(said) or text(message, "refusal")


def message_calls(message: Fields) -> list[ToolCall]:
    calls = [_chat_call(made) for made in mappings(message, "tool_calls")]
    if legacy := mapping(message, "function_call"):
        calls.append(call(legacy, "name", "arguments"))
    if not isinstance(message.get("content"), str):
        for part in mappings(message, "content", "parts"):
            if part.get("type") in ("tool_use", "server_tool_use", "mcp_tool_use"):
                calls.append(call(part, "name", "input", text(part, "server_name")))
            elif function := mapping(part, "functionCall", "function_call"):
                calls.append(call(function, "name", "args"))
    return calls + item_calls(message)


def item_calls(item: Fields) -> list[ToolCall]:
    """The call that an item of OpenAI's Responses API makes, if it makes one."""
    kind = text(item, "type")
    if kind in ("function_call", "mcp_call"):
        return [call(item, "name", "arguments", text(item, "server_label"))]
    if kind == "custom_tool_call":
        return [call(item, "name", "input")]
    if kind.endswith("_call"):
        return [ToolCall(kind.removesuffix("_call"), item.get("action"))]
    return []


def _is_the_models(message: Fields) -> bool:
    return message.get("role") in ("assistant", "model") or text(message, "type").endswith("_call")


def _chat_call(made: Fields) -> ToolCall:
    if custom := mapping(made, "custom"):
        return call(custom, "name", "input")
    return call(mapping(made, "function") or made, "name", "arguments")
