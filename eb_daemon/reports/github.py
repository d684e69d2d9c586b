"""GitHub Actions' annotations and job summary."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eb_daemon.model.outcome import Location
from eb_daemon.model.problem import Problem, Severity
from eb_daemon.reports import markdown
from eb_daemon.reports.ending import Ending

SUMMARY_BYTES = 1024 * 1024
"""GitHub drops a step's whole summary if it is any larger."""
PLACES = 10

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(ending: Ending, environment: Mapping[str, str]) -> list[str]:
    """GitHub shows only a step's first few, so each failure gets one before any gets a second."""
    root = ending.project.root
    # Under a threshold below 1, a failure that the run tolerates should not look like its cause.
    level: Severity = "warning" if ending.passed else "error"
    ranked: list[tuple[int, str]] = []
    for check, outcome in ending.results:
        if outcome.status == "passed":
            continue
        reason = outcome.reason or outcome.error_detail or check.definition.description
        places = outcome.locations[:PLACES] or (Location(check.source_path, check.lines.get("id")),)
        for rank, at in enumerate(places):
            noted = Problem(level, at.message or reason, at.path, at.line, at.column)
            ranked.append(
                (rank, _command(noted, f"{check.id} {outcome.status}", root, environment))
            )
    ranked.sort(key=lambda pair: pair[0])
    return [*problem_annotations(ending.problems, root, environment), *(line for _, line in ranked)]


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
