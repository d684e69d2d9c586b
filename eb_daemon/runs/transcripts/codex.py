"""The events of `codex exec --json`: each turn is a run."""

from collections.abc import Iterable

from eb_daemon.runs.record import Entry, Run, ToolCall, read_name
from eb_daemon.runs.transcripts.parts import Fields, Format, call, mapping, text

_BUILT_IN = {"command_execution": "command", "file_change": "changes", "web_search": "query"}


class Codex(Format):
    def __init__(self) -> None:
        self._thread: str | None = None
        self._turn: Entry | None = None
        self._calls: dict[str | int, ToolCall] = {}
        """By item, since each is reported when it starts and again when it completes."""

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        kind = value.get("type")
        if not isinstance(kind, str) or not kind.startswith(("thread.", "turn.", "item.")):
            return None
        if kind in ("thread.started", "turn.started"):
            if kind == "thread.started":
                self._thread = read_name(value, "thread_id")
            abandoned = self._end("error")
            if kind == "turn.started":
                self._current(line)
            return abandoned
        if kind in ("turn.completed", "turn.failed"):
            self._current(line)
            return self._end("success" if kind == "turn.completed" else "error")
        if kind in ("item.started", "item.completed"):
            self._note(mapping(value, "item"), line)
        return ()

    def unfinished(self) -> Iterable[Entry]:
        return [self._turn] if self._turn else []

    def _current(self, line: int) -> Run:
        self._turn = self._turn or Entry(Run("", id=self._thread, status="running"), line)
        return self._turn.run

    def _note(self, item: Fields, line: int) -> None:
        kind, key = text(item, "type"), text(item, "id") or len(self._calls)
        if kind == "agent_message":
            run = self._current(line)
            run.output = text(item, "text")
            self._turn = Entry(run, line)
        elif kind in ("mcp_tool_call", "collab_tool_call"):
            self._calls[key] = call(item, "tool", "arguments", text(item, "server"))
        elif field := _BUILT_IN.get(kind):
            self._calls[key] = ToolCall(kind, {field: item.get(field)})

    def _end(self, status: str) -> list[Entry]:
        turn, calls = self._turn, tuple(self._calls.values())
        self._turn, self._calls = None, {}
        if turn is None:
            return []
        turn.run.status, turn.run.tool_calls = status, calls
        return [turn]
