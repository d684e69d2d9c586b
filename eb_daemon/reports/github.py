"""GitHub Actions' annotations and job summary."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.problem import Problem, Severity
from eb_daemon.reports import markdown
from eb_daemon.reports.ending import Ending
from eb_daemon.text import printable

SUMMARY_BYTES = 1024 * 1024
"""GitHub drops a step's whole summary if it is any larger."""
PLACES = 10

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(ending: Ending, environment: Mapping[str, str]) -> list[str]:
    """GitHub shows only a step's first few, so each failure gets one before any gets a second."""
    root = ending.project.root
    # Under a threshold below 1, a failure that the run tolerates should not look like its cause.
    ranked: list[tuple[int, str]] = []
    for check, outcome in ending.results:
        level: Severity = "warning" if ending.passed or outcome.status == "passed" else "error"
        for rank, (title, at) in enumerate(_places(check, outcome)[:PLACES]):
            noted = Problem(level, at.message, at.path, at.line, at.column)
            ranked.append((rank, _command(noted, title, root, environment)))
    ranked.sort(key=lambda pair: pair[0])
    return [*problem_annotations(ending.problems, root, environment), *(line for _, line in ranked)]


def _places(check: Check, outcome: Outcome) -> list[tuple[str, Location]]:
    """Each with its title. Likewise, each failing case gets one before any gets a second."""
    failures = [
        (f"{check.id} {case.status}: {printable(case.id)}", case.reason, case.locations)
        for case in markdown.failing_cases(outcome, PLACES)
    ]
    if not failures and outcome.status != "passed":
        reason = outcome.reason or outcome.error_detail
        failures = [(f"{check.id} {outcome.status}", reason, outcome.locations)]
    home = Location(check.source_path, check.lines.get("id"))
    ranked = [
        (rank, title, replace(at, message=at.message or reason or check.definition.description))
        for title, reason, locations in failures
        for rank, at in enumerate(locations[:PLACES] or [home])
    ]
    return [(title, at) for _, title, at in sorted(ranked, key=lambda each: each[0])]


def problem_annotations(
    problems: Iterable[Problem], root: Path, environment: Mapping[str, str]
) -> Iterator[str]:
    return (_command(problem, "eb", root, environment) for problem in problems)


def summary(ending: Ending, bytes_used: int) -> bytes:
    """Markdown that fits into what is left of the step's summary."""
    text = markdown.render_problems(ending.errors) if ending.errors else ""
    if ending.run is not None:
        text += markdown.render(ending.run, ending.results)
    content, notice = f"\n{text}".encode(), b"\n\nThe rest is in the run's report.md.\n"
    if bytes_used + len(content) <= SUMMARY_BYTES:
        return content
    room = SUMMARY_BYTES - bytes_used - len(notice)
    return content[:room].rpartition(b"\n")[0] + notice if room > 0 else b""


def _command(problem: Problem, title: str, root: Path, environment: Mapping[str, str]) -> str:
    file = problem.path and os.path.normpath(root / problem.path)
    if file:
        # Paths count from the repository, and the project may be one folder of it.
        workspace = os.path.realpath(environment.get("GITHUB_WORKSPACE") or root)
        file = file.removeprefix(workspace.rstrip("/") + "/")
    properties = {"file": file, "line": problem.line, "col": problem.column, "title": title}
    listed = ",".join(
        f"{name}={markdown.visible(str(value)).translate(_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    return f"::{problem.severity} {listed}::{markdown.visible(problem.message).translate(_DATA)}"
