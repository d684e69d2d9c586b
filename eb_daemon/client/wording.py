"""The short phrases that every front end uses for verdicts. All of them are safe to print."""

from __future__ import annotations

from eb_daemon.client.overall import overall
from eb_daemon.text import first_few, printable, shell_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Final

    from eb_daemon.client.messages import (
        CaseCounts,
        CaseSource,
        CaseVerdict,
        Cause,
        Counts,
        EvaluatedRun,
        Grade,
        Incident,
        Location,
        Problem,
        RunDetail,
        Status,
        SubjectFailure,
        Verdict,
    )
    from eb_daemon.client.overall import Overall

MARKS = {"error": "!", "failed": "✗", "running": "●", "queued": "○", "stale": "?", "passed": "✓"}
"""A sign for each standing, from the one that most needs attention to the one that least does."""

HEADLINES: dict[Overall, str] = {
    "broken": "BROKEN",
    "empty": "NO CHECKS",
    "pending": "RUNNING",
    "passed": "PASS",
    "failed": "FAIL",
    "stale": "STALE",
}
_TALLIED: Final = ("failed", "error", "pending", "stale", "passed")
_CASES_TALLIED: Final = (*_TALLIED, "skipped")
_CAUSES = {
    "new": "first run",
    "definition": "its definition changed",
    "changed": "an input changed",
    "environment": "its settings or environment changed",
    "expired": "its verdict expired",
    "requested": "manual run",
}


def standing(verdict: Verdict | CaseVerdict | Grade) -> str:
    """The status of a current verdict, else its state: an old status never passes for new."""
    return str(verdict["status"] if verdict["state"] == "current" else verdict["state"])


def is_failure(verdict: Verdict | CaseVerdict) -> bool:
    return standing(verdict) in ("failed", "error")


def failing_cases(verdict: Verdict) -> int:
    """How many of its cases are current, and have failed or are errors."""
    counts = verdict["cases"]
    return counts["failed"] + counts["error"] if counts else 0


def reason(verdict: Verdict) -> str:
    """Why a check ended as it did, also when it printed nothing."""
    if verdict["reason"]:
        return printable(verdict["reason"])
    if verdict["exit_code"]:
        return f"exited with status {verdict['exit_code']} and printed nothing"
    return "" if verdict["status"] == "passed" else "no reason given"


def cause(why: Cause) -> str:
    if why["paths"] and why["kind"] in ("changed", "environment"):
        return f"{some(why['paths'], 3)} changed"
    if why["kind"] == "needs":
        return f"{some(why['paths'], 3)} {'is' if len(why['paths']) == 1 else 'are'} not current"
    return _CAUSES.get(why["kind"]) or printable(why["kind"])


def note(verdict: Verdict) -> str:
    """The one thing to know about a check: its reason, or why it has no current verdict."""
    if verdict["state"] == "current":
        return reason(verdict)
    counts = verdict["cases"]
    if counts and 0 < counts["stale"] < counts["total"] and verdict["cause"]["kind"] == "new":
        return "some cases have not run yet"
    if counts and counts["pending"] and failing_cases(verdict):
        return cause(verdict["cause"])  # Its status is not the last, but that of the cases so far.
    return why_not_current(verdict)


def why_not_current(verdict: Verdict | CaseVerdict) -> str:
    last = f"; last status: {verdict['status']}" if verdict["status"] else ""
    if verdict["state"] == "stale" and verdict["cause"]["kind"] == "new" and not last:
        return "has not run yet"
    return cause(verdict["cause"]) + last


def place(
    where: Location | CaseSource | Problem | SubjectFailure | EvaluatedRun | RunDetail,
) -> str:
    """`path:line:column` of a location or a problem, as far as it is known."""
    parts = (where.get("path"), where.get("line"), where.get("column"))
    return printable(":".join(str(part) for part in parts if part))


def incident(what: Incident) -> str:
    runs = plural(what["count"], "run")
    return printable(
        f"{what['state']}, {what['check_id']} on {what['agent']}: {what['signature']} ({runs})"
    )


def tally(counts: Counts) -> list[tuple[str, int, str]]:
    """The counts that are not zero, each with its phrase: `("failed", 2, "2 failed")`."""
    return [
        (name, count, plural(count, name) if name == "error" else f"{count} {name}")
        for name in _TALLIED
        if (count := counts[name])
    ]


def case_counts(counts: CaseCounts) -> str:
    """Such as `40 cases: 2 failed, 38 passed`."""
    parts = (
        plural(count, name) if name == "error" else f"{count} {name}"
        for name in _CASES_TALLIED
        if (count := counts[name])
    )
    return f"{plural(counts['total'], 'case')}: {', '.join(parts)}"


def command(name: str, check_id: str, *flags: str, case: str | None = None) -> str:
    """An `eb-client` command to suggest. A check's id needs no quotes, but may look like a flag."""
    flags += () if case is None else (f"--case={shell_word(case)}",)
    words = (*flags, "--", check_id) if check_id.startswith("-") else (check_id, *flags)
    return printable(" ".join(("eb-client", name, *words)))


def headline(status: Status) -> str:
    return HEADLINES[overall(status)]


def duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds // 60_000} min {milliseconds % 60_000 // 1000} s"


def local_time(timestamp: str) -> str:
    from datetime import datetime

    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"


def some(names: Sequence[str], limit: int) -> str:
    return printable(first_few(list(names), limit))


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
