"""The daemon's answers as lines of text, in colour where that is wanted."""

from __future__ import annotations

import os

from eb_daemon.client import wording
from eb_daemon.client.text import printable, printable_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TextIO

    from eb_daemon.client.connection import Message

    Paint = Callable[[str, str], str]
    """Takes the name of a style and a text."""

_STYLES = {
    **dict.fromkeys(("passed", "PASS"), "32"),
    **dict.fromkeys(("failed", "error", "FAIL", "BROKEN"), "31"),
    **dict.fromkeys(("stale", "warning", "STALE", "NO CHECKS"), "33"),
    **dict.fromkeys(("pending", "queued", "running", "RUNNING"), "36"),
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


def status_lines(status: Message, paint: Paint, everything: bool = False) -> Iterator[str]:
    """Problems and failures in full, then what is undecided, then the passes in a line."""
    for problem in sorted(status["problems"], key=lambda problem: problem["severity"]):
        yield problem_line(problem, paint)
    groups: dict[str, list[Message]] = {standing: [] for standing in wording.MARKS}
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
            names = wording.some([verdict["check_id"] for verdict in verdicts], _SHOWN)
            yield f"{paint(standing, f'{wording.MARKS[standing]} {standing}:')} {names}"
    yield summary_line(status, paint)


def verdict_lines(verdict: Message, paint: Paint, limit: int | None = _SHOWN) -> Iterator[str]:
    standing, note = wording.standing(verdict), wording.note(verdict)
    name = paint("bold", printable(verdict["check_id"]))
    head = f"{paint(standing, wording.MARKS[standing])} {name} {paint(standing, standing)}"
    locations: list[Message] = []
    if wording.is_failure(verdict):
        locations = verdict["locations"] or [{"path": verdict["source_path"], "message": ""}]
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


def problem_line(problem: Message, paint: Paint) -> str:
    severity = paint(problem["severity"], problem["severity"])
    parts = (paint("bold", wording.place(problem)), severity, printable(problem["message"]))
    return ": ".join(part for part in parts if part)


def summary_line(status: Message, paint: Paint) -> str:
    headline, counts = wording.headline(status), status["counts"]
    line = paint("bold", paint(headline, headline))
    if not counts["total"]:
        return line if headline == "BROKEN" else f"{line}  Checks go in eval_checks/*.yaml."
    line += "  " + ", ".join(paint(name, phrase) for name, phrase in wording.tally(counts))
    if status["pass_threshold"] < 1:
        needed = status["pass_threshold"] * 100
        line += paint("dim", f"  ({status['percentage']:g}%, {needed:g}% needed)")
    return line


def short_line(status: Message, paint: Paint) -> str:
    """`✗2 ✓10`, for a prompt or a status bar. Broken definitions count as errors."""
    errors = sum(problem["severity"] == "error" for problem in status["problems"])
    counts = {**status["counts"], "error": status["counts"]["error"] + errors}
    marks = {**wording.MARKS, "pending": wording.MARKS["running"]}
    return " ".join(
        paint(name, f"{marks[name]}{counts[name]}") for name, _ in wording.tally(counts)
    )


def explanation_lines(
    explanation: Message, paint: Paint, everything: bool = False
) -> Iterator[str]:
    yield f"{paint('bold', printable(explanation['check_id']))} is {explanation['state']}"
    yield f"Cause: {wording.cause(explanation['cause'])}"
    if explanation["exact"]:
        yield f"Inputs are {paint('passed', 'exact')}: it depends on these alone."
    else:
        yield f"Inputs are {paint('warning', 'not exact')}:"
        yield from (f"  - {printable(why)}" for why in explanation["inexact_because"])
        if explanation["remedy"]:
            yield printable(explanation["remedy"])
    # Each import leaves a search in each folder on the path, which would bury the files.
    inputs = [each for each in explanation["inputs"] if everything or each["kind"] != "module"]
    inputs.sort(key=_telling_first)
    width = max((len(each["kind"]) for each in inputs), default=0)
    yield paint("bold", wording.plural(len(explanation["inputs"]), "input"))
    for each in inputs:
        yield f"  {paint('dim', each['kind'].ljust(width))}  {printable(each['path'])}"
    if searches := len(explanation["inputs"]) - len(inputs):
        yield paint("dim", f"  and {wording.plural(searches, 'place')} searched for a module")
    if explanation["outputs"]:
        yield paint("bold", "Changing in every run, so taken for outputs")
        yield from (f"  {printable(path)}" for path in explanation["outputs"])


def _telling_first(input_: Message) -> tuple[bool, bool, bool]:
    outside = input_["path"].startswith(("/", ".venv/"))
    return input_["kind"] == "environment", outside, input_["kind"] in ("presence", "module")


def output_lines(output: Message, paint: Paint) -> Iterator[str]:
    streams = [name for name in ("prompt", "stdout", "stderr") if output.get(name)]
    if streams and output["state"] != "current":
        yield paint("warning", f"The check is {output['state']}; this is from an earlier run.")
    for name in streams:
        yield paint("dim", f"--- {name} ---")
        yield printable_lines(output[name]).removesuffix("\n")
    if not streams:
        yield paint("dim", "No output.")


def history_lines(history: Message, paint: Paint) -> Iterator[str]:
    for entry in history["entries"]:
        when = paint("dim", wording.local_time(entry["at"]))
        status = paint(entry["status"], entry["status"].ljust(6))
        reason = entry["reason"] if entry["status"] != "passed" else None
        line = f"{when}  {status}  {wording.cause(entry['cause'])}"
        yield f"{line}  {paint('dim', printable(reason))}" if reason else line
    if not history["entries"]:
        yield paint("dim", "It has not run yet.")


def affected_lines(affected: Message, paint: Paint) -> Iterator[str]:
    names = [printable(check["check_id"]) for check in affected["checks"]]
    width = max(map(len, names), default=0)
    for name, check in zip(names, affected["checks"], strict=True):
        effect = "would run     " if check["effect"] == "run" else "would be stale"
        paths = paint("dim", wording.some(check["paths"], 3))
        yield f"{paint('bold', name.ljust(width))}  {effect}  {paths}"
    if not names:
        yield "No check would be affected."
