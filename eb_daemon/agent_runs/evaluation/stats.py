"""Each agent's pass rates, scores and cost per successful run, overall and over time."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from eb_daemon.agent_runs import store
from eb_daemon.agent_runs.agent_names import is_among
from eb_daemon.agent_runs.evaluation.badges import (
    FAILING,
    PASSING,
    UNDECIDED,
    badge_of,
    flags_of,
    rules_for,
    score_of,
)
from eb_daemon.agent_runs.evaluation.definition import FileSet
from eb_daemon.agent_runs.evaluation.messages import ComputeStats
from eb_daemon.agent_runs.evaluation.overview import overview
from eb_daemon.agent_runs.evaluation.results import EvaluatedLog
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, Task, on_runs
from eb_daemon.agent_runs.logs.log import RUNNING, SUCCEEDED
from eb_daemon.agent_runs.logs.timeline import Timeline, chosen, either, translation
from eb_daemon.agent_runs.record import seconds, time_of
from eb_daemon.model.outcome import timestamp
from eb_daemon.protocol.run_responses import (
    AgentStats,
    CheckStats,
    RunSource,
    ScoreCount,
    Stats,
    StatsBucket,
    StatusCount,
)

_BUCKETS = 60
_RUNS_PER_BUCKET = 5
"""At least, so that a rate is more than one run's all or nothing."""
_UNSUCCESSFUL = 8
_IS_FINISHED = translation(lambda state: state < RUNNING)
_STATE_FLAGS = translation(lambda state: _UNSUCCESSFUL * (state != SUCCEEDED))
_IS_PASSED = translation(lambda flags: badge_of(flags) == "passed")
_IS_FAILED = translation(lambda flags: badge_of(flags) == "failed")
_IS_SUCCESSFUL = translation(lambda flags: not flags & (FAILING | UNDECIDED | _UNSUCCESSFUL))
_IS_ERRORED = translation(lambda flags: bool(flags & _UNSUCCESSFUL))
_STATUSES = 20

_Parts = list[tuple[EvaluatedLog, Sequence[int]]]
"""An agent's finished runs in each log."""


def compute_stats(context: RequestContext, request: ComputeStats) -> Task[Stats]:
    specs = on_runs(context.specs)
    view = yield from overview(context, specs)
    parts: dict[str | None, _Parts] = defaultdict(list)
    running: Counter[str | None] = Counter()
    for log in view.logs:
        states = view.masked(log, log.states)
        finished = states.translate(_IS_FINISHED)
        for key, rows in log.rows_by_agent.items():
            if is_among(key, request.agent):
                parts[key].append((log, chosen(finished, rows)))
                if RUNNING in states:
                    running[key] += bytes(map(states.__getitem__, rows)).count(RUNNING)
    agents = []
    for key, its_parts in parts.items():
        timeline = Timeline(its_parts)
        if len(timeline) or running[key]:
            agent = its_parts[0][0].name_of(key)
            agents.append(_agent_stats(context, agent, its_parts, timeline, running[key]))
        yield
    return Stats(sorted(agents, key=lambda each: (each.agent is None, each.agent)))


def _agent_stats(
    context: RequestContext,
    agent: str | None,
    parts: _Parts,
    timeline: Timeline[EvaluatedLog],
    running: int,
) -> AgentStats:
    flags = timeline.gather(lambda log: log.states).translate(_STATE_FLAGS)
    columns, checks = [], []
    for spec in rules_for(context, agent):
        column = flags_of(context, spec, timeline)
        if column.count(0) < len(column):
            columns.append(column)
            flags = either(flags, column)
            passed, failed = column.count(PASSING), column.count(FAILING)
            rate = _ratio(passed, passed + failed)
            checks.append(
                CheckStats(spec.definition.id, spec.definition.type, passed, failed, rate)
            )
    scores: Counter[float] = Counter()
    for results, runs in Counter(zip(*columns, strict=True)).items():
        if (score := score_of(results)) is not None:
            scores[score] += runs

    costs, total = timeline.costs(), len(timeline)
    whole = _bucket(flags, costs, None, None)
    buckets = min(_BUCKETS, math.ceil(total / _RUNS_PER_BUCKET))
    edges = [total * index // buckets for index in range(buckets + 1)] if total else []
    stored = context.sources((FileSet(store.EVERY_FILE),))
    return AgentStats(
        agent=agent,
        runs=total,
        running=running,
        passed=whole.passed,
        failed=flags.translate(_IS_FAILED).count(1),
        pass_rate=whole.pass_rate,
        successful_runs=whole.successful_runs,
        total_cost_usd=round(math.fsum(costs), 12),
        cost_per_successful_run_usd=whole.cost_per_successful_run_usd,
        score_distribution=[ScoreCount(score, runs) for score, runs in sorted(scores.items())],
        checks=checks,
        series=[
            _bucket(
                flags[start:end], costs[start:end], _time(timeline, start), _time(timeline, end - 1)
            )
            for start, end in pairwise(edges)
        ],
        errored=whole.errored,
        statuses=_statuses(parts),
        submitted=sum(len(rows) for log, rows in parts if log.source in stored),
        sources=_sources(context, parts),
    )


def _statuses(parts: _Parts) -> list[StatusCount]:
    counts: Counter[str] = Counter()
    for log, rows in parts:
        if log.rows_by_status:
            own = rows if isinstance(rows, range) else set(rows)
            for status, its_rows in log.rows_by_status.items():
                counts[status] += sum(map(own.__contains__, its_rows))
    return [StatusCount(*count) for count in (+counts).most_common(_STATUSES)]


def _sources(context: RequestContext, parts: _Parts) -> list[RunSource]:
    holding = {log.source for log, _ in parts}
    named = {files for s in context.specs if s.definition.runs for files in s.definition.scope}
    found = {(f.glob, f.run_at) for f in named if not holding.isdisjoint(context.sources((f,)))}
    return [RunSource(*source) for source in sorted(found, key=repr)]


def _bucket(
    flags: bytes, costs: Sequence[float], start: str | None, end: str | None
) -> StatsBucket:
    passed, failed, successful = (
        flags.translate(table).count(1) for table in (_IS_PASSED, _IS_FAILED, _IS_SUCCESSFUL)
    )
    cost = round(math.fsum(costs) / successful, 12) if successful else None
    rate, errored = _ratio(passed, passed + failed), flags.translate(_IS_ERRORED).count(1)
    return StatsBucket(len(flags), passed, successful, rate, cost, start, end, errored)


def _time(timeline: Timeline[EvaluatedLog], position: int) -> str | None:
    log, row = timeline[position]
    moment = seconds(time_of(log.read_row(row)[0]))
    return timestamp(moment) if moment else None


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
