"""The daemon's answers as lines of text, in colour where that is wanted."""

from __future__ import annotations

import os

from eb_daemon.client import wording
from eb_daemon.client.overall import overall
from eb_daemon.text import printable, printable_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TextIO

    from eb_daemon.client.messages import (
        AffectedChecks,
        CheckOutput,
        History,
        Location,
        Problem,
        Status,
        Verdict,
    )

    Paint = Callable[[str, str], str]
    """Takes the name of a style and a text."""

_STYLES = {
    "passed": "32",
    **dict.fromkeys(("failed", "error", "broken"), "31"),
    **dict.fromkeys(("stale", "warning", "empty"), "33"),
    **dict.fromkeys(("pending", "queued", "running"), "36"),
    "bold": "1",
    "dim": "2",
}
_SHOWN = 5
"""How many locations of a failure, or checks of one quiet standing, get a line each."""


def unpainted(style: str, text: str) -> str:
    return text


def ansi(style: str, text: str) -> str:
    return f"\x1b[{_STYLES.get(style, '0')}m{text}\x1b[0m" if text else ""


def paint_for(stream: TextIO) -> Paint:
    wanted = stream.isatty() and os.environ.get("TERM") != "dumb"
    return ansi if wanted and not os.environ.get("NO_COLOR") else unpainted


def status_lines(status: Status, paint: Paint, everything: bool = False) -> Iterator[str]:
    """Problems and failures in full, then what is undecided, then the passes in a line."""
    for problem in sorted(status["problems"], key=lambda problem: problem["severity"]):
        yield problem_line(problem, paint)
    groups: dict[str, list[Verdict]] = {standing: [] for standing in wording.MARKS}
    for verdict in status["checks"]:
        groups[wording.standing(verdict)].append(verdict)
    for standing, verdicts in groups.items():
        if everything or standing in ("error", "failed"):
            for verdict in verdicts:
                yield from verdict_lines(verdict, paint, None if everything else _SHOWN)
        elif standing != "passed" and len(verdicts) <= _SHOWN:
            for verdict in verdicts:
                yield from verdict_lines(verdict, paint)
        elif verdicts:
            names = wording.some([_with_cases(verdict) for verdict in verdicts], _SHOWN)
            yield f"{paint(standing, f'{wording.MARKS[standing]} {standing}:')} {names}"
    yield summary_line(status, paint)


def _with_cases(verdict: Verdict) -> str:
    counts = verdict["cases"]
    if not counts or counts["total"] < 2:
        return verdict["check_id"]
    part = counts["passed"] if verdict["state"] == "current" else counts["total"]
    some = f"{part} of " if part < counts["total"] else ""
    return f"{verdict['check_id']} ({some}{counts['total']} cases)"


def verdict_lines(
    verdict: Verdict, paint: Paint, limit: int | None = _SHOWN, label: str = ""
) -> Iterator[str]:
    standing, note = wording.standing(verdict), wording.note(verdict)
    name = paint("bold", printable(verdict["check_id"]))
    head = f"{paint(standing, wording.MARKS[standing])} {name} {paint(standing, label or standing)}"
    locations: list[Location] = []
    if wording.is_failure(verdict):
        locations = verdict["locations"] or [
            {"path": verdict["source_path"], "line": None, "column": None, "message": ""}
        ]
    yield from finding_lines(head, note, locations, paint, limit)
    if (counts := verdict["cases"]) and counts["total"] > 1:
        flags = ["--failed"] if wording.failing_cases(verdict) else []
        command = wording.command("cases", verdict["check_id"], *flags)
        advice = f". To list them: {command}" if counts["passed"] < counts["total"] else ""
        yield paint("dim", f"    {wording.case_counts(counts)}{advice}")


def finding_lines(
    head: str, note: str, locations: list[Location], paint: Paint, limit: int | None
) -> Iterator[str]:
    shown = [(wording.place(each), printable(each["message"])) for each in locations[:limit]]
    # A script's reason is its last line, which is often a location: say it once.
    if not note or any(note in (message, f"{place}: {message}") for place, message in shown):
        yield head
    else:
        yield f"{head}: {note}"
    for place, message in shown:
        yield f"    {paint('dim', place)}{message and ': '}{message}"
    if limit is not None and len(locations) > limit:
        yield paint("dim", f"    and {len(locations) - limit} more")


def case_phrase(case_id: str, place: str, reason: str | None, paint: Paint) -> str:
    """`id (place): reason`. A file's place may be its id, and a script's reason begins with it."""
    name, place = printable(case_id), printable(place)
    phrase = paint("bold", name) + (paint("dim", f" ({place})") if place not in ("", name) else "")
    return f"{phrase}: {printable(reason).removeprefix(f'{place}: ')}" if reason else phrase


def problem_line(problem: Problem, paint: Paint) -> str:
    severity = paint(problem["severity"], problem["severity"])
    parts = (paint("bold", wording.place(problem)), severity, printable(problem["message"]))
    return ": ".join(part for part in parts if part)


def summary_line(status: Status, paint: Paint) -> str:
    state, counts = overall(status), status["counts"]
    line = paint("bold", paint(state, wording.headline(status)))
    if not counts["total"]:
        return line if state == "broken" else f"{line}  Checks go in eval_checks/*.yaml."
    line += "  " + ", ".join(paint(name, phrase) for name, _, phrase in wording.tally(counts))
    if status["pass_threshold"] < 1:
        needed = status["pass_threshold"] * 100
        line += paint("dim", f"  ({status['percentage']:g}%, {needed:g}% needed)")
    return line


def short_line(status: Status, paint: Paint) -> str:
    """`✗2 ✓10`, for a prompt or a status bar. Broken definitions count as errors."""
    errors = sum(problem["severity"] == "error" for problem in status["problems"])
    counts = status["counts"].copy()
    counts["error"] += errors
    marks = {**wording.MARKS, "pending": wording.MARKS["running"]}
    return " ".join(
        paint(name, f"{marks[name]}{count}") for name, count, _ in wording.tally(counts)
    )


def output_lines(output: CheckOutput, paint: Paint) -> Iterator[str]:
    everything = {
        "prompt": output["prompt"],
        "stdout": output["stdout"],
        "stderr": output["stderr"],
    }
    streams = {name: text for name, text in everything.items() if text}
    if (case := output["case"]) is not None:
        yield f"Case {paint('bold', printable(case))}"
    if streams and output["state"] != "current":
        what = "check" if case is None else "case"
        yield paint("warning", f"The {what} is {output['state']}; this is from an earlier run.")
    for name, text in streams.items():
        yield paint("dim", f"--- {name} ---")
        yield printable_lines(text).removesuffix("\n")
    if not streams:
        yield paint("dim", "No output.")


def history_lines(history: History, paint: Paint) -> Iterator[str]:
    for entry in history["entries"]:
        when = paint("dim", wording.local_time(entry["at"]))
        status = paint(entry["status"], entry["status"].ljust(6))
        reason = entry["reason"] if entry["status"] != "passed" else None
        line = f"{when}  {status}  {wording.cause(entry['cause'])}"
        yield f"{line}  {paint('dim', printable(reason))}" if reason else line
    if not history["entries"]:
        yield paint("dim", "It has not run yet.")


def affected_lines(affected: AffectedChecks, paint: Paint) -> Iterator[str]:
    names = [printable(check["check_id"]) for check in affected["checks"]]
    width = max(map(len, names), default=0)
    for name, check in zip(names, affected["checks"], strict=True):
        effect = "would run     " if check["effect"] == "run" else "would be stale"
        paths = paint("dim", wording.some(check["paths"], 3))
        yield f"{paint('bold', name.ljust(width))}  {effect}  {paths}"
    if not names:
        yield "No check would be affected."
