"""Spans in OpenTelemetry's own conventions for generative AI."""

from eb_daemon.agent_runs.formats.base import Fields, mappings, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.messages import read_reply
from eb_daemon.agent_runs.formats.parts import read_part
from eb_daemon.agent_runs.formats.spans.base import Step
from eb_daemon.agent_runs.formats.usage import sum_of
from eb_daemon.agent_runs.jsontext import ReadError, parse, quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall

OPERATION, MESSAGES = "gen_ai.operation.name", "gen_ai.output.messages"
_MODELS = ("chat", "generate_content", "text_completion")
_AGENTS = ("invoke_agent", "invoke_workflow")
_INERT = ("embeddings", "retrieval", "create_agent")
_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
_OLDER_TOKENS = ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens")
_MESSAGE_FIELDS = {"role", "parts", "finish_reason", "name"}


def read(name: str, attributes: Fields) -> Step:
    operation = text(attributes, OPERATION)
    if operation == "execute_tool":
        tool = text(attributes, "gen_ai.tool.name") or name.partition(" ")[2]
        if not tool:
            raise ReadError("has a tool call without a `gen_ai.tool.name`")
        made = ToolCall(tool, attributes.get("gen_ai.tool.call.arguments"))
        return Step("tool", [(text(attributes, "gen_ai.tool.call.id"), made)])
    if operation in _INERT:
        return Step("other")
    if operation not in _MODELS and operation not in _AGENTS:
        return Step("other", not_understood=f"a span of the unknown operation {quoted(operation)}")
    step = Step("agent" if operation in _AGENTS else "model")
    step.agent = text(attributes, "gen_ai.agent.name") or None
    step.tokens = sum_of(attributes, *_TOKENS) or sum_of(attributes, *_OLDER_TOKENS)
    if type(reply_id := attributes.get("gen_ai.response.id")) is str:
        step.reply_id = reply_id
    # An agent lists its turns, where a model lists alternatives.
    chosen = -1 if step.role == "agent" else 0
    reason = attributes.get("gen_ai.response.finish_reasons")
    if type(reason) is list:
        reason = reason[chosen] if reason else None
    if messages := _messages(attributes):
        run = AgentRun(None)
        for message in messages:
            said = _read_message(message, run, step)
            if message is messages[chosen]:
                step.output, reason = said, message.get("finish_reason") or reason
        step.not_understood = run.not_understood
    step.ending = ending_of(reason)
    if step.ending == "finished" and operation == "generate_content":
        step.ending = "unstated"  # Gemini ends a reply that calls a tool as it ends any other.
    return step


def _read_message(message: Fields, run: AgentRun, step: Step) -> str:
    """Moves each call from `run` to `step` as it is read, to pair it with its id."""
    said = ""
    for part in mappings(message, "parts"):
        said += read_part(part, run)
        if run.tool_calls:
            for made in run.tool_calls:
                step.calls.append((text(part, "id"), made))
            run.tool_calls = ()
    if not _MESSAGE_FIELDS.issuperset(message):  # An instrumentation kept the API's own shape.
        said += read_reply({key: message[key] for key in message if key != "parts"}, run)
        step.calls += (("", made) for made in run.tool_calls)
        run.tool_calls = ()
    return said


def _messages(attributes: Fields) -> list[Fields]:
    if type(messages := attributes.get(MESSAGES)) is str:
        try:
            attributes[MESSAGES] = parse(messages)
        except ReadError as error:
            raise ReadError(f"has a `{MESSAGES}` that {error.message}") from None
    return mappings(attributes, MESSAGES)
