"""Logs of API responses. One that stops to call a tool continues in a later one."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from eb_daemon.runs.record import Entry, Run, read_name, read_time, seconds, time_of
from eb_daemon.runs.transcripts.messages import item_calls, message_calls, message_text
from eb_daemon.runs.transcripts.parts import Fields, Format, mapping, mappings, text
from eb_daemon.runs.transcripts.waiting import Waiting, cut_short

# The calls that the caller carries out. The API runs the other tools within one response.
_CALLERS_TOOLS = (
    *("function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "shell_call", "apply_patch_call", "mcp_approval_request"),
)
_TOOL_SECONDS = 600
"""Chains of the Responses API run side by side in one log, so there a tool gets this long."""


class _Turn(NamedTuple):
    run: Run
    continues: bool
    previous: str = ""
    """The id of the response that this one answers, where the API records it."""


class Responses(Format):
    def __init__(self) -> None:
        self._waiting: dict[object, Waiting] = defaultdict(Waiting)
        """For each API, the runs that stopped to call a tool, by their latest response's id."""
        self._chained = False
        """A response has named the one before it, so one that names none begins a run."""
        self._guessed: list[Entry] = []
        """Until then, the responses that were taken for the run that waits, each on its own."""

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        reader = _reader_for(value)
        if reader is None:
            return None
        run, continues, previous = reader(value)
        if run.status == "running":
            return ()
        waiting, continues = self._waiting[reader], continues and run.status == "success"
        if previous:
            self._stop_guessing(previous)
            before = waiting.take(previous)
        elif reader is _response and self._chained:
            before = None
        else:
            before = waiting.take_latest()
            if reader is _response:
                self._guessed = [*self._guessed, Entry(run, line)] if continues else []
        if before:
            calls = before.run.tool_calls + run.tool_calls
            run = msgspec.structs.replace(run, tool_calls=calls, started_at=before.run.started_at)
        entry = Entry(run, line, before.key if before else 0)
        if not continues:
            return [entry]
        namesake = waiting.take(run.id)
        waiting.put(run.id, entry)
        return [cut_short(namesake)] if namesake else ()

    def overtaken(self, by: Run) -> Iterable[Entry]:
        now = seconds(time_of(by)) or math.inf
        for reader, waiting in self._waiting.items():
            yield from waiting.overtaken(now - _TOOL_SECONDS if reader is _response else math.inf)

    def unfinished(self) -> Iterable[Entry]:
        return [entry for waiting in self._waiting.values() for entry in waiting.unfinished()]

    def _stop_guessing(self, previous: str) -> None:
        """The log has chains after all, so the responses that were joined each began a run."""
        waiting, guessed = self._waiting[_response], self._guessed
        self._chained, self._guessed = True, []
        if any(entry.run.id == previous for entry in guessed):
            joined = waiting.take_latest()
            for entry in (*guessed[:-1], guessed[-1]._replace(key=joined.key if joined else 0)):
                waiting.put(entry.run.id, entry)


def _reader_for(value: Fields) -> Callable[[Fields], _Turn] | None:
    if value.get("object") == "chat.completion":
        return _chat_completion
    if value.get("object") == "response":
        return _response
    if value.get("type") == "message" and value.get("role") == "assistant":
        return _anthropic
    if value.keys() & {"promptFeedback", "prompt_feedback"} or _has_gemini_candidates(value):
        return _gemini
    return None


def _has_gemini_candidates(value: Fields) -> bool:
    candidates = value.get("candidates")
    first = candidates[0] if isinstance(candidates, list) and candidates else None
    return isinstance(first, dict) and bool({"content", "finishReason", "finish_reason"} & {*first})


def _from_message(message: Fields, name: str | None, failed: bool, time: str | None) -> Run:
    return Run(
        message_text(message),
        id=name,
        status="error" if failed else "success",
        tool_calls=tuple(message_calls(message)),
        started_at=time,
        finished_at=time,
    )


def _chat_completion(value: Fields) -> _Turn:
    choice = (mappings(value, "choices") or [{}])[0]
    message = mapping(choice, "message")
    cut_short = choice.get("finish_reason") in ("length", "content_filter")
    failed = cut_short or not message or bool(message.get("refusal"))
    run = _from_message(message, read_name(value, "id"), failed, read_time(value, "created"))
    return _Turn(run, continues=bool(run.tool_calls))


def _anthropic(value: Fields) -> _Turn:
    reason = value.get("stop_reason")
    failed = reason in ("max_tokens", "refusal", "model_context_window_exceeded")
    run = _from_message(value, read_name(value, "id"), failed, None)
    return _Turn(run, continues=reason in ("tool_use", "pause_turn"))


def _gemini(value: Fields) -> _Turn:
    candidate = (mappings(value, "candidates") or [{}])[0]
    failed = not candidate or text(candidate, "finishReason", "finish_reason") not in ("", "STOP")
    name = text(value, "responseId", "response_id") or None
    time = text(value, "createTime", "create_time") or None
    run = _from_message(mapping(candidate, "content"), name, failed, time)
    return _Turn(run, continues=bool(run.tool_calls))


def _response(value: Fields) -> _Turn:
    items = mappings(value, "output")
    said = (
        message_text(item)
        for item in items
        if item.get("type") == "message" and item.get("phase") != "commentary"
    )
    statuses = {
        "": "success",
        "completed": "success",
        "queued": "running",
        "in_progress": "running",
    }
    run = Run(
        "".join(said),
        id=read_name(value, "id"),
        status=statuses.get(text(value, "status"), "error"),
        tool_calls=tuple(made for item in items for made in item_calls(item)),
        started_at=read_time(value, "created_at"),
        finished_at=read_time(value, "completed_at"),
    )
    continues = any(item.get("type") in _CALLERS_TOOLS for item in items)
    return _Turn(run, continues, text(value, "previous_response_id"))
