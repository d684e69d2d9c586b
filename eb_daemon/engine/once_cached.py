"""`eb run` with the daemon's runner and cache, and each check looked up in its turn.

Without `--cached` it looks nothing up and leaves the state folder alone, but it still stores
judges' verdicts for others to use.
"""

import time
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from eb_daemon import paths
from eb_daemon.engine.execution import ExecutionContext, clean_up
from eb_daemon.engine.runner import Run, Runner, adopted, spec_of
from eb_daemon.engine.state.events import CheckSpec
from eb_daemon.engine.state.retry import RetryState
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.moves import with_moves
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.verdict import Cause
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.checkout import CheckoutStore
from eb_daemon.results.stores.entry import MAX_PER_KEY
from eb_daemon.results.stores.locks import KeyLock
from eb_daemon.results.stores.results import CacheUnavailable, EarlierChange
from eb_daemon.results.stores.sqlite import SqliteCache
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import FIRST_FEW

_LOCK_RETRY_SECONDS = 0.1


class CachedBatch:
    def __init__(self, project: Project, context: ExecutionContext, reuses: bool) -> None:
        """Blocks."""
        self._project = project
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
        self.stores = Stores(project.config.cache, context.environment)
        self.stores.secrets = Secrets.of(project, context.environment)
        self._results = ResultCache(index, self.stores, earlier)
        self._causes: dict[str, Cause] = {}
        self._began = time.time()
        self._turn = anyio.Lock(fast_acquire=True)

    async def look_up(self, check: Check) -> Outcome | None:
        """A stored outcome that holds after all that earlier checks have written."""
        spec, team = self._spec_of(check), self.stores.team
        if last := self.records.get(check.id):
            self.records[check.id] = adopted(last)
        if not (team and spec.shared_key):
            return await self._find(spec)
        # Even if a verdict on this machine holds: the team may have corrected or withdrawn it.
        for count in (FIRST_FEW, MAX_PER_KEY):
            has_more = await team.fetch(spec.shared_key, count)
            outcome = await self._find(spec)
            if outcome or not has_more:
                break
        return outcome

    async def run(self, check: Check, output_dir: Path) -> tuple[Outcome, bool]:
        """Also whether the outcome is that of another checkout, which ran the judge meanwhile."""
        spec = self._spec_of(check)
        if spec.shared_key is None:
            return await self._run(spec, output_dir), False
        lock = KeyLock(self.stores.cache, spec.shared_key)
        try:
            while not lock.try_to_take():
                await anyio.sleep(_LOCK_RETRY_SECONDS)
            async with self._turn:
                if outcome := await run_sync(self._run_by_another, spec):
                    return outcome, True
            return await self._run(spec, output_dir), False
        finally:
            lock.release()

    def _run_by_another(self, spec: CheckSpec) -> Outcome | None:
        last, cause = self.records.get(spec.check.id), Cause("requested")
        found = self._results.look_up(spec, last, cause, time.time(), ended_after=self._began)
        if found is None:
            return None
        self._save(spec.check.id, found)
        return with_moves(found.outcome, self._runner.moves(found))

    async def _run(self, spec: CheckSpec, output_dir: Path) -> Outcome:
        check, last = spec.check, self.records.get(spec.check.id)
        prepare = self._runner.prepare
        async with self._turn:
            run = await run_sync(prepare, spec, self._project, last, output_dir, Changes())
        run.cause = self._causes.get(check.id, Cause("requested"))
        await self._runner.execute(run)
        async with self._turn:
            outcome = await run_sync(self._record, run)
        if self.stores.team:  # Now, since CI may end the job before the last judge has answered.
            await self.stores.team.send()
        return outcome

    def _spec_of(self, check: Check) -> CheckSpec:
        return spec_of(check, self._project, self._runner.context.environment)

    async def _find(self, spec: CheckSpec) -> Outcome | None:
        check_id, now = spec.check.id, time.time()
        async with self._turn:
            last = self.records.get(check_id)
            if self._results.is_withdrawn(spec, last):
                last = None
                del self.records[check_id]
                await run_sync(self._save, check_id, None)
            self._runner.index.track(check_id, last.inputs.keys() if last else ())
            record, cause = self._runner.look_up(spec, last, now)
            if self._results.may_hit(spec, record, cause is not None) and (
                found := await run_sync(self._results.look_up, spec, record, cause, now)
            ):
                record, cause = found, None
                await run_sync(self._save, check_id, found)
            if record is not None and cause is None:
                return with_moves(record.outcome, self._runner.moves(record))
        self._causes[check_id] = cause or Cause("new")
        return None

    def _record(self, run: Run) -> Outcome:
        # This refreshes whatever the run can have written, which later look-ups rely on.
        record = self._runner.record(run, RetryState(), Changes()).record
        record = self._results.add(run.spec, record, run.last, run.has_artifacts)
        self._runner.release(run)
        clean_up(run.job)
        self._save(run.spec.check.id, record)
        return record.outcome

    def _save(self, check_id: str, record: Record | None) -> None:
        if self._cache is not None:
            with suppress(CacheUnavailable):
                self._cache.store({check_id: record}, earlier=self._unsaved)
            self._unsaved.clear()
