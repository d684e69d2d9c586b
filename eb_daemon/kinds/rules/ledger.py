"""Runs with all their rules' results: listing them, and taking in submitted ones."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress, islice

import msgspec

from eb_daemon import locate
from eb_daemon.kinds.rules.definition import Scope
from eb_daemon.kinds.rules.failures import failure_of
from eb_daemon.kinds.rules.library import Survey, View, Work, all_runs, on_runs
from eb_daemon.kinds.rules.marks import PASSED, SET_ASIDE, SKIPPED, MarkedLog
from eb_daemon.kinds.rules.messages import (
    Badge,
    JudgedRun,
    ListRuns,
    Result,
    Runs,
    Spec,
    Stored,
    Submit,
    SubmittedRun,
)
from eb_daemon.model.refusal import Refusal
from eb_daemon.runs import store
from eb_daemon.runs.jsontext import as_text, cut
from eb_daemon.runs.log import BROKEN
from eb_daemon.runs.record import Run, key_of
from eb_daemon.runs.submission import Record, is_repeat, name_turn, records
from eb_daemon.runs.timeline import Timeline, chosen, either, translation

# A run's flags are those of all its results together.
FAILING, UNDECIDED, PASSING = 1, 2, 4
FLAGS = translation(lambda c: {PASSED: PASSING, SET_ASIDE: UNDECIDED, SKIPPED: 0}.get(c, FAILING))
IS_RUN = translation(lambda state: state < BROKEN)

_OUTPUT_CHARACTERS = 2000
_TOOL_CALLS = 200
_STEP = 100
_TOO_SLOW = "The rule was too slow on this run to judge it on arrival; see the check's verdict."


def badge_of(flags: int) -> Badge:
    return "failed" if flags & FAILING else "passed" if flags & 7 == PASSING else "unchecked"


def score_of(flags: Iterable[int]) -> float | None:
    """The share of a run's results that passed."""
    results = [flag for flag in flags if flag]
    return round(results.count(PASSING) / len(results), 4) if results else None


def flags_of(survey: Survey, spec: Spec, timeline: Timeline[MarkedLog]) -> bytes:
    rule, paths = survey.rule(spec), survey.paths(spec.definition.scope)
    return timeline.gather(
        lambda log: log.marks[rule].codes.translate(FLAGS) if log.path in paths else bytes(len(log))
    )


def rules_for(survey: Survey, agent: str | None) -> list[Spec]:
    return [spec for spec in on_runs(survey.specs) if spec.definition.agent in (None, agent)]


def list_runs(survey: Survey, question: ListRuns) -> Work[Runs]:
    specs = on_runs(survey.specs)
    view = yield from survey.view(all_runs(specs), specs)
    timeline = Timeline((log, _rows(view, log, question.agent)) for log in view.logs)
    wanted = b"\1" * len(timeline)
    if question.badge:
        flags = bytes(len(timeline))
        for spec in specs:
            flags = either(flags, flags_of(survey, spec, timeline))
        wanted = flags.translate(translation(lambda flag: badge_of(flag) == question.badge))
    newest_first = compress(reversed(range(len(wanted))), reversed(wanted))
    runs = []
    for position in islice(newest_first, question.offset, question.offset + question.limit):
        log, row = timeline[position]
        runs.append(_judged(survey, specs, log, row, log.recall(row)[0]))
    return Runs(runs, wanted.count(1))


def submit(survey: Survey, question: Submit) -> Work[list[SubmittedRun]]:
    root = survey.library.root
    submitted = records(question.submission)
    by_agent: dict[str | None, list[int]] = defaultdict(list)
    for index, record in enumerate(submitted):
        by_agent[record.run.agent].append(index)
    scopes = {agent: Scope("runs", (store.file_of(agent),)) for agent in by_agent}
    files = [("runs", os.path.join(root, scope.globs[0])) for scope in scopes.values()]
    yield from survey.claim([*scopes.values(), *files])

    # An earlier question may have written since this one was sent.
    survey.look_again(time.monotonic_ns())
    specs = {agent: rules_for(survey, agent) for agent in by_agent}
    lines = {}
    fates: dict[int, Stored] = {}
    for agent, indexes in by_agent.items():
        view = yield from survey.view(scopes[agent], specs[agent])
        stored_line = partial(_stored_line, view, agent)
        taken = {submitted[index].run.id for index in indexes if not submitted[index].turn_ids}
        for index in indexes:
            if submitted[index].turn_ids:
                submitted[index] = name_turn(submitted[index], stored_line, taken)
                taken.add(submitted[index].run.id)
            fates[index] = _fate(submitted[index], stored_line(submitted[index].run.id))
        # A repeat must not be stored: as the newest run, it could reopen an incident.
        if data := b"".join(submitted[i].line for i in indexes if fates[i] != "already"):
            lines[agent] = data
    try:
        if lines:
            store.append(root, lines)
    except OSError as error:
        message = f"Cannot write to {locate.RUNS}: {error.strerror}. Nothing was stored."
        raise Refusal("internal", f"{message} Submit the runs again once that is mended.") from None

    survey.look_again(time.monotonic_ns())
    views = {}
    for agent in by_agent:
        views[agent] = yield from survey.view(scopes[agent], specs[agent])
    runs = []
    for index, (run, *_) in enumerate(submitted):
        if not (place := _find(views[run.agent], run)):
            fault = f"{store.file_of(run.agent)} was changed or removed while the run was stored."
            raise Refusal("internal", f"{fault} Submit it again.")
        judged = _judged(survey, specs[run.agent], *place, run)
        runs.append(SubmittedRun(**msgspec.structs.asdict(judged), stored=fates[index]))
        if not len(runs) % _STEP:
            yield
    return runs


def _rows(view: View, log: MarkedLog, agent: str | None) -> Sequence[int]:
    live = view.masked(log, log.states).translate(IS_RUN)
    return chosen(live, None if agent is None else log.rows_by_agent.get(agent, ()))


def _find(view: View, run: Run) -> tuple[MarkedLog, int] | None:
    place = view.replacements.find(key_of(run))
    return (view.logs[0], place[1]) if place else None


def _stored_line(view: View, agent: str | None, name: str | None) -> bytes:
    place = _find(view, Run(None, id=name, agent=agent))
    return place[0].stored_line(place[1]) if place else b""


def _fate(record: Record, stored: bytes) -> Stored:
    if stored and is_repeat(record.line, stored):
        return "already"
    return "replaced" if stored or record.supersedes else "new"


def _judged(survey: Survey, specs: list[Spec], log: MarkedLog, row: int, run: Run) -> JudgedRun:
    results, flags = [], []
    for spec in survey.covering(log, specs):
        rule, check_id = survey.rule(spec), spec.definition.id
        flags.append(flag := FLAGS[log.marks[rule].codes[row]])
        if flag == PASSING:
            results.append(Result(check_id, "passed"))
        elif flag == UNDECIDED:
            results.append(Result(check_id, "error", message=rule.fault or _TOO_SLOW))
        elif flag == FAILING:
            why = failure_of(survey.library, rule, log, row)
            results.append(Result(check_id, "failed", why.expected, why.got, why.at, why.message))
    return JudgedRun(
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
        path=locate.display_path(log.path, survey.library.root),
        line=log.lines[row],
        output=cut(as_text(run.output), _OUTPUT_CHARACTERS),
        tool_calls=[cut(call.name) for call in run.tool_calls[:_TOOL_CALLS]],
    )
