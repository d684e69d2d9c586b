"""The rollout files that Codex keeps under `~/.codex/sessions`: each turn is a run.

Older releases do not mark a turn's ends, and later ones may add to a turn after its end. So a turn
is given out under a key whenever it looks finished, and again if it changes.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, mapping, mappings, text
from eb_daemon.agent_runs.formats.codex_calls import HOSTED, call_of_event, call_of_item
from eb_daemon.agent_runs.formats.messages import read_reply
from eb_daemon.agent_runs.formats.pending import cut_short
from eb_daemon.agent_runs.formats.signs import may_hold_calls
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import (
    AgentRun,
    LogEntry,
    ToolCall,
    provisional_key,
    read_amount,
    read_count,
    read_name,
    read_time,
)

_OPENERS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_INERT = {
    *("turn_context", "world_state", "security_risk_score", "token_usage_record"),
    *("retained_context", "inter_agent_communication", "inter_agent_communication_metadata"),
}
_USERS_COMMAND = "<user_shell_command>"
_STARTS = ("task_started", "turn_started")
_ENDS = ("task_complete", "turn_complete", "turn_aborted")


@dataclass(slots=True)
class _Turn:
    run: AgentRun
    line: int
    name: str
    is_marked: bool
    """An event marks its start, so one will mark its end."""
    has_ended: bool = False
    key: int = 0
    """Zero until it has been given out."""
    given: AgentRun | None = None
    answered: bool = False
    """The model's last act was to answer."""
    failed: bool = False
    is_active: bool = False
    """It has a prompt, or something that the model did."""
    is_chore: bool = False
    """It has compacted, or run the user's own `!` command. If that is all, it is no run."""
    places: dict[str, int] = field(default_factory=dict)
    """Of its calls, by id."""
    unpaired: Counter[str] = field(default_factory=Counter)
    """For each hosted tool, how many more items than events there have been."""

    def entry(self) -> LogEntry:
        return LogEntry(msgspec.structs.replace(self.run), self.line, self.key, is_turn=True)


class CodexRollout(TranscriptFormat):
    def __init__(self) -> None:
        self._is_rollout = False
        self._session: str | None = None
        self._ancestors: set[str | None] = set()
        self._turn: _Turn | None = None
        self._earlier_calls: set[str] = set()
        self._usage: Fields = {}
        """The session's running total."""
        self._due: list[LogEntry] = []

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        kind = value.get("type")
        if "payload" not in value or not (self._is_rollout or kind in _OPENERS):
            return None
        self._is_rollout, payload = True, mapping(value, "payload")
        if kind == "session_meta":
            self._note_session(payload)
        elif kind == "response_item":
            self._note_item(payload, value, line)
        elif kind == "event_msg":
            self._note_event(payload, value, line)
        elif kind == "compacted":
            self._note_chore()
        elif kind not in _INERT and (self._is_open or may_hold_calls(payload)):
            turn = self._turn or self._begin(value, line)
            turn.run.miss_calls(f"a line of the unknown type {quoted(kind)}")
        return [*self.gathered(), *self._changed()]

    def miss_calls(self, what: str) -> bool:
        if self._turn and self._is_open:
            self._turn.run.miss_calls(what)
            self._due += self._changed()
        return self._is_open

    def gathered(self) -> Iterable[LogEntry]:
        entries, self._due = self._due, []
        return entries

    def unfinished(self) -> Iterable[LogEntry]:
        waits = self._turn is not None and self._turn.run.status == "running"
        return [*self.gathered(), *([self._turn.entry()] if self._turn and waits else ())]

    @property
    def _is_open(self) -> bool:
        """Whether there is a turn whose end has not been marked."""
        return self._turn is not None and not self._turn.has_ended

    def _note_session(self, meta: Fields) -> None:
        """A fork's file goes on with a copy of its parent's, which begins with such a line too."""
        name = read_name(meta, "id")
        if name != self._session and name not in self._ancestors:
            self._close()
            self._session, self._ancestors, self._usage = name, set(), {}
        self._ancestors |= {read_name(meta, "forked_from_id")} - {None}

    def _note_chore(self) -> None:
        if self._turn:
            self._turn.is_chore = True

    def _note_item(self, item: Fields, value: Fields, line: int) -> None:
        if item.get("type") == "message" and item.get("role") != "assistant":
            if any(
                text(part, "text").startswith(_USERS_COMMAND) for part in mappings(item, "content")
            ):
                self._note_chore()
            return
        found = AgentRun(None)
        if item.get("type") == "message":
            turn = self._acting(value, line)
            said = read_reply({"content": item.get("content")}, turn.run)
            turn.run.output, turn.line = said, line
            turn.answered = item.get("phase") != "commentary"
        elif (made := call_of_item(item, found)) or found.not_understood:
            turn = self._acting(value, line)
            if made:
                turn.answered = False
                _add_item(turn, text(item, "call_id", "id"), made)
            if found.not_understood:
                turn.run.miss_calls(found.not_understood)
        else:
            return
        if not turn.is_marked:
            turn.run.status = "success" if turn.answered else "running"
            turn.run.finished_at = read_time(value, "timestamp", turn.run)

    def _note_event(self, event: Fields, value: Fields, line: int) -> None:
        kind, turn = text(event, "type"), self._turn
        if kind in _STARTS:
            self._begin(value, line, text(event, "turn_id"), is_marked=True)
        elif kind == "user_message" or mapping(event, "item").get("type") == "UserMessage":
            if not (turn and turn.is_marked and self._is_open):  # Else it steers that turn.
                turn = self._begin(value, line)
            turn.is_active = True
        elif kind in _ENDS:
            if turn and _is_of(turn, event):
                self._end(turn, event, value)
        elif kind == "token_count":
            self._count(mapping(event, "info"))
        elif kind == "error":
            if turn:
                turn.failed = True
        else:
            self._note_tool(event, value, line)

    def _note_tool(self, event: Fields, value: Fields, line: int) -> None:
        """A command may outlast its turn, so its event can come at any time."""
        found = AgentRun(None)
        made = call_of_event(event, found)
        if not (made or (found.not_understood and (self._is_open or may_hold_calls(event)))):
            return
        turn = self._turn or self._begin(value, line)
        name = text(event, "call_id", "callId") or text(mapping(event, "item"), "id")
        if made and _is_of(turn, event):
            _add_event(turn, name, made)
        elif name not in self._earlier_calls:
            turn.run.miss_calls(found.not_understood or "a call that an earlier turn began")

    def _acting(self, value: Fields, line: int) -> _Turn:
        """The turn in which the model does something."""
        turn = self._turn
        if not turn or turn.has_ended:
            turn = self._begin(value, line)
        turn.is_active = True
        return turn

    def _begin(self, value: Fields, line: int, name: str = "", is_marked: bool = False) -> _Turn:
        self._close()
        run = AgentRun("", id=self._session, status="running")
        run.started_at = read_time(value, "timestamp", run)
        self._turn = _Turn(run, line, name, is_marked)
        return self._turn

    def _end(self, turn: _Turn, event: Fields, value: Fields) -> None:
        """Older releases write no error, so a turn that ends without an answer has failed."""
        run, said = turn.run, text(event, "last_agent_message")
        failed = event["type"] == "turn_aborted" or event.get("error")
        is_plain = run.tool_calls_recorded and not (failed or turn.failed or run.tool_calls)
        if turn.is_chore and not turn.is_active and is_plain:
            self._turn = None
            return
        answered = said or (turn.answered and not turn.failed)
        run.output = said or run.output
        run.status = "error" if failed or not answered else "success"
        run.finished_at = read_time(value, "timestamp", run)
        if (duration := read_amount(event, "duration_ms")) is not None:
            run.seconds = duration / 1000
        turn.has_ended = True

    def _close(self) -> None:
        if turn := self._turn:
            self._earlier_calls.update(turn.places)
            if turn.run.status == "running":
                self._due.append(cut_short(turn.entry()))
        self._turn = None

    def _count(self, info: Fields) -> None:
        """The event is repeated when only rate limits change, and a fork inherits its total."""
        total, last = mapping(info, "total_token_usage"), mapping(info, "last_token_usage")
        if total and total != self._usage:
            self._usage = total
            read, written = read_count(last, "input_tokens"), read_count(last, "output_tokens")
            if self._turn and read is not None and written is not None:
                self._turn.run.tokens = (self._turn.run.tokens or 0) + read + written

    def _changed(self) -> list[LogEntry]:
        turn = self._turn
        if not turn or turn.run == turn.given or (turn.run.status == "running" and not turn.key):
            return []
        turn.key = turn.key or provisional_key()
        entry = turn.entry()
        turn.given = entry.run
        return [entry]


def _is_of(turn: _Turn, event: Fields) -> bool:
    return not turn.name or text(event, "turn_id") in ("", turn.name)


def _add_item(turn: _Turn, name: str, made: ToolCall) -> None:
    """A hosted tool's item may have no id, so it is paired with its event by counting."""
    if made.name in HOSTED:
        turn.unpaired[made.name] += 1
        if turn.unpaired[made.name] <= 0:
            return
    _add(turn, name, made)


def _add_event(turn: _Turn, name: str, made: ToolCall) -> None:
    """Most repeat an item. The others are calls that a script or a command made."""
    calls, place = turn.run.tool_calls, turn.places.get(name)
    if made.name in HOSTED:
        turn.unpaired[made.name] -= 1
        if turn.unpaired[made.name] < 0:
            _add(turn, name, made)
    elif place is None or (made.name == "apply_patch" != calls[place].name):
        _add(turn, name, made)
    elif made.name.startswith("mcp__"):  # The model's name for it may be shortened.
        renamed = ToolCall(made.name, calls[place].arguments)
        turn.run.tool_calls = (*calls[:place], renamed, *calls[place + 1 :])


def _add(turn: _Turn, name: str, made: ToolCall) -> None:
    if name:
        turn.places[name] = len(turn.run.tool_calls)
    turn.run.tool_calls += (made,)
