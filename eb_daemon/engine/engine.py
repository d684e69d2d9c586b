"""The one task that owns all check state. Everyone else leaves it a message and waits.

Each step takes all the messages there are, and goes one way through them:

    record finished runs -> look at the disk -> take requests -> start runs -> answer

Blocking work happens in a worker thread while this task waits, so nothing is ever shared.
"""

import math
import time
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.engine import blame
from eb_daemon.engine.archive import Archive, Snapshot
from eb_daemon.engine.board import Board, Selection
from eb_daemon.engine.checks import Checks
from eb_daemon.engine.entry import Entry, Run
from eb_daemon.engine.execution import Site, clean_up, execute
from eb_daemon.engine.preparation import prepare_runs
from eb_daemon.engine.queue import limits_of
from eb_daemon.engine.recording import Recorded, record_run
from eb_daemon.engine.requests import Request, Rerun
from eb_daemon.engine.watch_list import WatchList
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.ledger import Changes, Ledger
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.config import Config
from eb_daemon.model.outcome import error_outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.refusal import Refusal
from eb_daemon.model.trace import Trace
from eb_daemon.model.verdict import Status
from eb_daemon.project.loader import Loader

log = structlog.get_logger()

_MAX_HINTS = 2000


class Engine:
    def __init__(self, root: Path, site: Site) -> None:
        self.site, self.launcher = site, site.launcher
        self.board = Board()
        self.checks = Checks(Project(root, Config()), self.board, site.environment)
        self.archive = Archive(root, self._snapshot, partial(self.report, "archive"))
        self.ledger = Ledger(Ignore.of(self.project), site.environment)
        self._loader = Loader(root, DEFINITIONS, environment=site.environment)
        self.watch_list = WatchList(self._loader, self.ledger)
        self._runs: dict[int, Run] = {}
        self._last_run = 0
        self._written_by_checks: dict[str, frozenset[str]] = {}
        self._waiting: list[Request] = []
        # The mailbox.
        self._hints: set[str] | None = None
        self._requests: list[Request] = []
        self._finished: list[Run] = []
        self._mail = anyio.Event()

    @property
    def project(self) -> Project:
        return self.checks.project

    def hint(self, paths: Iterable[str] | None) -> None:
        """These paths, or with `None` any, may have changed."""
        if paths is not None and self._hints is not None:
            self._hints.update(paths)
        if paths is None or len(self._hints or ()) > _MAX_HINTS:
            self._hints = None
        self._mail.set()

    async def catch_up(self) -> None:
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
        request = Request(Selection(frozenset(checks), frozenset(tags)), wait, rerun)
        await self._ask(request, timeout)
        if isinstance(request.answer, Refusal):
            raise request.answer
        answer = request.answer or self.board.status(request.selection)
        if wait and request.answer:
            await self.archive.flush()  # The caller may go on to read the `live` report.
        return answer

    def publish(self, event: str, **fields: object) -> None:
        self.board.publish(event, **fields)

    def report(self, topic: str, problems: list[Problem]) -> None:
        seq = self.board.seq
        self.board.report(topic, problems)
        if self.board.seq != seq:
            self._mail.set()

    def save_everything(self) -> None:
        entries = self.checks.entries
        self.archive.restore({i: entry.record for i, entry in entries.items() if entry.record})

    async def next_change(self) -> None:
        await self.board.next_event()

    async def serve(self) -> None:
        self.checks.orphans = await run_sync(self.archive.load)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.archive.serve)
                while True:
                    await self._step(tasks)
                    await self._rest()
        finally:
            await self.archive.flush()

    async def _ask(self, request: Request, timeout: float | None) -> None:
        deadline = anyio.current_time() + (math.inf if timeout is None else timeout)
        self._requests.append(request)
        self.hint(None)
        try:
            await request.looked.wait()  # However short the timeout, no answer skips the look.
            with anyio.CancelScope(deadline=deadline):
                await request.done.wait()
        finally:
            request.done.set()

    async def _rest(self) -> None:
        alarms = [*self.checks.alarms.values(), self.watch_list.due or math.inf]
        # The alarms are wall-clock times, which go on while the machine sleeps and timers do not.
        with anyio.move_on_after(min(min(alarms) - time.time(), 60)):
            await self._mail.wait()
        self._mail = anyio.Event()

    async def _step(self, tasks: TaskGroup) -> None:
        finished, self._finished = self._finished, []
        for run in finished:
            await self._record(run)

        hints, self._hints = self._hints, set()
        requests, self._requests = self._requests, []
        if hints is None or hints:
            await self._look(hints)
        self.checks.ring_alarms(time.time())
        self._publish()
        for request in requests:
            self._take(request)
        self._publish()

        await self._start_runs(tasks)
        self.board.announce_if_settled()
        for request in requests:
            request.looked.set()
        self._waiting = [
            request
            for request in self._waiting
            if not (request.done.is_set() or request.try_to_answer(self.board, self.checks.entries))
        ]
        await self.watch_list.update(busy=bool(self.board.pending))

    def _publish(self) -> None:
        if self.checks.publish(self.ledger, time.time()):
            self.archive.touch()

    async def _look(self, hints: Collection[str] | None) -> None:
        changes = Changes()

        def look() -> Project:
            self.ledger.look(hints, changes)
            return self._loader.load(hints)

        project = await run_sync(look)
        if project is not self.project:
            await self._adopt(project, changes)
        await self._apply(changes)

    async def _adopt(self, project: Project, changes: Changes) -> None:
        retrack = self.checks.adopt(project, time.time())
        self.archive.name_files(project)
        self.archive.touch()
        for check_id in self.checks.surplus_orphans():
            self.archive.keep(check_id, None)
        outputs = self._outputs()

        def track() -> None:
            self.ledger.configure(Ignore.of(project), outputs, changes)
            for check_id, record in retrack.items():
                self._written_by_checks.pop(check_id, None)
                self.ledger.track(check_id, record.inputs.keys() if record else ())

        await run_sync(track)

    async def _apply(self, changes: Changes, besides: Entry | None = None) -> None:
        """Pass changes on to the checks that they reach."""
        if not (changes.by_owner or changes.outputs):
            return
        writers = {}
        if self._runs:
            runs, root = list(self._runs.values()), str(self.project.root)
            writers = await run_sync(blame.writers_among, runs, root)
        if changes.outputs and blame.culprit(changes.outputs, writers.values()) is None:
            self.checks.unlearn_outputs(changes.outputs)
            await run_sync(self.ledger.configure, self.ledger.ignore, self._outputs(), changes)
        for check_id, paths in changes.by_owner.items():
            entry = self.checks.entries.get(check_id)
            if entry is not None and entry is not besides:
                own = writers.get(entry.run.number) if entry.run else None
                writing = own is not None and (own.unseen or own.busy_in_project)
                culprit = blame.culprit(paths, writers.values())
                self.checks.note_change(entry, paths, culprit, time.time(), writing=writing)

    def _outputs(self) -> frozenset[str]:
        records = (entry.record for entry in self.checks.entries.values())
        return frozenset().union(*(record.outputs for record in records if record))

    def _take(self, request: Request) -> None:
        try:
            self.board.require(request.selection.ids)
        except Refusal as refusal:
            request.finish(refusal)
            return
        request.since = self._last_run
        if rerun := request.rerun:
            chosen = (
                entry
                for check_id, entry in self.checks.entries.items()
                if request.selection.includes(check_id, entry.check.definition.tags)
                and rerun.picks(entry, request.selection)
            )
            self.checks.request(chosen, self._last_run)
        self._waiting.append(request)

    async def _start_runs(self, tasks: TaskGroup) -> None:
        while picked := self.checks.queue.take(limits_of(self.project.config), time.time()):
            entries = [self.checks.entries[check_id] for check_id in picked]
            admitted = [entry for entry in entries if self.checks.admit(entry, time.time())]
            changes = Changes()
            surroundings = self.project, self.site, self.archive, self.ledger
            written = self._written_by_checks.values()
            runs = await run_sync(prepare_runs, admitted, *surroundings, written, changes)
            await self._apply(changes)
            for entry, run in zip(admitted, runs, strict=True):
                self._last_run += 1
                run.number, run.scope = self._last_run, anyio.CancelScope()
                self._runs[run.number] = run
                self.checks.started(entry, run)
                tasks.start_soon(self._carry_out, run)
            self._publish()

    async def _carry_out(self, run: Run) -> None:
        job = run.job
        assert run.scope is not None
        with run.scope:
            try:
                result = await execute(job, run.baseline.moment)
            except Exception as error:  # One check's fault must not take the daemon down.
                log.exception("run crashed", check=job.check.id)
                result = error_outcome(f"Internal error: {error!r}"), Trace()
            run.result = result
        if run.result is not None:
            await run_sync(self.archive.file_outcome, job.project, job.check, run.result[0])
            if run.writes_unseen:  # Here, so that other checks do not wait for it.
                run.scouted = await run_sync(self.ledger.scout)
        self._finished.append(run)
        self._mail.set()
        await run_sync(clean_up, job)

    async def _record(self, run: Run) -> None:
        check, changes = run.job.check, Changes()
        entry = self.checks.entries.get(check.id)
        if entry is not None and entry.run is not run:
            entry = None  # Removed and added again while it ran.
        recorded: Recorded | None = None
        if run.result is not None and entry is not None:
            recorded = await run_sync(self._make_record, entry, run, changes)
            outcome = recorded.record.outcome
            log.info("ran", check=check.id, status=outcome.status, ms=outcome.duration_ms)
            self.archive.keep(check.id, recorded.record, entry.record)
            self._written_by_checks.pop(check.id, None)
            if recorded.record.writes_in_project:
                self._written_by_checks[check.id] = recorded.writes
            # It may have written a check file, which is the loader's to find.
            self.hint(recorded.writes | recorded.unsettled | recorded.record.outputs)
        self.checks.ended(run, recorded, time.time())
        if recorded is not None and recorded.record.outputs != run.baseline.outputs:
            await run_sync(self.ledger.configure, self.ledger.ignore, self._outputs(), changes)
        await self._apply(changes, besides=entry)
        del self._runs[run.number]
        if not self._runs:
            self.ledger.rest()

    def _make_record(self, entry: Entry, run: Run, changes: Changes) -> Recorded:
        assert run.result is not None
        record = partial(
            record_run,
            self.ledger,
            run.job.check,
            changes,
            identity=run.identity,
            cause=run.cause,
            baseline=run.baseline,
            doubt=entry.doubt,
        )
        outcome, trace = run.result
        try:
            return record(outcome=outcome, trace=trace, edited=entry.edited, scouted=run.scouted)
        except Exception as error:  # As in `_carry_out`.
            log.exception("recording crashed", check=entry.check.id)
            failure = error_outcome(f"Could not tell what the check read: {error!r}")
            return record(outcome=replace(failure, started=outcome.started), trace=Trace())

    def _snapshot(self) -> Snapshot:
        entries = (self.checks.entries.get(check.id) for check in self.project.checks)
        return self.project, [
            (entry.check, entry.record.outcome)
            for entry in entries
            if entry and entry.record and entry.state == "current"
        ]
