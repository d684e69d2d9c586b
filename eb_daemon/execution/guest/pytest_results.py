"""Puts pytest's reports on one test, or on one file that it could not collect, in our terms."""

from __future__ import annotations

from .functions import Functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any

_LONGEST_OUTPUT = 32 * 1024
_LONGEST_REASON = 500
_MACHINERY = ("/_pytest/", "/pluggy/")
_DOCTEST = ("Expected", "UNEXPECTED")


def places_of(error: BaseException, functions: Functions) -> list[tuple[str, int]]:
    """The project's lines in its traceback, the outermost first."""
    while type(error).__name__ == "CollectError" and error.__cause__ is not None:
        error = error.__cause__
    places = []
    entry: TracebackType | None = error.__traceback__
    while entry is not None:
        if path := functions.path_of(entry.tb_frame.f_code.co_filename):
            places.append((path, entry.tb_lineno or 1))
        entry = entry.tb_next
    if isinstance(error, SyntaxError) and (path := functions.path_of(error.filename or "")):
        places = [(path, error.lineno or 1)]  # How it came to be imported is beside the point.
    return list(dict.fromkeys(places))


def result_of(reports: list[Any], places: list[tuple[str, int]]) -> dict[str, Any]:
    seconds = sum(getattr(report, "duration", 0) for report in reports)
    if failures := [report for report in reports if report.failed]:
        first = failures[0]
        stage = {"setup": "In set-up: ", "teardown": "In teardown: "}.get(first.when, "")
        if subtest := _subtest_of(first):
            stage = f"In subtest {subtest}: "
        for location, _ in getattr(first.longrepr, "reprlocation_lines", ()):  # A doctest's.
            places = [(str(location.path), location.lineno or 1), *places]
        return {
            "status": "failed",
            "seconds": seconds,
            "reason": (stage + _message_of(first))[:_LONGEST_REASON],
            "places": places,
            "output": _output_of(failures, reports[-1]),
        }
    # Skipping a subtest does not skip the test.
    for report in (each for each in reports if each.skipped and not _subtest_of(each)):
        if hasattr(report, "wasxfail"):
            reason = f"Expected to fail: {report.wasxfail}".rstrip(": ")
        else:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "Skipped"
        return {"status": "skipped", "seconds": seconds, "reason": reason[:_LONGEST_REASON]}
    return {"status": "passed", "seconds": seconds}


def _subtest_of(report: Any) -> str:
    """Such as `[small] (n=2)`. Empty for the report on a test itself."""
    if not hasattr(report, "context"):
        return ""
    return str(report.head_line).replace(report.location[2], "", 1).strip() or "(unnamed)"


def _message_of(report: Any) -> str:
    if (crash := getattr(report.longrepr, "reprcrash", None)) and report.when != "collect":
        return str(crash.message).strip().partition("\n")[0]
    lines = [line for line in report.longreprtext.splitlines() if line.strip()]
    if hasattr(report.longrepr, "reprlocation_lines"):
        start = next((n for n, line in enumerate(lines) if line.startswith(_DOCTEST)), 0)
        return " ".join(line.strip() for line in lines[start:-1][:6])
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    if report.when == "collect":
        named = [line for line in marked if line.partition(":")[0].endswith(("Error", "Warning"))]
        return str((named or marked or lines or ["It could not be collected"])[-1 if marked else 0])
    return str((marked or lines or ["It failed"])[0])


def _without_pytests_frames(text: str) -> str:
    """For a traceback in Python's own style."""
    head, *entries = text.split('\n  File "')
    ours = [e for e in entries[:-1] if not any(at in e.partition('"')[0] for at in _MACHINERY)]
    return '\n  File "'.join([head, *ours, *entries[-1:]]) if head.startswith("Traceback") else text


def _output_of(failures: list[Any], last: Any) -> str:
    """The last report has what was captured in all stages."""
    parts = []
    for report in failures:
        title = f"----- Subtest {subtest} -----\n" if (subtest := _subtest_of(report)) else ""
        parts.append(title + _without_pytests_frames(report.longreprtext))
    parts += (f"----- {title} -----\n{text}" for title, text in last.sections)
    text, half = "\n\n".join(parts) + "\n", _LONGEST_OUTPUT // 2
    if len(text) <= _LONGEST_OUTPUT:
        return text
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"
