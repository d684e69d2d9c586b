"""Recognises JSON values by their shape, and turns them into runs."""

from typing import Any

from eb_daemon.runs.documents import is_message_list
from eb_daemon.runs.jsontext import Unreadable, quoted
from eb_daemon.runs.record import Entry, Run, broken, is_record, key_of, read_record
from eb_daemon.runs.transcripts.atif import Atif
from eb_daemon.runs.transcripts.claude_code import ClaudeCode
from eb_daemon.runs.transcripts.codex import Codex
from eb_daemon.runs.transcripts.messages import Conversations
from eb_daemon.runs.transcripts.otel import Otel
from eb_daemon.runs.transcripts.parts import Fields, Format
from eb_daemon.runs.transcripts.responses import Responses

_FORMATS = (Responses, ClaudeCode, Codex, Otel, Atif, Conversations)
_STREAMS = (ClaudeCode, Codex)


class RunReader:
    """Reads the values of one file, in order."""

    def __init__(self) -> None:
        self._formats: list[Format] = []
        self._in_stream = False

    def read(self, value: Any, line: int) -> list[Entry]:
        """The runs that `value` completes. What cannot be understood is a broken entry."""
        values = [value]
        if isinstance(value, list) and (not value or isinstance(value[0], dict)):
            values = [{"messages": value}] if is_message_list(value) else value
        entries: list[Entry] = []
        for each in values:
            try:
                entries += self._read(each, line)
            except Unreadable as fault:
                entries.append(broken(f"The record {fault.message}.", line))
        return entries

    def unfinished(self) -> list[Entry]:
        """The runs that wait for more, as they stand if the file ends here."""
        return [entry for known in self._formats for entry in known.unfinished()]

    def _read(self, value: Any, line: int) -> list[Entry]:
        if isinstance(value, Unreadable):
            raise value
        if not isinstance(value, dict):
            raise _unknown(f"it is {quoted(value, 40)}, not an object or a list of objects")
        if "output" in value and not self._only_looks_like_a_record(value):
            return [_record(value, line)]
        self._formats = self._formats or [known() for known in _FORMATS]
        for known in self._formats:
            if (entries := known.read(value, line)) is not None:
                self._in_stream |= isinstance(known, _STREAMS)
                ended = list(entries)
                return self._overtaken(ended[-1].run) + ended if ended else []
        if self._in_stream and isinstance(value.get("type"), str):
            return []  # Agents add new kinds of event with every release.
        if is_record(value):
            return [_record(value, line)]
        raise _unknown(f"it has no `output`; its keys are {quoted(list(value))}")

    def _overtaken(self, by: Run) -> list[Entry]:
        return [entry for known in self._formats for entry in known.overtaken(by)]

    def _only_looks_like_a_record(self, value: Fields) -> bool:
        """OpenAI's responses have an `output`, and so do some of the events in agents' streams."""
        if value.get("object") == "response":
            return True
        if value.get("type") == "system" and "session_id" in value:
            return True
        is_event = self._in_stream and isinstance(value.get("type"), str)
        return is_event and not {"id", "agent"} & value.keys()


def _record(value: Fields, line: int) -> Entry:
    run = read_record(value)
    return Entry(run, line, key_of(run), value)


def _unknown(detail: str) -> Unreadable:
    return Unreadable(f"is in no known shape of run record or transcript ({detail})")
