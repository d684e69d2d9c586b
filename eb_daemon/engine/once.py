"""Runs each case of the given checks once, with no watcher and no socket: `eb run`."""

import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from msgspec.structs import replace

from eb_daemon import usage
from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.engine.execution import (
    ExecutionContext,
    clean_up,
    empty_folder,
    execute,
    new_scratch,
)
from eb_daemon.engine.gate import Decide
from eb_daemon.engine.once_order import BatchOrder
from eb_daemon.engine.state.precautions import MAX_FAILURES, Admission, brake, is_failure
from eb_daemon.engine.state.queue import Queue, QueueItem, limits_of, urgency
from eb_daemon.execution.executor import open_executor
from eb_daemon.fs import globs
from eb_daemon.fs.listing import list_folder
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Traits
from eb_daemon.model.answers import Answers
from eb_daemon.model.case import Case, check_id_of, unknown_case
from eb_daemon.model.case_query import CaseQuery
from eb_daemon.model.cause import Cause
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict, Outcome, error_outcome, with_example
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.tally import Tally
from eb_daemon.reports.files import stems
from eb_daemon.reports.names import case_stem

if TYPE_CHECKING:
    from eb_daemon.engine.once_cached import CachedBatch

Finish = Callable[[Check, Outcome, bool], None]
"""Also told whether the outcome is a stored one."""
_REQUESTED = Cause("requested")


class Listener(Protocol):
    def start(self, check: Check) -> None:
        """A run begins: of the check, of its collection or of a case."""

    def finish_case(self, case: Check, outcome: Outcome, cached: bool, tally: Tally) -> None: ...

    def finish(self, check: Check, outcome: Outcome, cached: bool) -> None: ...

    def note(self, problems: list[Problem]) -> None: ...


async def run_once(
    project: Project,
    checks: Sequence[Check],
    listener: Listener,
    *,
    checks_dir: Path,
    cached: bool,
    only: Mapping[str, Collection[str]],
) -> None:
    """With `cached`, a result that still holds when its turn comes is reported without a run.

    Of the checks in `only`, just those cases are run.
    """
    shared = {c.id for c in checks if _is_stored(c, project)}
    checks_dir.mkdir(parents=True, exist_ok=True)
    async with open_context(traced=cached) as context, anyio.create_task_group() as group:
        cache = None
        if cached or shared:
            from eb_daemon.engine.once_cached import CachedBatch

            cache = await anyio.to_thread.run_sync(CachedBatch, project, context, cached)
        place = _Place(project, context, cache, {c.id for c in checks} if cached else shared)
        _Scheduler(place, checks, only, checks_dir, listener, group).start_some()
    if cache:
        await cache.stores.upkeep()
        listener.note(cache.stores.problems)


async def collect_once(project: Project, check: Check) -> Sequence[Case]:
    """Under `of`, the cases are of the answers that are stored. Nothing is paid for."""
    async with open_context(traced=False) as context:
        place = _Place(project, context)
        for source in (each for each in project.checks if each.id == check.definition.answers_of):
            from eb_daemon.engine.once_cached import CachedBatch

            cache, rows = CachedBatch(project, context, False), await place.collect(source)
            stored = [(row, await cache.look_up(source.narrowed(row))) for row in rows]
            check = replace(check, answers=Answers((row, each) for row, each in stored if each))
        return await place.collect(check)


@asynccontextmanager
async def open_context(*, traced: bool) -> AsyncIterator[ExecutionContext]:
    with new_scratch() as scratch:
        async with (
            open_executor() as executor,
            open_rule_pool(executor.launcher) as rule_pool,
            executor.hosting(),
        ):
            environment = dict(os.environ)
            yield ExecutionContext(
                executor, rule_pool, environment, lambda: Path(scratch), traced, None
            )


@dataclass(frozen=True)
class _Place:
    """Where and how tasks are run."""

    project: Project
    context: ExecutionContext
    cache: "CachedBatch | None" = None
    through_cache: Collection[str] = ()
    collected: dict[str, Collection[Case]] = field(default_factory=dict)
    """By check."""

    async def run(
        self, tasks: Sequence[Check], output_dir: Path | None, finish: Finish, decide: Decide
    ) -> None:
        first = tasks[0]
        if self.cache and first.id in self.through_cache:
            siblings = self.collected.get(first.id, ())
            return await self.cache.run(tasks, siblings, output_dir, finish, decide)
        job = self.context.job(first, self.project, output_dir, None)
        job.cases = [task.case for task in tasks if task.case]
        job.siblings = dict.fromkeys(self.collected.get(first.id, ()))
        if _collects(first):
            job.matches = await anyio.to_thread.run_sync(self._matches, first)
        await execute(job, lambda task, outcome, _: finish(task, outcome, False))
        return clean_up(job)

    async def collect(self, check: Check) -> Sequence[Case]:
        found: list[Case] = []

        def finish(check: Check, outcome: Outcome, cached: bool) -> None:
            found.extend(outcome.collected or ())

        await self.run([check], None, finish, lambda *_: True)
        return found

    def _matches(self, check: Check) -> dict[str, Collection[str]]:
        """As the index would have them."""
        ignore = Ignore.of(self.project)

        def entries(folder: str) -> Mapping[str, str]:
            return {} if os.path.realpath(folder) == ignore.results else list_folder(folder)

        patterns = kind_of(check).listed(check)
        return {each: globs.expand(ignore.root, each, entries) for each in patterns}


@dataclass
class _Cases:
    """Those of one check."""

    check: Check
    started: float
    tally: Tally = field(default_factory=Tally)
    used: dict[str, Any] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    last: Outcome | None = None
    has_run: bool = False
    failures: int = 0
    """In a row."""
    fault: str | None = None
    """The reason of the last."""
    collected: Collection[Case] = ()


class _Scheduler:
    def __init__(
        self,
        place: _Place,
        checks: Sequence[Check],
        only: Mapping[str, Collection[str]],
        checks_dir: Path,
        listener: Listener,
        group: TaskGroup,
    ) -> None:
        self._place, self._only, self._listener, self._group = place, only, listener, group
        self._checks_dir, self._stems = checks_dir, stems(check.id for check in checks)
        self._tasks = {check.id: check for check in checks}
        self._positions = {check.id: position for position, check in enumerate(checks)}
        self._records = place.cache.records if place.cache else {}
        self._order = BatchOrder(checks, self._records)
        self._limits = limits_of(place.project.config)
        # One at a time means just that, whatever the kind, and in the order of the checks.
        self._is_serial = self._limits["scripts"] == self._limits["judges"] == 1
        self._queue = Queue(takes_turns=not self._is_serial)
        self._cases: dict[str, _Cases] = {}
        sources = {check.definition.answers_of for check in checks}
        self._answers: dict[str | None, dict[Case, Outcome | None]] = {i: {} for i in sources if i}
        """Those of each dataset that another check judges."""

    def start_some(self) -> None:
        for check in map(self._tasks.__getitem__, self._order.ready()):
            if (rows := self._answers.get(check.definition.answers_of)) is not None:
                known = ((case, outcome) for case, outcome in rows.items() if outcome)
                check = replace(check, answers=Answers(known))
            self._put(check, kind_of(check).collecting(check) or kind_of(check).traits)
        for names in self._queue.take(self._limits, time.time()):
            self._group.start_soon(self._take_turn, [self._tasks[name] for name in names])

    def _put(self, task: Check, traits: Traits) -> None:
        self._tasks[name := task.name] = task
        last = self._records.get(name) if task.case else None
        rank = self._positions[task.id], *urgency(last.outcome if last else None)
        pool = "scripts" if self._is_serial else traits.pool
        self._queue.put(QueueItem(rank, name, pool, per_run=traits.cases_per_run))

    async def _take_turn(self, tasks: list[Check]) -> None:
        cache, due = self._place.cache, []
        for task in tasks:
            if task.id in self._only and kind_of(task).case_store:
                await self._judge_only(task, self._only[task.id])
            elif cache and self._may_reuse(task, cache) and (stored := await cache.look_up(task)):
                self._finish(task, stored, True)
            elif task.case and self._cases[task.id].failures >= MAX_FAILURES:
                self._give_up(task)
            else:
                due.append(task)
        if due:
            self._listener.start(due[0])
            await self._place.run(due, self._output_dir(due[0]), self._finish, self._may_begin)
        for task in due:
            cases = self._cases.get(task.id)
            if task.case and cases and task.case.id in cases.tally.unsettled["queued"]:
                self._give_up(task)
        for task in tasks:
            self._queue.release(task.name)
        self.start_some()

    def _may_reuse(self, task: Check, cache: "CachedBatch") -> bool:
        """A case of a dataset or a rubric is paid for again only if it is asked for by name."""
        if task.case and kind_of(task).traits.pays_once and task.id not in self._only:
            return True
        return cache.reuses

    def _may_begin(self, name: str, under_way: int) -> Admission:
        return brake(self._cases[check_id_of(name)].failures, under_way)

    def _give_up(self, task: Check) -> None:
        is_judge = kind_of(task).traits.pool == "judges"
        who = "the agent had failed" if is_judge else "there had been an error"
        why = f"It was not run: {who} {MAX_FAILURES} times in a row."
        cases = self._cases[task.id]
        why += "" if is_judge else f" The last: {cases.fault}"
        assert task.case is not None
        self._count(task, task.case, replace(error_outcome(why), started=time.time()), False)

    async def _judge_only(self, check: Check, chosen: Collection[str]) -> None:
        """Past the cache, which must not take the verdict on a few cases for the check's."""
        self._listener.start(check)
        place, cases = self._place, _Cases(check, time.time(), has_run=True)
        query = CaseQuery(ids=frozenset(chosen), limit=len(chosen))
        try:
            for case in (await place.context.find_cases(check, place.project, query)).cases:
                cases.last = _outcome_of(case)
                cases.tally.put(case.id, "current", cases.last, _REQUESTED)
            unknown = [case_id for case_id in chosen if case_id not in cases.tally.verdicts]
            fault = unknown_case(check.id, unknown[0], ()) if unknown else None
        except RequestError as error:
            fault = error.message
        outcome = replace(error_outcome(fault), started=cases.started) if fault else _sum_of(cases)
        self._finish_check(check, outcome, False)

    def _output_dir(self, task: Check) -> Path | None:
        if _collects(task) or kind_of(task).traits.cases_per_run > 1:
            return None
        folder = self._checks_dir / self._stems[task.id]
        with suppress(OSError):  # `execute` meets the same error, and reports it.
            if task.case:
                parent, folder = folder, folder / case_stem(task.case.id)
                parent.mkdir(exist_ok=True)
            empty_folder(folder)
        return folder

    def _finish(self, task: Check, outcome: Outcome, cached: bool) -> None:
        if task.case:
            self._finish_case(task, task.case, outcome, cached)
        elif _collects(task):
            self._expand(task, outcome, cached)
        else:
            self._finish_check(task, outcome, cached)

    def _expand(self, check: Check, collection: Outcome, cached: bool) -> None:
        found = {case.id: case for case in collection.collected or ()}
        if kind_of(check).traits.cases_per_run > 1:
            self._place.collected[check.id] = found.values()
        if self._place.cache and collection.status != "error":
            self._place.cache.keep_only(check, found)
        chosen = self._only.get(check.id, found)
        if unknown := [case_id for case_id in chosen if case_id not in found]:
            failure = error_outcome(unknown_case(check.id, unknown[0], found))
            collection, chosen, cached = replace(failure, started=time.time()), (), False
        cases = self._cases[check.id] = _Cases(check, time.time() if cached else collection.started)
        cases.warnings, cases.collected = dict.fromkeys(collection.warnings), found.values()
        if check.id in self._answers:
            self._answers[check.id] = dict.fromkeys(found.values())
        for case_id in chosen:
            cases.tally.put(case_id, "queued", None, _REQUESTED)
            self._put(check.narrowed(found[case_id]), kind_of(check).traits)
        if not chosen:
            self._finish_check(check, replace(collection, counts=cases.tally.counts), cached)

    def _finish_case(self, task: Check, case: Case, outcome: Outcome, cached: bool) -> None:
        cases, traits = self._cases[task.id], kind_of(task).traits
        if traits.metered and not cached:
            has_failed = is_failure(outcome, is_call=traits.cases_per_run > 1)
            cases.failures, cases.fault = cases.failures + 1 if has_failed else 0, outcome.reason
            cases.used = usage.total([cases.used, outcome.details])
        self._count(task, case, outcome, cached)

    def _count(self, task: Check, case: Case, outcome: Outcome, cached: bool) -> None:
        cases = self._cases[task.id]
        if task.id in self._answers:
            self._answers[task.id][case] = outcome
        outcome = with_example(outcome, case)
        cases.tally.put(case.id, "current", outcome, _REQUESTED)
        cases.warnings |= dict.fromkeys(outcome.warnings)
        cases.last, cases.has_run = outcome, cases.has_run or not cached
        self._listener.finish_case(task, outcome, cached, cases.tally)
        if cases.tally.state == "current":
            self._finish_check(cases.check, _sum_of(cases), not cases.has_run)

    def _finish_check(self, check: Check, outcome: Outcome, cached: bool) -> None:
        self._cases.pop(check.id, None)
        self._listener.finish(check, outcome, cached)
        self._order.done(check.id)


def _is_stored(check: Check, project: Project) -> bool:
    kind = kind_of(check)
    return kind.traits.pays_once or kind.shared_settings(check, project) is not None


def _collects(task: Check) -> bool:
    return task.case is None and kind_of(task).collecting(task) is not None


def _outcome_of(case: CaseVerdict) -> Outcome:
    return Outcome(
        status="passed" if case.status in (None, "skipped") else case.status,
        skipped=case.status == "skipped",
        reason=case.reason,
        locations=case.locations,
    )


def _sum_of(cases: _Cases) -> Outcome:
    """If any case has run, the time and the cost are those of this run alone."""
    tally, mark = cases.tally, kind_of(cases.check).pass_mark(cases.check)
    outcome = tally.outcome(mark.rate, allow_empty=mark.allow_empty)
    assert outcome is not None and cases.last is not None
    outcome = replace(
        outcome,
        counts=tally.counts,
        cases=tuple(tally.verdicts.values()),
        warnings=tuple(cases.warnings),
        details=cases.used if cases.has_run else outcome.details,
        started=cases.started,
        duration_ms=round((time.time() - cases.started) * 1000),
        origin="run" if cases.has_run else cases.last.origin,
    )
    judged = ((case, tally.verdicts.get(case.id)) for case in cases.collected)
    return kind_of(cases.check).conclude(cases.check, outcome, judged)
