"""Each agent's pass rates, scores and cost per successful run, overall and over time."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from eb_daemon.kinds.rules.ledger import (
    FAILING,
    PASSING,
    UNDECIDED,
    badge_of,
    flags_of,
    rules_for,
    score_of,
)
from eb_daemon.kinds.rules.library import Survey, Work, all_runs, on_runs
from eb_daemon.kinds.rules.marks import MarkedLog
from eb_daemon.kinds.rules.messages import AgentStats, Bucket, CheckStats, Count, Score, Stats
from eb_daemon.model.outcome import timestamp
from eb_daemon.runs.log import RUNNING, SUCCEEDED
from eb_daemon.runs.record import seconds, time_of
from eb_daemon.runs.timeline import Timeline, chosen, either, translation

_BUCKETS = 60
_RUNS_PER_BUCKET = 5
"""At least, so that a rate is more than one run's all or nothing."""
_UNSUCCESSFUL = 8
_IS_FINISHED = translation(lambda state: state < RUNNING)
_STATE_FLAGS = translation(lambda state: _UNSUCCESSFUL * (state != SUCCEEDED))
_IS_PASSED = translation(lambda flags: badge_of(flags) == "passed")
_IS_FAILED = translation(lambda flags: badge_of(flags) == "failed")
_IS_SUCCESSFUL = translation(lambda flags: not flags & (FAILING | UNDECIDED | _UNSUCCESSFUL))


def count(survey: Survey, question: Count) -> Work[Stats]:
    specs = on_runs(survey.specs)
    view = yield from survey.view(all_runs(specs), specs)
    parts: dict[str | None, list[tuple[MarkedLog, Sequence[int]]]] = defaultdict(list)
    running: Counter[str | None] = Counter()
    for log in view.logs:
        states = view.masked(log, log.states)
        finished = states.translate(_IS_FINISHED)
        for agent, rows in log.rows_by_agent.items():
            if question.agent in (None, agent):
                parts[agent].append((log, chosen(finished, rows)))
                if RUNNING in states:
                    running[agent] += bytes(map(states.__getitem__, rows)).count(RUNNING)
    agents = []
    for agent in sorted(parts, key=lambda name: (name is None, name)):
        timeline = Timeline(parts[agent])
        if len(timeline) or running[agent]:
            agents.append(_agent_stats(survey, agent, timeline, running[agent]))
        yield
    return Stats(agents)


def _agent_stats(
    survey: Survey, agent: str | None, timeline: Timeline[MarkedLog], running: int
) -> AgentStats:
    flags = timeline.gather(lambda log: log.states).translate(_STATE_FLAGS)
    columns, checks = [], []
    for spec in rules_for(survey, agent):
        column = flags_of(survey, spec, timeline)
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
        score_distribution=[Score(score, runs) for score, runs in sorted(scores.items())],
        checks=checks,
        series=[
            _bucket(
                flags[start:end], costs[start:end], _time(timeline, start), _time(timeline, end - 1)
            )
            for start, end in pairwise(edges)
        ],
    )


def _bucket(flags: bytes, costs: Sequence[float], start: str | None, end: str | None) -> Bucket:
    passed, failed, successful = (
        flags.translate(table).count(1) for table in (_IS_PASSED, _IS_FAILED, _IS_SUCCESSFUL)
    )
    cost = round(math.fsum(costs) / successful, 12) if successful else None
    return Bucket(len(flags), passed, successful, _ratio(passed, passed + failed), cost, start, end)


def _time(timeline: Timeline[MarkedLog], position: int) -> str | None:
    log, row = timeline[position]
    moment = seconds(time_of(log.recall(row)[0]))
    return timestamp(moment) if moment else None


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
