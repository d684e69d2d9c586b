"""`eb run` with the daemon's runner and cache, and each task looked up in its turn.

Without `--cached` it leaves the state folder alone. It still stores what is paid for, and looks up
datasets' answers and rubrics' grades.
"""

import time
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon import paths
from eb_daemon.engine.execution import ExecutionContext, clean_up
from eb_daemon.engine.gate import Decide, Gate
from eb_daemon.engine.recorder import Due, Recorder
from eb_daemon.engine.runner import Run, Runner, adopted
from eb_daemon.engine.state.retry import NO_RETRY
from eb_daemon.engine.state.spec import TaskSpec, spec_of
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.moves import with_moves
from eb_daemon.model.case import Case, case_id_of, case_name, check_id_of
from eb_daemon.model.cause import Cause
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.secrets import Secrets
from eb_daemon.results.entry import MAX_PER_KEY
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.checkout import CheckoutStore
from eb_daemon.results.stores.locks import KeyLock
from eb_daemon.results.stores.sqlite import CacheUnavailable, EarlierChange, SqliteCache
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import FIRST_FEW

_LOCK_RETRY_SECONDS = 0.1


class CachedBatch:
    def __init__(self, project: Project, context: ExecutionContext, reuses: bool) -> None:
        """Blocks."""
        self._project, self.reuses = project, reuses
        self._cache: SqliteCache | None = None
        self.records: dict[str, Record] = {}
        self._unsaved: list[EarlierChange] = []
        earlier = None
        if reuses:
            self._cache = SqliteCache(project.root / paths.STATE, project.root)
            earlier = CheckoutStore(self._cache, self._unsaved.append)
            with suppress(OSError, CacheUnavailable):  # Then every script runs.
                paths.make_ignored_folder(str(project.root / paths.STATE), str(project.root))
                self.records = self._cache.load()
                earlier.open()
        index = InputIndex(Ignore.of(project), context.environment)
        index.outputs = frozenset().union(*(record.outputs for record in self.records.values()))
        self._runner = Runner(context, index)
        self._recorder = Recorder(self._runner)
        self.stores = Stores(project.config.cache, context.environment)
        self.stores.secrets = Secrets.of(project, context.environment)
        self._results = ResultCache(index, self.stores, earlier)
        self._causes: dict[str, Cause] = {}
        self._gone: list[str] = []
        self._specs: dict[str, TaskSpec] = {}
        self._samples: dict[str, Record] = {}
        """By check, as `Common.sample`."""
        self._began = time.time()
        self._turn = anyio.Lock(fast_acquire=True)

    async def look_up(self, check: Check) -> Outcome | None:
        """A stored outcome that holds after all that earlier checks have written."""
        spec, team = self._spec_of(check), self.stores.team
        if last := self.records.get(check.name):
            self.records[check.name] = adopted(last)
        if not (team and spec.shared_key):
            return await self._find(spec)
        # Even if a verdict on this machine holds: the team may have corrected or withdrawn it.
        for count in (FIRST_FEW, MAX_PER_KEY):
            has_more = await team.fetch(spec.shared_key, count)
            outcome = await self._find(spec)
            if outcome or not has_more:
                break
        return outcome

    async def run(
        self,
        tasks: Sequence[Check],
        siblings: Collection[Case],
        output_dir: Path | None,
        finish: Callable[[Check, Outcome, bool], None],
        decide: Decide,
    ) -> None:
        """`finish` is also told whether another checkout has paid for the outcome meanwhile."""
        with ExitStack() as locks:
            specs, due = list(map(self._spec_of, tasks)), []
            for spec, outcome in zip(specs, await self._take_lock(specs, locks), strict=True):
                if outcome:
                    finish(spec.check, outcome, True)
                else:
                    due.append(spec)
            if due:
                await self._run(due, siblings, output_dir, finish, decide)

    def keep_only(self, check: Check, case_ids: Container[str]) -> None:
        """Drop the records of the check's other cases, which are gone."""
        names = (name for name in self.records if name != check.id == check_id_of(name))
        self._gone += [name for name in names if case_id_of(name) not in case_ids]

    async def _take_lock(self, specs: list[TaskSpec], locks: ExitStack) -> list[Outcome | None]:
        if (key := specs[0].lock_key) is None:
            return [None] * len(specs)
        lock = KeyLock(self.stores.cache, key)
        locks.callback(lock.release)
        while not lock.try_to_take():
            await anyio.sleep(_LOCK_RETRY_SECONDS)
        async with self._turn:
            return await run_sync(list, map(self._run_by_another, specs))

    def _run_by_another(self, spec: TaskSpec) -> Outcome | None:
        last, cause = self.records.get(spec.check.name), Cause("requested")
        found = self._results.look_up(spec, last, cause, time.time(), ended_after=self._began)
        if found is None:
            return None
        self._save({spec.check.name: found})
        return with_moves(found.outcome, self._runner.moves(found))

    async def _run(
        self,
        specs: Sequence[TaskSpec],
        siblings: Collection[Case],
        output_dir: Path | None,
        finish: Callable[[Check, Outcome, bool], None],
        decide: Decide,
    ) -> None:
        ended: list[Run] = []
        gate = Gate()

        async def conclude() -> None:
            with anyio.CancelScope(shield=True):  # What has been paid for outlasts a Ctrl-C.
                async with self._turn:
                    some, ended[:] = ended[:], []
                    outcomes = await run_sync(self._record, some)
            if self.stores.team:  # Now, since CI may end the job before the last one has answered.
                await self.stores.team.send()
            for run, outcome in zip(some, outcomes, strict=True):
                if outcome is not None:
                    finish(run.spec.check, outcome, False)
                gate.leave(run.job, run.name, ends_job=run.ends_job)

        def end(run: Run) -> None:
            if run.result is not None or run.spec.check.case in run.job.withheld:
                ended.append(run)
                if len(ended) == 1:
                    group.start_soon(conclude)

        async with self._turn:
            runs = await run_sync(self._prepare, specs, siblings, output_dir)
        if specs[0].traits.metered and specs[0].shares_process:
            gate.guard(runs[0].job, decide)
        async with anyio.create_task_group() as group:
            await self._runner.execute(runs, end)
        clean_up(runs[0].job)

    def _prepare(
        self, specs: Sequence[TaskSpec], siblings: Collection[Case], output_dir: Path | None
    ) -> list[Run]:
        first, records = specs[0].check, self.records
        if specs[0].collects and not self.reuses:  # Scripts have written unseen.
            self._runner.index.refresh(None, Changes())
        first = replace(first, answers=self._specs[first.id].check.answers)
        sample = self._samples.get(first.id)
        job = self._runner.context.job(
            first, self._project, output_dir, records.get(first.name, sample)
        )
        if specs[0].collects and (known := records.get(first.id)):
            siblings = known.outcome.collected or ()
        job.siblings = {case: records.get(case_name(first.id, case.id)) for case in siblings}
        lasts = ((spec, records.get(spec.check.name)) for spec in specs)
        due = [Due(spec, last, last or sample) for spec, last in lasts]
        runs = self._recorder.prepare(job, due, Changes())
        for run in runs:
            run.cause = self._causes.pop(run.name, Cause("requested"))
        return runs

    def _spec_of(self, task: Check) -> TaskSpec:
        """A check's collection comes before its cases."""
        if task.id not in self._specs:
            self._specs[task.id] = spec_of(task, self._project, self._runner.context.environment)
        return self._specs[task.id].of_case(task.case) if task.case else self._specs[task.id]

    async def _find(self, spec: TaskSpec) -> Outcome | None:
        name, now = spec.check.name, time.time()
        async with self._turn:
            if self._runner.index.owes_sweep and not spec.check.case:
                await run_sync(self._runner.index.refresh, None, Changes())
            last = self.records.get(name)
            if self._results.is_withdrawn(spec, last):
                last = None
                del self.records[name]
                await run_sync(self._save, {name: None})
            self._runner.index.track(name, last.inputs if last else ())
            record, cause = self._runner.look_up(spec, last, now)
            if self._results.may_hit(spec, record, cause is not None) and (
                found := await run_sync(self._results.look_up, spec, record, cause, now)
            ):
                record, cause = found, None
                await run_sync(self._save, {name: found})
            if record is not None and cause is None:
                return with_moves(record.outcome, self._runner.moves(record))
        self._causes[name] = cause or Cause("new")
        return None

    def _record(self, runs: Sequence[Run]) -> list[Outcome | None]:
        records: dict[str, Record] = {}
        for run in runs:
            if run.result is None:
                self._recorder.release(run)
                continue
            # This refreshes whatever the run can have written, which later look-ups rely on.
            record = self._recorder.record(run, NO_RETRY, Changes()).record
            records[run.name] = self._results.add(run.spec, record, run.last, run.has_artifacts)
            self._recorder.release(run)
            if run.spec.check.case:
                self._samples[run.spec.check.id] = records[run.name]
        self._save(records)
        return [records[run.name].outcome if run.result else None for run in runs]

    def _save(self, records: Mapping[str, Record | None]) -> None:
        if self._cache is not None:
            with suppress(CacheUnavailable):
                gone, self._gone = self._gone, []
                self._cache.store({**dict.fromkeys(gone), **records}, earlier=self._unsaved)
            self._unsaved.clear()
