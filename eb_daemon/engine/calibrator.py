"""Runs trials while the daemon has nothing else to do, and gives way as soon as it has.

It is a part of the loop. Only `_execute` runs beside that, and it only leaves messages.
"""

import dataclasses
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from eb_daemon.engine.execution import clean_up, execute
from eb_daemon.engine.runner import Runner, declared_by
from eb_daemon.engine.state import calibration, events
from eb_daemon.engine.state.attribution import Writer
from eb_daemon.engine.state.calibration import Trial
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.table import EngineState
from eb_daemon.inputs.index import Changes
from eb_daemon.kinds.base import Job
from eb_daemon.model.case import Case, check_id_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import Record
from eb_daemon.model.trace import Trace
from eb_daemon.paths import display_path
from eb_daemon.protocol.responses import CalibrationStatus

if TYPE_CHECKING:
    from eb_daemon.inputs.process_inputs import ProcessInputs

log = structlog.get_logger()

QUIET_SECONDS = 2.0
_MOST_SPOILT = 3


@dataclasses.dataclass
class _Going:
    trial: Trial
    job: Job
    inputs: "ProcessInputs"
    records: dict[Case, Record]
    scope: anyio.CancelScope
    results: dict[Case, tuple[Outcome, Trace]] = dataclasses.field(default_factory=dict)
    has_ended: bool = False
    conclusions: Iterator[dict[Case, Record]] | None = None


class Calibrator:
    def __init__(self, state: EngineState, runner: Runner, wake: Callable[[], None]) -> None:
        self._state, self._runner, self._wake = state, runner, wake
        self._unexamined: dict[str, None] = {}
        self._going: _Going | None = None
        self._busy_at = -math.inf
        self._spoilt: Counter[str] = Counter()
        """By check: how often in a row a trial has changed the check's own inputs."""
        self._given_up: dict[str, str] = {}

    @property
    def due(self) -> float:
        """When `step` next has something to do."""
        if self._going:
            return -math.inf if self._going.has_ended else math.inf
        is_idle = self._unexamined and not self._runner.runs
        return self._busy_at + QUIET_SECONDS if is_idle else math.inf

    def note_verdict(self, check_id: str) -> None:
        if self._state.checks[check_id].root.spec.shares_process:
            self._unexamined[check_id] = None

    def note_changes(self, changed: events.FilesChanged) -> None:
        """Before the state machine hears of them."""
        reached: dict[str, set[str]] = defaultdict(set)
        if self._going or self._given_up:
            for name, paths in changed.by_task.items():
                reached[check_id_of(name)].update(paths)
        going = self._going
        if going and not going.scope.cancel_called and going.job.check.id in reached:
            self._note_spoilt(going, reached.pop(going.job.check.id), changed.writers)
            self.give_way()
        elif going is None:
            self._busy_at = time.time()
        for check_id, paths in reached.items():
            if check_id in self._given_up and any(path.endswith(".py") for path in paths):
                self.forget(check_id)  # The tests may have been mended.

    def _note_spoilt(self, going: _Going, paths: set[str], writers: Iterable[Writer]) -> None:
        """A trial that sets off a run would otherwise be followed by another, for ever."""
        check_id = going.job.check.id
        own = {path for each in writers if each.name == check_id for path in each.paths}
        may_write_unseen = any(record.inexact_because for record in going.records.values())
        if spoilt := {p for p in paths if p in own or (may_write_unseen and not p.endswith(".py"))}:
            self._spoilt[check_id] += 1
            if self._spoilt[check_id] >= _MOST_SPOILT:
                path = display_path(min(spoilt), str(self._state.project.root))
                self._given_up[check_id] = (
                    f"It was given up, since {path} keeps changing as the tests run. "
                    "Have them write to `tmp_path`, or add that to the check's `ignore`."
                )

    def give_way(self) -> None:
        self._busy_at = time.time()
        if self._going:
            self._going.scope.cancel()

    def forget(self, check_id: str) -> None:
        """For a check that has gone, or is defined otherwise."""
        self._spoilt.pop(check_id, None)
        self._given_up.pop(check_id, None)
        if self._going and self._going.job.check.id == check_id:
            self.give_way()

    def status_of(self, check: CheckState) -> CalibrationStatus | None:
        if not check.root.spec.shares_process:
            return None
        if why := self._why_off(check):
            return CalibrationStatus("off", why)
        note = calibration.progress_of(check)
        if self._going and self._going.job.check.id == check.check.id:
            return CalibrationStatus("running", note)
        is_due = check.state in ("queued", "running") or calibration.next_trial(check)
        return CalibrationStatus("waiting" if is_due else "done", note)

    async def step(self, group: TaskGroup, changes: Changes) -> events.Calibrated | None:
        """Call once the state is settled: verdicts are out, and what can start has started."""
        if self._runner.runs:
            self.give_way()
        if going := self._going:
            going.inputs.note_changes_in(changes)
            return await self._conclude(going) if going.has_ended else None
        while self._going is None and time.time() >= self.due:
            del self._unexamined[check_id := next(iter(self._unexamined))]
            check = self._state.checks.get(check_id)
            is_settled = check and check.state not in ("queued", "running")
            if (
                check
                and is_settled
                and not self._why_off(check)
                and (trial := calibration.next_trial(check))
            ):
                self._going = await run_sync(
                    self._prepare, check, trial, anyio.CancelScope(), changes
                )
                group.start_soon(self._execute, self._going)
        return None

    def _why_off(self, check: CheckState) -> str | None:
        return self._given_up.get(check.check.id) or calibration.why_off(check)

    def _prepare(
        self, check: CheckState, trial: Trial, scope: anyio.CancelScope, changes: Changes
    ) -> _Going:
        from eb_daemon.inputs.process_inputs import ProcessInputs

        first, index = trial.tasks[0], self._runner.index
        job = self._runner.context.job(first.check, self._state.project, None, first.record)
        records = {t.check.case: t.record for t in trial.tasks if t.check.case and t.record}
        job.cases = [case for case, record in records.items() if calibration.is_tried(record)]
        job.trial, job.is_unasked, job.siblings = trial.kind, True, check.records_by_case
        declared = declared_by(first.spec, index)
        inputs = ProcessInputs(
            index, str(job.scratch), declared, list(records.values()), job, changes
        )
        self._runner.trial = job
        return _Going(trial, job, inputs, records, scope)

    async def _execute(self, going: _Going) -> None:
        def finish(task: Check, outcome: Outcome, trace: Trace) -> None:
            assert task.case is not None
            going.results[task.case] = outcome, trace

        try:
            with going.scope:
                if going.job.cases:
                    await execute(going.job, finish, going.inputs.baseline.moment)
        except Exception:  # Then the check goes on running more than it has to.
            log.exception("calibration crashed", check=going.job.check.id)
            self._give_up(going)
        finally:
            going.has_ended = True
            self._wake()

    async def _conclude(self, going: _Going) -> events.Calibrated | None:
        def advance() -> dict[str, Record] | None:
            from eb_daemon.engine.trial import conclusions

            if going.conclusions is None:
                going.conclusions = conclusions(
                    going.trial, going.records, going.results, going.inputs
                )
            if (records := next(going.conclusions, None)) is None:
                return None
            named = {going.job.check.narrowed(case).name: (case, r) for case, r in records.items()}
            tasks = self._state.tasks
            fresh = {
                n: r
                for n, (c, r) in named.items()
                if n in tasks and tasks[n].record is going.records[c]
            }
            for name, record in fresh.items():
                self._runner.index.track(name, record.inputs)
            return fresh

        check_id = going.job.check.id
        try:
            if not going.scope.cancel_called and (records := await run_sync(advance)) is not None:
                return events.Calibrated(records)
        except Exception:
            log.exception("calibration crashed", check=check_id)
            self._give_up(going)
        if not going.scope.cancel_called:
            log.info("calibrated", check=check_id, trial=going.trial.kind, cases=len(going.records))
            self._spoilt.pop(check_id, None)
        if going.inputs.overtaken:
            self._busy_at = time.time()
        self._going = self._runner.trial = None
        self._unexamined[check_id] = None
        going.inputs.close()
        await run_sync(clean_up, going.job)
        return None

    def _give_up(self, going: _Going) -> None:
        going.scope.cancel()
        self._given_up[going.job.check.id] = "It has crashed. The daemon's log has the error."
