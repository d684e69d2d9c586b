"""How `eb run` shows a run: a line as each check ends, then the failures and the score."""

from collections.abc import Sequence
from pathlib import Path

from eb_daemon import usage
from eb_daemon.cli.eb.console import Console
from eb_daemon.client.case_progress import CaseProgress, FailureLines
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import CaseVerdict, Location, Outcome
from eb_daemon.model.tally import Tally
from eb_daemon.reports.markdown import Results, counts_phrase, failing_cases, place
from eb_daemon.reports.records import RunRecord
from eb_daemon.text import printable, shell_word, shorten

_CACHED = {
    "run": "cached",
    "machine": "cached, from this machine's store",
    "team": "cached, from the team's store",
}
_PLACES = 5
_CASES = 5
_OUTPUT_LINES = 40
_REASON_CHARACTERS = 2000
_CASE_CHARACTERS = 200


class Progress:
    def __init__(self, console: Console, checks: Sequence[Check]) -> None:
        self._console = console
        self._total = len(checks)
        self._running: dict[str, None] = {}
        self._cases, self._failures = CaseProgress(), FailureLines(console.paint_err)
        self._finished = 0
        self.cached: set[str] = set()

    def start(self, check: Check) -> None:
        if check.id in self._running:
            return
        self._running[check.id] = None
        if self._console.verbose:
            self._console.note(self._console.paint_err("dim", f"Started {check.id}"))
        self._show_running()

    def finish_case(self, case: Check, outcome: Outcome, tally: Tally) -> None:
        assert case.case is not None
        counts = tally.counts
        done, failing = counts.total - counts.pending, counts.failed + counts.error
        self._cases.put(case.id, done, counts.pending, failing)
        if outcome.status != "passed" and counts.total > 1:
            said = outcome.status, next(map(place, outcome.locations), ""), outcome.reason
            if line := self._failures.line(case.id, case.case.id, *said):
                self._console.note(line)
        self._show_running()

    def finish(self, check: Check, outcome: Outcome, cached: bool) -> None:
        self._running.pop(check.id, None)
        self._finished += 1
        if cached:
            self.cached.add(check.id)
        paint = self._console.paint_err
        count = f"[{self._finished:>{len(str(self._total))}}/{self._total}]"
        took = _CACHED[outcome.origin] if cached else _duration(outcome.duration_ms)
        if not cached and (spent := usage.phrase(outcome.details)):
            took += f", {spent}"
        if (counts := outcome.counts) and counts.total > 1:
            took += f"; {counts_phrase(counts)}"
        status = paint(outcome.status, outcome.status.ljust(6))
        self._console.note(f"{paint('dim', count)} {status} {check.id} {paint('dim', f'({took})')}")
        self._show_running()

    def summarise(self, run: RunRecord, results: Results, report: Path | None) -> None:
        say, paint = self._console.result, self._console.paint_out
        for check, outcome in results:
            if outcome.status != "passed" or failing_cases(outcome, 1):
                say()
                self._explain(check, outcome)
        counts = {"failed": run.failed_checks, "could not run": run.errored_checks}
        counts["from the cache"] = len(self.cached)
        parts = [f"{run.passed_checks} of {run.total_checks} passed ({run.percentage:.1f}%)"]
        parts += [f"{count} {words}" for words, count in counts.items() if count]
        if run.pass_threshold < 1:
            parts.append(f"threshold {run.pass_threshold * 100:g}%")
        verdict = paint("passed", "PASS") if run.run_passed else paint("failed", "FAIL")
        say()
        say(f"{verdict} {', '.join(parts)}, in {_duration(run.duration_ms)}")
        if run.spent:
            say(f"Paid checks used {run.spent}.")
        stored = (outcome.details for check, outcome in results if check.id in self.cached)
        if saved := usage.phrase(usage.total(stored)):
            say(f"The cache saved {saved}.")
        if report is not None:
            say(f"Report: {printable(str(report))}")

    def _explain(self, check: Check, outcome: Outcome) -> None:
        say, paint = self._console.result, self._console.paint_out
        reason = shorten(outcome.reason or outcome.error_detail or "", _REASON_CHARACTERS)
        first, *rest = reason.splitlines() or [""]
        head = f"{paint('bold', check.id)} {paint(outcome.status, outcome.status)}"
        say(f"{head}: {printable(first)}" if first else head)
        for line in rest:
            say(f"  | {printable(line)}")
        failing = []
        if (counts := outcome.counts) and counts.total > 1:
            failing = failing_cases(outcome, _CASES)
            self._name_cases(check, failing, counts)
        # Its places are its cases', unless it fails for a reason of its own.
        placed = (case for case in failing if case.locations)
        if not any(outcome.status in (case.status, "passed") for case in placed):
            self._name_places(outcome.locations, reason, "  ")
        if all(location.path != check.source_path for location in outcome.locations):
            say(paint("dim", f"  defined in {printable(check.source_path)}"))
        for output in (outcome.stdout, outcome.stderr) if self._console.verbose else ():
            for line in output.splitlines()[-_OUTPUT_LINES:]:
                say(f"  | {printable(shorten(line, _REASON_CHARACTERS))}")

    def _name_places(self, locations: Sequence[Location], reason: str, indent: str) -> None:
        say = self._console.result
        for location in locations[:_PLACES]:
            message = "" if location.message in reason else f": {location.message}"
            say(f"{indent}at {printable(place(location) + message)}")
        if len(locations) > _PLACES:
            say(f"{indent}and {len(locations) - _PLACES} more places")

    def _name_cases(self, check: Check, failing: list[CaseVerdict], counts: CaseCounts) -> None:
        say, paint = self._console.result, self._console.paint_out
        say(f"  {counts_phrase(counts)}")
        for case in failing:
            reason = f": {shorten(case.reason, _CASE_CHARACTERS)}" if case.reason else ""
            status = paint(str(case.status), str(case.status))
            say(f"  {status} {printable(case.id + reason)}")
            self._name_places(case.locations, case.reason or "", "    ")
        if more := counts.failed + counts.error - len(failing):
            say(f"  and {more} more")
        for case in failing[:1]:
            command = f"eb run --check-id={check.id} --case={shell_word(case.id)}"
            say(paint("dim", f"  to run one again: {command}"))

    def _show_running(self) -> None:
        if self._running:
            bars = (f"{name} {self._cases.bar(name)}".rstrip() for name in self._running)
            self._console.status.show(f"Running {', '.join(bars)}")


def _duration(milliseconds: int) -> str:
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
