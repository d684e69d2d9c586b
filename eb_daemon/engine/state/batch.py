"""The runs that one `run` request asked for, and its limits on them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import asdict

from eb_daemon import usage
from eb_daemon.engine.state.precautions import Admission
from eb_daemon.engine.state.queue import urgency
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.outcome import Outcome

_ROUNDING = 1e-9


@dataclass(eq=False)
class RunBatch:
    name: str | None = None
    """The client's own, by which it can cancel them."""
    max_runs: int | None = None
    max_cost_usd: float | None = None
    wanted: set[str] = field(default_factory=set)
    """Tasks that still owe it a run."""
    were_stale: set[str] = field(default_factory=set)
    """Tasks that nothing but this request would have started."""
    used: dict[str, Any] = field(default_factory=dict)
    """By its metered runs, as `usage.total` gives it."""
    left: list[str] = field(default_factory=list)
    why_left: str | None = None
    _chosen: int = 0
    _whole_runs: int = 0
    _whole_cost: float = 0.0
    """Of those that were no error. An error says little about what a whole run costs."""
    _is_unpriced: bool = False

    def choose(self, tasks: Iterable[TaskState]) -> list[TaskState]:
        """Those that `max_runs` allows, in the order of the queue. It may be asked again."""
        ordered = sorted(tasks, key=lambda task: (urgency(task.outcome), task.name))
        chosen = ordered[: None if self.max_runs is None else self.max_runs - self._chosen]
        self._chosen += len(chosen)
        self.wanted |= {task.name for task in chosen}
        self.were_stale |= {task.name for task in chosen if task.state == "stale"}
        for task in ordered[len(chosen) :]:
            self.leave(task.name, f"the limit on runs is {self.max_runs}")
        return chosen

    def plan(self, tasks: Iterable[TaskState]) -> list[TaskState]:
        """What would run, one at a time, if each run cost what it did last time."""
        planned = []
        for task in self.choose(tasks):
            if not task.traits.metered or self.admit(task, ()):
                planned.append(task)
                if task.traits.metered and (last := task.outcome):
                    self.count(_as_if_whole(last))
        return planned

    def count(self, outcome: Outcome) -> None:
        """Of a metered run."""
        self.used = usage.total([self.used, outcome.details])
        if outcome.status == "error":
            return
        if (cost := _cost_of(outcome)) is not None:
            self._whole_runs, self._whole_cost = self._whole_runs + 1, self._whole_cost + cost
        else:
            self._is_unpriced = True

    def leave(self, name: str, why: str) -> None:
        self.wanted.discard(name)
        self.left.append(name)
        self.why_left = why

    def admit(self, task: TaskState, running: Collection[TaskState]) -> Admission:
        """Whether `max_cost_usd` has room for a metered run beside those that are `running`.

        A cost is known only afterwards. So each is estimated, and runs go singly until one can be.
        """
        limit = self.max_cost_usd
        if limit is None:
            return True
        spent = self.used.get("cost_usd", 0)
        estimates = [self._estimate(each) for each in (task, *running)]
        fits = spent < limit and spent + sum(filter(None, estimates)) <= limit + _ROUNDING
        if self._is_unpriced:
            who = "the agent" if task.traits.pool == "judges" else f"'{task.check.id}'"
            why = f"{who} reports no dollars, so only a limit on runs can be kept"
        elif running and (None in estimates or not fits):
            return "later"
        elif fits:
            return True
        else:
            why = f"another run would probably pass the limit of {usage.dollars(limit)}"
        self.leave(task.name, why)
        return False

    def _estimate(self, task: TaskState) -> float | None:
        """The batch's mean counts too: prices may have risen since the task last ran."""
        mean = self._whole_cost / self._whole_runs if self._whole_runs else None
        known = (cost for cost in (mean, _cost_of(task.outcome)) if cost is not None)
        return max(known, default=None)


def _as_if_whole(last: Outcome) -> Outcome:
    known = last.earlier_usage
    return Outcome(status="passed", details=asdict(known)) if known else last


def _cost_of(outcome: Outcome | None) -> float | None:
    return outcome.price.cost_usd if outcome and outcome.price else None
