"""Takes a job's runs through the runner: each by itself, or together if they share a process."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from eb_daemon.engine.runner import Run, Runner
from eb_daemon.engine.state.events import RunReport
from eb_daemon.engine.state.retry import RetryState
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.inputs.index import Changes
from eb_daemon.kinds.base import Job
from eb_daemon.model.record import Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects
from eb_daemon.model.trace import Trace

if TYPE_CHECKING:
    from eb_daemon.engine.shared_run import SharedRun

_RELEASED = Trace()


class Due(NamedTuple):
    """A task that is about to run."""

    spec: TaskSpec
    last: Record | None
    model: Record | None
    changed: Collection[str] = ()


class Recorder:
    """All of it blocks, but `release`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._shared: dict[Job, SharedRun] = {}

    def prepare(self, job: Job, tasks: Sequence[Due], changes: Changes) -> list[Run]:
        runner, first = self._runner, tasks[0]
        if not first.spec.shares_process:
            return [runner.prepare(job, changes, *task) for task in tasks]
        from eb_daemon.engine.shared_run import SharedRun

        earlier = [task.last for task in tasks if task.last]
        shared = self._shared[job] = SharedRun(runner, job, first.spec, earlier, changes)
        if first.spec.collects:
            job.unchanged_files = shared.unchanged_files(first.spec, first.last)
        job.changed.update(*{frozenset(task.changed) for task in tasks})
        runs = [
            runner.add(job, task.spec, task.last, task.model, shared.inputs.baseline)
            for task in tasks
        ]
        runner.keep_saved(runs)
        return runs

    def record(
        self, run: Run, retry: RetryState, changes: Changes, saved_meanwhile: Collection[str] = ()
    ) -> RunReport:
        return self._shared.get(run.job, self._runner).record(run, retry, changes, saved_meanwhile)

    def discard(self, run: Run, changes: Changes) -> SideEffects:
        """What a process has written is taken in once, with its last run."""
        if run.job in self._shared and not run.ends_job:
            return NO_SIDE_EFFECTS
        return self._runner.discard(run, changes)

    def release(self, run: Run) -> None:
        if run.ends_job and (shared := self._shared.pop(run.job, None)):
            shared.inputs.close()
        self._runner.release(run)
        if run.result and run.spec.shares_process:  # Its job keeps it until the last case ends.
            run.result = run.result[0], _RELEASED
