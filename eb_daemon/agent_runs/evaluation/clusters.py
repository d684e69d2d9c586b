"""Groups a rule's failures into incidents, by agent and signature."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from eb_daemon.agent_runs.evaluation.failures import failure_of
from eb_daemon.agent_runs.evaluation.messages import FindIncidents, RuleIncidents
from eb_daemon.agent_runs.evaluation.results import (
    DEFERRED,
    FAILED,
    PASSED,
    EvaluatedLog,
    Signatures,
)
from eb_daemon.agent_runs.evaluation.rule import CompiledRule
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, ScopeView, Task
from eb_daemon.agent_runs.logs.log import BROKEN
from eb_daemon.agent_runs.logs.timeline import Column, Timeline, chosen, either, translation
from eb_daemon.model.outcome import timestamp
from eb_daemon.protocol.run_responses import Incident

_EXAMPLES = 3
_IS_EVALUATED = translation(lambda code: code < DEFERRED)
_HIDE_BROKEN = translation(lambda state: 0xFF * (state == BROKEN))


def find_incidents(context: RequestContext, request: FindIncidents) -> Task[RuleIncidents | None]:
    spec = request.spec
    rule = context.rule(spec)
    if rule.error:
        return None
    view = yield from context.view(spec.definition.scope, [spec])
    columns, names = failures_by_signature(view, rule)
    parts: dict[str | None, list[tuple[EvaluatedLog, Sequence[int]]]] = defaultdict(list)
    for log, codes in columns.items():
        evaluated = codes.translate(_IS_EVALUATED)
        for key, rows in log.rows_by_agent.items():
            if rule.agent in (None, key):
                parts[key].append((log, chosen(evaluated, rows)))

    found = RuleIncidents([], [])
    for key, its_parts in parts.items():
        timeline = Timeline(its_parts)
        codes = timeline.gather(columns.__getitem__)
        streak = bytes([PASSED]) * min(request.resolve_after, len(codes))
        if codes and codes.endswith(streak):
            found.passing_agents.append(key)
        recovered = codes.rfind(streak)
        for code, signature in names.items():
            if newest := [timeline[position] for position in _newest(codes, code)]:
                first_log, first_row = timeline[codes.find(code)]
                agent = first_log.read_row(first_row)[0].agent
                incident = Incident(
                    id=_incident_id(agent, spec.definition.id, signature),
                    check_id=spec.definition.id,
                    agent=agent,
                    signature=signature,
                    state="open" if codes.rfind(code) > recovered else "resolved",
                    count=codes.count(code),
                    first_seen=timestamp(first_log.time(first_row)),
                    last_seen=timestamp(newest[0][0].time(newest[0][1])),
                    examples=[failure_of(context.worker, rule, log, row) for log, row in newest],
                )
                found.incidents.append(incident)
        yield
    return found


def failures_by_signature(
    view: ScopeView, rule: CompiledRule
) -> tuple[dict[EvaluatedLog, Column], dict[int, str]]:
    """Each log's codes, skipping what is replaced or is no run, and each code's signature."""
    signatures = Signatures()
    columns = {}
    for log in view.logs:
        results = log.results[rule]
        common = bytearray(range(256))  # Each log numbers its signatures for itself.
        for signature, code in results.signatures.codes.items():
            common[code] = signatures.code(signature)
        columns[log] = view.masked(log, results.codes.translate(common))
        if BROKEN in log.states:
            columns[log] = either(columns[log], log.states.translate(_HIDE_BROKEN))
    names = {code: name for name, code in signatures.codes.items()}
    return columns, names | {FAILED: "other failures"}


def _newest(codes: bytes, code: int) -> Iterator[int]:
    position = len(codes)
    for _ in range(_EXAMPLES):
        if (position := codes.rfind(code, 0, position)) < 0:
            return
        yield position


def _incident_id(agent: str | None, check_id: str, signature: str) -> str:
    return hashlib.sha256(json.dumps([agent, check_id, signature]).encode()).hexdigest()[:12]
