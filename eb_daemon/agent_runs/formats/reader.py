"""Recognises JSON values by their shape, and turns them into runs."""

from functools import cached_property
from typing import Any

from eb_daemon.agent_runs.formats.atif import Atif
from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat
from eb_daemon.agent_runs.formats.batch import Batch
from eb_daemon.agent_runs.formats.claude_code import ClaudeCode
from eb_daemon.agent_runs.formats.claude_session import ClaudeSession
from eb_daemon.agent_runs.formats.codex import CodexStream
from eb_daemon.agent_runs.formats.codex_rollout import CodexRollout
from eb_daemon.agent_runs.formats.conversation import Conversation
from eb_daemon.agent_runs.formats.gemini_cli import GeminiCli
from eb_daemon.agent_runs.formats.inspect_log import InspectLog
from eb_daemon.agent_runs.formats.langfuse.exports import (
    LangfuseObservations,
    LangfuseTraces,
    is_observation,
    is_trace,
)
from eb_daemon.agent_runs.formats.messages import is_message_list
from eb_daemon.agent_runs.formats.records import record_entry
from eb_daemon.agent_runs.formats.response_log import ResponseLog
from eb_daemon.agent_runs.formats.responses import bedrock, reader_for
from eb_daemon.agent_runs.formats.signs import holds_calls
from eb_daemon.agent_runs.formats.spans.otlp import Otlp
from eb_daemon.agent_runs.jsontext import ReadError, quoted, step_text
from eb_daemon.agent_runs.record import LogEntry, broken, is_record

_STREAMS = (ClaudeCode, ClaudeSession, CodexStream, CodexRollout, GeminiCli)
_OTHERS = (
    *(ResponseLog, Batch, Otlp, Atif, InspectLog),
    *(LangfuseTraces, LangfuseObservations, Conversation),
)
_ENVELOPE = {"type", "uuid", "session_id", "timestamp"}
"""An event that has no other fields holds no call."""


class RunReader:
    """Reads the values of one file, in order."""

    def __init__(self) -> None:
        self.stands_alone = False
        """What the last value gave, a new reader would make of it too."""
        self._used: list[TranscriptFormat] = []
        """The formats of this file that have runs over several values, the latest last."""
        self._in_stream = False

    def read(self, value: Any, line: int) -> list[LogEntry]:
        """The runs that `value` completes. What cannot be understood is a broken entry."""
        if type(value) is list and (not value or type(value[0]) is dict):
            if not is_message_list(value):
                entries = [entry for each in value for entry in self.read(each, line)]
                self.stands_alone = False
                return entries
            value = {"messages": value}
        self.stands_alone = False
        try:
            return self._read(value, line)
        except ReadError as error:
            return [broken(f"The record {error.message}.", line)]

    def gathered(self) -> list[LogEntry]:
        """The runs that `read` has held back. To be asked for after each batch of values."""
        return [entry for known in self._used for entry in known.gathered()]

    def unfinished(self) -> list[LogEntry]:
        """The runs that wait for more, as they stand if the file ends here."""
        return [entry for known in self._used for entry in known.unfinished()]

    @cached_property
    def _for_events(self) -> list[TranscriptFormat]:
        return [known() for known in (*_STREAMS, *_OTHERS)]

    @cached_property
    def _for_others(self) -> list[TranscriptFormat]:
        """Of the streams, only Gemini CLI has a value without a `type`."""
        return [*self._for_events[len(_STREAMS) :], self._for_events[_STREAMS.index(GeminiCli)]]

    def _read(self, value: Any, line: int) -> list[LogEntry]:
        if type(value) is not dict:
            if isinstance(value, ReadError):
                raise value
            raise _unknown(f"it is {quoted(value, 40)}, not an object or a list of objects")
        if "output" in value and not self._only_looks_like_a_record(value):
            self.stands_alone = True
            return [record_entry(value, line)]
        is_event = type(value.get("type")) is str
        for known in self._for_events if is_event else self._for_others:
            if (entries := known.read(value, line)) is not None:
                if not known.stateless and not (self._used and self._used[-1] is known):
                    self._used = [*(used for used in self._used if used is not known), known]
                    self._in_stream |= isinstance(known, _STREAMS)
                self.stands_alone = known.stateless
                if not entries or entries[-1].run.status == "running":
                    return list(entries)
                run = entries[-1].run
                return [*(cut for used in self._used for cut in used.overtaken(run)), *entries]
        if self._in_stream and is_event:
            self._unknown_event(value)
            return []
        if is_record(value):
            self.stands_alone = True
            return [record_entry(value, line)]
        raise _unknown(f"it has no `output`; its keys are {quoted(list(value))}", _advice(value))

    def _unknown_event(self, event: Fields) -> None:
        """Agents add kinds of event with every release, so the run's output is still judged."""
        if event["type"] == "error" or _ENVELOPE.issuperset(event):
            return
        what = f"an event of the unknown type {quoted(event['type'])}"
        under_way = [known for known in self._used if known.miss_calls(what)]
        if not under_way and holds_calls(event):
            raise ReadError(f"is {what}, with a tool call that belongs to no run")

    def _only_looks_like_a_record(self, value: Fields) -> bool:
        """Some APIs' responses have an `output`, and so do traces and some agents' events."""
        if value.get("object") == "response" or bedrock.recognises(value):
            return True
        if is_trace(value) or is_observation(value):
            return True
        if (kind := value.get("type")) is None:
            return False
        if kind == "system" and "session_id" in value:
            return True
        if kind == "tool_result" and "tool_id" in value:
            return True
        return self._in_stream and type(kind) is str and not {"id", "agent"} & value.keys()


def _unknown(detail: str, advice: str = "") -> ReadError:
    return ReadError(f"is in no known shape of run record or transcript ({detail}){advice}")


def _advice(record: Fields) -> str:
    path = _path_to_runs(record, depth=3)
    if path is None:
        return ""
    path = path.removeprefix(".") if path.startswith(".") else f"${path}"
    return f". To read the run that it holds, give the rule `run_at: {path}`"


def _path_to_runs(value: Any, depth: int) -> str | None:
    if type(value) is list and value:
        if is_message_list(value):
            return ""
        inner = _path_to_runs(value[0], depth) if type(value[0]) is dict else None
        return None if inner is None else f"[*]{inner}"
    if type(value) is not dict:
        return None
    if "output" in value or type(value.get("messages")) is list or reader_for(value):
        return ""
    for key, inner_value in value.items() if depth else ():
        if (inner := _path_to_runs(inner_value, depth - 1)) is not None:
            return step_text(key) + inner
    return None
