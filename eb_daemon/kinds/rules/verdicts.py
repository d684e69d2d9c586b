"""A rule's outcome: which subjects count, how many passed, and the first failures."""

from collections.abc import Iterator
from itertools import compress, islice
from typing import NamedTuple

import msgspec

from eb_daemon.kinds.rules.cpu_limit import Overrun
from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.kinds.rules.failures import failure_of, subject_name
from eb_daemon.kinds.rules.library import Survey, View, Work
from eb_daemon.kinds.rules.marks import (
    FAILED,
    IS_FAILURE,
    IS_SUBJECT,
    PASSED,
    SET_ASIDE,
    SKIPPED,
    MarkedLog,
)
from eb_daemon.kinds.rules.messages import Judge, Judgement, Trial, Try
from eb_daemon.kinds.rules.rule import Rule, Subjects
from eb_daemon.kinds.rules.violation import Undecided
from eb_daemon.locate import display_path
from eb_daemon.model.outcome import Location, Outcome, error_outcome
from eb_daemon.runs.incident import Failure
from eb_daemon.runs.jsontext import quoted
from eb_daemon.runs.record import Broken
from eb_daemon.runs.timeline import Column, Timeline

MAX_FAILURES = 20
_TRIAL_SECONDS = 0.5

Codes = dict[MarkedLog, Column]


class _Tally(NamedTuple):
    subjects: int
    passed: int
    failures: list[Failure]


def judge(survey: Survey, question: Judge) -> Work[Judgement]:
    spec, seconds = question.spec, question.subject_seconds
    rule = survey.rule(spec)
    if rule.fault:
        return Judgement(error_outcome(rule.fault), rule.sources.paths)
    view = yield from survey.view(spec.definition.scope, [] if seconds else [spec])
    codes = _window(view, rule, question.last, judged=not seconds)
    undated = tuple(log.path for log in view.logs if not log.dated)
    ordered = (question.last and len(view.logs) > 1) or view.replacements.depends_on_file_times
    outcome = None
    try:
        if seconds:
            yield from _judge_the_rest(survey, rule, codes, seconds)
        if not any(SET_ASIDE in column for column in codes.values()):
            outcome = _outcome(spec.definition, view, _tally(survey, rule, codes, seconds or 0))
    except Undecided as fault:
        outcome = error_outcome(str(fault))
    return Judgement(outcome, rule.sources.paths, undated if ordered else ())


def try_out(survey: Survey, question: Try) -> Work[Trial]:
    """Judges only the newest subjects, and leaves no marks."""
    rule = survey.rule(question.spec)
    if rule.fault:
        return Trial(fault=rule.fault)
    definition = question.spec.definition
    view = yield from survey.view(definition.scope, [])
    codes = _window(view, rule, question.last, judged=False)
    try:
        yield from _judge_the_rest(survey, rule, codes, _TRIAL_SECONDS)
    except Undecided as fault:
        return Trial(fault=str(fault))
    subjects, passed, failures = _tally(survey, rule, codes, 0)
    warning = None if subjects else _nothing_found(definition, view)
    return Trial(subjects, passed, subjects - passed, failures, warning=warning)


def _window(view: View, rule: Rule, last: int | None, judged: bool) -> Codes:
    """Each log's codes, with `SKIPPED` for every row that does not count."""
    codes = {
        log: view.masked(log, log.marks[rule].codes if judged else log.unjudged(rule.agent))
        for log in view.logs
    }
    if last is None:
        return codes
    timeline = Timeline((log, _last_rows(column, last)) for log, column in codes.items())
    window = {log: bytearray([SKIPPED]) * len(log) for log in codes}
    for position in range(max(0, len(timeline) - last), len(timeline)):
        log, row = timeline[position]
        window[log][row] = codes[log][row]
    return dict(window)


def _last_rows(codes: Column, count: int) -> list[int]:
    backwards = compress(reversed(range(len(codes))), reversed(codes.translate(IS_SUBJECT)))
    return list(islice(backwards, count))[::-1]


def _judge_the_rest(survey: Survey, rule: Rule, codes: Codes, seconds: float) -> Work[None]:
    library = survey.library
    for log in codes:
        column = codes[log] = bytearray(codes[log])
        for row in _rows_with(column, SET_ASIDE):
            run, _ = log.recall(row)
            try:
                subject = Subjects([run])
                found = library.limit.call(seconds, lambda: rule.violations(subject))  # noqa: B023
            except (Overrun, Undecided) as fault:
                place = f"{display_path(log.path, library.root)}:{log.lines[row]}"
                name = subject_name(library, log, row, run)
                why = str(fault) or (
                    f"it took more than {seconds:g} s. A pattern with nested repeats, such as "
                    "(a+)+, can backtrack without end"
                )
                subject_text = f"{name} ({place})" if run.id else name
                raise Undecided(f"The rule could not judge {subject_text}: {why}.") from None
            column[row] = FAILED if found[0] or isinstance(run, Broken) else PASSED
            yield


def _rows_with(column: Column, code: int) -> Iterator[int]:
    row = -1
    while (row := column.find(code, row + 1)) >= 0:
        yield row


def _tally(survey: Survey, rule: Rule, codes: Codes, seconds: float) -> _Tally:
    failing = (
        (log, row) for log in codes for row in _rows_with(codes[log].translate(IS_FAILURE), True)
    )
    return _Tally(
        sum(len(column) - column.count(SKIPPED) for column in codes.values()),
        sum(column.count(PASSED) for column in codes.values()),
        [
            failure_of(survey.library, rule, log, row, seconds)
            for log, row in islice(failing, MAX_FAILURES)
        ],
    )


def _outcome(definition: RuleDefinition, view: View, tally: _Tally) -> Outcome:
    subjects, passed, failures = tally
    failed = subjects - passed
    details = {"subjects": subjects, "passed": passed, "failed": failed}
    details |= {"failures": msgspec.to_builtins(failures)}
    if not subjects:
        reason = _nothing_found(definition, view)
        if definition.on_submitted_runs:
            return Outcome(status="passed", reason=reason, details=details, warnings=(reason,))
        return Outcome(status="failed", reason=reason, details=details)
    if failed == 1:
        details |= {"expected": failures[0].expected, "got": failures[0].got}
    enough = passed / subjects >= definition.min_pass_rate
    of_all = f"of {subjects} subject{'' if subjects == 1 else 's'}"
    reason = f"{passed} {of_all} passed" if enough else f"{failed} {of_all} failed"
    if definition.min_pass_rate < 1:
        reason += f" ({definition.min_pass_rate * 100:g}% must pass)"
    if not enough:
        reason += f": {failures[0].subject}: {failures[0].message}"
    return Outcome(
        status="passed" if enough else "failed",
        reason=" ".join(reason.splitlines()),
        details=details,
        locations=tuple(Location(f.path, f.line, None, f.message) for f in failures),
    )


def _nothing_found(definition: RuleDefinition, view: View) -> str:
    whose = f" of the agent {quoted(definition.agent)}" if definition.agent else ""
    if definition.on_submitted_runs:
        return f"No finished runs{whose} have been submitted yet."
    globs = " or ".join(definition.scope.globs)
    if not view.logs:
        return f"No subjects: no file matches {globs}. Globs start at the project root."
    reason = f"No subjects: {globs} holds no {'outputs' if definition.files else 'finished runs'}"
    reason += f"{whose}."
    agents = {agent for log in view.logs for agent in log.rows_by_agent}
    if definition.agent and agents and definition.agent not in agents:
        named = sorted(quoted(agent) for agent in agents if agent)[:5]
        return reason + (f" It has runs of {', '.join(named)}." if named else " No run names one.")
    if any(log.waiting for log in view.logs):
        return reason + " One is unfinished: running, half written, or waiting for a tool."
    return reason
