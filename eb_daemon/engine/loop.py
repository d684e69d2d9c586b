"""The daemon's loop: it turns what happens into events for `state.py`, and carries out the effects.

One task owns all check state. Everyone else leaves it a message and waits. Each step takes all the
messages there are, and goes one way through them:

    record ended runs -> refresh from the disk -> look up -> take requests -> start runs -> answer

Blocking work happens in a worker thread while this task waits, so nothing is ever shared.
"""

import dataclasses
import math
import time
from collections.abc import Collection, Iterable, Sequence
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
from eb_daemon.engine.execution import ExecutionContext, clean_up
from eb_daemon.engine.ledger import load_ledger, save_ledger
from eb_daemon.engine.live_report import LiveReport, Results
from eb_daemon.engine.publisher import Selection, StatusPublisher
from eb_daemon.engine.requests import Cancellation, Request, Rerun
from eb_daemon.engine.runner import Run, Runner, spec_of
from eb_daemon.engine.state import events
from eb_daemon.engine.state.case import CheckState
from eb_daemon.engine.state.machine import EngineState, apply, needs_git
from eb_daemon.engine.watch_list import WatchList
from eb_daemon.engine.write_behind import WriteBehind
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.case import check_id_of
from eb_daemon.model.config import Config
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import error_outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.trace import Trace
from eb_daemon.model.verdict import State
from eb_daemon.project.loader import Loader
from eb_daemon.protocol.events import Event
from eb_daemon.protocol.responses import OtherResult, Status
from eb_daemon.results.explain import OtherResults
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.checkout import CheckoutStore
from eb_daemon.results.stores.locks import KeyLock
from eb_daemon.results.stores.sqlite import SqliteCache
from eb_daemon.results.stores.stores import Stores

log = structlog.get_logger()

_MAX_DIRTY_PATHS = 2000
_FEW_INPUTS = 200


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
            self.checks,
            context.environment,
            self._adopt,
            partial(self.mark_dirty, ()),
            partial(self.report, "stores"),
        )
        self.watch_list = WatchList(self._loader, self.index)
        self._tasks: TaskGroup
        self._scopes: dict[str, anyio.CancelScope] = {}
        self._locks: dict[str, KeyLock] = {}
        self._waiting: list[Request] = []
        # The mailbox.
        self._dirty: set[str] | None = None
        self._requests: list[Request] = []
        self._ended: list[Run] = []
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
        checks: Collection[str] = (),
        tags: Collection[str] = (),
        wait: bool = False,
        timeout: float | None = None,
        rerun: Rerun | None = None,
    ) -> Status:
        if rerun and rerun.stale:
            await self.await_stores()
        request = Request(Selection(frozenset(checks), frozenset(tags)), wait, rerun)
        await self._ask(request, timeout)
        if isinstance(request.answer, RequestError):
            raise request.answer
        answer = request.answer or self.publisher.status(request.selection)
        if wait and request.answer:
            await self.storage.flush()  # The caller may go on to read the live report.
        return answer

    async def await_stores(self) -> None:
        """As `sync`, and then until the team's store has been asked about each stale judge."""
        await self.sync()
        await self._lookups.catch_up()

    async def forget(self, check_ids: Collection[str] | None) -> None:
        """Drop this checkout's results of these checks, or with `None` of all."""
        await self.sync()
        names = [*self.checks, *self._state.orphans]
        ids = set(map(check_id_of, names) if check_ids is None else check_ids)
        self._to_forget.update(ids, (name for name in names if check_id_of(name) in ids))
        await self.sync()
        await self.storage.flush()

    async def other_results(
        self, check: CheckState
    ) -> tuple[OtherResult | None, OtherResult | None]:
        """The nearest result and the last pass, where they have something to explain."""
        others = OtherResults(
            check.spec, check.record, bool(check.outdated), self.index, self.context.environment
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
        if isinstance(request.answer, RequestError):
            raise request.answer
        return cancellation.cancelled

    def progress_of(self, check_id: str) -> tuple[int, State] | None:
        check = self.checks.get(check_id)
        return (check.last_run, check.state) if check else None

    def publish(self, event: Event) -> None:
        self.publisher.publish(event)

    def report(self, topic: str, problems: list[Problem]) -> None:
        seq = self.publisher.seq
        self.publisher.report(topic, problems)
        if self.publisher.seq != seq:
            self._mail.set()

    def save_everything(self) -> None:
        self.storage.restore({i: check.record for i, check in self.checks.items() if check.record})
        save_ledger(self.project.root, self._state.ledger)

    async def next_change(self) -> None:
        await self.publisher.next_event()

    async def serve(self) -> None:
        self._state.orphans = await run_sync(self.storage.load)
        self._state.ledger = load_ledger(self.project.root)
        await run_sync(self._checkout.open)
        try:
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(self._lookups.sync.serve)
                self._tasks.start_soon(self.storage.serve)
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

    async def _wait_for_mail(self) -> None:
        timers = [*self._state.timers.values(), self.watch_list.due or math.inf, self._lookups.due]
        # These are wall-clock times, which go on while the machine sleeps. The loop's do not.
        with anyio.move_on_after(min(min(timers) - time.time(), 60)):
            await self._mail.wait()
        self._mail = anyio.Event()

    async def _step(self) -> None:
        ended, self._ended = self._ended, []
        for run in ended:
            await self._conclude(run)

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
        if requests:
            for request in requests:
                await self._take(request)
            await self._apply(events.Tick())
        await self._apply(events.Schedule())
        if self._state.dirty:
            await self._apply(events.Tick())

        self.publisher.announce_if_settled()
        for request in requests:
            request.refreshed.set()
        self._waiting = [
            request
            for request in self._waiting
            if not (request.done.is_set() or request.try_to_answer(self.publisher, self._state))
        ]
        await self.watch_list.update(busy=bool(self.publisher.pending))

    async def _apply(self, event: events.Event | None) -> None:
        for effect in apply(self._state, event, time.time()) if event else ():
            match effect:
                case events.Track():
                    await self._apply(await run_sync(self._track, effect))
                case events.LookUp(check_id):
                    await self._apply(self._look_up(self.checks[check_id]))
                    self._lookups.mark_dirty(check_id)
                case events.Start(check_ids):
                    await self._start([self.checks[check_id] for check_id in check_ids])
                case events.Cancel(check_id):
                    self._scopes[check_id].cancel()
                case events.Store(check_id, record, previous):
                    self.storage.store(check_id, record, previous)
                    if record is None:
                        self._results.forget(check_id)
                case events.SaveLedger():
                    save_ledger(self.project.root, self._state.ledger)
                case events.ShowVerdict(verdict, warnings):
                    self.publisher.report(f"check {verdict.check_id}", warnings)
                    self.publisher.show(verdict)
                    self.storage.mark_dirty()
                case events.ShowRemoved(check_id):
                    self.publisher.report(f"check {check_id}", [])
                    self.publisher.remove(check_id)
                    self._lookups.mark_dirty(check_id)
                    self._runner.callers.follow(check_id, None)
                    self._runner.generated.note(check_id, None)
                case events.ShowProblems(problems):
                    self.publisher.report("project", problems)
                case _:
                    assert_never(effect)

    def _look_up(self, check: CheckState) -> events.LookedUp:
        record, cause = self._runner.look_up(check.spec, check.record, time.time())
        self._runner.generated.note(check.check.id, record)
        is_due = not cause or self._runner.is_due(check.spec, record)
        return events.LookedUp(check.check.id, record, cause, self._runner.moves(record), is_due)

    def _as_event(self, changes: Changes, *, has_ended: bool = False) -> events.FilesChanged | None:
        """Blocks: a run in progress is asked what it has written through its tracer's file."""
        self._lookups.note_changes(changes)
        if not (changes.by_owner or changes.outputs or changes.moved or has_ended):
            return None
        tracked: Collection[str] = ()
        if needs_git(self._state, changes.by_owner):
            tracked = self.index.tracked_by_git(set[str]().union(*changes.by_owner.values()))
        writers = self._runner.writers()
        follow_all = [
            i for i in changes.by_owner if i in self.checks and self.checks[i].follows_all
        ]
        reached = self._runner.callers.sort(changes, writers, follow_all)
        for check_id, undone in self._runner.generated.sort(changes, writers).items():
            reached.passive[check_id] = undone.union(reached.passive.get(check_id, ()))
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
            self._lookups.sync.poll()
        changed, project = await run_sync(refresh)
        await self._apply(changed)
        if project is not self.project:
            self.publisher.threshold = project.config.core.pass_threshold
            self._live_report.name_files(project)
            self._lookups.configure(project)
            calling = [i for i, run in self._runner.runs.items() if run.calls_servers]
            await self._apply(events.ProjectLoaded(project, list(self._specs(project)), calling))
            self.storage.mark_dirty()

    def _specs(self, project: Project) -> Iterable[events.CheckSpec]:
        same_config = project.config == self.project.config
        for check in project.checks:
            known = self.checks.get(check.id)
            key = known.spec.key if known and known.check is check and same_config else None
            yield spec_of(check, project, self.context.environment, key)

    def _track(self, effect: events.Track) -> events.FilesChanged | None:
        self.index.configure(Ignore.of(self.project), effect.outputs, changes := Changes())
        self.index.track_all({i: r.inputs.keys() if r else () for i, r in effect.records.items()})
        return self._as_event(changes)

    async def _take(self, request: Request) -> None:
        try:
            self.publisher.require(request.selection.ids)
        except RequestError as error:
            request.finish(error)
            return
        request.since = self._state.runs_started
        if request.rerun is not None:
            await self._apply(events.RunRequested(request.picks(self.checks), request.rerun.batch))
        if wish := request.cancellation:
            selected = request.among(self.checks, self.checks)
            await self._apply(events.CancelRequested(selected, wish.batch_name, wish.cancelled))
        if request.wait:
            await self._apply(events.Awaited(request.among(self._state.timers, self.checks)))
        self._waiting.append(request)

    async def _take_lock(self, check: CheckState) -> bool:
        """Whether the run is still to be paid for, now that no other checkout can pay for it."""
        if check.spec.shared_key is None:
            return True
        name, lock = check.check.id, KeyLock(self._results.stores.cache, check.spec.shared_key)
        record = None
        if lock.try_to_take():
            record = await run_sync(self._lookups.in_place_of_run, check)
            if record is None:
                self._locks[name] = lock
                return True
            lock.release()
        await self._apply(events.RunAverted(name, record))
        return False

    async def _start(self, admitted: Sequence[CheckState]) -> None:
        checks = [check for check in admitted if await self._take_lock(check)]
        if len(checks) < len(admitted):
            self._mail.set()  # Their slots are free.

        def prepare() -> tuple[list[Run], events.FilesChanged | None]:
            project, changes, runs = self.project, Changes(), []
            for check in checks:
                output_dir = self._live_report.output_dir(project, check.check)
                arguments = check.spec, project, check.record, output_dir
                is_unasked = check.requested_after is None and not check.follows_all
                paths = check.pending.paths
                runs.append(self._runner.prepare(*arguments, changes, paths, is_unasked=is_unasked))
            return runs, self._as_event(changes)

        # After a save this is a few `stat` calls, which cost less than a switch of threads.
        size = sum(len(check.record.inputs) if check.record else math.inf for check in checks)
        runs, changed = prepare() if size <= _FEW_INPUTS else await run_sync(prepare)
        await self._apply(changed)
        for check, run in zip(checks, runs, strict=True):
            await self._apply(events.RunStarted(check.check.id))
            assert check.run is not None
            run.cause, run.chain = check.run.cause, check.run.chain
            scope = self._scopes[check.check.id] = anyio.CancelScope()
            self._tasks.start_soon(self._execute, run, scope)

    async def _execute(self, run: Run, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                await self._runner.execute(run)
            except Exception as error:  # One check's fault must not take the daemon down.
                log.exception("run crashed", check=run.spec.check.id)
                run.result = error_outcome(f"Internal error: {error!r}"), Trace()
        self._ended.append(run)
        self._mail.set()

    async def _conclude(self, run: Run) -> None:
        check_id = run.spec.check.id
        ended, changed = await run_sync(self._record, run)
        if lock := self._locks.pop(check_id, None):
            lock.release()
        await self._apply(changed)
        await self._apply(ended)
        del self._scopes[check_id]
        self._runner.release(run)
        self._tasks.start_soon(run_sync, clean_up, run.job)
        if ended.report is not None:
            record = ended.report.record
            log.info(
                "ran", check=check_id, status=record.outcome.status, ms=record.outcome.duration_ms
            )
            if record.side_effects.servers:  # Or a kill in the next moment would cost its requests.
                self._tasks.start_soon(self.storage.flush)
            # It may have written a check file, which is the loader's to find.
            self.mark_dirty(record.raced_paths.union(record.written))

    def _record(self, run: Run) -> tuple[events.RunEnded, events.FilesChanged | None]:
        name, changes = run.spec.check.id, Changes()
        check = self._state.running(name)
        if run.result is None or run.result[1].was_refused:
            side_effects = self._runner.discard(run, changes)
            return events.RunEnded(name, None, side_effects), self._as_event(changes)
        record = partial(self._runner.record, run, check.retry, changes, check.pending.paths)
        try:
            report = record()
        except Exception as error:  # As in `_execute`.
            log.exception("recording crashed", check=check.check.id)
            failure = error_outcome(f"Could not tell what the check read: {error!r}")
            run.result = replace(failure, started=run.result[0].started), Trace()
            report = record()
        self._live_report.write_outcome(run.job.project, run.spec.check, report.record.outcome)
        try:
            stored = self._results.add(run.spec, report.record, check.record, run.has_artifacts)
            report = dataclasses.replace(report, record=stored)
        except Exception:  # The verdict matters more than its copy.
            log.exception("caching crashed", check=check.check.id)
        return events.RunEnded(name, report), self._as_event(changes, has_ended=run.calls_servers)

    def _adopt(self, check: CheckState, record: Record) -> Record:
        outcome = self._live_report.adopt(self.project, check.check, record.outcome)
        return replace(record, outcome=outcome)

    def _current_results(self) -> tuple[Project, Results]:
        checks = (self.checks.get(check.id) for check in self.project.checks)
        return self.project, [
            (check.check, check.outcome)
            for check in checks
            if check and check.outcome and check.state == "current"
        ]
