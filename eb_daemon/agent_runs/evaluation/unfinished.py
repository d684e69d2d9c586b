"""Finds what fails without having ended: a run whose end cannot undo that, or a cut last line."""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from eb_daemon.agent_runs.agent_names import is_among
from eb_daemon.agent_runs.evaluation.definition import RuleDefinition
from eb_daemon.agent_runs.evaluation.failures import described, unreadable
from eb_daemon.agent_runs.evaluation.results import (
    IS_FAILURE,
    IS_SUBJECT,
    SKIPPED,
    EvaluatedLog,
    FinalViolations,
)
from eb_daemon.agent_runs.evaluation.rule import CompiledRule, Subjects
from eb_daemon.agent_runs.evaluation.violation import Violation
from eb_daemon.agent_runs.evaluation.worker_state import ScopeView, Task
from eb_daemon.agent_runs.jsontext import cut
from eb_daemon.agent_runs.logs.timeline import Column, Timeline, chosen
from eb_daemon.agent_runs.record import AgentRun, LogEntry, seconds, time_of
from eb_daemon.paths import display_path
from eb_daemon.protocol.run_responses import SubjectFailure

QUIET_SECONDS = 5.0
"""How long a writer may pause in the middle of a line."""
CUT_LINE = "The last line is cut short, so what it held is unknown. Complete it, or delete it."

Codes = dict[EvaluatedLog, Column]


class EarlyFailure(NamedTuple):
    log: EvaluatedLog
    line: int
    failure: SubjectFailure


def being_written(logs: Collection[EvaluatedLog]) -> dict[EvaluatedLog, float]:
    """The logs whose cut last line may yet be completed, each with the end of the wait."""
    now = time.time()
    return {
        log: log.quiet_since + QUIET_SECONDS
        for log in logs
        if log.cut_line and 0 <= now - log.quiet_since < QUIET_SECONDS
    }


def early_failures(
    definition: RuleDefinition,
    rule: CompiledRule,
    view: ScopeView,
    codes: Codes,
    last: int | None,
    root: str,
    awaited: Collection[EvaluatedLog],
) -> Task[list[EarlyFailure]]:
    """A row that showed such a run as it stood earlier is taken out of `codes`.

    The last lines of the `awaited` logs are left for later.
    """
    found: list[EarlyFailure] = []
    if not (definition.final_violations or any(log.cut_line for log in codes)):
        return found
    oldest = _oldest_in_window(codes, last)
    for log in codes:
        path = display_path(log.path, root)
        entries: list[LogEntry] = []
        if definition.final_violations:
            yield from _find_final_violations(definition, rule, log)
            entries = [*_running(rule, view, codes, log), *log.under_way()]
        for entry in entries:
            run, line = entry.run, entry.line
            yield
            moment = seconds(time_of(run)) or log.modified
            if oldest and _is_before(log, line, moment, *oldest):
                continue
            if not (violation := _final_violation(definition, rule, run)):
                continue
            if entry.key and (earlier := view.replacements.find(entry.key)):
                column = codes[log] = bytearray(codes[log])
                column[earlier[1]] = SKIPPED
            subject = cut(run.id) if run.id else f"{path}:{line}"
            failure = described(violation, subject, path, line, "The run has not finished")
            found.append(EarlyFailure(log, line, failure))
        if (line := log.cut_line) and log not in awaited:
            moment = log.sort_time(-1)
            if not (oldest and _is_before(log, line, moment, *oldest)):
                failure = unreadable(log, f"{path}:{line}", path, line, CUT_LINE)
                found.append(EarlyFailure(log, line, failure))
    return found


def _final_violation(
    definition: RuleDefinition, rule: CompiledRule, run: AgentRun
) -> Violation | None:
    violation = rule.violations(Subjects([run]))[0] if is_among(run.agent, rule.agent) else None
    return violation if violation and violation.kind in definition.final_violations else None


def _find_final_violations(
    definition: RuleDefinition, rule: CompiledRule, log: EvaluatedLog
) -> Task[None]:
    """Each row is read once, since a log may have a record for every step of every run."""
    known = log.final_violations.setdefault(rule, FinalViolations())
    for row in log.running_rows_with_calls[known.seen :]:
        if _final_violation(definition, rule, log.read_row(row)[0]):
            known.rows.append(row)
        known.seen += 1
        yield


def _running(
    rule: CompiledRule, view: ScopeView, codes: Codes, log: EvaluatedLog
) -> Iterator[LogEntry]:
    """The rows of running runs that break the rule for good, one for each run.

    Where ids may repeat, the record that took the place of one may be another run's. So the row
    still counts, unless that record fails the rule itself.
    """
    if not (rows := log.final_violations[rule].rows):
        return
    replaced = view.masked(log, bytes(len(log)))
    for row in {log.keys[row] or object(): row for row in rows}.values():
        if replaced[row]:
            latest = view.replacements.find(log.keys[row])
            assert latest is not None and isinstance(latest[0], EvaluatedLog)
            if log not in view.keeping_duplicates or IS_FAILURE[codes[latest[0]][latest[1]]]:
                continue
        yield LogEntry(log.read_row(row)[0], log.lines[row])


def _oldest_in_window(codes: Codes, last: int | None) -> tuple[EvaluatedLog, int] | None:
    """`None` until the window is full. A run that was killed must be able to drop out of it."""
    if last is None:
        return None
    timeline = Timeline((log, chosen(codes[log].translate(IS_SUBJECT))) for log in codes)
    return timeline[0] if len(timeline) >= last else None


def _is_before(log: EvaluatedLog, line: int, moment: float, other: EvaluatedLog, row: int) -> bool:
    return line < log.lines[row] if log is other else moment < other.sort_time(row)
