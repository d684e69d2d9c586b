"""The session files that Claude Code keeps under `~/.claude/projects`: each turn is a run.

No line marks the end of a turn for certain. So a turn is given out whenever it looks finished,
under a key, and taken back if it goes on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, mapping, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.messages import check_prompt, read_reply
from eb_daemon.agent_runs.formats.pending import cut_short
from eb_daemon.agent_runs.formats.signs import holds_calls
from eb_daemon.agent_runs.formats.usage import Replies, reply_tokens
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, LogEntry, provisional_key, read_time

_WITHOUT_SESSION = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
# Some of these repeat calls that the model's own lines have.
_INERT = {
    *("system", "attachment", "tools-used"),
    *("api-request", "api-request-blob", "api-request-shape"),
}
_SUBAGENT_TOOLS = ("Task", "Agent")
_NO_MODEL = "<synthetic>"
"""Claude Code wrote the message itself, as it does for an error."""


@dataclass(slots=True)
class _Turn:
    run: AgentRun
    line: int
    key: int
    is_sidechain: bool
    """The file is a subagent's own."""
    has_prompt: bool
    replies: Replies = field(default_factory=Replies)
    given_as: str | None = None
    """The status with which it was last given out."""
    has_subagent_lines: bool = False

    def entry(self) -> LogEntry:
        run = msgspec.structs.replace(self.run, tokens=self.replies.tokens)
        if not self.has_subagent_lines and any(c.name in _SUBAGENT_TOOLS for c in run.tool_calls):
            run.miss_calls("a subagent whose calls are in another file")
            run.tokens = None
        return LogEntry(run, self.line, self.key, is_turn=True)

    def read(self, message: Fields) -> str:
        """The reply's text. A line that was saved before the reply's end has too few tokens."""
        if message.get("model") != _NO_MODEL:
            tokens = reply_tokens(message) if message.get("stop_reason") else None
            self.replies.add(message.get("id"), tokens)
        return read_reply(message, self.run)


class ClaudeSession(TranscriptFormat):
    def __init__(self) -> None:
        self._turn: _Turn | None = None
        """The latest, from the model's first reply in it."""
        self._prompt: Fields | None = None
        """The line that began a turn in which the model has not replied yet."""

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        kind, session = value.get("type"), value.get("sessionId")
        if type(kind) is not str:
            return None
        if type(session) is not str:
            return () if _WITHOUT_SESSION.get(kind) in value else None
        if kind == "assistant":
            return self._reply(value, session, line)
        turn = self._turn
        if kind == "user":
            if _is_prompt(value) and not (turn and _is_subagents(value, turn)):
                self._prompt = value
                return self._interrupt()
            if turn and value.get("isCompactSummary") and turn.run.status == "running":
                turn.replies.add(None, None)  # A model wrote it, and its usage is not saved.
            if turn and turn.run.tool_calls_recorded:
                check_prompt(mapping(value, "message"), turn.run)
                return () if turn.run.tool_calls_recorded else self._changed(turn)
        elif kind == "progress":
            inner = mapping(value, "data").get("message")
            if turn and type(inner) is dict and inner.get("type") == "assistant":
                turn.has_subagent_lines = True
                turn.read(mapping(inner, "message"))
                return self._changed(turn)
        elif kind not in _INERT and ("uuid" in value or holds_calls(value)):
            # Lines without a `uuid` are notes on the session, such as its title.
            ended, turn = self._turn_for(value, session, line)
            turn.run.miss_calls(f"a line of the unknown type {quoted(kind)}")
            return ended + self._changed(turn)
        return ()

    def unfinished(self) -> Iterable[LogEntry]:
        return [self._turn.entry()] if self._turn and self._turn.run.status == "running" else ()

    def _reply(self, value: Fields, session: str, line: int) -> list[LogEntry]:
        ended, turn = self._turn_for(value, session, line)
        run, message, before = turn.run, mapping(value, "message"), len(turn.run.tool_calls)
        said = turn.read(message)
        if _is_subagents(value, turn):
            turn.has_subagent_lines = True
            return ended + self._changed(turn)
        turn.line, run.output = line, said or run.output
        run.finished_at = read_time(value, "timestamp", run) or run.finished_at
        # Each block of a reply is a line, and some versions save it before its ending is known.
        ending = ending_of(message.get("stop_reason"))
        if ending == "failed" or value.get("isApiErrorMessage"):
            run.status = "error"
        elif said and len(run.tool_calls) == before and ending in ("finished", "unstated"):
            run.status = "success"
        else:
            run.status = "success" if ending == "finished" and not said else "running"
        run.timed = turn.has_prompt and run.status != "running"
        return ended + self._changed(turn)

    def _turn_for(self, value: Fields, session: str, line: int) -> tuple[list[LogEntry], _Turn]:
        """The turn that the line belongs to, after any that this cuts short."""
        turn, name = self._turn, session or None
        if turn and turn.run.id == name and (not self._prompt or _is_subagents(value, turn)):
            return [], turn
        ended, run = self._interrupt(), AgentRun("", id=name, status="running")
        run.started_at = read_time(self._prompt or value, "timestamp", run)
        check_prompt(mapping(self._prompt or {}, "message"), run)
        turn = _Turn(
            run, line, provisional_key(), bool(value.get("isSidechain")), bool(self._prompt)
        )
        self._turn, self._prompt = turn, None
        return ended, turn

    def _interrupt(self) -> list[LogEntry]:
        if (turn := self._turn) and turn.run.status == "running":
            turn.run.status = turn.given_as = "error"
            return [cut_short(turn.entry())]
        return []

    def _changed(self, turn: _Turn) -> list[LogEntry]:
        if turn.run.status == turn.given_as == "running":
            return []
        turn.given_as = turn.run.status
        return [turn.entry()]


def _is_subagents(value: Fields, turn: _Turn) -> bool:
    return bool(value.get("isSidechain")) and not turn.is_sidechain


def _is_prompt(value: Fields) -> bool:
    """Tools' results and Claude Code's own notes are also lines of the user's."""
    if value.get("isMeta") or value.get("isCompactSummary"):
        return False
    content = mapping(value, "message").get("content")
    blocks = (block for block in content if type(block) is dict) if type(content) is list else ()
    return not any(text(block, "type") == "tool_result" for block in blocks)
