"""Finds one run, by its agent and id or by its place in a file, and gives all of it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from eb_daemon.agent_runs.agent_names import agent_key, is_among
from eb_daemon.agent_runs.evaluation.badges import evaluated_run
from eb_daemon.agent_runs.evaluation.cpu_limit import CpuLimitExceeded
from eb_daemon.agent_runs.evaluation.failures import violation_of
from eb_daemon.agent_runs.evaluation.matches import matches_of
from eb_daemon.agent_runs.evaluation.messages import GetRun, RuleSpec
from eb_daemon.agent_runs.evaluation.results import EvaluatedLog
from eb_daemon.agent_runs.evaluation.worker_state import (
    RequestContext,
    ScopeView,
    Task,
    all_runs,
    on_runs,
)
from eb_daemon.agent_runs.extraction import extract_json
from eb_daemon.agent_runs.jsontext import ReadError, as_text, cut, parse_output, quoted
from eb_daemon.agent_runs.logs.search import search
from eb_daemon.agent_runs.logs.timeline import Timeline, chosen
from eb_daemon.agent_runs.record import AgentRun, BrokenRecord, key_of
from eb_daemon.model.errors import RequestError
from eb_daemon.protocol.requests import GetRunRequest
from eb_daemon.protocol.run_responses import RunDetail, RunRuleResult, RunToolCall

_SECONDS = 5.0
"""For finding a match again. Without it, the run is still worth showing."""

_Row = tuple[EvaluatedLog, int]


def get_run(context: RequestContext, request: GetRun) -> Task[RunDetail]:
    specs = on_runs(context.specs)
    view = yield from context.view(all_runs(specs), specs)
    log, row = yield from _find(context, view, request.wanted)
    run = log.read_row(row)[0]
    listed = evaluated_run(context, specs, log, row, run)
    if isinstance(run, BrokenRecord):
        raise RequestError("unknown_run", f"{listed.path}:{listed.line} is no run. {run.output}")
    covering = {spec.definition.id: spec for spec in context.covering(log, specs)}
    output_json = _json_in(run.output, any(spec.definition.extract for spec in covering.values()))
    whole = {
        "results": [
            _with_matches(context, covering[result.check_id], result, run, output_json)
            for result in listed.results
        ],
        "output": run.output,
        "output_json": output_json,
        "tool_calls": [RunToolCall(call.name, call.arguments) for call in run.tool_calls],
        "tool_calls_recorded": run.tool_calls_recorded,
    }
    return RunDetail(**msgspec.structs.asdict(listed) | whole)


def _with_matches(
    context: RequestContext,
    spec: RuleSpec,
    result: RunRuleResult,
    run: AgentRun,
    output_json: str | None,
) -> RunRuleResult:
    if result.status == "failed":
        violation = violation_of(context.worker, context.rule(spec), run)
        find = partial(matches_of, violation, run.output, output_json)
        with suppress(CpuLimitExceeded):
            if violation.pattern and (matches := context.worker.limit.call(_SECONDS, find)):
                return msgspec.structs.replace(result, matches=matches)
    return result


def _find(context: RequestContext, view: ScopeView, wanted: GetRunRequest) -> Task[_Row]:
    if wanted.path is not None and wanted.line is not None:
        path = os.path.normpath(os.path.join(context.worker.root, wanted.path))
        logs = [log for log in view.logs if os.path.normpath(log.path) == path]
        for log in logs:
            if (row := _row_at(view, log, wanted.line, wanted.index)) is not None:
                run = log.read_row(row)[0]
                if wanted.run_id in (None, run.id) and is_among(run.agent, wanted.agent):
                    return log, row
        if wanted.run_id is None:
            why = "" if logs else ": no rule names that file under `runs`, or it is gone"
            raise RequestError("unknown_run", f"No run at {cut(wanted.path)}:{wanted.line}{why}.")
    assert wanted.run_id is not None
    return (yield from _newest_named(context, view, wanted.agent, wanted.run_id))


def _row_at(view: ScopeView, log: EvaluatedLog, line: int, index: int) -> int | None:
    """A failure's line may lie inside an indented record, so any of its lines finds it."""
    replaced = view.masked(log, bytes(len(log)))
    if rows := list(_rows_on(log, line))[index:]:
        # A transcript that has grown is given out again, on the line where it began.
        return next((row for row in rows if log.keys[row] >= 0 or not replaced[row]), rows[0])
    start = max(filter(line.__gt__, log.lines), default=None)
    if start is None or index:
        return None
    *_, row = _rows_on(log, start)
    return row if line <= start + log.read_row(row)[1].count("\n") else None


def _rows_on(log: EvaluatedLog, line: int) -> Iterator[int]:
    row = -1
    with suppress(ValueError):
        while True:
            yield (row := log.lines.index(line, row + 1))


def _newest_named(
    context: RequestContext, view: ScopeView, agent: str | None, run_id: str
) -> Task[_Row]:
    if record := view.replacements.find(key_of(AgentRun(None, id=run_id, agent=agent or None))):
        assert isinstance(record[0], EvaluatedLog)
        return record[0], record[1]
    # A transcript's id is no key, since the turns of a session share it.
    parts = []
    for log in view.logs:
        mentions = yield from search(log, context.worker.spill, run_id)
        rows = None if agent is None else log.rows_of(agent)
        parts.append((log, chosen(mentions, rows)))
    timeline = Timeline(parts)
    newest: dict[str | None, _Row] = {}
    for position in range(len(timeline)):
        log, row = timeline[position]
        if (run := log.read_row(row)[0]).id == run_id:
            newest[agent_key(run.agent)] = log, row
        yield
    if len(newest) > 1 and None not in newest:
        names = (quoted(log.read_row(row)[0].agent) for log, row in newest.values())
        agents = cut(", ".join(sorted(names)))
        raise RequestError("bad_request", f"The agents {agents} each have that run. Name one.")
    if not newest:
        whose = f" of the agent {quoted(agent)}" if agent else ""
        raise RequestError("unknown_run", f"No run{whose} has the id {quoted(run_id)}.")
    return newest.get(None) or next(iter(newest.values()))


def _json_in(output: Any, extracts: bool) -> str | None:
    if type(output) is str:
        with suppress(ReadError):
            output = (extract_json if extracts else parse_output)(output)
    return as_text(output) if type(output) in (dict, list) else None
