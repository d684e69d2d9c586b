"""Lists the runs that pass some filters, newest first, with their rules' results."""

from collections.abc import Iterable
from itertools import islice

from eb_daemon.agent_runs.evaluation.badges import FLAGS, badge_of, evaluated_run
from eb_daemon.agent_runs.evaluation.clusters import failures_by_signature
from eb_daemon.agent_runs.evaluation.messages import ListRuns, RuleSpec
from eb_daemon.agent_runs.evaluation.overview import overview
from eb_daemon.agent_runs.evaluation.results import IS_FAILURE, EvaluatedLog
from eb_daemon.agent_runs.evaluation.worker_state import (
    RequestContext,
    Task,
    on_runs,
)
from eb_daemon.agent_runs.logs.log import BROKEN, SUCCEEDED
from eb_daemon.agent_runs.logs.search import search
from eb_daemon.agent_runs.logs.timeline import Column, Timeline, both, chosen, either, translation
from eb_daemon.protocol.run_responses import Badge, Incident, RunList

_IS_RUN = translation(lambda state: state < BROKEN)
_HAS_SUCCEEDED = translation(lambda state: state == SUCCEEDED)


def list_runs(context: RequestContext, request: ListRuns) -> Task[RunList]:
    specs, filters = on_runs(context.specs), request.filters
    # What replaces what depends on the files that are read, so a rule's failures come from its own.
    scope = next((s.definition.scope for s in specs if s.definition.id == filters.check), None)
    incident = request.incident
    if scope and not incident:
        view = yield from context.view(scope, specs)
    else:
        view = yield from overview(context, specs)
    members = (yield from _members(context, specs, incident)) if incident else None
    parts = []
    for log in view.logs:
        covering = context.covering(log, specs)
        # An incident's members are already those of its rule's files.
        states = view.masked(log, log.states) if members is None else log.states
        wanted: Column = states.translate(_IS_RUN)
        if members is not None:
            wanted = both(wanted, members.get(log, b""))
        if filters.badge:
            wanted = both(wanted, _with_badge(context, covering, log, filters.badge))
        if filters.check is not None:
            wanted = both(wanted, _failing(context, covering, log, filters.check))
        if filters.status is not None:
            wanted = both(wanted, _with_status(log, filters.status))
        if filters.search and 1 in wanted:
            wanted = both(wanted, (yield from search(log, context.worker.spill, filters.search)))
        agent = filters.agent
        own = None if agent is None else log.rows_of(agent)
        parts.append((log, chosen(wanted, own)))
    timeline = Timeline(parts)
    runs = []
    newest_first = reversed(range(len(timeline)))
    for position in islice(newest_first, filters.offset, filters.offset + filters.limit):
        log, row = timeline[position]
        runs.append(evaluated_run(context, specs, log, row, log.read_row(row)[0]))
    return RunList(runs, len(timeline))


def _members(
    context: RequestContext, specs: list[RuleSpec], incident: Incident
) -> Task[dict[EvaluatedLog, Column]]:
    members: dict[EvaluatedLog, Column] = {}
    for spec in specs:
        if spec.definition.id == incident.check_id:
            view = yield from context.view(spec.definition.scope, [spec])
            columns, signatures = failures_by_signature(view, context.rule(spec))
            table = translation(lambda code: signatures.get(code) == incident.signature)  # noqa: B023
            for log, codes in columns.items():
                own = _column(len(log), log.rows_of(incident.agent))
                members[log] = both(codes.translate(table), own)
    return members


def _with_badge(
    context: RequestContext, specs: list[RuleSpec], log: EvaluatedLog, badge: Badge
) -> Column:
    flags = bytes(len(log))
    for spec in specs:
        flags = either(flags, log.results[context.rule(spec)].codes.translate(FLAGS))
    return flags.translate(translation(lambda flag: badge_of(flag) == badge))


def _failing(
    context: RequestContext, specs: list[RuleSpec], log: EvaluatedLog, check_id: str
) -> Column:
    for spec in specs:
        if spec.definition.id == check_id:
            return log.results[context.rule(spec)].codes.translate(IS_FAILURE)
    return b""


def _with_status(log: EvaluatedLog, status: str) -> Column:
    if status == "success":
        return log.states.translate(_HAS_SUCCEEDED)
    return _column(len(log), log.rows_by_status.get(status, ()))


def _column(length: int, rows: Iterable[int]) -> Column:
    column = bytearray(length)
    for row in rows:
        column[row] = 1
    return column
