"""Reads a file or a pipe of runs, and cuts it into requests that the daemon will take."""

import io
import json
from collections.abc import Iterator
from typing import BinaryIO

# A request's line may have 16 MiB, and escaping makes text longer.
_CHARACTERS = 1 << 20


class NotText(Exception):
    """The message names the fault."""


def parts(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each part's first line and text. A transcript is never cut, nor is a JSON document."""
    data = stream.read()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotText(f"Line {line} is not {error.encoding.upper()} text.") from None
    first, size, lines = 1, 0, []
    for number, line_text in enumerate(io.StringIO(text, newline="\n"), 1):
        lines.append(line_text)
        size += len(line_text)
        if size > _CHARACTERS and _is_record(line_text):
            yield first, "".join(lines)
            first, size, lines = number + 1, 0, []
    if lines:
        yield first, "".join(lines)


def _is_record(line: str) -> bool:
    try:
        value = json.loads(line) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and "output" in value and not {"object", "type"} & value.keys()
