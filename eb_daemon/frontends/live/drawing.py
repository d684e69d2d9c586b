"""What each part of the live view says. Users' text is never parsed as markup."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from rich.text import Text

from eb_daemon import usage
from eb_daemon.client import plain, wording
from eb_daemon.client.overall import overall
from eb_daemon.frontends.findings import read_lines
from eb_daemon.text import printable

if TYPE_CHECKING:
    from eb_daemon.client.messages import CaseList, Location, Problem, Status, Verdict
    from eb_daemon.frontends.changes import Change

# The terminal's own palette, so that the view suits light and dark themes alike.
_COLOURS = {
    **dict.fromkeys(("passed", "fixed"), "green"),
    **dict.fromkeys(("failed", "error", "broken", "broke"), "red"),
    **dict.fromkeys(("stale", "empty"), "yellow"),
    **dict.fromkeys(("pending", "queued", "running"), "cyan"),
}
SHOWN_CASES = 20
_SHOWN_PROBLEMS = 5
_SHOWN_LOCATIONS = 20
_BAR_WIDTH = 24
_SOURCE_WIDTH = 200


def summary(status: Status, root: str, connected: bool) -> Text:
    headline = wording.headline(status) if connected else "NO DAEMON"
    colour = _COLOURS[overall(status)] if connected else "yellow"
    line = Text.assemble(
        (f" {headline} ", f"bold reverse {colour}"),
        (f"  {printable(os.path.basename(root))}  ", "bold"),
    )
    tally, total, drawn = wording.tally(status["counts"]), status["counts"]["total"], 0
    for index, (name, count, _) in enumerate(tally, 1):
        # One failure in a thousand still gets a cell.
        room = _BAR_WIDTH - drawn - (len(tally) - index)
        share = max(1, round(_BAR_WIDTH * count / total))
        cells = room if index == len(tally) else min(share, room)
        line.append("━" * cells, _COLOURS[name])
        drawn += cells
    for name, _, phrase in tally:
        line.append(f"  {phrase}", _COLOURS[name])
    if spent := usage.phrase(usage.total(verdict["details"] for verdict in status["checks"])):
        line.append(f"  judges: {spent}", "dim")
    return line


def problems(found: list[Problem]) -> list[Text]:
    worst_first = sorted(found, key=lambda problem: problem["severity"])
    lines = [
        Text.from_ansi(plain.problem_line(problem, plain.ansi))
        for problem in worst_first[:_SHOWN_PROBLEMS]
    ]
    if (hidden := len(found) - _SHOWN_PROBLEMS) > 0:
        lines.append(Text(f"and {hidden} more: see eb-client status", "dim"))
    return lines


def row(
    verdict: Verdict, news: str | None, bar: str, selected: bool, id_width: int, width: int
) -> Text:
    standing = wording.standing(verdict)
    colour = _COLOURS[standing]
    name = Text(printable(verdict["check_id"]), "bold" if selected else "")
    name.truncate(id_width, overflow="ellipsis", pad=True)
    line = Text.assemble(
        ("▌" if selected else " ", "blue"),
        (f"{wording.MARKS[standing]} {standing:<8}", colour),
        name,
        "  ",
    )
    if bar:
        line.append(f"{bar}  ", "red" if wording.failing_cases(verdict) else colour)
    line.append(wording.note(verdict), "" if wording.is_failure(verdict) else "dim")
    end = Text(" ")
    if verdict["state"] == "current":
        end.append(f" {news}" if news else "", "dim" if news == "old" else f"bold {colour}")
        end.append(f" {wording.duration(verdict['duration_ms']):>7} ", "dim")
    line.truncate(max(width - len(end), 1), overflow="ellipsis", pad=True)
    return line.append(end)


def detail(verdict: Verdict, failing: CaseList | None, root: str) -> Iterator[Text]:
    yield from _facts(verdict)
    cases = [case for case in failing["cases"] if wording.is_failure(case)] if failing else []
    lines_of = cache(lambda path: read_lines(os.path.join(root, path)))
    if verdict["state"] == "current" and not any(c["status"] == verdict["status"] for c in cases):
        yield Text()
        places = verdict["locations"] if wording.is_failure(verdict) and not cases else []
        yield from _finding(wording.reason(verdict), wording.standing(verdict), places, lines_of)
    for case in cases:
        yield Text(printable(case["id"]), "bold red")
        yield from _finding(printable(case["reason"] or ""), "failed", case["locations"], lines_of)
    if failing and failing["total"] > len(failing["cases"]):
        yield Text(f"{failing['total']:,} in all. Press c for more.", "dim")


def _facts(verdict: Verdict) -> Iterator[Text]:
    yield Text(printable(verdict["description"].strip().replace("\n", " ")))
    facts = [verdict["source_path"], verdict["type"], *(f"#{tag}" for tag in verdict["tags"])]
    yield Text(printable(" · ".join(facts)), "dim")
    if (counts := verdict["cases"]) and counts["total"] > 1:
        yield Text(wording.case_counts(counts), "dim")
    if verdict["state"] != "current":
        advice = ". Press r to run it." if verdict["state"] == "stale" else ""
        why = f"{verdict['state'].title()}: {wording.note(verdict)}{advice}"
        yield Text(why, _COLOURS[verdict["state"]])
        return
    when = f" at {wording.local_time(verdict['started_at'])[11:]}" if verdict["started_at"] else ""
    yield Text(f"Ran{when}: {wording.cause(verdict['cause'])}", "dim")
    if spent := usage.phrase(verdict["details"]):
        yield Text(f"Used {spent}", "dim")


def _finding(
    reason: str, standing: str, locations: list[Location], lines_of: Callable[[str], list[str]]
) -> Iterator[Text]:
    locations = locations[:_SHOWN_LOCATIONS]
    headings = [(wording.place(each), printable(each["message"])) for each in locations]
    if reason and not any(
        reason in (message, f"{place}: {message}") for place, message in headings
    ):
        yield Text(reason, _COLOURS[standing])
    for location, (place, message) in zip(locations, headings, strict=True):
        yield Text.assemble((place, "bold"), "  ", (message, "red"))
        number, lines = location["line"], lines_of(location["path"])
        if number and number <= len(lines):
            source = printable(lines[number - 1].lstrip()[:_SOURCE_WIDTH])
            yield Text.assemble((f"{number:>4} │ ", "dim"), source)


def news(change: Change) -> Text:
    verdict = change.verdict
    return _timed(
        Text.assemble(
            (f"{change.kind:<7}", _COLOURS[change.kind]),
            (printable(verdict["check_id"]), "bold"),
            (f"  {wording.cause(verdict['cause']).removesuffix(' changed')}", "dim"),
        )
    )


def remark(message: str) -> Text:
    return _timed(Text(printable(message), "yellow"))


def _timed(text: Text) -> Text:
    return Text.assemble((time.strftime("%H:%M:%S "), "dim"), text)
