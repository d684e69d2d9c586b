"""A client's request for a status, from when it arrives until it can be answered."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio

from eb_daemon.engine.publisher import Selection, StatusPublisher
from eb_daemon.engine.state.batch import RunBatch
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.table import EngineState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.case import unknown_case
from eb_daemon.model.errors import RequestError
from eb_daemon.model.expiry import is_result
from eb_daemon.protocol.responses import Status


@dataclass(frozen=True)
class Rerun:
    """Which of the selected cases `run` starts. With neither flag and no selection: not manual."""

    stale: bool = False
    failed: bool = False
    batch: RunBatch = field(default_factory=RunBatch)

    def picks(self, task: TaskState, selection: Selection) -> bool:
        if self.stale or self.failed:
            return (self.stale and _is_stale(task)) or (self.failed and _is_failing(task))
        if task.traits.pays_once and not selection.cases and _has_result(task):
            return False
        return bool(selection.ids or selection.tags) or not task.is_manual


@dataclass
class Cancellation:
    batch_name: str | None
    cancelled: list[str] = field(default_factory=list)

    def is_over(self, tasks: Mapping[str, TaskState]) -> bool:
        runs = (tasks[name].run for name in self.cancelled if name in tasks)
        return not any(run and run.abandoned_at is not None for run in runs)


@dataclass(eq=False)
class Request:
    selection: Selection = field(default_factory=Selection)
    wait: bool = False
    rerun: Rerun | None = None
    cancellation: Cancellation | None = None
    wants_status: bool = True
    needs_cases: bool = False
    uncollected: set[str] = field(default_factory=set)
    """With `needs_cases`: the selected checks that it has yet to be applied to."""
    since: int = 0
    """Runs with higher numbers began after the refresh that this request caused."""
    refreshed: anyio.Event = field(default_factory=anyio.Event)
    done: anyio.Event = field(default_factory=anyio.Event)
    answer: Status | None = None
    error: RequestError | None = None

    def checks(self, state: EngineState) -> Iterator[CheckState]:
        checks = state.checks.items()
        return (c for i, c in checks if self.selection.includes(i, c.check.definition.tags))

    def among(self, names: Iterable[str], state: EngineState) -> list[str]:
        """Those of these tasks whose checks are selected."""
        checks = ((name, state.tasks[name].check) for name in names)
        return [name for name, c in checks if self.selection.includes(c.id, c.definition.tags)]

    def tasks(self, checks: Iterable[CheckState]) -> Iterator[TaskState]:
        """Those of theirs that are selected. Raises `RequestError`."""
        named = self.selection.cases
        for check in checks:
            yield from [task_of(check, case) for case in named] if named else check.tasks

    def picks(self, checks: Iterable[CheckState]) -> list[str]:
        """Those of their cases that it asks to have run."""
        cases = (task for task in self.tasks(checks) if not task.spec.collects)
        return [
            task.name for task in cases if self.rerun and self.rerun.picks(task, self.selection)
        ]

    def collections_to_renew(self, state: EngineState) -> list[str]:
        """Those that would not start by themselves, though their cases are in doubt."""
        roots = (check.root for check in self.checks(state) if check.root.spec.collects)
        return [root.name for root in roots if _is_stale(root) or _is_failing(root)]

    def take_collected(self, state: EngineState) -> list[CheckState]:
        """Those of `uncollected` whose cases are now known, or not worth waiting for."""

        def is_awaited(check: CheckState) -> bool:
            if self.rerun and check.check.definition.answers_of in self.uncollected:
                return True  # Its cases are known once its dataset has been asked and has answered.
            if self.rerun and _awaits_the_team(check):
                return True
            if not check.is_collecting or check.root.keeps_being_overtaken(self.since):
                return False
            return self.rerun is not None or not check.root.is_blocked

        checks = list(filter(None, map(state.checks.get, sorted(self.uncollected))))
        self.uncollected = {check.check.id for check in checks if is_awaited(check)}
        return [check for check in checks if check.check.id not in self.uncollected]

    def try_to_answer(self, publisher: StatusPublisher, state: EngineState) -> bool:
        if (given_up := self.given_up(publisher, state)) is None:
            return False
        self.finish(publisher.status(self.selection, given_up) if self.wants_status else None)
        return True

    def given_up(self, publisher: StatusPublisher, state: EngineState) -> set[str] | None:
        """The pending checks that it does not wait for. `None` while there is one that it does."""
        checks = state.checks
        if self.uncollected or (self.cancellation and not self.cancellation.is_over(state.tasks)):
            return None
        given_up = set()
        for check_id in publisher.pending if self.wait else ():
            check = checks[check_id]
            if not self._waits_for(check, checks):
                continue
            named = list(filter(None, map(check.cases.get, self.selection.cases)))
            pending = [task for task in named if task.is_pending]
            if named and not pending:
                continue
            above = publisher.pending.intersection(state.dependencies.above([check_id]))
            if above:
                is_futile = any(checks[i].keeps_being_overtaken(self.since) for i in above)
            else:
                awaited: Sequence[CheckState | TaskState] = pending or [check]
                is_futile = all(each.keeps_being_overtaken(self.since) for each in awaited)
            if not is_futile:
                return None
            given_up.add(check_id)
        return given_up

    def _waits_for(self, check: CheckState, checks: Mapping[str, CheckState]) -> bool:
        """A dataset's run lasts until its answers are judged, or a baseline would lack that."""
        follows = self.rerun and not check.is_metered
        source = checks.get(check.check.definition.answers_of or "") if follows else None
        asked = (each.check for each in (check, source) if each)
        return any(self.selection.includes(each.id, each.definition.tags) for each in asked)

    @contextmanager
    def failing_on_error(self) -> Iterator[None]:
        try:
            yield
        except RequestError as error:
            self.error = error
            self.finish(None)

    def finish(self, answer: Status | None) -> None:
        self.answer = answer
        self.refreshed.set()
        self.done.set()


def task_of(check: CheckState, case_id: str) -> TaskState:
    """Raises `RequestError`."""
    if task := check.cases.get(case_id):
        return task
    known = check.cases if check.root.spec.collects else None
    raise RequestError("unknown_case", unknown_case(check.check.id, case_id, known))


def _awaits_the_team(check: CheckState) -> bool:
    pays_once = check.root.spec.kind.traits.pays_once
    return pays_once and any(task.searching and task.outdated for task in check.cases.values())


def _is_stale(task: TaskState) -> bool:
    return task.state == "stale" and task.outdated is not None


def _is_failing(task: TaskState) -> bool:
    status = task.record.outcome.status if task.record else "passed"
    return status == "error" or (status == "failed" and task.traits.retries_failures)


def _has_result(task: TaskState) -> bool:
    return task.outdated is None and task.record is not None and is_result(task.record)
