"""The daemon's state machine. `apply(state, event, now)` changes `state` and returns effects.

It has no I/O and no clock. Its unit is the task: a case, or the collection of a check's cases.
`table` adds and removes tasks, this module takes in what happens to them, and `review` acts on the
result. Each task goes through six small machines:

    freshness     any change makes it outdated, and only a look-up makes it current again
    requests      a run that was asked for is owed until one that began later has an answer
    order         a check waits for those that come before it, and is stale while one of them is;
                  a case also waits for its check's collection
    admission     an outdated task starts by itself unless it is manual, over `budget` or looping,
                  it fixes files, or it calls a server and only a passive input has changed
    cancellation  a run whose inputs have changed is ended once they are quiet
    retries       `Backoff` delays runs that come to nothing; a `Chain` with six laps stops a loop

A loop is stopped only on evidence (see `attribution`). Whatever else keeps changing, be it a person
typing or a server's log, can only delay a task.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import assert_never

import msgspec

from eb_daemon.engine.state import budget, events, freshness, precautions, review, table
from eb_daemon.engine.state.attribution import OUTSIDE, UNKNOWN, Writer, attribute
from eb_daemon.engine.state.changes import MAX_PATHS, add_pending, note_change, remember
from eb_daemon.engine.state.events import Effect, Event, RunReport
from eb_daemon.engine.state.queue import limits_of
from eb_daemon.engine.state.retry import NO_RETRY, PROMPT_RETRIES, Backoff
from eb_daemon.engine.state.table import EngineState, invalidate, learn, set_record
from eb_daemon.engine.state.task import PendingChanges, RunState, TaskState
from eb_daemon.model.cause import Cause
from eb_daemon.model.interned import shared
from eb_daemon.model.side_effects import SideEffects
from eb_daemon.paths import display_path

LOCK_RETRY_SECONDS = 0.2
"""How often a paid task that another checkout is running is tried again."""
_CASES_PER_RETRY = 500


def apply(state: EngineState, event: Event, now: float) -> list[Effect]:
    """Carry out the effects in order. Answer each `LookUp` and `Start` before the next `Tick`."""
    match event:
        case events.LookedUp():
            return list(_looked_up(state, event))
        case events.ProjectLoaded():
            return list(table.load_project(state, event, now))
        case events.FilesChanged():
            return list(_files_changed(state, event, now))
        case events.CacheHits():
            return list(_cache_hits(state, event, now))
        case events.Calibrated():
            return list(_calibrated(state, event))
        case events.Searching():
            _searching(state, event.cases)
        case events.Forgotten():
            return list(_forgotten(state, event.names))
        case events.RunRequested():
            _run_requested(state, state.budget.request(event.batch, event.names), now)
        case events.CancelRequested(names, batch_name):
            event.cancelled.extend(state.budget.cancel(names, batch_name, now))
        case events.Awaited():
            _awaited(state, event.names)
        case events.Schedule():
            return list(_schedule(state, now))
        case events.RunStarted():
            return list(_run_started(state, state.tasks[event.name]))
        case events.RunAverted():
            return list(_run_averted(state, event, now))
        case events.RunEnded():
            return list(_run_ended(state, event, now))
        case events.Tick():
            return list(review.tick(state, now))
        case _:
            assert_never(event)
    return []


def needs_git(state: EngineState, names: Iterable[str]) -> bool:
    """Whether a change that reaches these tasks has to say which paths git tracks."""
    return any(
        (task.run is not None and task.writes == "unseen")
        or task.backoff.interruptions > PROMPT_RETRIES
        for task in filter(None, map(state.tasks.get, names))
    )


# Freshness.


def _files_changed(state: EngineState, event: events.FilesChanged, now: float) -> Iterator[Effect]:
    writers, tracked = {writer.name: writer for writer in event.writers}, set(event.tracked)
    reached = [state.tasks[name] for name in event.by_task if name in state.tasks]
    for task in reached:
        paths = event.by_task[task.name]
        task.history.tracked = remember(task.history.tracked, tracked.intersection(paths))
        for chain, group in attribute(paths, event.writers).items():
            if chain == UNKNOWN:
                _suspect(state, event.writers)
            note_change(task, group, chain, now)
        writer_name = task.check.id if task.spec.shares_process else task.name
        if task.run is not None and (own := writers.get(writer_name)):
            # A run that has yet to write is safe to end, but only if that is done at once.
            could_begin = task.run.may_be_writing and task.backoff.quiet > 0
            task.run.may_be_writing = own.untraced or own.writes_in_project or could_begin
    _end_outdated_processes(state, reached)
    for name, paths in event.passive.items():
        if name in state.tasks and len((pending := state.tasks[name].pending).paths) < MAX_PATHS:
            pending.paths = shared(pending.paths.union(paths))
    others = sorted({*event.moved, *event.passive}.difference(event.by_task))
    reached += filter(None, map(state.tasks.get, others))
    for task in (task for task in reached if task.side_effects.fixer):
        changed = (*event.by_task.get(task.name, ()), *event.passive.get(task.name, ()))
        shown = [display_path(path, str(state.project.root)) for path in changed]
        yield from learn(state, task, precautions.after_edit(task.side_effects, shown))
    lookups = [effect for task in reached for effect in invalidate(state, task)]
    if edited := attribute(event.outputs, event.writers).get(OUTSIDE):
        _unlearn_outputs(state, edited)
        yield events.Track({}, state.outputs)
    yield from lookups


def _end_outdated_processes(state: EngineState, reached: Iterable[TaskState]) -> None:
    """A case that is due again would otherwise wait for all the rest of its check's process."""
    idle = (task for task in reached if task.spec.shares_process and task.run is None)
    edited = (task for task in idle if task.pending.chain and not task.pending.chain.tasks)
    causes = {
        task.check.id: task for task in edited if task.record and not task.record.inexact_because
    }
    for check_id, cause in causes.items():
        check = state.checks[check_id]
        running = map(check.cases.get, check.tally.unsettled["running"])
        for task in filter(None, running):
            if task.run is not None:
                task.run.superseded, task.backoff.changed_at = True, cause.backoff.changed_at
                state.dirty.add(task.name)


def _suspect(state: EngineState, writers: Iterable[Writer]) -> None:
    for writer in writers:
        task = state.tasks.get(writer.name)
        if writer.untraced and task is not None and task.run is not None:
            task.run.unexplained = True


def _unlearn_outputs(state: EngineState, paths: Collection[str]) -> None:
    """These changed while no check could have done it, so they count again."""
    for task in [state.tasks[name] for name in state.outputs_of]:
        if task.record and not task.record.outputs.isdisjoint(paths):
            outputs = task.record.outputs.difference(paths)
            set_record(state, task, msgspec.structs.replace(task.record, outputs=outputs))


def _looked_up(state: EngineState, event: events.LookedUp) -> Iterator[Effect]:
    task, cause = state.tasks[event.name], event.outdated
    if event.record is not task.record:
        set_record(state, task, event.record)
        yield events.Store(event.name, event.record)
    if cause == Cause("expired"):
        task.is_due = task.renews
    else:
        task.is_due = event.is_due or (task.follows_all and bool(cause))
    task.outdated, task.moves = cause, event.moves
    state.dirty.add(event.name)
    task.stopped &= cause is not None
    if cause is None or cause.kind == "expired":
        task.pending = PendingChanges(previous=task.pending.previous)
        task.may_retry = False
        if not task.only_stats(task.pending.previous):
            task.backoff.interruptions = 0
    elif cause.kind == "changed" and task.pending.paths:
        task.outdated = shared(freshness.changed(task.pending.paths, str(state.project.root)))


# The cache.


def _cache_hits(state: EngineState, event: events.CacheHits, now: float) -> Iterator[Effect]:
    for name, record in event.records.items():
        if task := state.tasks.get(name):
            yield events.Store(name, record)
            set_record(state, task, record)
            task.cached, task.retry, task.locked_until = True, NO_RETRY, -math.inf
            yield from invalidate(state, task)
            yield from table.follow_collection(state, task, task.pending.chain or OUTSIDE, now)


def _calibrated(state: EngineState, event: events.Calibrated) -> Iterator[Effect]:
    for name, record in event.records.items():
        set_record(state, state.tasks[name], record)
        yield events.Store(name, record)
        yield from invalidate(state, state.tasks[name])


def _searching(state: EngineState, cases: Mapping[str, bool]) -> None:
    for task in filter(None, map(state.tasks.get, cases)):
        task.searching = cases[task.name]
        state.dirty.add(task.name)


def _forgotten(state: EngineState, names: Collection[str]) -> Iterator[Effect]:
    """A run in progress is left to give the task its next record."""
    tasks = [state.tasks[name] for name in names if name in state.tasks]
    for task in tasks:
        set_record(state, task, None)
        if check := state.checks.get(task.name):
            check.last_status = None
    for name in names:
        state.orphans.pop(name, None)
        yield events.Store(name, None)
    yield events.Track({task.name: None for task in tasks if not task.run}, state.outputs)
    for task in tasks:
        yield from invalidate(state, task)


# Requests.


def _run_requested(state: EngineState, names: Iterable[str], now: float) -> None:
    for task in map(state.tasks.__getitem__, names):
        task.requested_after, task.pending.chain = state.runs_started, OUTSIDE
        task.stopped, task.requested_at = False, now
        task.backoff = Backoff(changed_at=task.backoff.changed_at, waived=True)
        if task.run is not None and task.run.replaced_at is None:
            task.run.replaced_at = now
        state.dirty.add(task.name)


def _awaited(state: EngineState, names: Iterable[str]) -> None:
    for task in map(state.tasks.__getitem__, names):
        if task.run is None and task.outdated is not None and task.name in state.timers:
            task.backoff.waived = True
            state.dirty.add(task.name)


def _answers_request(task: TaskState, run: RunState, report: RunReport, after: int) -> bool:
    record = report.record
    if task.traits.metered:
        # One that was already running when asked is not paid for twice.
        holds = not (record.raced_paths or report.answer_changed) and record.key == task.spec.key
        return run.number > after or holds
    if record.side_effects.servers:
        return run.number > after  # If an input has overtaken it, the next run is unasked.
    retry_is_futile = task.pending.chain == OUTSIDE or task.looping or task.backoff.restless
    return run.number > after and (not record.raced_paths or retry_is_futile)


# Admission.


def _schedule(state: EngineState, now: float) -> Iterator[Effect]:
    runs: list[list[str]] = []
    while picked := state.queue.take(limits_of(state.project.config), now):
        runs += filter(None, ([n for n in names if _admit(state, n, now)] for names in picked))
    if runs:
        yield events.Start(runs)


def _admit(state: EngineState, name: str, now: float) -> bool:
    if state.budget.admit(state.tasks[name], state.ledger, state.project.config.daemon, now):
        return True
    state.queue.release(name)
    state.dirty.add(name)
    return False


# Runs.


def _run_started(state: EngineState, task: TaskState) -> Iterator[Effect]:
    if budget.is_charged(task):
        yield events.SaveLedger()
    state.runs_started += 1
    writes = task.writes != "seen" or bool(task.model and task.model.written)
    task.run = RunState(state.runs_started, task.cause, task.pending.chain or OUTSIDE, writes)
    task.pending = PendingChanges(previous=task.pending.paths)
    task.backoff.waived = task.may_retry = False
    task.over_budget_until = task.locked_until = -math.inf
    state.dirty.add(task.name)


def _run_averted(state: EngineState, event: events.RunAverted, now: float) -> Iterator[Effect]:
    task = state.tasks[event.name]
    state.budget.refund(task, state.ledger)
    state.queue.release(event.name)
    state.dirty.add(event.name)
    task.locked_until = now + LOCK_RETRY_SECONDS * max(1, event.among / _CASES_PER_RETRY)
    if event.record is not None:
        task.requested_after = None
        yield from _cache_hits(state, events.CacheHits({event.name: event.record}), now)
    state.budget.run_ended(event.name, None)


def _run_ended(state: EngineState, event: events.RunEnded, now: float) -> Iterator[Effect]:
    state.queue.release(name := event.name)
    task, report = state.running(name), event.report
    assert task.run is not None
    run, previous, backoff = task.run, task.record, task.backoff
    yield from learn(state, task, _side_effects_after(task, event))
    if state.departed.pop(name, None):
        if report is not None:
            state.orphans[name] = report.record
            yield events.Store(name, report.record)
        state.budget.run_ended(name, report.record.outcome if report else None)
        state.dirty.add(name)
        yield events.Track({name: None}, state.outputs)
        return
    if report is None:
        task.retry = NO_RETRY
        add_pending(task, task.pending.previous, task.pending.chain or run.chain)
    else:
        set_record(state, task, report.record)
        _take_report(task, run, report)
    task.run, backoff.ended_at = None, now
    if run.replaced_at is None:
        backoff.interruptions += run.interrupted
        backoff.unexplained = backoff.unexplained + 1 if run.unexplained else 0

    if report is not None:
        after = task.requested_after
        if after is not None and _answers_request(task, run, report, after):
            task.requested_after = None
        yield events.Store(name, report.record)
    state.budget.run_ended(name, report.record.outcome if report else None)
    lookups = list(invalidate(state, task))
    if report and report.record.outputs != (previous.outputs if previous else frozenset()):
        yield events.Track({}, state.outputs)
    yield from lookups
    yield from table.follow_collection(state, task, run.chain, now)


def _side_effects_after(task: TaskState, event: events.RunEnded) -> SideEffects:
    known, report = task.side_effects, event.report
    if report is None:
        return precautions.after_run(known, event.side_effects, passed=False, script=None)
    passed, seen = report.record.outcome.status == "passed", report.record.side_effects
    task.common.by_case.pop(task.name, None)
    own = precautions.after_run(known, seen, passed=passed, script=report.script)
    return precautions.joined(own, precautions.kept_for(task.common.by_case.values(), known))


def _take_report(task: TaskState, run: RunState, report: RunReport) -> None:
    record, history = report.record, task.history
    task.cached, task.retry, task.last_run = False, report.retry, run.number
    fixer = record.side_effects.fixer
    task.may_retry = bool(fixer and not fixer.rewrote and record.raced_paths)
    if report.learned:
        history.edited -= report.learned
    history.tracked = remember(history.tracked, report.tracked)
    task.overtaken = tuple(
        (number, done or number == run.number) for number, done in task.overtaken
    )
    run.unexplained &= task.writes == "unseen"
    for chain, paths in report.raced.items():
        run.interrupted = True
        # With no change that we saw for ourselves, it may be something that the run sets off.
        if chain == UNKNOWN or (chain == OUTSIDE and task.pending.paths.isdisjoint(paths)):
            run.unexplained |= task.writes == "unseen" or task.pending.paths.isdisjoint(paths)
            chain = UNKNOWN
        add_pending(task, paths, chain)
    if record.raced_paths or not record.side_effects.servers:
        add_pending(task, record.raced_paths, task.pending.chain or run.chain.then(task.name))
