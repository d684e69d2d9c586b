"""Groups a rule's failures into incidents, by agent and signature."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.rules.failures import failure_of
from eb_daemon.kinds.rules.library import Survey, Work
from eb_daemon.kinds.rules.marks import FAILED, PASSED, SET_ASIDE, MarkedLog, Signatures
from eb_daemon.kinds.rules.messages import Cluster
from eb_daemon.model.outcome import timestamp
from eb_daemon.runs.incident import Findings, Incident, incident_id
from eb_daemon.runs.log import BROKEN
from eb_daemon.runs.timeline import Timeline, chosen, either, translation

_EXAMPLES = 3
_IS_JUDGED = translation(lambda code: code < SET_ASIDE)
_HIDE_BROKEN = translation(lambda state: 0xFF * (state == BROKEN))


def cluster(survey: Survey, question: Cluster) -> Work[Findings | None]:
    spec = question.spec
    rule = survey.rule(spec)
    if rule.fault:
        return None
    view = yield from survey.view(spec.definition.scope, [spec])
    signatures = Signatures()
    columns: dict[MarkedLog, bytearray] = {}
    parts: dict[str | None, list[tuple[MarkedLog, Sequence[int]]]] = defaultdict(list)
    for log in view.logs:
        marks = log.marks[rule]
        common = bytearray(range(256))  # Each log numbers its signatures for itself.
        for signature, code in marks.signatures.codes.items():
            common[code] = signatures.code(signature)
        columns[log] = marks.codes.translate(common)
        codes = view.masked(log, marks.codes)
        if BROKEN in log.states:
            codes = either(codes, log.states.translate(_HIDE_BROKEN))
        judged = codes.translate(_IS_JUDGED)
        for agent, rows in log.rows_by_agent.items():
            if rule.agent in (None, agent):
                parts[agent].append((log, chosen(judged, rows)))

    names = {code: name for name, code in signatures.codes.items()} | {FAILED: "other failures"}
    findings = Findings([], [])
    for agent, its_parts in parts.items():
        timeline = Timeline(its_parts)
        codes = timeline.gather(columns.__getitem__)
        streak = bytes([PASSED]) * min(question.resolve_after, len(codes))
        if codes and codes.endswith(streak):
            findings.passing_agents.append(agent)
        recovered = codes.rfind(streak)
        for code, signature in names.items():
            if newest := [timeline[position] for position in _newest(codes, code)]:
                first_log, first_row = timeline[codes.find(code)]
                incident = Incident(
                    id=incident_id(agent, spec.definition.id, signature),
                    check_id=spec.definition.id,
                    agent=agent,
                    signature=signature,
                    state="open" if codes.rfind(code) > recovered else "resolved",
                    count=codes.count(code),
                    first_seen=timestamp(first_log.time(first_row)),
                    last_seen=timestamp(newest[0][0].time(newest[0][1])),
                    examples=[failure_of(survey.library, rule, log, row) for log, row in newest],
                )
                findings.incidents.append(incident)
        yield
    return findings


def _newest(codes: bytes, code: int) -> Iterator[int]:
    position = len(codes)
    for _ in range(_EXAMPLES):
        if (position := codes.rfind(code, 0, position)) < 0:
            return
        yield position
