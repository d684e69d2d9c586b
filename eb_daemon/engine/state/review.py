"""A `Tick`: each dirty task is queued, cancelled or given a timer, and its check is published."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

from eb_daemon.engine.state import events
from eb_daemon.engine.state.changes import STEADY_SECONDS, note_overtaken
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.events import Effect
from eb_daemon.engine.state.queue import QueueItem, urgency
from eb_daemon.engine.state.table import EngineState, invalidate
from eb_daemon.engine.state.task import LONG_PAUSE_SECONDS, RunState, TaskState
from eb_daemon.engine.state.verdicts import problems_of, verdict_of, warnings_of
from eb_daemon.model.case import case_id_of, check_id_of
from eb_daemon.model.cause import Cause
from eb_daemon.model.expiry import expiry, is_expired
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.verdict import HistoryEntry

WRITER_GRACE_SECONDS = 2.0
"""How long files must be quiet before a run that may be writing one is ended."""


def tick(state: EngineState, now: float) -> Iterator[Effect]:
    dirty = state.dirty | {name for name, at in state.timers.items() if at <= now}
    state.dirty.clear()
    by_check = _with_dependents(state, dirty)
    problems = [*state.problems, *state.budget.problems]
    # Bad news first, so that a client never passes through a green that was not.
    if any(problem.severity == "error" for problem in state.problems):
        yield events.ShowProblems(problems)
    present = [state.checks[check_id] for check_id in by_check if check_id in state.checks]
    for check in _upstream_first(state, present):
        yield from _review_check(state, check, by_check[check.check.id], now)
    for check in sorted(present, key=lambda check: check.check.source_path):
        yield events.ShowVerdict(verdict_of(check), problems_of(check))
    yield from map(events.ShowRemoved, sorted(by_check.keys() - state.checks.keys()))
    yield from map(events.Drop, dirty.difference(state.tasks))
    yield events.ShowProblems(problems)


def _with_dependents(state: EngineState, dirty: set[str]) -> dict[str, list[str]]:
    """The checks to review, each with those of its tasks that are dirty."""
    by_check, found = defaultdict[str, list[str]](list), {}
    for name in dirty:
        by_check[check_id_of(name)].append(name)
        task = state.tasks.get(name)
        found[name] = (task.check.definition.prerequisites, task.record) if task else ((), None)
    reached = state.dependencies.update(found).union(by_check)
    return {each: by_check[each] for each in reached.union(state.dependencies.below(reached))}


def _upstream_first(state: EngineState, checks: list[CheckState]) -> list[CheckState]:
    return sorted(checks, key=lambda check: len(list(state.dependencies.above([check.check.id]))))


def _note_upstream(state: EngineState, check: CheckState) -> None:
    """A needed check that has no valid file counts as stale."""
    names, common = state.dependencies.upstream.get(check.check.id, ()), check.common
    states = {name: other.state if (other := state.checks.get(name)) else "stale" for name in names}
    common.upstream_stale = tuple(name for name in names if states[name] == "stale")
    common.upstream_pending = tuple(name for name in names if states[name] in ("queued", "running"))


def _take_answers(state: EngineState, check: CheckState) -> Iterator[Effect]:
    """In the `Tick` in which its dataset comes to rest, so that it is never current on old ones."""
    source, root = state.checks.get(check.check.definition.answers_of or ""), check.root
    if source and source.state in ("current", "stale") and source.answers is not root.check.answers:
        before, root.spec = root.spec.key, root.spec.with_answers(source.answers)
        if root.spec.key != before:
            yield from invalidate(state, root)


def _review_check(
    state: EngineState, check: CheckState, dirty: Collection[str], now: float
) -> Iterator[Effect]:
    _note_upstream(state, check)
    is_new, root = check.precautions is None, str(state.project.root)
    tasks = [state.tasks[name] for name in dirty if name in state.tasks]
    for look_up in _take_answers(state, check):
        tasks.append(check.root)
        yield look_up
    if check.precautions != (precautions := check.common.precautions):
        check.precautions, tasks = precautions, list(check.tasks)
    changed, removed = [], []
    for name in (name for name in dirty if name not in state.tasks):
        check.warnings.pop(name, None)
        if (case_id := case_id_of(name)) is not None and check.tally.remove(case_id):
            removed.append(case_id)
    for task in tasks:
        yield from _review(state, task, now)
        if warnings := warnings_of(task, root, now):
            check.warnings[task.name] = warnings
        else:
            check.warnings.pop(task.name, None)
        if verdict := check.note(task, now):
            changed.append(verdict)
    state.queue.hold(check.check.id, check.is_collecting)
    check.add_up()
    if changed or removed:
        yield events.ShowCases(check.check.id, changed, removed)
    if is_new and check.root.spec.collects:
        check.last_status = check.outcome.status if check.outcome else None
    yield from _add_history(check, now)


def _add_history(check: CheckState, now: float) -> Iterator[Effect]:
    """While cases are running, their sum goes through statuses that the check never had.

    Nor is it news if they are all stale, as when a dataset's file is mended.
    """
    outcome, record = check.outcome, check.newest.record
    if outcome is None or record is None or outcome.status == check.last_status:
        return
    if check.cases and len(check.tally.unsettled["stale"]) == len(check.cases):
        return
    if not (check.root.spec.collects and check.state in ("queued", "running")):
        is_later = record.is_hit or check.root.spec.collects
        at, before = timestamp(now if is_later else outcome.started), check.last_status
        said = outcome.reason, record.cause, outcome.duration_ms
        check.last_status = outcome.status
        yield events.AddHistory(check.check.id, HistoryEntry(at, outcome.status, before, *said))


def _review(state: EngineState, task: TaskState, now: float) -> Iterator[Effect]:
    """Act on whatever time has come for the task, and set a timer for the next."""
    name, backoff, record, max_age = task.name, task.backoff, task.record, task.spec.max_age
    if task.is_metered:
        start_at = state.budget.start_at(task, state.project.config.daemon)
    else:
        start_at = backoff.start_at if task.traits.backs_off else -math.inf
    if task.outdated is None and record and is_expired(record, max_age, now):
        task.outdated, task.is_due = Cause("expired"), task.renews
    if task.run is None and task.outdated == Cause("expired"):
        note_overtaken(task)
    long_pause = backoff.pause > LONG_PAUSE_SECONDS and not task.is_metered
    task.held = now < task.over_budget_until or (long_pause and now < start_at)

    timers: list[float | None] = []
    if task.run is not None:
        timers.append(cancel_at := _cancel_at(task, task.run))
        if cancel_at is not None and cancel_at <= now:
            task.run.cancelled = True
            yield events.Cancel(name)
    elif task.state != "current":
        timers.append(start_at)
    else:
        assert record is not None
        timers.append(expiry(record, max_age))
        if backoff.restless:
            timers.append(backoff.ended_at + STEADY_SECONDS)
        if now >= backoff.ended_at + STEADY_SECONDS:
            backoff.interruptions = 0
    state.timers.pop(name, None)
    if future := [at for at in timers if at is not None and at > now]:
        state.timers[name] = min(future)

    if task.state == "queued" and not task.is_blocked:
        state.queue.put(_queue_item(task, start_at))
    else:
        state.queue.withdraw(name)


def _queue_item(task: TaskState, start_at: float) -> QueueItem:
    record, traits = task.record, task.traits
    return QueueItem(
        urgency(record.outcome if record else None),
        task.name,
        traits.pool,
        start_at,
        task.writes,
        alone=task.writes == "unseen" and (task.retry.alone or bool(record and record.rewrites)),
        after_first_runs=traits.pool == "rules" and record is None,
        per_run=traits.cases_per_run,
        is_exclusive=task.spec.shares_process,
    )


def _cancel_at(task: TaskState, run: RunState) -> float | None:
    grace = WRITER_GRACE_SECONDS if run.may_be_writing else 0.0
    if run.abandoned_at is not None and not run.cancelled:
        return run.abandoned_at + grace
    if run.cancelled or not task.traits.cancellable:
        return None
    times = [] if run.replaced_at is None else [run.replaced_at + grace]
    if run.superseded:
        times.append(task.backoff.changed_at + max(task.backoff.quiet, grace))
    return min(times, default=None)
