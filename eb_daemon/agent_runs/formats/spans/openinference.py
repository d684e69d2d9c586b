"""Spans in the OpenInference conventions, which flatten messages into numbered attributes."""

import re

from eb_daemon.agent_runs.formats.base import Fields, call, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.spans.base import Step
from eb_daemon.agent_runs.formats.usage import sum_of
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall, read_cost

KIND = "openinference.span.kind"
_INERT = (
    "CHAIN",
    "RETRIEVER",
    "RERANKER",
    "EMBEDDING",
    "GUARDRAIL",
    "EVALUATOR",
    "PROMPT",
    "DECISION",
)
_MESSAGES = "llm.output_messages."
_REDACTED = "__REDACTED__"
_TEXT = re.compile(r"0\.message\.(?:content|contents\.(\d{1,9})\.message_content\.text)").fullmatch
_INERT_FIELD = re.compile(
    r"\d+\.message\.(role|name|content|tool_call_id|function_call_arguments_json"
    r"|contents\.\d+\.message_content\..+"
    r"|(tool_calls|contents)\.\d+\.tool_call\.(id|reasoning_signature))"
).fullmatch
_CONTENT_TYPES = ("text", "reasoning", "image", "audio", "video", "document")


def read(name: str, attributes: Fields, is_root: bool) -> Step:
    kind = text(attributes, KIND).upper()
    if kind == "TOOL":
        named = {"tool.name": name, **attributes, "given": _shown(attributes, "input.value")}
        call_id = text(attributes, "tool.id", "tool_call.id")
        return Step("tool", calls=[(call_id, call(named, "tool.name", "given"))])
    if kind == "LLM":
        return _model_step(attributes)
    if kind == "AGENT" or (kind == "CHAIN" and is_root):
        agent = text(attributes, "agent.name") or None
        return Step("agent", output=_shown(attributes, "output.value"), agent=agent)
    unknown = None if kind in _INERT else f"a span of the unknown kind {quoted(kind)}"
    return Step("other", not_understood=unknown)


def _model_step(attributes: Fields) -> Step:
    step = Step("model", ending=ending_of(attributes.get("llm.finish_reason")))
    run, said = AgentRun(None), {}
    step.cost_usd = read_cost(attributes, "llm.cost.total", run)
    step.tokens = sum_of(attributes, "llm.token_count.total") or sum_of(
        attributes, "llm.token_count.prompt", "llm.token_count.completion"
    )
    fields = {
        k.removeprefix(_MESSAGES): v for k, v in attributes.items() if k.startswith(_MESSAGES)
    }
    for key, value in fields.items():
        if key.endswith(".tool_call.function.name"):
            stem = key.removesuffix("function.name")
            made = call(fields, key, f"{stem}function.arguments")
            step.calls.append((text(fields, f"{stem}id"), made))
        elif key.endswith(".function_call_name"):
            step.calls.append(("", call(fields, key, f"{key.removesuffix('name')}arguments_json")))
        elif match := _TEXT(key):
            stem = key.removesuffix("text")
            if fields.get(f"{stem}type") != "reasoning":
                said[int(match[1] or -1)] = text(fields, key)
        elif not _is_understood(key, value, fields):
            run.miss_calls(f"a span with the unknown attribute {quoted(_MESSAGES + key, 120)}")
    if "llm.function_call" in attributes and not step.calls:
        run.miss_calls('a span with the unknown attribute "llm.function_call"')
    if fields and _REDACTED not in said.values():
        step.output = said.get(-1) or "".join(said[index] for index in sorted(said))
    step.calls = [(name, _unredacted(made)) for name, made in step.calls]
    step.not_understood, step.unread_fields = run.not_understood, run.unread_fields
    return step


def _is_understood(key: str, value: object, fields: Fields) -> bool:
    if key.endswith(".tool_call.function.arguments"):
        return key.removesuffix("arguments") + "name" in fields
    if key.endswith(".message_content.type") and value not in _CONTENT_TYPES:
        name = key.removesuffix("message_content.type") + "tool_call.function.name"
        return value == "tool_use" and name in fields
    return bool(_INERT_FIELD(key))


def _shown(attributes: Fields, key: str) -> object:
    return None if attributes.get(key) == _REDACTED else attributes.get(key)


def _unredacted(made: ToolCall) -> ToolCall:
    return ToolCall(made.name, None) if made.arguments == _REDACTED else made
