"""The table of checks and tasks, and how they come and go with the project and with collections."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from eb_daemon.engine.state import events, precautions
from eb_daemon.engine.state.attribution import OUTSIDE, Chain
from eb_daemon.engine.state.budget import Budget
from eb_daemon.engine.state.changes import add_pending, note_change
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.dependencies import Dependencies
from eb_daemon.engine.state.events import Effect
from eb_daemon.engine.state.queue import Queue
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.engine.state.task import Common, TaskState
from eb_daemon.model.cause import Cause
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, Ledger, SideEffects

MAX_ORPHANS = 1000
"""Besides room for whole checks' cases: a glob mistyped for a moment must not cost them."""
_CHANGED = Cause("changed")
_T = TypeVar("_T")


@dataclass
class EngineState:
    project: Project
    checks: dict[str, CheckState] = field(default_factory=dict)
    tasks: dict[str, TaskState] = field(default_factory=dict)
    """Those of all checks, by name."""
    orphans: dict[str, Record] = field(default_factory=dict)
    """Records without a task. A file broken for a minute must not cost a paid verdict."""
    departed: dict[str, TaskState] = field(default_factory=dict)
    """Tasks that have gone, until their runs end. A paid one finishes."""
    problems: list[Problem] = field(default_factory=list)
    queue: Queue = field(default_factory=Queue)
    timers: dict[str, float] = field(default_factory=dict)
    """When each task that waits for a time needs its next `Tick`."""
    ledger: Ledger = field(default_factory=Ledger)
    dependencies: Dependencies = field(default_factory=Dependencies)
    runs_started: int = 0
    most_cases: int = 0
    """That one check has had."""
    outputs_of: dict[str, frozenset[str]] = field(default_factory=dict)
    """By task, for those whose records have any."""
    dirty: set[str] = field(default_factory=set)
    """Tasks that the next `Tick` has to review."""

    def __post_init__(self) -> None:
        self.budget = Budget(self.tasks, self.dirty)

    def running(self, name: str) -> TaskState:
        return self.tasks.get(name) or self.departed[name]

    @property
    def outputs(self) -> frozenset[str]:
        return frozenset().union(*self.outputs_of.values())


@dataclass
class _Update:
    """One round of coming and going."""

    tracked: dict[str, Record | None] = field(default_factory=dict)
    outdated: list[TaskState] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    calling: Collection[str] = ()


def load_project(state: EngineState, event: events.ProjectLoaded, now: float) -> Iterator[Effect]:
    settings_changed = event.project.config != state.project.config
    state.project = event.project
    if settings_changed:
        state.budget.reset()
    errors = (problem for spec in event.specs for problem in (spec.each or spec).config_errors)
    state.problems = [*event.project.problems, *errors]
    update = _Update(calling=event.calling)
    for check_id in sorted(state.checks.keys() - {spec.check.id for spec in event.specs}):
        state.queue.hold(check_id, False)
        for task in state.checks.pop(check_id).tasks:
            yield from _remove(state, task, update)
    for spec in event.specs:
        if (check := state.checks.get(spec.check.id)) is None:
            common = Common(state.ledger.side_effects.get(spec.check.id, NO_SIDE_EFFECTS))
            check = state.checks[spec.check.id] = CheckState(_add(state, spec, common, update))
            check.last_status = check.root.outcome.status if check.root.outcome else None
        elif spec.check.definition is check.check.definition and not settings_changed:
            continue
        else:
            update.outdated.append(check.root)
        yield from _respecify(state, check.root, spec, now)
        if not spec.collects and check.root.outcome and check.root.outcome.collected is not None:
            set_record(state, check.root, None)  # It says nothing about whether the check passes.
            update.tracked[spec.check.id] = None
        yield from _collect(state, check, update, now, is_respecified=True)
    yield from _finish(state, update)


def follow_collection(
    state: EngineState, task: TaskState, chain: Chain, now: float
) -> Iterator[Effect]:
    """For a task that has another record. If it is a collection, cases come and go.

    New ones are put down to what led to it, or cases that make cases would never be stopped.
    """
    if task.spec.collects and task.record:
        check = state.checks[task.name]
        if (task.record.outcome.collected or ()) != check.collected:
            update = _Update()
            yield from _collect(state, check, update, now, is_respecified=False)
            for case in update.outdated:
                add_pending(case, (), chain)
            yield from _finish(state, update)


def set_record(state: EngineState, task: TaskState, record: Record | None) -> None:
    task.record = record
    _put(state.outputs_of, task.name, record.outputs if record else None)
    if task.check.case is not None:
        seen = record.side_effects if record else NO_SIDE_EFFECTS
        _put(task.common.by_case, task.name, None if seen == NO_SIDE_EFFECTS else seen)
        task.common.sample = record or task.common.sample


def invalidate(state: EngineState, task: TaskState) -> Iterator[Effect]:
    state.dirty.add(task.name)
    task.outdated = task.outdated or _CHANGED
    if task.run is None:
        yield events.LookUp(task.name)


def learn(state: EngineState, task: TaskState, side_effects: SideEffects) -> Iterator[Effect]:
    """What one case shows of its check holds for the others too: they run the same code."""
    if task.spec.shares_process and side_effects.servers:
        side_effects = SideEffects(fixer=side_effects.fixer)
    if side_effects != task.common.side_effects and not task.spec.collects:
        task.common.side_effects = state.ledger.side_effects[task.check.id] = side_effects
        yield events.SaveLedger()


def _collect(
    state: EngineState, check: CheckState, update: _Update, now: float, *, is_respecified: bool
) -> Iterator[Effect]:
    root, before, cases = check.root, check.cases.copy(), {}
    record = root.record if root.spec.collects else None
    check.collected = (record.outcome.collected or ()) if record else ()
    for case in check.collected:
        task = before.pop(case.id, None)
        if task is None or is_respecified or task.check.case != case:
            spec = root.spec.of_case(case)
            if task is None:
                task = _add(state, spec, check.common, update)
            else:
                update.outdated.append(task)
            yield from _respecify(state, task, spec, now)
        cases[case.id] = task
    check.cases = cases  # At once, since `affected` reads it in a thread.
    state.most_cases = max(state.most_cases, len(cases))
    for task in before.values():
        yield from _remove(state, task, update)
        if check.newest_case is task:
            check.newest_case = None


def _add(state: EngineState, spec: TaskSpec, common: Common, update: _Update) -> TaskState:
    name = spec.check.name
    record = state.orphans.pop(name, None)
    if task := state.departed.pop(name, None):
        task.common, record = common, task.record
    else:
        task = TaskState(name, spec, common)
        update.tracked[name] = record
    state.tasks[name] = task
    set_record(state, task, record)
    update.outdated.append(task)
    if record is not None and not spec.collects:
        if spec.check.id not in state.ledger.side_effects:  # As after `eb run --cached`.
            seen = record.side_effects
            seen = SideEffects(fixer=seen.fixer) if spec.shares_process else seen
            common.side_effects = precautions.joined(common.side_effects, seen)
        if (record.key.definition, record.key.case) != (spec.key.definition, spec.key.case):
            common.side_effects = precautions.after_edit(common.side_effects, None)
    return task


def _respecify(state: EngineState, task: TaskState, spec: TaskSpec, now: float) -> Iterator[Effect]:
    if spec.key != task.spec.key:
        note_change(task, (), OUTSIDE, now)
        yield from learn(state, task, precautions.after_edit(task.side_effects, None))
    task.spec = spec


def _remove(state: EngineState, task: TaskState, update: _Update) -> Iterator[Effect]:
    name = task.name
    del state.tasks[name]
    if task.run is None:
        update.tracked[name] = None
    else:
        state.departed[name], task.requested_after = task, None
        if task.traits.cancellable and not (name in update.calling or task.run.cancelled):
            task.run.cancelled = True
            yield events.Cancel(name)
    if task.record is not None:
        state.orphans[name] = task.record
    state.outputs_of.pop(name, None)
    task.common.by_case.pop(name, None)
    state.queue.withdraw(name)
    state.timers.pop(name, None)
    state.dirty.add(name)
    update.removed.append(name)


def _finish(state: EngineState, update: _Update) -> Iterator[Effect]:
    state.budget.removed(update.removed)
    for name in _oldest_orphans(state):
        del state.orphans[name]
        state.ledger.side_effects.pop(name, None)
        yield events.Store(name, None)
    yield events.Track(update.tracked, state.outputs)
    for task in update.outdated:
        yield from invalidate(state, task)


def _oldest_orphans(state: EngineState) -> Iterable[str]:
    orphans = state.orphans
    collected = sum(len(record.outcome.collected or ()) for record in orphans.values())
    room = MAX_ORPHANS + max(collected, state.most_cases)
    return list(islice(orphans, max(0, len(orphans) - room)))


def _put(table: dict[str, _T], name: str, value: _T | None) -> None:
    if value:
        table[name] = value
    else:
        table.pop(name, None)
