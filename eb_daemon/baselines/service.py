"""Takes baselines, lets late verdicts join them, and compares a status with one."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import anyio
import structlog
from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon import paths
from eb_daemon.baselines.case_findings import CaseFindings
from eb_daemon.baselines.case_joining import CaseArrivals, unsettled_cases, with_cases, with_sum
from eb_daemon.baselines.cases import CasesNow, StoredCases, cases_of_tasks
from eb_daemon.baselines.compare import compare
from eb_daemon.baselines.definitions import DefinitionDigests, config_digest, inputs_of
from eb_daemon.baselines.findings import problem_key
from eb_daemon.baselines.joining import ChangeFinder, DiskEvidence, list_top_folders
from eb_daemon.baselines.outputs import add_changes, kept_outputs, rows_of
from eb_daemon.baselines.snapshot import Baseline, CheckSnapshot, snapshot_of
from eb_daemon.baselines.store import BaselineStore
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Selection
from eb_daemon.engine.state.check import CheckState
from eb_daemon.fs.stat import file_clock
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict, Outcome, timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.model.record import Input, Record
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol import operations
from eb_daemon.protocol.baseline_responses import (
    BaselineComparison,
    BaselineList,
    Regression,
    TakenBaseline,
)
from eb_daemon.protocol.case_responses import Change
from eb_daemon.protocol.events import BaselineEvent
from eb_daemon.protocol.requests import AcknowledgeRequest, BaselineRequest, NoArguments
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
        self._stored, self._findings = StoredCases(engine), CaseFindings(self._root)
        self._arrivals = CaseArrivals(lambda: engine.checks)
        engine.publisher.case_listeners.append(self._note_cases)
        self._lock = anyio.Lock()
        self.handlers = [
            operations.BASELINE.handled_by(self.take),
            operations.BASELINES.handled_by(self.every),
            operations.ACKNOWLEDGE.handled_by(self.acknowledge),
        ]

    async def serve(self) -> None:
        """Verdicts join as they arrive, since the next edit would destroy the evidence."""
        try:
            while True:
                await self._engine.next_change()
                while any(map(self._has_news, self._store)):
                    await self.join_arrived()
        finally:
            with suppress(OSError):
                self._store.save()

    async def join_arrived(self) -> None:
        """Call it before a reply, which may prompt an edit. It waits for a joining under way."""
        if self._lock.locked() or any(map(self._has_news, self._store)):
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
            unsettled = list(filter(None, map(self._engine.checks.get, joining)))
            fingerprints = self._known_fingerprints(unsettled)
            with_tasks = {c.check.id: c for c in unsettled if c.root.spec.collects}
            joining_cases = {i: unsettled_cases(check) for i, check in with_tasks.items()}
            collecting = {i for i, check in with_tasks.items() if check.root.state != "current"}
            cases = self._task_cases(status.checks)
            rows = rows_of(cases, self._engine.checks)
            listings = await run_sync(list_top_folders, ignore) if joining else {}
            cases |= await self._stored_cases(status.checks)
            checks, config = await self._snapshots(status.checks, cases, names_cases=True)
            for check_id, (_, own) in rows.items():
                outputs = await run_sync(kept_outputs, own.values(), len(own))
                checks[check_id] = replace(checks[check_id], outputs=outputs)
            errors = (problem for problem in status.problems if problem.severity == "error")
            baseline = Baseline(
                name=request.name,
                turn=request.turn,
                moment=moment,
                checks=checks,
                config=config,
                problems=[problem_key(problem, self._root) for problem in errors],
                joining=joining,
                joining_cases=joining_cases,
                collecting=collecting,
            )
            self._store.put(baseline)
            self._arrivals.by_baseline.pop(baseline.name, None)
            for check in with_tasks.values():  # Cases have ended since `moment`.
                self._arrivals.note(baseline, check, check.tally.verdicts.values())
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

    async def every(self, request: NoArguments) -> BaselineList:
        return BaselineList([baseline.info for baseline in self._store][::-1])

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
        cases = self._task_cases(status.checks, baseline)
        rows = rows_of(outcomes, self._engine.checks)
        cases |= await self._stored_cases(status.checks, baseline)
        snapshots, config = await self._snapshots(status.checks, cases, names_cases=False)

        def regressions() -> dict[str, Regression | None]:
            return {
                v.check_id: self._findings.regression(baseline.checks.get(v.check_id), v, own)
                for v in status.checks
                if (own := cases.get(v.check_id))
            }

        async with self._lock:
            if baseline is self._store.get(baseline.name):
                await self._join(baseline)
            worse = await run_sync(regressions) if cases else {}
        found = compare(
            baseline,
            status,
            snapshots,
            outcomes=outcomes,
            cases=cases,
            worse=worse,
            selection=selection,
            all_checks=all_checks,
            config=config,
            root=self._root,
        )
        if cases and (found.regressions or (rows and found.fixed_cases)):
            engine = self._engine
            secrets = await run_sync(Secrets.of, engine.project, engine.context.environment)
            await run_sync(add_changes, found, baseline, cases, rows, secrets)
        return found

    async def changes(self, baseline: Baseline, check: CheckState) -> dict[str, Change] | None:
        """The cases that `compare` would name as worse or fixed. `None` if it only counts."""
        await self.join_arrived()
        if (verdict := self._engine.publisher.verdict(check.check.id)) is None:
            return {}
        cases = self._task_cases([verdict], baseline)
        cases |= await self._stored_cases([verdict], baseline)
        if (own := cases.get(verdict.check_id)) is None:
            return {}
        before = baseline.checks.get(verdict.check_id)
        if own.failing is None or (before and before.cases is None):
            return None
        found: dict[str, Change] = dict.fromkeys(own.fixed, "better")
        if regression := await run_sync(self._findings.regression, before, verdict, own):
            found.update(dict.fromkeys(regression.cases, "worse"))
        return found

    def _task_cases(
        self, verdicts: Iterable[Verdict], since: Baseline | None = None
    ) -> dict[str, CasesNow]:
        """Call it before the engine can move on, so that they are the cases behind `verdicts`."""
        found = {}
        for verdict in verdicts:
            check = self._engine.checks.get(verdict.check_id)
            # A check can be stale for one client alone, and then none of its cases holds.
            if check and check.root.spec.collects and not _is_stale_alone(verdict, check):
                found[verdict.check_id] = cases_of_tasks(check, _failed_in(since, verdict) or ())
        return found

    async def _stored_cases(
        self, verdicts: Iterable[Verdict], since: Baseline | None = None
    ) -> dict[str, CasesNow]:
        found = {}

        async def read(verdict: Verdict, check: CheckState, outcome: Outcome) -> None:
            found[verdict.check_id] = await self._stored.read(
                check, outcome, _failed_in(since, verdict)
            )

        async with anyio.create_task_group() as group:
            for verdict in verdicts:
                check = self._engine.checks.get(verdict.check_id) if verdict.cases else None
                if not (check and check.root.spec.kind.case_store):
                    continue
                outcome = self._outcome_behind(verdict)
                if outcome and outcome.counts and (verdict.state == "current" or not since):
                    group.start_soon(read, verdict, check, outcome)
        return found

    async def _snapshots(
        self, verdicts: Iterable[Verdict], cases: Mapping[str, CasesNow], *, names_cases: bool
    ) -> tuple[dict[str, CheckSnapshot], str]:
        """One for each verdict, and the digest of the config."""
        project, checks = self._engine.project, self._engine.checks
        outcomes = [(verdict, self._outcome_behind(verdict)) for verdict in verdicts]
        states = {i: checks[i] for i in {v.check_id for v, _ in outcomes} & checks.keys()}
        records = {i: own for i, each in states.items() if (own := list(each.records))}
        settings = {i: each.root.spec.key.settings for i, each in states.items()}
        commands = {i: (c.root.spec.each or c.root.spec).command for i, c in states.items()}
        collecting = {i for i, each in states.items() if each.root.spec.collects}
        of_rows = {i for i, each in states.items() if each.check.definition.answers_of}
        self._findings.keep_only(checks)

        def snapshot(
            verdict: Verdict, outcome: Outcome | None, definition: str, helpers: dict[str, str]
        ) -> CheckSnapshot:
            own = cases.get(verdict.check_id)
            if verdict.check_id in collecting:
                by_cases = bool(own and (own.failed or own.unavailable))
            else:  # A rule's messages quote the answers, which differ from call to call.
                by_cases = bool(verdict.check_id in of_rows and own and own.failing)
            taken = snapshot_of(
                verdict,
                outcome,
                self._root,
                definition=definition,
                helpers=helpers,
                settings=settings.get(verdict.check_id, ""),
                by_cases=by_cases,
            )
            if own is None:
                return taken
            failing = self._findings.of_all(verdict, own) if names_cases else {}
            status = None if own.unavailable else taken.status
            return replace(
                taken, status=status, cases=failing, failed=own.failed, errors=own.errors
            )

        def take() -> tuple[dict[str, CheckSnapshot], str]:
            digests = self._digests.of_checks(project)
            helpers = self._digests.of_helpers(project, records, commands)
            return {
                v.check_id: snapshot(
                    v, outcome, digests.get(v.check_id, ""), helpers.get(v.check_id, {})
                )
                for v, outcome in outcomes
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

    def _known_fingerprints(self, checks: Iterable[CheckState]) -> dict[Input, str]:
        tasks = (
            task
            for check in checks
            for task in (check.root, *map(check.cases.get, unsettled_cases(check)))
        )
        known = {}
        for input_ in inputs_of(task.record for task in tasks if task and task.record):
            with suppress(KeyError):  # A run has just ended, and has other inputs.
                known[input_] = self._engine.index.fingerprint(input_)
        return known

    def _note_cases(self, check_id: str, changed: Sequence[CaseVerdict]) -> None:
        self._digests.release(check_id)
        for baseline in self._store:
            self._arrivals.note(baseline, self._engine.checks[check_id], changed)

    def _arrived(self, baseline: Baseline) -> list[Verdict]:
        verdicts = map(self._engine.publisher.verdict, baseline.joining)
        return [verdict for verdict in verdicts if verdict and verdict.state == "current"]

    def _collected(self, baseline: Baseline) -> list[CheckState]:
        checks = filter(None, map(self._engine.checks.get, baseline.collecting))
        return [check for check in checks if check.root.state == "current"]

    def _has_news(self, baseline: Baseline) -> bool:
        late = self._arrivals.by_baseline.get(baseline.name)
        return bool(late or self._collected(baseline) or self._arrived(baseline))

    async def _join(self, baseline: Baseline) -> None:
        if not self._has_news(baseline):
            return
        for check in self._collected(baseline):
            self._arrivals.note_collection(baseline, check)
        late, arrived = self._arrivals.by_baseline.pop(baseline.name, []), self._arrived(baseline)
        records = {verdict.check_id: self._record_behind(verdict) for verdict in arrived}
        checks, project = self._engine.checks, self._engine.project
        sums = {i for i in records if i in checks and checks[i].cases}
        verdicts = {case.check_id: self._engine.publisher.verdict(case.check_id) for case in late}
        sources = {
            i: source
            for i in (*verdicts, *records)
            if i in checks and (source := checks.get(checks[i].check.definition.answers_of or ""))
        }
        answers = {i: list(sources[i].records) for i in sources.keys() & records.keys() - sums}
        baseline.joining.difference_update(records)
        for check_id in records:
            baseline.joining_cases.pop(check_id, None)
        cases = self._task_cases(arrived)
        cases |= await self._stored_cases(arrived)
        snapshots, config = await self._snapshots(arrived, cases, names_cases=True)
        evidence = self._evidence.get(baseline.name) or DiskEvidence(baseline.moment)
        finder = ChangeFinder(evidence, self._engine.index.ignore)

        def joined() -> dict[str, CheckSnapshot]:
            digests = self._digests.of_checks(project) if config == baseline.config else {}
            unedited = {i for i, c in baseline.checks.items() if digests.get(i) == c.definition}
            same = {
                i: baseline.checks[i]
                for i in (*verdicts, *records)
                if i in unedited and (i not in sources or sources[i].check.id in unedited)
            }
            for check_id, verdict in verdicts.items():
                if verdict and check_id in same:
                    own = [c for c in late if c.check_id == check_id and c.is_unchanged(finder)]
                    same[check_id] = with_cases(same[check_id], own, verdict, self._findings)
            for check_id in records.keys() & same.keys():
                record, now = records[check_id], snapshots[check_id]
                if check_id in sums:
                    same[check_id] = with_sum(same[check_id], now)
                elif record and now.status is not None:
                    behind = (record, *answers.get(check_id, ()))
                    if all(finder.are_unchanged(each.inputs) for each in behind):
                        same[check_id] = now
            return same

        baseline.checks.update(await run_sync(joined))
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


def _failed_in(baseline: Baseline | None, verdict: Verdict) -> Collection[str] | None:
    if baseline is None:
        return None
    before = baseline.checks.get(verdict.check_id)
    return (before.cases or ()) if before else ()


def _is_stale_alone(verdict: Verdict, check: CheckState) -> bool:
    return verdict.state == "stale" and check.state == "current"
