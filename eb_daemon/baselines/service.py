"""Takes baselines, lets late verdicts join them, and compares a status with one."""

import time
from collections.abc import Iterable
from contextlib import suppress

import anyio
import structlog
from anyio.to_thread import run_sync

from eb_daemon import paths
from eb_daemon.baselines.compare import compare
from eb_daemon.baselines.definitions import DefinitionDigests, config_digest
from eb_daemon.baselines.findings import problem_key
from eb_daemon.baselines.joining import ChangeFinder, DiskEvidence, list_top_folders
from eb_daemon.baselines.snapshot import Baseline, CheckSnapshot, snapshot_of
from eb_daemon.baselines.store import BaselineStore
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Selection
from eb_daemon.fs.stat import file_clock
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import Outcome, timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.model.record import Input, Record
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol import operations
from eb_daemon.protocol.baseline_responses import BaselineComparison, TakenBaseline
from eb_daemon.protocol.events import BaselineEvent
from eb_daemon.protocol.requests import AcknowledgeRequest, BaselineRequest
from eb_daemon.protocol.responses import Acknowledgement, Status
from eb_daemon.text import did_you_mean

log = structlog.get_logger()


class BaselineService:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._root = engine, str(engine.project.root)
        self._store = BaselineStore(engine.project.root)
        self._store.load()
        self._digests = DefinitionDigests()
        self._evidence: dict[str, DiskEvidence] = {}
        """For the baselines that checks may still join."""
        self._lock = anyio.Lock()
        self.handlers = [
            operations.BASELINE.handled_by(self.take),
            operations.ACKNOWLEDGE.handled_by(self.acknowledge),
        ]

    async def serve(self) -> None:
        """Verdicts join as they arrive, since the next edit would destroy the evidence."""
        try:
            while True:
                await self._engine.next_change()
                while any(map(self._arrived, self._store)):
                    await self.join_arrived()
        finally:
            with suppress(OSError):
                self._store.save()

    async def join_arrived(self) -> None:
        """Call it before a reply, which may prompt an edit. It waits for a joining under way."""
        if self._lock.locked() or any(map(self._arrived, self._store)):
            async with self._lock:
                try:
                    for baseline in self._store:
                        await self._join(baseline)
                except Exception:  # The checks keep their last known verdicts.
                    log.exception("joining a baseline crashed")

    def find(self, since: str | bool | None) -> Baseline | None:
        """`True` stands for the newest, if there is one."""
        if not isinstance(since, str):
            return self._store.newest() if since else None
        if baseline := self._store.get(since):
            return baseline
        names = (each.name for each in self._store)
        advice = did_you_mean(since, names) or "`eb-client baseline NAME` takes one."
        raise RequestError("unknown_baseline", f"No baseline {since!r}. {advice}")

    async def take(self, request: BaselineRequest) -> TakenBaseline:
        await self._engine.sync()
        ignore = self._engine.index.ignore
        async with self._lock:
            status, moment = self._engine.publisher.status(), time.time_ns()
            joining = {each.check_id for each in status.checks if each.state != "current"}
            fingerprints = self._known_fingerprints(joining)
            listings = {} if status.settled else await run_sync(list_top_folders, ignore)
            checks, config = await self._snapshots(status.checks)
            errors = (problem for problem in status.problems if problem.severity == "error")
            baseline = Baseline(
                name=request.name,
                turn=request.turn,
                moment=moment,
                checks=checks,
                config=config,
                problems=[problem_key(problem, self._root) for problem in errors],
                joining=joining,
            )
            self._store.put(baseline)
            self._evidence[baseline.name] = DiskEvidence(moment, fingerprints, listings)
            self._drop_unneeded_evidence()
            await self._save()
        self._engine.publish(BaselineEvent(baseline=baseline.info))
        # A few milliseconds, so that an edit right after our reply is not stamped before it.
        with anyio.move_on_after(0.05):
            while joining and file_clock() <= moment:
                await anyio.sleep(0.001)
        failing = sum(check.failing for check in checks.values())
        return TakenBaseline(
            baseline=baseline.info, checks=len(checks), failing=failing, pending=len(joining)
        )

    async def acknowledge(self, request: AcknowledgeRequest) -> Acknowledgement:
        baseline = self.find(request.name)
        assert baseline is not None
        async with self._lock:
            baseline.acknowledged.update(baseline.checks.keys() & request.checks)
            self._store.mark_unsaved(baseline)
            await self._save()
        return Acknowledgement()

    async def compare(
        self, baseline: Baseline, status: Status, selection: Selection
    ) -> BaselineComparison:
        all_checks = set(self._engine.checks)
        outcomes = {verdict.check_id: self._outcome_behind(verdict) for verdict in status.checks}
        snapshots, config = await self._snapshots(status.checks)
        async with self._lock:
            if baseline is self._store.get(baseline.name):
                await self._join(baseline)
        return compare(
            baseline,
            status,
            snapshots,
            outcomes=outcomes,
            selection=selection,
            all_checks=all_checks,
            config=config,
            root=self._root,
        )

    async def _snapshots(self, verdicts: Iterable[Verdict]) -> tuple[dict[str, CheckSnapshot], str]:
        """One for each verdict, and the digest of the config."""
        project = self._engine.project
        outcomes = [(verdict, self._outcome_behind(verdict)) for verdict in verdicts]
        ids = {verdict.check_id for verdict, _ in outcomes} & self._engine.checks.keys()
        states = {check_id: self._engine.checks[check_id].root for check_id in ids}
        records = {check_id: each.record for check_id, each in states.items() if each.record}
        settings = {check_id: each.spec.key.settings for check_id, each in states.items()}
        commands = {check_id: each.spec.command for check_id, each in states.items()}

        def take() -> tuple[dict[str, CheckSnapshot], str]:
            digests = self._digests.of_checks(project)
            helpers = self._digests.of_helpers(project, records, commands)
            return {
                verdict.check_id: snapshot_of(
                    verdict,
                    outcome,
                    self._root,
                    definition=digests.get(verdict.check_id, ""),
                    helpers=helpers.get(verdict.check_id, {}),
                    settings=settings.get(verdict.check_id, ""),
                )
                for verdict, outcome in outcomes
            }, config_digest(project)

        return await run_sync(take)

    def _outcome_behind(self, verdict: Verdict) -> Outcome | None:
        return record.outcome if (record := self._record_behind(verdict)) else None

    def _record_behind(self, verdict: Verdict) -> Record | None:
        """The engine may already hold a later one than it has published."""
        check = self._engine.checks.get(verdict.check_id)
        record = check.root.record if check else None
        return (
            record if record and timestamp(record.outcome.started) == verdict.started_at else None
        )

    def _known_fingerprints(self, check_ids: Iterable[str]) -> dict[Input, str]:
        known = {}
        for check in filter(None, map(self._engine.checks.get, check_ids)):
            for input_ in check.root.record.inputs if check.root.record else ():
                with suppress(KeyError):  # A run has just ended, and has other inputs.
                    known[input_] = self._engine.index.fingerprint(input_)
        return known

    def _arrived(self, baseline: Baseline) -> list[Verdict]:
        verdicts = map(self._engine.publisher.verdict, baseline.joining)
        return [verdict for verdict in verdicts if verdict and verdict.state == "current"]

    async def _join(self, baseline: Baseline) -> None:
        if not (arrived := self._arrived(baseline)):
            return
        records = {verdict.check_id: self._record_behind(verdict) for verdict in arrived}
        baseline.joining.difference_update(records)
        snapshots, config = await self._snapshots(arrived)
        evidence = self._evidence.get(baseline.name) or DiskEvidence(baseline.moment)
        finder = ChangeFinder(evidence, self._engine.index.ignore)

        def joins(check_id: str) -> bool:
            record, before = records[check_id], baseline.checks[check_id]
            return (
                record is not None
                and snapshots[check_id].status is not None
                and (snapshots[check_id].definition, config) == (before.definition, baseline.config)
                and finder.are_unchanged(record.inputs)
            )

        for check_id in await run_sync(lambda: list(filter(joins, records))):
            baseline.checks[check_id] = snapshots[check_id]
        self._store.mark_unsaved(baseline)
        self._drop_unneeded_evidence()
        if baseline.joining.isdisjoint(self._engine.publisher.pending):
            await self._save()

    def _drop_unneeded_evidence(self) -> None:
        needed = {baseline.name for baseline in self._store if baseline.joining}
        self._evidence = {name: each for name, each in self._evidence.items() if name in needed}

    async def _save(self) -> None:
        problems = []
        try:
            await run_sync(self._store.save)
        except OSError as error:
            message = f"Baselines are not being saved to disk: {error.strerror}."
            problems.append(Problem("warning", message, paths.STATE))
        self._engine.report("baselines", problems)
