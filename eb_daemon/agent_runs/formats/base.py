"""What the transcript readers share: their interface, and typed access to loose JSON."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from eb_daemon.agent_runs.jsontext import ReadError, encode, quoted
from eb_daemon.agent_runs.record import AgentRun, LogEntry, ToolCall, wrong_type

Fields = dict[str, Any]


class TranscriptFormat:
    """Reads one family of transcripts from one file."""

    stateless: ClassVar[bool] = False
    """Each value is a whole run, so it can be read again without the values before it."""

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        """The runs that `value` completes, or `None` if it is not of this family."""
        raise NotImplementedError

    def miss_calls(self, what: str) -> bool:
        """Make the calls of the run that is under way unknown. False if there is none."""
        return False

    def overtaken(self, by: AgentRun) -> Iterable[LogEntry]:
        """The runs that count as cut short, now that a later one has ended."""
        return ()

    def gathered(self) -> Iterable[LogEntry]:
        """The runs that changed since the last call, if it is too costly to give each at once."""
        return ()

    def unfinished(self) -> Iterable[LogEntry]:
        """The runs that still wait for more, as they stand if no more comes."""
        return ()


def mapping(fields: Fields, *keys: str) -> Fields:
    """The object under the first of `keys` that is set; else an empty one."""
    for key in keys:
        if type(value := fields.get(key)) is dict:
            return value
        if value is not None:
            raise wrong_type(key, value, "an object")
    return {}


def mappings(fields: Fields, *keys: str) -> list[Fields]:
    for key in keys:
        if type(value := fields.get(key)) is list:
            for item in value:
                if type(item) is not dict:
                    raise ReadError(f"has {quoted(item)} in `{key}`, which must hold objects")
            return value
        if value is not None:
            raise wrong_type(key, value, "a list")
    return []


def text(fields: Fields, *keys: str) -> str:
    for key in keys:
        if type(value := fields.get(key)) is str:
            return value
        if value is not None:
            raise wrong_type(key, value, "text")
    return ""


def call(fields: Fields, name: str, arguments: str, server: str = "") -> ToolCall:
    """A call to an MCP server's tool is named as Claude Code names it."""
    tool = text(fields, name)
    if not tool:
        raise ReadError(f"has a tool call without a `{name}`")
    return ToolCall(f"mcp__{server}__{tool}" if server else tool, fields.get(arguments))


def add_new_calls(run: AgentRun, calls: Iterable[ToolCall], since: int = 0) -> None:
    """Add calls from a second account of the run, less those that it has from `since` on."""
    known = Counter(map(identity, run.tool_calls[since:]))
    new = []
    for made in calls:
        if known[key := identity(made)] > 0:
            known[key] -= 1
        else:
            new.append(made)
    run.tool_calls += tuple(new)


def identity(made: ToolCall) -> tuple[str, bytes]:
    return made.name, encode(made.parsed_arguments)
