"""The events of `codex exec --json`: each turn is a run."""

from collections.abc import Iterable

from eb_daemon.runs.record import Entry, Run, ToolCall, read_name
from eb_daemon.runs.transcripts.parts import Fields, Format, call, mapping, text
from eb_daemon.runs.transcripts.waiting import Waiting, cut_short

_BUILT_IN = {"command_execution": "command", "file_change": "changes", "web_search": "query"}


class Codex(Format):
    def __init__(self) -> None:
        self._thread: str | None = None
        self._turn = Waiting()
        """At most one, since events do not name their thread."""
        self._calls: dict[str | int, ToolCall] = {}
        """By item, since each is reported when it starts and again when it completes."""

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        kind = value.get("type")
        if not isinstance(kind, str) or not kind.startswith(("thread.", "turn.", "item.")):
            return None
        if kind in ("thread.started", "turn.started"):
            if kind == "thread.started":
                self._thread = read_name(value, "thread_id")
            abandoned = self._turn.take_latest()
            if kind == "turn.started":
                self._turn.put(None, self._take_turn(line))
            return [cut_short(abandoned)] if abandoned else ()
        if kind in ("turn.completed", "turn.failed"):
            turn = self._take_turn(line)
            turn.run.status = "success" if kind == "turn.completed" else "error"
            return [turn]
        if kind in ("item.started", "item.completed"):
            self._note(mapping(value, "item"), line)
        return ()

    def overtaken(self, by: Run) -> Iterable[Entry]:
        return self._turn.overtaken()

    def unfinished(self) -> Iterable[Entry]:
        return self._turn.unfinished()

    def _take_turn(self, line: int) -> Entry:
        if turn := self._turn.take_latest():
            return turn
        self._calls = {}
        return Entry(Run("", id=self._thread, status="running"), line, is_turn=True)

    def _note(self, item: Fields, line: int) -> None:
        kind, name = text(item, "type"), text(item, "id")
        if kind == "agent_message":
            said = text(item, "text")
            turn = self._take_turn(line)._replace(line=line)
            turn.run.output = said
        elif made := _call(kind, item):
            turn = self._take_turn(line)
            self._calls[name or len(self._calls)] = made
            turn.run.tool_calls = tuple(self._calls.values())
        else:
            return
        self._turn.put(None, turn)


def _call(kind: str, item: Fields) -> ToolCall | None:
    if kind in ("mcp_tool_call", "collab_tool_call"):
        return call(item, "tool", "arguments", text(item, "server"))
    field = _BUILT_IN.get(kind)
    return ToolCall(kind, {field: item.get(field)}) if field else None
