"""The `read_file` tool."""

import stat
from collections.abc import Iterable

from eb_daemon.calls.answer import (
    LINE_OVERHEAD,
    MAX_CHARACTERS,
    Answer,
    ToolError,
    counted,
)
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.spans import Lines
from eb_daemon.calls.view import TooLarge
from eb_daemon.fs.read import MAX_BYTES
from eb_daemon.model.calls import FilePart, ReadFile, RecordedCall


def open_lines(gate: Gate, path: str) -> tuple[str, Lines]:
    """The file that `path` leads to, as users see it, and its lines."""
    view, resolved = gate.view, gate.resolve(path)
    if stat.S_ISDIR(view.mode(view.absolute(resolved))):
        raise ToolError(f"{path} is a folder. Use `list_files` to see what is in it.")
    try:
        return view.shown(resolved), Lines(view.text(resolved, MAX_BYTES))
    except TooLarge as error:
        raise TooLarge(f"{error} Use `search` with this `path` and some `context`.") from None


def read_file(
    call: ReadFile, name: str, lines: Lines, earlier: Iterable[RecordedCall] = ()
) -> Answer:
    """The answer never gives the file's length unless it must: any new line would change that."""
    if call.offset > max(len(lines), 1):
        raise ToolError(f"{call.path} has only {counted(len(lines), 'line')}. Lower `offset`.")
    shown: list[str] = []
    room = MAX_CHARACTERS
    for number in range(call.offset, min(call.offset + call.limit, len(lines) + 1)):
        line = lines.lines[number - 1].decode()
        room -= len(line) + LINE_OVERHEAD
        if room < 0 and shown:
            break
        if len(line) > MAX_CHARACTERS:
            line = f"{line[:MAX_CHARACTERS]} [The line is cut. `search` shows any part of it.]"
        shown.append(f"{number}\t{line}")
    count = len(shown)
    following = call.offset + count
    if following <= len(lines):
        shown.append(f"[More lines follow. Read on with offset={following}.]")
    same_file = (c.span for c in earlier if c.span and c.files[0].path == name)
    span = lines.span(call.offset, count, same_file)
    summary = f"lines {call.offset}-{following - 1}" if count else "an empty file"
    record = RecordedCall(call, span.digest, summary, (FilePart(name),), span)
    return Answer("\n".join(shown) or "[The file is empty.]", record)
