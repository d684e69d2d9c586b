"""What the transcript readers share: their interface, and typed access to loose JSON."""

from collections.abc import Iterable
from typing import Any

from eb_daemon.runs.jsontext import Unreadable, quoted
from eb_daemon.runs.record import Entry, Run, ToolCall

Fields = dict[str, Any]


class Format:
    """Reads one family of transcripts from one file. A run may span several values."""

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        """The runs that `value` completes, or `None` if it is not of this family."""
        raise NotImplementedError

    def overtaken(self, by: Run) -> Iterable[Entry]:
        """The runs that count as cut short, now that a later one has ended."""
        return ()

    def unfinished(self) -> Iterable[Entry]:
        """The runs that still wait for more, as they stand if no more comes."""
        return ()


def mapping(fields: Fields, *keys: str) -> Fields:
    """The object under the first of `keys` that is set; else an empty one."""
    found: Fields = _typed(fields, keys, dict, "an object") or {}
    return found


def mappings(fields: Fields, *keys: str) -> list[Fields]:
    found: list[Fields] = _typed(fields, keys, list, "a list") or []
    for item in found:
        if not isinstance(item, dict):
            raise Unreadable(f"has {quoted(item)} in `{keys[0]}`, which must hold objects")
    return found


def text(fields: Fields, *keys: str) -> str:
    return _typed(fields, keys, str, "text") or ""


def call(fields: Fields, name: str, arguments: str, server: str = "") -> ToolCall:
    """A call to an MCP server's tool is named as Claude Code names it."""
    tool = text(fields, name)
    if not tool:
        raise Unreadable(f"has a tool call without a `{name}`")
    return ToolCall(f"mcp__{server}__{tool}" if server else tool, fields.get(arguments))


def _typed(fields: Fields, keys: tuple[str, ...], kind: type, noun: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            if not isinstance(value, kind):
                raise Unreadable(f"has {quoted(value)} as `{key}`, which must be {noun}")
            return value
    return None
