"""Sums up all rules' results on one run, as its badge and its score."""

from collections.abc import Iterable

from msgspec import UNSET

from eb_daemon import paths
from eb_daemon.agent_runs.agent_names import is_among
from eb_daemon.agent_runs.evaluation.failures import digest_of, failure_of
from eb_daemon.agent_runs.evaluation.messages import RuleSpec
from eb_daemon.agent_runs.evaluation.results import DEFERRED, PASSED, SKIPPED, EvaluatedLog
from eb_daemon.agent_runs.evaluation.worker_state import (
    RequestContext,
    on_runs,
)
from eb_daemon.agent_runs.jsontext import as_text, cut
from eb_daemon.agent_runs.logs.timeline import Timeline, translation
from eb_daemon.agent_runs.record import AgentRun
from eb_daemon.protocol.run_responses import (
    Badge,
    EvaluatedRun,
    RunRuleResult,
)

# A run's flags are those of all its results together.
FAILING, UNDECIDED, PASSING = 1, 2, 4
FLAGS = translation(lambda c: {PASSED: PASSING, DEFERRED: UNDECIDED, SKIPPED: 0}.get(c, FAILING))

_OUTPUT_CHARACTERS = 2000
_TOOL_CALLS = 200
_TOO_SLOW = "The rule was too slow on this run to judge it on arrival; see the check's verdict."


def badge_of(flags: int) -> Badge:
    return "failed" if flags & FAILING else "passed" if flags & 7 == PASSING else "unchecked"


def score_of(flags: Iterable[int]) -> float | None:
    """The share of a run's results that passed."""
    results = [flag for flag in flags if flag]
    return round(results.count(PASSING) / len(results), 4) if results else None


def flags_of(context: RequestContext, spec: RuleSpec, timeline: Timeline[EvaluatedLog]) -> bytes:
    rule, sources = context.rule(spec), context.sources(spec.definition.scope)
    return timeline.gather(
        lambda log: (
            log.results[rule].codes.translate(FLAGS) if log.source in sources else bytes(len(log))
        )
    )


def rules_for(context: RequestContext, agent: str | None) -> list[RuleSpec]:
    return [spec for spec in on_runs(context.specs) if is_among(agent, spec.definition.agent)]


def evaluated_run(
    context: RequestContext, specs: list[RuleSpec], log: EvaluatedLog, row: int, run: AgentRun
) -> EvaluatedRun:
    results, flags = [], []
    for spec in context.covering(log, specs):
        rule, check_id = context.rule(spec), spec.definition.id
        flags.append(flag := FLAGS[log.results[rule].codes[row]])
        if flag == PASSING:
            results.append(RunRuleResult(check_id, "passed"))
        elif flag == UNDECIDED:
            results.append(RunRuleResult(check_id, "error", message=rule.error or _TOO_SLOW))
        elif flag == FAILING:
            why = failure_of(context.worker, rule, log, row)
            results.append(
                RunRuleResult(check_id, "failed", why.expected, why.got, why.at, why.message)
            )
    return EvaluatedRun(
        id=run.id,
        agent=run.agent,
        badge=badge_of(sum(set(flags))),
        results=results,
        status=run.status,
        score=score_of(flags),
        cost_usd=run.cost_usd,
        started_at=run.started_at,
        finished_at=run.finished_at,
        submitted_at=run.submitted_at,
        path=paths.display_path(log.path, context.worker.root),
        line=log.lines[row],
        index=log.index_on_line(row) or UNSET,
        digest=digest_of(log, run),
        output=cut(as_text(run.output), _OUTPUT_CHARACTERS),
        tool_calls=[cut(call.name) for call in run.tool_calls[:_TOOL_CALLS]],
    )
