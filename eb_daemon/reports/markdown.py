"""`report.md`: a run for people to read, in which a check's words can never act as markup."""

import re
from collections.abc import Iterator, Sequence
from heapq import nsmallest

from eb_daemon import usage
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import CaseVerdict, Location, Outcome, timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.reports.records import CheckRecord, FailingCase, RunRecord
from eb_daemon.text import printable, shorten

Results = Sequence[tuple[Check, Outcome]]

MAX_PLACES = 20
MAX_CASES = 50
_CASE_CHARACTERS = 300
_ORIGINS = {"run": "run here", "machine": "this machine's store", "team": "the team's store"}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """`text` with its control characters spelt out, apart from tabs and line feeds."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def place(location: Location) -> str:
    return ":".join(str(part) for part in (location.path, location.line, location.column) if part)


def counts_phrase(counts: CaseCounts) -> str:
    """Such as `40 cases: 2 failed, 38 passed`."""
    numbers = counts.failed, counts.error, counts.passed, counts.skipped
    parts = zip(numbers, ("failed", "could not run", "passed", "skipped"), strict=True)
    listed = ", ".join(f"{number} {words}" for number, words in parts if number)
    return f"{counts.total} case{'s' * (counts.total != 1)}: {listed}".removesuffix(": ")


def failing_cases(outcome: Outcome, limit: int) -> list[CaseVerdict]:
    """Errors first."""
    failing = (case for case in outcome.cases if case.status in ("failed", "error"))
    return nsmallest(limit, failing, key=lambda case: case.status != "error")


def render(run: RunRecord, results: Results) -> str:
    records = {record.check_id: record for record in run.checks}
    lines = [
        f"# Checks {'passed' if run.run_passed else 'failed'}",
        "",
        f"{run.points_earned} of {run.total_points} passed ({run.percentage:.1f}%), "
        f"{run.failed_checks} failed and {run.errored_checks} could not run. "
        f"The threshold is {run.pass_threshold * 100:g}%. Run `{run.run_id}`.",
    ]
    if run.spent:
        lines += ["", f"Paid checks used {run.spent}."]
    if unjudged := run.total_points - len(results):
        lines += ["", f"{unjudged} more are stale or still running: see `eb-client status`."]
    for check, outcome in results:
        if outcome.status != "passed":
            lines += _section(check, outcome, records[check.id])
    lines += [
        "",
        "## All checks",
        "",
        "| Check | Type | Status | Time | Origin |",
        "| --- | --- | --- | --: | --- |",
    ]
    lines += [
        f"| `{check.id}` | {check.definition.type} | {outcome.status} | {outcome.duration_ms} ms "
        f"| {_ORIGINS[outcome.origin]}, {timestamp(outcome.started)[:16].replace('T', ' ')} UTC |"
        for check, outcome in results
    ]
    for check, outcome in results:
        if outcome.status == "passed" and (outcome.reason or outcome.warnings):
            lines += _section(check, outcome, records[check.id])
    return "\n".join(lines) + "\n"


def render_problems(problems: Sequence[Problem]) -> str:
    lines = ["# Problems", "", *(f"- {_code(str(problem))}" for problem in problems)]
    return "\n".join(lines) + "\n\n"


def _section(check: Check, outcome: Outcome, record: CheckRecord) -> Iterator[str]:
    yield from ("", f"## `{check.id}`: {outcome.status}", "")
    yield f"- Check: {_code(check.definition.description)} in {_code(check.source_path)}"
    if spent := usage.phrase(outcome.details):
        yield f"- Used: {spent}"
    if outcome.counts:
        yield f"- {counts_phrase(outcome.counts)}"
        yield from _case_lines(outcome.counts, record.cases or [])
    for location in outcome.locations[:MAX_PLACES]:
        note = f" {_code(location.message)}" if location.message.strip() else ""
        yield f"- At: {_code(place(location))}{note}"
    if len(outcome.locations) > MAX_PLACES:
        yield f"- And {len(outcome.locations) - MAX_PLACES} more places"
    for warning in outcome.warnings:
        yield f"- Warning: {_code(warning)}"
    for words in dict.fromkeys(filter(None, (outcome.reason, outcome.error_detail))):
        fence = _backticks(words, 3)
        yield from ("", f"{fence}text", visible(words), fence)


def _case_lines(counts: CaseCounts, cases: Sequence[CaseVerdict]) -> Iterator[str]:
    failing = [case for case in cases[:MAX_CASES] if isinstance(case, FailingCase)]
    for case in failing:
        reason = f": {_code(shorten(case.reason, _CASE_CHARACTERS))}" if case.reason else ""
        paths = {"stdout": case.stdout_path, "stderr": case.stderr_path}
        links = "".join(f" [{name}]({path})" for name, path in paths.items() if path)
        yield f"  - {_code(printable(case.id))} {case.status}{reason}{links}"
    if (more := counts.failed + counts.error - len(failing)) > 0:
        yield f"  - And {more} more that do not pass"


def _code(text: str) -> str:
    line = " ".join(visible(text).split())
    ticks = _backticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _backticks(text: str, least: int) -> str:
    """More backticks than any run of them in `text`, which therefore cannot end its span."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
