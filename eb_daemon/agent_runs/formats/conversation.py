"""A conversation: a list of messages under `messages`, or under Gemini's `contents`."""

from collections.abc import Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, mappings
from eb_daemon.agent_runs.formats.messages import MODEL_ROLES, read_messages
from eb_daemon.agent_runs.formats.parts import is_call, langchain
from eb_daemon.agent_runs.formats.signs import check_other_fields
from eb_daemon.agent_runs.formats.usage import Replies, reply_tokens
from eb_daemon.agent_runs.jsontext import ReadError
from eb_daemon.agent_runs.record import (
    AgentRun,
    LogEntry,
    read_amount,
    read_cost,
    read_count,
    read_name,
)


class Conversation(TranscriptFormat):
    stateless = True

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        key = "messages" if "messages" in value else "contents"
        if type(value.get(key)) is not list:
            return None
        run = AgentRun("", id=read_name(value, "id"), agent=read_name(value, "agent"))
        if not read_messages(messages := mappings(value, key), run):
            raise ReadError("is a conversation in which the assistant never speaks")
        run.cost_usd = read_cost(value, "cost_usd", run)
        run.tokens = read_count(value, "tokens") if "tokens" in value else _tokens(messages)
        run.seconds = read_amount(value, "seconds")
        run.tool_calls_ordered = value.get("tool_calls_ordered") is not False
        if value.get("tool_calls_recorded") is False:
            run.tool_calls_recorded = False
        check_other_fields(value, (key, "tools"), run)
        return [LogEntry(run, line)]


def _tokens(messages: list[Fields]) -> int | None:
    replies = Replies()
    for message in messages:
        reply = message if "role" in message else langchain.with_role(message) or message
        if reply.get("role") in MODEL_ROLES or is_call(reply):
            replies.add(reply.get("id"), reply_tokens(reply))
    return replies.tokens
