"""A status in few enough words for a coding agent's context."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from eb_daemon.client import plain
from eb_daemon.client.text import shorten

if TYPE_CHECKING:
    from eb_daemon.client.connection import Message

_MAX_LINES = 40
_MAX_LINE_LENGTH = 300


def brief_status(status: Message) -> str:
    """The summary comes first, so that no cut can lose it."""
    *lines, summary = plain.status_lines(status, plain.unpainted)
    return brief([summary, *lines])


def brief(lines: Iterable[str]) -> str:
    everything = list(lines)
    kept = [shorten(line, _MAX_LINE_LENGTH) for line in everything[:_MAX_LINES]]
    if len(everything) > _MAX_LINES:
        kept.append(f"… and {len(everything) - _MAX_LINES} more lines")
    return "\n".join(kept)
