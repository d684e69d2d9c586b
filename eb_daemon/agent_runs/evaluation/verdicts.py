"""A rule's outcome: which subjects count, how many passed, and the first failures."""

from itertools import compress, islice
from typing import NamedTuple

import msgspec

from eb_daemon.agent_runs import store
from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.evaluation.cpu_limit import CpuLimitExceeded
from eb_daemon.agent_runs.evaluation.definition import RuleDefinition, SubjectsDefinition
from eb_daemon.agent_runs.evaluation.failures import subject_name
from eb_daemon.agent_runs.evaluation.left_out import LeftOut, left_out
from eb_daemon.agent_runs.evaluation.messages import DryRun, DryRunResult, Evaluate, Evaluation
from eb_daemon.agent_runs.evaluation.results import (
    DEFERRED,
    FAILED,
    IS_SUBJECT,
    PASSED,
    SKIPPED,
    EvaluatedLog,
)
from eb_daemon.agent_runs.evaluation.rule import CompiledRule, Subjects
from eb_daemon.agent_runs.evaluation.subject_cases import SubjectCases
from eb_daemon.agent_runs.evaluation.unfinished import (
    Codes,
    EarlyFailure,
    being_written,
    early_failures,
)
from eb_daemon.agent_runs.evaluation.violation import Undecidable
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, ScopeView, Task
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.logs.log import RUNNING
from eb_daemon.agent_runs.logs.timeline import Column, Timeline, rows_with
from eb_daemon.agent_runs.record import BrokenRecord
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.outcome import Location, Outcome, Result, error_outcome
from eb_daemon.paths import display_path
from eb_daemon.protocol.run_responses import SubjectFailure

MAX_FAILURES = 20
REPORTED_FAILURES = 1000
REPORTED_SUBJECTS = 100
_DRY_RUN_SECONDS = 0.5
_RECOVERED = 5
"""A failure is old once this many of the newest runs pass."""


class _Tally(NamedTuple):
    subjects: int
    passed: int
    failures: list[SubjectFailure]


def evaluate(context: RequestContext, request: Evaluate) -> Task[Evaluation]:
    spec, seconds = request.spec, request.subject_seconds
    rule = context.rule(spec)
    if rule.error:
        return Evaluation(error_outcome(rule.error), rule.rule_files.paths)
    view = yield from context.view(spec.definition.scope, [] if seconds else [spec])
    last = spec.definition.last
    unwindowed = subjects_in(view, spec.definition, None if seconds else rule)
    codes = dict(unwindowed) if last is None else newest(unwindowed, last)
    undated = tuple(log.path for log in codes if not log.dated)
    ordered = (last and len(codes) > 1) or view.replacements.depends_on_file_times
    outcome = page = None
    try:
        if seconds:
            yield from _evaluate_deferred(context, rule, codes, seconds)
        if not any(DEFERRED in column for column in codes.values()):
            root = context.worker.root
            awaited = being_written(codes) if request.is_watched else {}
            early = yield from early_failures(
                spec.definition, rule, view, codes, last, root, awaited
            )
            cases = SubjectCases(
                context.worker, rule, codes, unwindowed if last else codes, early, seconds or 0
            )
            tally = _tally(codes, early, cases)
            omitted = left_out(spec.definition, view, codes, early, root)
            outcome = _outcome(spec.definition, view, tally, omitted)
            reason = outcome.reason
            if outcome.status == "failed" and not early and _has_recovered(spec.definition, codes):
                reason = f"{reason} The newest runs pass. Set `last` to judge only those."
            until = min(awaited.values(), default=None)
            listed = yield from cases.first(_listed(tally, request.is_watched))
            outcome = msgspec.structs.replace(
                outcome, reason=reason, provisional_until=until, cases=tuple(listed)
            )
            page = (yield from cases.find(request.query)) if request.query else None
    except Undecidable as error:
        outcome = error_outcome(str(error))
    return Evaluation(outcome, rule.rule_files.paths, undated if ordered else (), page)


def _listed(tally: _Tally, is_watched: bool) -> int:
    """How many subjects reports get. A daemon writes them at each append, so there they are few."""
    failed = tally.subjects - tally.passed
    limit = max(REPORTED_SUBJECTS, min(failed, REPORTED_FAILURES))
    return MAX_FAILURES if is_watched else limit


def dry_run(context: RequestContext, request: DryRun) -> Task[DryRunResult]:
    """Evaluates only the newest subjects, and keeps no results."""
    rule = context.rule(request.spec)
    if rule.error:
        return DryRunResult(error=rule.error)
    definition = request.spec.definition
    view = yield from context.view(definition.scope, [])
    codes = newest(subjects_in(view, definition), request.last)
    try:
        yield from _evaluate_deferred(context, rule, codes, _DRY_RUN_SECONDS)
    except Undecidable as error:
        return DryRunResult(error=str(error))
    root = context.worker.root
    awaited = being_written(codes)
    early = yield from early_failures(definition, rule, view, codes, request.last, root, awaited)
    cases = SubjectCases(context.worker, rule, codes, codes, early, 0)
    subjects, passed, failures = _tally(codes, early, cases)
    warning = None if subjects else nothing_found(definition, view)
    return DryRunResult(subjects, passed, subjects - passed, failures, warning=warning)


def subjects_in(
    view: ScopeView, definition: SubjectsDefinition, evaluated_by: CompiledRule | None = None
) -> Codes:
    """Each log's codes, with `SKIPPED` for every row that does not count, whatever `last` is."""
    rule, agent = evaluated_by, agent_key(definition.agent)
    return {
        log: view.masked(log, log.results[rule].codes if rule else log.unevaluated(agent))
        for log in view.logs
        if not definition.on_submitted_runs or _is_store_of(definition.agent, log)
    }


def _is_store_of(agent: str | None, log: EvaluatedLog) -> bool:
    """The glob also finds other agents' files, whose damage is not this agent's."""
    return bool(log.rows_of(agent)) or log.path.endswith(store.file_of(agent))


def _has_recovered(definition: RuleDefinition, codes: Codes) -> bool:
    """Not if file times would decide that: they are no inputs of a rule without `last`."""
    if definition.last or definition.files:
        return False
    if len(codes) > 1 and not all(log.dated for log in codes):
        return False
    return sum(column.count(PASSED) for column in newest(codes, _RECOVERED).values()) == _RECOVERED


def newest(codes: Codes, last: int) -> Codes:
    timeline = Timeline((log, _last_rows(column, last)) for log, column in codes.items())
    window = {log: bytearray([SKIPPED]) * len(log) for log in codes}
    for position in range(max(0, len(timeline) - last), len(timeline)):
        log, row = timeline[position]
        window[log][row] = codes[log][row]
    return dict(window)


def _last_rows(codes: Column, count: int) -> list[int]:
    backwards = compress(reversed(range(len(codes))), reversed(codes.translate(IS_SUBJECT)))
    return list(islice(backwards, count))[::-1]


def _evaluate_deferred(
    context: RequestContext, rule: CompiledRule, codes: Codes, seconds: float
) -> Task[None]:
    worker = context.worker
    for log in codes:
        column = codes[log] = bytearray(codes[log])
        for row in rows_with(column, DEFERRED):
            run, _ = log.read_row(row)
            try:
                subject = Subjects([run])
                found = worker.limit.call(seconds, lambda: rule.violations(subject))  # noqa: B023
            except (CpuLimitExceeded, Undecidable) as error:
                place = f"{display_path(log.path, worker.root)}:{log.lines[row]}"
                name = subject_name(worker, log, row, run)
                why = str(error) or (
                    f"it took more than {seconds:g} s. A pattern with nested repeats, such as "
                    "(a+)+, can backtrack without end"
                )
                subject_text = f"{name} ({place})" if run.id else name
                raise Undecidable(f"The rule could not judge {subject_text}: {why}.") from None
            column[row] = FAILED if found[0] or isinstance(run, BrokenRecord) else PASSED
            yield


def _tally(codes: Codes, early: list[EarlyFailure], cases: SubjectCases) -> _Tally:
    failures = [cases.failure(log, row) for log, row in cases.failing(MAX_FAILURES)]
    return _Tally(
        # Looking for a byte is many times quicker than counting it.
        sum(len(c) - (c.count(SKIPPED) if SKIPPED in c else 0) for c in codes.values())
        + len(early),
        sum(column.count(PASSED) for column in codes.values()),
        [*failures, *(each.failure for each in early)][:MAX_FAILURES],
    )


def _outcome(
    definition: RuleDefinition, view: ScopeView, tally: _Tally, omitted: LeftOut
) -> Outcome:
    subjects, passed, failures = tally
    failed = subjects - passed
    counts = CaseCounts(total=subjects, passed=passed, failed=failed)
    details: dict[str, object] = {"subjects": subjects, "passed": passed, "failed": failed}
    details |= {"failures": msgspec.to_builtins(failures)}
    if omitted.counts:
        details |= {"left_out": omitted.counts}
    if not subjects:
        reason = nothing_found(definition, view)
        if not definition.allow_empty:
            reason += " If that is expected, set `allow_empty: true`."
        status: Result = "passed" if definition.allow_empty else "failed"
        return Outcome(
            status=status, reason=reason, details=details, warnings=omitted.warnings, counts=counts
        )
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
        warnings=omitted.warnings,
        counts=counts,
    )


def nothing_found(definition: SubjectsDefinition, view: ScopeView) -> str:
    whose = f" of the agent {quoted(definition.agent)}" if definition.agent else ""
    if definition.on_submitted_runs:
        return f"No finished runs{whose} have been submitted yet."
    globs = " or ".join(definition.globs)
    if not view.logs:
        return f"No subjects: no file matches {globs}. Globs start at the project root."
    reason = f"No subjects: {globs} holds no {'outputs' if definition.files else 'finished runs'}"
    reason += f"{whose}."
    agents = {key: log for log in view.logs for key in log.rows_by_agent}
    if definition.agent and agents and not any(log.rows_of(definition.agent) for log in view.logs):
        named = [quoted(agents[key].name_of(key)) for key in sorted(filter(None, agents))[:5]]
        return reason + (f" It has runs of {', '.join(named)}." if named else " No run names one.")
    if any(log.cut_line or RUNNING in log.states or log.under_way() for log in view.logs):
        return reason + " One is unfinished: running, half written, or waiting for a tool."
    return reason
