"""The daemon's loop: it turns what happens into events for `state.py`, and carries out the effects.

One task owns all check state. Everyone else leaves it a message and waits. Each step takes all the
messages there are, and goes one way through them:

    record ended runs -> refresh from the disk -> look up -> take requests -> start runs -> answer

Blocking work happens in a worker thread while this task waits, so nothing is ever shared.
"""

import dataclasses
import math
import time
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import assert_never

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon import paths
from eb_daemon.engine.cache_lookups import CacheLookups
from eb_daemon.engine.calibrator import Calibrator
from eb_daemon.engine.execution import ExecutionContext
from eb_daemon.engine.ledger import load_ledger, save_ledger
from eb_daemon.engine.live_report import LiveReport, Results
from eb_daemon.engine.publisher import Selection, StatusPublisher
from eb_daemon.engine.requests import Cancellation, Request, Rerun
from eb_daemon.engine.runner import Runner
from eb_daemon.engine.runs import Runs
from eb_daemon.engine.state import events
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.machine import apply, needs_git
from eb_daemon.engine.state.spec import TaskSpec, spec_of
from eb_daemon.engine.state.table import EngineState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.engine.watch_list import WatchList
from eb_daemon.engine.write_behind import WriteBehind
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.case import check_id_of
from eb_daemon.model.cause import State
from eb_daemon.model.config import Config
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.project.loader import Loader
from eb_daemon.protocol.events import Event
from eb_daemon.protocol.responses import OtherResult, Status
from eb_daemon.results.explain import OtherResults
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.checkout import CheckoutStore
from eb_daemon.results.stores.sqlite import SqliteCache
from eb_daemon.results.stores.stores import Stores

log = structlog.get_logger()

_MAX_DIRTY_PATHS = 2000


class Engine:
    def __init__(self, root: Path, context: ExecutionContext) -> None:
        self.context = context
        self.publisher = StatusPublisher()
        self._state = EngineState(Project(root, Config()))
        self.index = InputIndex(Ignore.of(self.project), context.environment)
        self._runner = Runner(context, self.index)
        self._loader = Loader(root, DEFINITIONS, environment=context.environment)
        self._live_report = LiveReport(root)
        self._cache = SqliteCache(root / paths.STATE, root)
        self.storage = WriteBehind(
            root / paths.STATE,
            self._cache,
            self._live_report,
            self._current_results,
            partial(self.report, "storage"),
        )
        self._checkout = CheckoutStore(self._cache, self.storage.earlier.append)
        stores = Stores(Config().cache, context.environment)
        self._results = ResultCache(self.index, stores, self._checkout)
        self._lookups = CacheLookups(
            self._results,
            self._state.tasks,
            context.environment,
            self._adopt,
            partial(self.mark_dirty, ()),
            partial(self.report, "stores"),
        )
        self.watch_list = WatchList(self._loader, self.index)
        self._runs = Runs(
            self._state,
            self._runner,
            self._results,
            self._lookups,
            self._live_report,
            self._apply,
            self._as_event,
            partial(self.mark_dirty, ()),
        )
        self.calibrator = Calibrator(self._state, self._runner, partial(self.mark_dirty, ()))
        self._group: TaskGroup
        self._waiting: list[Request] = []
        # The mailbox.
        self._dirty: set[str] | None = None
        self._requests: list[Request] = []
        self._to_forget: set[str] = set()
        self._mail = anyio.Event()

    @property
    def project(self) -> Project:
        return self._state.project

    @property
    def checks(self) -> dict[str, CheckState]:
        return self._state.checks

    @property
    def state(self) -> EngineState:
        """Only to be read."""
        return self._state

    def mark_dirty(self, paths: Iterable[str] | None) -> None:
        """These paths, or with `None` any, may have changed."""
        if paths is not None and self._dirty is not None:
            self._dirty.update(paths)
        if paths is None or len(self._dirty or ()) > _MAX_DIRTY_PATHS:
            self._dirty = None
        self._mail.set()

    async def sync(self) -> None:
        """Return once every write that finished before the call has been taken into account."""
        await self._ask(Request(wants_status=False), None)

    async def status(
        self,
        selection: Selection,
        wait: bool = False,
        timeout: float | None = None,
        rerun: Rerun | None = None,
    ) -> Status:
        if rerun and (rerun.stale or self.pays_once(selection)):
            await self.collect(selection, timeout, asks_team=True)
        request = Request(selection, wait, rerun, needs_cases=rerun is not None)
        await self._ask(request, timeout)
        answer = request.answer or self.publisher.status(request.selection)
        if wait and request.answer:
            await self.storage.flush()  # The caller may go on to read the live report.
        return answer

    async def collect(
        self, selection: Selection, timeout: float | None = None, *, asks_team: bool = False
    ) -> None:
        """As `sync`, and then until these checks' cases are known.

        With `asks_team`, also until the team's store has been asked about each that is stale.
        """
        await self._ask(Request(selection, wants_status=False, needs_cases=True), timeout)
        if asks_team:
            await self._lookups.catch_up()

    def pays_once(self, selection: Selection) -> bool:
        """Whether that is so of any of these checks."""
        selected = Request(selection).checks(self._state)
        return any(check.root.spec.kind.traits.pays_once for check in selected)

    async def forget(self, check_ids: Collection[str] | None) -> None:
        """Drop this checkout's results of these checks, or with `None` of all."""
        await self.sync()
        names = [*self._state.tasks, *self._state.orphans]
        ids = set(map(check_id_of, names) if check_ids is None else check_ids)
        self._to_forget.update(ids, (name for name in names if check_id_of(name) in ids))
        await self.sync()
        await self.storage.flush()

    async def other_results(self, task: TaskState) -> tuple[OtherResult | None, OtherResult | None]:
        """The nearest result and the last pass, where they have something to explain."""
        others = OtherResults(
            task.spec, task.record, bool(task.outdated), self.index, self.context.environment
        )
        if not others.are_wanted:
            return None, None
        await self.storage.flush()
        stores, own = self._results.stores, self._results.own_entries
        return await run_sync(others.compare, self._cache, stores, own, abandon_on_cancel=True)

    async def cancel(self, selection: Selection, batch_name: str | None) -> list[str]:
        """Returns the checks that were cancelled, once their processes are gone."""
        cancellation = Cancellation(batch_name)
        request = Request(selection, cancellation=cancellation, wants_status=False)
        await self._ask(request, None)
        return list(dict.fromkeys(map(check_id_of, cancellation.cancelled)))

    def progress_of(self, check_id: str) -> tuple[int, State] | None:
        check = self.checks.get(check_id)
        return (check.newest.last_run, check.state) if check else None

    def publish(self, event: Event) -> None:
        self.publisher.publish(event)

    def report(self, topic: str, problems: list[Problem]) -> None:
        seq = self.publisher.seq
        self.publisher.report(topic, problems)
        if self.publisher.seq != seq:
            self._mail.set()

    def save_everything(self) -> None:
        self.storage.restore({n: t.record for n, t in self._state.tasks.items() if t.record})
        save_ledger(self.project.root, self._state.ledger)

    async def next_change(self) -> None:
        await self.publisher.next_event()

    async def serve(self) -> None:
        self._state.orphans = await run_sync(self.storage.load)
        self._state.ledger = load_ledger(self.project.root)
        await run_sync(self._checkout.open)
        try:
            async with self.context.executor.hosting(), anyio.create_task_group() as self._group:
                self._group.start_soon(self._lookups.sync.serve)
                self._group.start_soon(self.storage.serve)
                while True:
                    await self._step()
                    await self._wait_for_mail()
        finally:
            await self.storage.flush()

    async def _ask(self, request: Request, timeout: float | None) -> None:
        deadline = anyio.current_time() + (math.inf if timeout is None else timeout)
        self._requests.append(request)
        self.mark_dirty(None)
        try:
            await request.refreshed.wait()  # However short the timeout, no answer skips that.
            with anyio.CancelScope(deadline=deadline):
                await request.done.wait()
        finally:
            request.done.set()
        if request.error:
            raise request.error

    async def _wait_for_mail(self) -> None:
        timers = [*self._state.timers.values(), self.watch_list.due or math.inf, self._lookups.due]
        timers.append(self.calibrator.due)
        # These are wall-clock times, which go on while the machine sleeps. The loop's do not.
        with anyio.move_on_after(min(min(timers) - time.time(), 60)):
            await self._mail.wait()
        self._mail = anyio.Event()

    async def _step(self) -> None:
        for record in await self._runs.conclude(self._group):
            if record.side_effects.servers:  # Or a kill in the next moment would cost them.
                self._group.start_soon(self.storage.flush)
            # It may have written a check file, which is the loader's to find.
            self.mark_dirty(record.raced_paths.union(record.written))

        dirty, self._dirty = self._dirty, set()
        requests, self._requests = self._requests, []
        forgotten, self._to_forget = self._to_forget, set()
        if dirty is None or dirty:
            await self._refresh(dirty)
        if forgotten:
            await self._apply(events.Forgotten(forgotten))
        for event in await self._lookups.step(is_idle=not self._runner.runs):
            await self._apply(event)
        if self._runner.generated.has_news:
            await self._apply(await run_sync(self._follow_generated))
        await self._apply(events.Tick())
        for request in requests:
            await self._take(request)
        for request in self._waiting:
            if request.uncollected:
                await self._apply_to_collected(request)
        if self._state.dirty:
            await self._apply(events.Tick())
        await self._apply(events.Schedule())
        if self._state.dirty:
            await self._apply(events.Tick())

        self.publisher.announce_if_settled()
        for request in requests:
            request.refreshed.set()
        self._answer()
        await self._calibrate()
        await self.watch_list.update(busy=bool(self.publisher.pending))

    async def _calibrate(self) -> None:
        calibrated = await self.calibrator.step(self._group, changes := Changes())
        await self._apply(calibrated)
        if changes.by_owner:
            await self._apply(await run_sync(self._as_event, changes))
        if self._state.dirty:
            self._mail.set()

    def _answer(self) -> None:
        publisher, state = self.publisher, self._state
        if self.index.owes_sweep:  # It is made after a burst of runs, and before any answer.
            answers = (request.given_up(publisher, state) for request in self._waiting)
            if not self._runner.runs or any(answer is not None for answer in answers):
                self.mark_dirty(None)
            return
        self._waiting = [
            request
            for request in self._waiting
            if (request.rerun and request.uncollected)  # Even if its client no longer waits.
            or not (request.done.is_set() or request.try_to_answer(publisher, state))
        ]

    async def _apply(self, event: events.Event | None) -> None:
        if isinstance(event, events.FilesChanged):
            self.calibrator.note_changes(event)
        for effect in apply(self._state, event, time.time()) if event else ():
            match effect:
                case events.Track():
                    await self._apply(await run_sync(self._track, effect))
                case events.LookUp(name):
                    if task := self._state.tasks.get(name):
                        await self._apply(self._look_up(task))
                        self._lookups.mark_dirty(name)
                case events.Start(runs):
                    self.calibrator.give_way()
                    await self._runs.start(runs, self._group)
                case events.Cancel(name):
                    self._runs.cancel(name)
                case events.Store(name, record):
                    self.storage.store(name, record)
                    if record is None:
                        self._results.forget(name)
                case events.Drop(name):
                    self._lookups.mark_dirty(name)
                    self._runner.drop(name)
                    self._live_report.drop(name)
                case events.AddHistory(check_id, entry):
                    self.storage.add_history(check_id, entry)
                case events.SaveLedger():
                    save_ledger(self.project.root, self._state.ledger)
                case events.ShowVerdict(verdict, warnings):
                    self.publisher.report(f"check {verdict.check_id}", warnings)
                    self.publisher.show(verdict)
                    self.calibrator.note_verdict(verdict.check_id)
                    self.storage.mark_dirty()
                case events.ShowRemoved(check_id):
                    self.publisher.report(f"check {check_id}", [])
                    self.publisher.remove(check_id)
                    self.calibrator.forget(check_id)
                    self.context.executor.release(check_id)
                case events.ShowCases(check_id, changed, removed):
                    self.publisher.show_cases(check_id, changed, removed)
                case events.ShowProblems(problems):
                    self.publisher.report("project", problems)
                case _:
                    assert_never(effect)

    def _look_up(self, task: TaskState) -> events.LookedUp:
        record, cause = self._runner.look_up(task.spec, task.record, time.time())
        self._runner.generated.note(task.name, record)
        is_due = not cause or self._runner.is_due(task.spec, record)
        return events.LookedUp(task.name, record, cause, self._runner.moves(record), is_due)

    def _as_event(self, changes: Changes, *, has_ended: bool = False) -> events.FilesChanged | None:
        """Blocks: a run in progress is asked what it has written through its tracer's file."""
        self._lookups.note_changes(changes)
        if not (changes.by_owner or changes.outputs or changes.moved or has_ended):
            return None
        tracked: Collection[str] = ()
        if needs_git(self._state, changes.by_owner):
            tracked = self.index.tracked_by_git(set[str]().union(*changes.by_owner.values()))
        writers = self._runner.writers()
        tasks = filter(None, map(self._state.tasks.get, changes.by_owner))
        follow_all = {task.name for task in tasks if task.follows_all}
        reached = self._runner.callers.sort(changes, writers, follow_all)
        for name, undone in self._runner.generated.sort(changes, writers).items():
            reached.passive[name] = undone.union(reached.passive.get(name, ()))
        return events.FilesChanged(
            reached.active, writers, changes.outputs, tracked, changes.moved, reached.passive
        )

    def _follow_generated(self) -> events.FilesChanged:
        undone = self._runner.generated.follow(changes := Changes())
        event = self._as_event(changes) or events.FilesChanged({})
        return dataclasses.replace(event, passive={**undone, **event.passive})

    async def _refresh(self, dirty: Collection[str] | None) -> None:
        def refresh() -> tuple[events.FilesChanged | None, Project]:
            self.index.refresh(dirty, changes := Changes())
            return self._as_event(changes), self._loader.load(dirty)

        if dirty is None:
            self._lookups.poll()
        changed, project = await run_sync(refresh)
        await self._apply(changed)
        if project is not self.project:
            self.publisher.threshold = project.config.core.pass_threshold
            self._live_report.name_files(project)
            self._lookups.configure(project)
            calling = [i for i, run in self._runner.runs.items() if run.calls_servers]
            await self._apply(events.ProjectLoaded(project, list(self._specs(project)), calling))
            self.storage.mark_dirty()

    def _specs(self, project: Project) -> Iterable[TaskSpec]:
        same_config = project.config == self.project.config
        for check in project.checks:
            known = self.checks.get(check.id)
            if known and known.check.definition is check.definition and same_config:
                yield known.root.spec
            else:
                self.calibrator.forget(check.id)
                yield spec_of(check, project, self.context.environment)

    def _track(self, effect: events.Track) -> events.FilesChanged | None:
        self.index.configure(Ignore.of(self.project), effect.outputs, changes := Changes())
        self.index.track_all({i: r.inputs if r else () for i, r in effect.records.items()})
        return self._as_event(changes)

    async def _take(self, request: Request) -> None:
        state, request.since = self._state, self._state.runs_started
        with request.failing_on_error():
            self.publisher.require(request.selection.ids)
            if request.needs_cases:
                request.uncollected = {check.check.id for check in request.checks(state)}
            if request.rerun and (collections := request.collections_to_renew(state)):
                await self._apply(events.RunRequested(collections))
            if request.cancellation:
                await self._cancel(request, request.cancellation)
            if request.wait:
                await self._apply(events.Awaited(request.among(state.timers, state)))
            self._waiting.append(request)

    async def _apply_to_collected(self, request: Request) -> None:
        while (checks := request.take_collected(self._state)) and request.rerun:
            with request.failing_on_error():
                await self._apply(events.RunRequested(request.picks(checks), request.rerun.batch))
            if request.uncollected:  # They may have to wait for what was asked for just now.
                await self._apply(events.Tick())

    async def _cancel(self, request: Request, cancellation: Cancellation) -> None:
        checks, batch_name = list(request.checks(self._state)), cancellation.batch_name
        names = [task.name for task in request.tasks(checks)]
        await self._apply(events.CancelRequested(names, batch_name, cancellation.cancelled))
        for other in self._waiting:
            if other.rerun and batch_name in (None, other.rerun.batch.name):
                other.uncollected.difference_update(names)

    def _adopt(self, task: TaskState, record: Record) -> Record:
        outcomes = (each.outcome for each in (record, task.record) if each)
        if task.spec.shares_process and not any(each.stdout or each.stderr for each in outcomes):
            return record  # It has no files.
        outcome = self._live_report.adopt(self.project, task.check, record.outcome)
        return replace(record, outcome=outcome)

    def _current_results(self) -> tuple[Project, Results]:
        """As of the last `Tick`: a step may be under way."""
        shown = filter(None, (self.publisher.verdict(check.id) for check in self.project.checks))
        checks = (self.checks.get(each.check_id) for each in shown if each.state == "current")
        outcomes = ((check.check, check.outcome_with_cases) for check in checks if check)
        return self.project, [(check, outcome) for check, outcome in outcomes if outcome]
