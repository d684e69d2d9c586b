"""The daemon's runs in progress: how each is started, executed, cancelled and recorded.

It is a part of the loop. Only `_execute` runs beside that, and it only leaves messages.
"""

import dataclasses
import math
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Protocol

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.engine.cache_lookups import CacheLookups
from eb_daemon.engine.execution import clean_up
from eb_daemon.engine.gate import Gate
from eb_daemon.engine.live_report import LiveReport
from eb_daemon.engine.recorder import Due, Recorder
from eb_daemon.engine.runner import Run, Runner
from eb_daemon.engine.state import events
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.table import EngineState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.inputs.index import Changes
from eb_daemon.model.case import check_id_of
from eb_daemon.model.outcome import error_outcome
from eb_daemon.model.record import Record
from eb_daemon.model.trace import Trace
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.locks import KeyLock

log = structlog.get_logger()

_FEW_INPUTS = 200


class AsEvent(Protocol):
    def __call__(
        self, changes: Changes, *, has_ended: bool = False
    ) -> events.FilesChanged | None: ...


@dataclasses.dataclass
class Runs:
    state: EngineState
    runner: Runner
    results: ResultCache
    lookups: CacheLookups
    report: LiveReport
    apply: Callable[[events.Event | None], Awaitable[None]]
    as_event: AsEvent
    wake: Callable[[], None]
    ended: list[Run] = dataclasses.field(default_factory=list)
    """Those that wait for `conclude`."""
    recorder: Recorder = dataclasses.field(init=False)
    _scopes: dict[str, anyio.CancelScope] = dataclasses.field(default_factory=dict)
    _locks: dict[str, KeyLock] = dataclasses.field(default_factory=dict)
    """By their keys."""
    _gate: Gate = dataclasses.field(default_factory=Gate)

    def __post_init__(self) -> None:
        self.recorder = Recorder(self.runner)

    async def start(self, admitted: Sequence[Sequence[str]], group: TaskGroup) -> None:
        tasks = self.state.tasks
        jobs = [await self._unpaid([tasks[name] for name in names]) for names in admitted]
        if sum(map(len, jobs)) < sum(map(len, admitted)):
            self.wake()  # Their slots may be free.

        def prepare() -> tuple[list[list[Run]], events.FilesChanged | None]:
            changes = Changes()
            return [self._prepare(job, changes) for job in jobs if job], self.as_event(changes)

        # After a save this is a few `stat` calls, which cost less than a switch of threads.
        models = (job[0].model for job in jobs if job)
        size = sum(len(model.inputs) if model else math.inf for model in models)
        prepared, changed = prepare() if size <= _FEW_INPUTS else await run_sync(prepare)
        await self.apply(changed)
        for runs in prepared:
            scope = anyio.CancelScope()
            for run in runs:
                await self.apply(events.RunStarted(run.name))
                started = tasks[run.name].run
                assert started is not None
                run.cause, run.chain, self._scopes[run.name] = started.cause, started.chain, scope
            if runs[0].spec.traits.metered and runs[0].spec.shares_process:
                self._gate.guard(runs[0].job, lambda name, _: self.state.budget.begin(name))
            group.start_soon(self._execute, runs, scope)

    def cancel(self, name: str) -> None:
        """Cases that share its run, and have not ended, stay pending."""
        self._scopes[name].cancel()

    async def conclude(self, group: TaskGroup) -> list[Record]:
        """Those that have ended. Returns the records that they came to."""
        ended, self.ended, records = self.ended, [], []
        for job, runs in groupby(ended, key=lambda run: run.job):
            some = list(runs)
            concluded, changed = await run_sync(self._record_all, some)
            await self.apply(changed)
            for run, event in zip(some, concluded, strict=True):
                if run.ends_job and (lock := self._locks.pop(run.spec.lock_key or "", None)):
                    lock.release()
                await self.apply(event)
                self._gate.leave(job, run.name, ends_job=run.ends_job)
                del self._scopes[run.name]
                self.recorder.release(run)
                records += [event.report.record] if event.report else []
            if some[-1].ends_job:
                group.start_soon(run_sync, clean_up, job)
                self._log(some[-1], concluded[-1])
        return records

    def _log(self, run: Run, ended: events.RunEnded) -> None:
        if ended.report and len(run.job.cases) > 1:
            log.info("ran", check=run.spec.check.id, cases=len(run.job.cases))
        elif ended.report:
            outcome = ended.report.record.outcome
            log.info("ran", check=run.name, status=outcome.status, ms=outcome.duration_ms)

    async def _unpaid(self, tasks: list[TaskState]) -> list[TaskState]:
        """Those of one job that are still to be paid for, now that nobody else can pay for them."""
        if (key := tasks[0].spec.lock_key) is None:
            return tasks
        lock, unpaid = KeyLock(self.results.stores.cache, key), []
        hits: list[Record | None] = [None] * len(tasks)
        if is_ours := key not in self._locks and lock.try_to_take():
            hits = await run_sync(list, map(self.lookups.in_place_of_run, tasks))
        for task, hit in zip(tasks, hits, strict=True):
            if is_ours and hit is None:
                unpaid.append(task)
            else:
                await self.apply(events.RunAverted(task.name, hit, len(tasks)))
        if unpaid:
            self._locks[key] = lock
        else:
            lock.release()
        return unpaid

    def _prepare(self, tasks: Sequence[TaskState], changes: Changes) -> list[Run]:
        first, project = tasks[0], self.state.project
        is_shared = first.spec.shares_process
        has_folder = not (first.spec.collects or is_shared)
        output_dir = self.report.output_dir(project, first.check) if has_folder else None
        check = self.state.checks[first.check.id]
        narrowed = replace(first.check, answers=check.check.answers)
        job = self.runner.context.job(narrowed, project, output_dir, first.model)
        job.is_unasked = first.traits.may_write and any(
            task.requested_after is None and not task.follows_all for task in tasks
        )
        if is_shared or first.spec.collects:
            job.siblings = check.records_by_case
        if is_shared:
            job.runs_all_next = not (first.record or check.cases or self._may_be_held(check))
        due = [Due(task.spec, task.record, task.model, task.pending.paths) for task in tasks]
        return self.recorder.prepare(job, due, changes)

    def _may_be_held(self, check: CheckState) -> bool:
        """Whether its cases may have to wait to be asked, or turn out to have results."""
        is_held = check.check.definition.manual or check.common.side_effects.fixer
        return bool(is_held) or check.check.id in map(check_id_of, self.state.orphans)

    async def _execute(self, runs: list[Run], scope: anyio.CancelScope) -> None:
        def end(run: Run) -> None:
            self.ended.append(run)
            self.wake()

        with scope:
            await self.runner.execute(runs, end)

    def _record_all(
        self, runs: list[Run]
    ) -> tuple[list[events.RunEnded], events.FilesChanged | None]:
        changes = Changes()
        ended = [self._record(run, changes) for run in runs]
        has_ended = any(
            each.report and run.calls_servers for run, each in zip(runs, ended, strict=True)
        )
        return ended, self.as_event(changes, has_ended=has_ended)

    def _record(self, run: Run, changes: Changes) -> events.RunEnded:
        task = self.state.running(name := run.name)
        if run.result is None or run.result[1].was_refused:
            return events.RunEnded(name, None, self.recorder.discard(run, changes))
        record = partial(self.recorder.record, run, task.retry, changes, task.pending.paths)
        try:
            report = record()
        except Exception as error:  # One check's fault must not take the daemon down.
            log.exception("recording crashed", check=name)
            failure = error_outcome(f"Could not tell what the check read: {error!r}")
            run.result = replace(failure, started=run.result[0].started), Trace()
            report = record()
        if report.record.outcome.status == "error" and task.record and task.record.outcome.price:
            priced = replace(report.record.outcome, earlier_usage=task.record.outcome.price)
            report = dataclasses.replace(report, record=replace(report.record, outcome=priced))
        outcomes = (each.outcome for each in (report.record, task.record) if each)
        has_files = not run.spec.shares_process or any(
            each.stdout or each.stderr for each in outcomes
        )
        if has_files and not run.spec.collects:
            self.report.write_outcome(run.job.project, run.spec.check, report.record.outcome)
        try:
            stored = self.results.add(run.spec, report.record, task.record, run.has_artifacts)
            report = dataclasses.replace(report, record=stored)
        except Exception:  # The verdict matters more than its copy.
            log.exception("caching crashed", check=name)
        return events.RunEnded(name, report)
