"""A status in few enough words for a coding agent's context."""

from __future__ import annotations

from eb_daemon.client import comparison, plain
from eb_daemon.text import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from eb_daemon.client.messages import Status

MAX_LINES = 40
MAX_LINE_LENGTH = 240
"""With `MAX_LINES`, under the 10,000 characters that Claude Code takes from a hook."""


def brief_status(status: Status, room: int = MAX_LINES) -> str:
    """The summary comes first, so that no cut can lose it, and then what is new."""
    *lines, summary = plain.status_lines(status, plain.unpainted)
    if "since" not in status:
        return brief([summary, *lines], room)
    since = status["since"]
    new = {each["check_id"] for each in since["regressions"] if each["kind"] != "new_findings"}
    others = status.copy()
    others["checks"] = [each for each in status["checks"] if each["check_id"] not in new]
    others["problems"] = [each for each in status["problems"] if each not in since["new_problems"]]
    *lines, _ = plain.status_lines(others, plain.unpainted)
    news = [*brief_regressions(status, room - 8), *comparison.notice_lines(since, 3)]
    heading = ["The rest:"] if news and lines else []
    return brief([summary, comparison.summary(status), *news, *heading, *lines], room)


def brief_regressions(status: Status, room: int) -> list[str]:
    """Checks share the room, so that one with many findings does not push out the others."""
    regressions = status["since"]["regressions"]
    longest = max((max(len(r["locations"]), len(r["cases"])) for r in regressions), default=0)
    for limit in range(min(longest, room) or 1, 0, -1):
        lines = list(comparison.regression_lines(status, plain.unpainted, limit))
        if len(lines) <= room:
            return lines
    # A line without an indent begins a check. Its place must not be cut from it.
    starts = [index for index, line in enumerate(lines) if not line.startswith(" ")]
    kept = [index for index in starts if index < room]
    return [*lines[: kept[-1]], f"… and {len(starts) - len(kept) + 1} more that are new"]


def brief(lines: Iterable[str], room: int = MAX_LINES) -> str:
    kept = list(lines)
    if len(kept) > room:
        kept[room - 1 :] = [f"… and {len(kept) - room + 1} more lines"]
    return "\n".join(shorten(line, MAX_LINE_LENGTH) for line in kept)
