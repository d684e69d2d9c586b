"""The policy for paid work: whether a run that costs money may start, and when.

    quiet period     an unasked run waits until its inputs have been left alone
    hourly budget    only so many unasked runs start in an hour, counted in the ledger
    batches          a client's limits on runs and dollars, and its cancellations
    circuit breaker  after three failures in a row, nothing more is started

A task is *metered* if its kind is, or if its check calls another machine. The first two hold for
all of those. The others count what a run reports, so they are for metered kinds.
"""

import math
from collections.abc import Collection, Iterable, Mapping

from eb_daemon.engine.state.batch import RunBatch
from eb_daemon.engine.state.precautions import MAX_FAILURES, Admission, brake, is_failure
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.config import Daemon
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.side_effects import Ledger
from eb_daemon.text import shorten

_HOUR = 3600.0
_QUOTED_CHARACTERS = 500
_CANCELLED = "of a request to cancel"
_BRAKED = f"{MAX_FAILURES} calls in a row were errors"


def is_charged(task: TaskState) -> bool:
    """Whether its next run counts against the hourly budget."""
    return task.is_metered and task.requested_after is None


class Budget:
    def __init__(self, tasks: Mapping[str, TaskState], dirty: set[str]) -> None:
        """It adds the tasks that it changes to `dirty`."""
        self._tasks, self._dirty = tasks, dirty
        self._batches: list[RunBatch] = []
        self._running: set[str] = set()
        """The runs of metered kinds that were admitted and have not ended."""
        self._deferred: set[str] = set()
        """Tasks that have to wait until one of those has ended."""
        self._failures = 0
        self._problem: Problem | None = None

    @property
    def problems(self) -> list[Problem]:
        return [self._problem] if self._problem else []

    def start_at(self, task: TaskState, settings: Daemon) -> float:
        """For a metered task."""
        if task.name in self._deferred:
            return math.inf
        if task.requested_after is not None:
            return task.locked_until
        if task.searching:
            return math.inf
        active_at = max(task.backoff.changed_at, task.backoff.ended_at)
        quiet_at = active_at + settings.judge_quiet_seconds
        return max(quiet_at, task.over_budget_until, task.locked_until)

    def admit(self, task: TaskState, ledger: Ledger, settings: Daemon, now: float) -> bool:
        """Whether any task may start now. If not, it is deferred, told when, or left stale."""
        is_counted = task.traits.metered and not task.spec.shares_process  # Else at `begin`.
        if is_counted and self._within_limits(task) is not True:
            return False
        if is_charged(task):
            ledger.metered_starts = starts = [t for t in ledger.metered_starts if t > now - _HOUR]
            if len(starts) >= settings.max_judge_runs_per_hour:
                task.over_budget_until = min(starts) + _HOUR
                return False
            starts.append(now)
        if is_counted:
            self._running.add(task.name)
            self._problem = None
        return True

    def begin(self, name: str) -> Admission:
        """For a paid case that shares its run with others, when its turn comes."""
        task = self._tasks.get(name)
        if task is None or task.run is None or task.run.superseded:
            return False  # If it is still wanted, a process with the new code takes it.
        if task.requested_after is None and task.is_manual:
            return False
        if brake(self._failures, len(self._running)) is False:
            self._withdraw(task, _BRAKED)
            answer: Admission = False
        elif (answer := self._within_limits(task)) is True:
            self._running.add(name)
            self._problem = None
        task.stopped |= answer is False
        return answer

    def refund(self, task: TaskState, ledger: Ledger) -> None:
        """For a run that was admitted a moment ago, and did not start."""
        if is_charged(task):
            ledger.metered_starts.pop()

    def request(self, batch: RunBatch, names: Iterable[str]) -> list[str]:
        """Returns the tasks that are to be run."""
        earlier = len(batch.left)
        chosen = batch.choose(self._tasks[name] for name in names)
        self._batches = [each for each in dict.fromkeys([*self._batches, batch]) if each.wanted]
        for name in batch.left[earlier:]:
            self._withdraw_unwanted(name)
        if any(task.traits.metered for task in chosen):
            self.reset()
        return [task.name for task in chosen]

    def reset(self) -> None:
        """Someone may have put the agent right."""
        self._failures, self._problem = 0, None
        self._reconsider()

    def run_ended(self, name: str, outcome: Outcome | None) -> None:
        """For any run, once the task's state has taken it in. A cancelled one has no `outcome`."""
        if name in self._running:
            self._running.remove(name)
            self._reconsider()
        else:
            outcome = None
        task = self._tasks.get(name)
        for batch in self._wanting(name):
            if outcome is not None:
                batch.count(outcome)
            if task is None or task.requested_after is None:
                batch.wanted.remove(name)
        self._batches = [batch for batch in self._batches if batch.wanted]
        if outcome is not None:
            has_failed = is_failure(outcome, is_call=bool(task and task.spec.shares_process))
            self._failures = self._failures + 1 if has_failed else 0
            if self._failures >= MAX_FAILURES:
                self._trip(outcome, is_judge=task is None or task.traits.pool == "judges")

    def removed(self, names: Collection[str]) -> None:
        self._deferred.difference_update(names)
        for batch in self._batches:
            batch.wanted.difference_update(names)
        if self._failures and not any(task.traits.metered for task in self._tasks.values()):
            self.reset()

    def cancel(self, names: Collection[str], batch_name: str | None, now: float) -> list[str]:
        """Returns the tasks whose runs were ended or withdrawn."""
        if batch_name is not None:
            return self._cancel_batch(batch_name, names, now)
        cancelled = [name for name in names if self._tasks[name].is_pending]
        for task in map(self._tasks.__getitem__, cancelled):
            self._withdraw(task, _CANCELLED)
            task.stopped = task.run is not None or task.outdated is not None
            if task.run is not None:
                task.run.abandoned_at = task.run.abandoned_at or now
        return cancelled

    def _within_limits(self, task: TaskState) -> Admission:
        if brake(self._failures, len(self._running)) == "later":
            answers: list[Admission] = ["later"]
        else:
            answers = [
                batch.admit(task, [self._tasks[i] for i in batch.wanted & self._running])
                for batch in self._wanting(task.name)
            ]
        if not answers or True in answers:
            return True
        if "later" in answers:
            self._deferred.add(task.name)
            return "later"
        self._withdraw_unwanted(task.name)
        return False

    def _cancel_batch(self, batch_name: str, names: Collection[str], now: float) -> list[str]:
        """What another client has asked for too, or a change has started, goes on."""
        cancelled = []
        for batch in [batch for batch in self._batches if batch.name == batch_name]:
            for name in sorted(batch.wanted.intersection(names)):
                batch.leave(name, _CANCELLED)
                task = self._tasks[name]
                if not self._withdraw_unwanted(name):
                    continue
                was_stale = name in batch.were_stale
                if was_stale and task.run is None:
                    task.stopped = task.outdated is not None
                if task.run is not None and task.run.cause.kind == "requested":
                    task.run.abandoned_at, task.stopped = now, task.traits.metered or was_stale
                    cancelled.append(name)
                elif not task.is_pending:
                    cancelled.append(name)
        return cancelled

    def _trip(self, outcome: Outcome, *, is_judge: bool) -> None:
        said = shorten(outcome.reason or "", _QUOTED_CHARACTERS)
        what, failures = ("Judges", "agent failures") if is_judge else ("Paid runs", "errors")
        why = f"the agent failed {MAX_FAILURES} times in a row" if is_judge else _BRAKED
        self._problem = self._problem or Problem(
            "warning",
            f"{what} were stopped after {MAX_FAILURES} {failures} in a row. Once that is "
            f"fixed, use `eb-client run --stale --failed`. The last failure: {said}",
        )
        for task in self._tasks.values():
            if task.traits.metered and (task.state == "queued" or _owes_another_run(task)):
                self._withdraw(task, why)

    def _wanting(self, name: str) -> list[RunBatch]:
        return [batch for batch in self._batches if name in batch.wanted]

    def _withdraw_unwanted(self, name: str) -> bool:
        if unwanted := not self._wanting(name):
            self._withdraw(self._tasks[name], "")
        return unwanted

    def _withdraw(self, task: TaskState, why: str) -> None:
        """A judge with `trigger: change` would otherwise start by itself a moment later."""
        for batch in self._wanting(task.name):
            batch.leave(task.name, why)
        task.requested_after = None
        task.stopped |= task.traits.metered and task.run is None and task.outdated is not None
        self._deferred.discard(task.name)
        self._dirty.add(task.name)

    def _reconsider(self) -> None:
        self._dirty |= self._deferred
        self._deferred = set()


def _owes_another_run(task: TaskState) -> bool:
    after = task.requested_after
    return task.run is not None and after is not None and task.run.number <= after
