"""Puts what pytest said, or how it ended, in an outcome."""

import re

from msgspec.structs import replace

from eb_daemon.execution.guest.pytest_start import OLDEST_PYTEST
from eb_daemon.execution.pytest.messages import Result
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.model.outcome import Location, Outcome, error_outcome
from eb_daemon.paths import display_path
from eb_daemon.text import encodable, shorten

_MOST_PLACES = 4
_LONGEST_REASON = 400
_TELLING = re.compile(
    r"^(?:.*: error: |E {2,}(?=\w+(?:\.\w+)*(?:Error|Exception)\b)|ERROR: (?!usage:)|(?=FAIL )"
    r"|!+ (?:_pytest\.outcomes\.)?|(?=Fatal Python error|Exit: )|INTERNALERROR> (?=\w+Error\b))"
    r"(.+?)[ !]*$",
    re.MULTILINE,
)
_IN_CONFTEST = re.compile(r"while loading conftest '(.+)'")


def outcome_of(result: Result, root: str) -> Outcome:
    reason = result.reason and encodable(result.reason)
    # The test's own line, and the innermost ones of the code that it called.
    places = dict.fromkeys([*result.places[:1], *result.places[:-_MOST_PLACES:-1]])
    locations = tuple(
        Location(display_path(path, root), line, message=reason or "") for path, line in places
    )
    if locations and reason and reason.startswith(("SyntaxError", "IndentationError")):
        reason = f"{locations[-1].path}:{locations[-1].line}: {reason}"
    return Outcome(
        status="failed" if result.status == "failed" else "passed",
        skipped=result.status == "skipped",
        reason=reason,
        locations=locations,
        stdout=encodable(result.output),
        duration_ms=max(1, round(result.seconds * 1000)),
    )


def unfit(version: str, python: str) -> Outcome:
    if version == "0":
        return error_outcome(
            f"pytest is not installed in {python}. Install it there, "
            "or name the project's interpreter as `python` under [daemon]."
        )
    return error_outcome(f"{python} has pytest {version}, and {OLDEST_PYTEST} or later is needed.")


def ended_early(process: PytestProcess, when: str) -> Outcome:
    ended = process.ended
    if process.tracer.has_lost_its_report:
        return error_outcome("pytest could not report to the daemon. Is the temporary folder full?")
    if ended is None:
        return error_outcome(f"pytest was stopped {when}.")
    reason = f"pytest {process.how_it_ended} {when}{what_it_said(process)}"
    return replace(error_outcome(reason), stdout=ended.stdout, stderr=ended.stderr)


def what_it_said(process: PytestProcess) -> str:
    """To be added to a sentence."""
    assert process.ended is not None
    stdout, stderr = process.ended.stdout, process.ended.stderr
    lines = _TELLING.findall(stderr) or _TELLING.findall(stdout) or stderr.strip().splitlines()
    if not lines:
        return ""
    said = lines[-1].strip()
    if any(" " in each and said.endswith(each) for each in process.launch.arguments):
        said += ". Each item of `args` is one argument, as in `[tests, -q]`."
    if conftest := _IN_CONFTEST.search(stderr):
        said = f"{display_path(conftest[1], str(process.launch.root))}: {said}"
    return f": {shorten(said, _LONGEST_REASON)}"
