"""The events of `codex exec --json`: each turn is a run."""

from collections.abc import Iterable, Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, call, mapping, text
from eb_daemon.agent_runs.formats.pending import PendingRuns, cut_short
from eb_daemon.agent_runs.formats.usage import reply_tokens
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, LogEntry, ToolCall, read_name

_BUILT_IN = {"command_execution": "command", "file_change": "changes", "web_search": "query"}
_INERT = ("reasoning", "todo_list", "error")
_EVENTS = {
    *("thread.started", "turn.started", "turn.completed", "turn.failed"),
    *("item.started", "item.updated", "item.completed"),
}


class CodexStream(TranscriptFormat):
    def __init__(self) -> None:
        self._thread: str | None = None
        self._turn = PendingRuns()
        """At most one, since events do not name their thread."""
        self._calls: dict[str | int, ToolCall] = {}
        """By item, since each is reported when it starts and again when it completes."""
        self._has_subagent = False
        self._tokens: dict[str | None, int | None] = {}
        """Each thread's total after its latest turn, since a resumed thread goes on counting."""

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        kind = value.get("type")
        if not isinstance(kind, str) or kind not in _EVENTS:
            return None
        if kind in ("thread.started", "turn.started"):
            if kind == "thread.started":
                self._thread = read_name(value, "thread_id")
            abandoned = self._turn.take_latest()
            if abandoned:
                self._tokens[abandoned.run.id] = None
            if kind == "turn.started":
                self._turn.put(None, self._take_turn(line))
            return [cut_short(abandoned)] if abandoned else ()
        if kind in ("turn.completed", "turn.failed"):
            turn = self._take_turn(line)
            turn.run.status = "success" if kind == "turn.completed" else "error"
            turn.run.tokens = self._turns_tokens(turn.run, value)
            if turn.run.tokens != (so_far := self._tokens[turn.run.id]):
                turn.run.session_tokens = so_far
            return [turn]
        self._note(mapping(value, "item"), line)
        return ()

    def miss_calls(self, what: str) -> bool:
        return self._turn.miss_calls(what)

    def overtaken(self, by: AgentRun) -> Iterable[LogEntry]:
        return self._turn.overtaken()

    def unfinished(self) -> Iterable[LogEntry]:
        return self._turn.unfinished()

    def _turns_tokens(self, run: AgentRun, event: Fields) -> int | None:
        before = self._tokens.get(run.id, 0) if run.id else 0
        so_far = self._tokens[run.id] = reply_tokens(event)
        if before is None or so_far is None or self._has_subagent:
            return None
        return so_far - before if so_far > before else so_far

    def _take_turn(self, line: int) -> LogEntry:
        if turn := self._turn.take_latest():
            return turn
        self._calls, self._has_subagent = {}, False
        return LogEntry(AgentRun("", id=self._thread, status="running"), line, is_turn=True)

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
            if kind == "collab_tool_call":
                turn.run.miss_calls("a subagent whose calls are in another thread")
                self._has_subagent = True
        elif kind in _INERT:
            return
        else:
            turn = self._take_turn(line)
            turn.run.miss_calls(f"an item of the unknown type {quoted(kind)}")
        self._turn.put(None, turn)


def _call(kind: str, item: Fields) -> ToolCall | None:
    if kind in ("mcp_tool_call", "collab_tool_call"):
        return call(item, "tool", "arguments", text(item, "server"))
    field = _BUILT_IN.get(kind)
    return ToolCall(kind, {field: item.get(field)}) if field else None
