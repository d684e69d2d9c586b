"""The cache as `eb run --cached` uses it. It is the daemon's, and either may read the other's."""

import time
from contextlib import suppress
from functools import partial

import anyio
import anyio.to_thread

from eb_daemon import locate
from eb_daemon.cache import Cache, CacheUnavailable
from eb_daemon.engine.decisions import Doubt, why_outdated
from eb_daemon.engine.execution import Site, execute
from eb_daemon.engine.recording import as_reloaded, identity_of, record_run, take_baseline
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.ledger import Changes, Ledger
from eb_daemon.kinds.kind import Job
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.verdict import Cause


class Memory:
    def __init__(self, project: Project, site: Site) -> None:
        self._project, self._environment = project, site.environment
        self._cache = Cache(project.root / locate.STATE, project.root)
        self._records: dict[str, Record] = {}
        self._causes: dict[str, Cause] = {}
        self._turn = anyio.Lock()
        with suppress(OSError, CacheUnavailable):  # Then every check runs.
            locate.make_ignored_folder(str(project.root / locate.STATE), str(project.root))
            self._records = {i: as_reloaded(r) for i, r in self._cache.load().items()}
        self._ledger = Ledger(Ignore.of(project), site.environment)
        self._ledger.outputs = frozenset().union(*(r.outputs for r in self._records.values()))

    def still_holding(self, check: Check) -> Outcome | None:
        record = self._records.get(check.id)
        self._ledger.track(check.id, record.inputs.keys() if record else ())
        cause = why_outdated(
            record,
            identity_of(check, self._project, self._environment),
            self._ledger.fingerprint,
            max_age=check.definition.max_age_seconds,
            now=time.time(),
            root=str(self._project.root),
        )
        if cause is not None:
            self._causes[check.id] = cause
        return record.outcome if record and cause is None else None

    def last(self, check: Check) -> Record | None:
        return self._records.get(check.id)

    async def run(self, job: Job) -> Outcome:
        check, last = job.check, self.last(job.check)
        before = partial(take_baseline, scratch=str(job.scratch.parent))
        async with self._turn:
            baseline = await anyio.to_thread.run_sync(before, self._ledger, check, last, Changes())
        outcome, trace = await execute(job, baseline.moment)

        def remember() -> None:
            recorded = record_run(
                self._ledger,
                check,
                Changes(),
                identity=identity_of(check, self._project, self._environment),
                cause=self._causes[check.id],
                baseline=baseline,
                doubt=Doubt(),
                outcome=outcome,
                trace=trace,
            )
            with suppress(CacheUnavailable):
                self._cache.store({check.id: recorded.record})

        async with self._turn:
            await anyio.to_thread.run_sync(remember)
        return outcome
