"""All that the state machine knows of one check: its tasks, and what they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from eb_daemon.engine.state.task import Common, TaskState
from eb_daemon.model.answers import Answers
from eb_daemon.model.case import Case, CaseCounts
from eb_daemon.model.cause import Cause, State
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import CaseVerdict, Outcome, Result
from eb_daemon.model.record import Record
from eb_daemon.model.tally import Tally


@dataclass(eq=False)
class CheckState:
    """Its state and its outcome are as of the last `Tick`."""

    root: TaskState
    """Its collection. For a check that is not made of cases, its one case."""
    cases: dict[str, TaskState] = field(default_factory=dict)
    """By id, in the order of the collection."""
    collected: tuple[Case, ...] = ()
    tally: Tally = field(default_factory=Tally)
    warnings: dict[str, list[str]] = field(default_factory=dict)
    """By task, for those that have any."""
    newest_case: TaskState | None = None
    newest_at: float = 0.0
    """The case whose outcome came last, by a run or from the cache, and when."""
    precautions: object = None
    """`Common.precautions` when all its tasks were last reviewed."""
    last_status: Result | None = None
    """As its history has it."""
    outcome: Outcome | None = None
    _with_cases: Outcome | None = None
    _answers: Answers | None = None

    @property
    def check(self) -> Check:
        return self.root.check

    @property
    def common(self) -> Common:
        return self.root.common

    @property
    def tasks(self) -> Iterator[TaskState]:
        return chain([self.root], self.cases.values())

    @property
    def runnable(self) -> Iterator[TaskState]:
        """Its cases, be it only one."""
        return iter(self.cases.values() if self.root.spec.collects else [self.root])

    @property
    def records(self) -> Iterator[Record]:
        return (task.record for task in self.tasks if task.record)

    @property
    def is_collecting(self) -> bool:
        return self.root.spec.collects and self.root.is_pending

    @property
    def is_manual(self) -> bool:
        return self.check.definition.manual or next(self.runnable, self.root).is_manual

    @property
    def is_metered(self) -> bool:
        if self.root.spec.shares_process:
            return any(each.reaches_out for each in self.common.by_case.values())
        return self.root.spec.kind.traits.metered or self.common.side_effects.reaches_out

    @property
    def records_by_case(self) -> dict[Case, Record | None]:
        return {task.check.case: task.record for task in self.cases.values() if task.check.case}

    @property
    def answers(self) -> Answers:
        """The same object until one of its tasks is reviewed."""
        if self._answers is None:
            known = ((task.check.case, task.record) for task in self.cases.values())
            self._answers = Answers((case, last.outcome) for case, last in known if case and last)
        return self._answers

    @property
    def state(self) -> State:
        states = self.root.state, self.tally.state
        return next((state for state in self.tally.unsettled if state in states), "current")

    @property
    def counts(self) -> CaseCounts | None:
        if self.root.spec.collects:
            return self.tally.counts
        counts = self.outcome.counts if self.outcome else None
        if counts is None or (state := self.state) == "current":
            return counts
        # Its kind keeps them, and one run judges them all.
        return CaseCounts(
            counts.total, **{"stale" if state == "stale" else "pending": counts.total}
        )

    @property
    def newest(self) -> TaskState:
        """The task whose outcome came last."""
        return (
            self.newest_case
            if self.newest_case and self.newest_at >= _started(self.root)
            else self.root
        )

    @property
    def cause(self) -> Cause:
        if (state := self.state) == "current":
            return self.newest.cause
        if self.root.state == state:
            return self.root.cause
        return self.tally.verdicts[next(iter(self.tally.unsettled[state]))].cause

    @property
    def telling(self) -> TaskState:
        """The task to show to someone who names no case."""
        if self.root.outdated:
            return self.root
        ids = chain(self.tally.failing(), *self.tally.unsettled.values())
        task = next(filter(None, map(self.cases.get, ids)), None)
        return task or self.newest_case or next(self.runnable, self.root)

    @property
    def outcome_with_cases(self) -> Outcome | None:
        """For reports. It takes a pass over all the cases."""
        if self._with_cases is None and self.outcome and self.root.spec.collects:
            verdicts = tuple(filter(None, map(self.tally.verdicts.get, self.cases)))
            self._with_cases = replace(self.outcome, counts=self.counts, cases=verdicts)
        return self._with_cases or self.outcome

    def note(self, task: TaskState, now: float) -> CaseVerdict | None:
        """For a task that has been reviewed. Returns a case's verdict, if that has changed."""
        self._answers = None
        if (case := task.check.case) is None:
            return None
        verdict = self.tally.put(case.id, task.state, task.outcome, task.cause)
        if verdict and task.record:
            at = _started(task)
            # A hit is news once, and not again when it is back after a run that was cancelled.
            is_news = task.record.is_hit and task.record.outcome is not task.announced_hit
            if is_news and verdict.state == "current":
                at, task.announced_hit = now, task.record.outcome
            if at >= self.newest_at or self.newest_case is None:
                self.newest_case, self.newest_at = task, at
        return verdict

    def add_up(self) -> None:
        self._with_cases, self.outcome = None, self.root.outcome
        if self.cases:
            mark = self.root.spec.kind.pass_mark(self.check)
            self.outcome = self.tally.outcome(mark.rate, allow_empty=mark.allow_empty)
            last = (self.newest_case or self.root).outcome
            if self.outcome and last:
                when = {name: getattr(last, name) for name in ("started", "duration_ms", "origin")}
                self.outcome = replace(self.outcome, **when)
            if self.outcome and self.state in ("current", "stale"):
                judged = ((case, self.tally.verdicts.get(case.id)) for case in self.collected)
                self.outcome = self.root.spec.kind.conclude(self.check, self.outcome, judged)

    def keeps_being_overtaken(self, since: int) -> bool:
        """Whether that is so of all that a client would have to wait for."""
        if self.root.is_pending:
            return self.root.keeps_being_overtaken(since)
        pending = chain(self.tally.unsettled["running"], self.tally.unsettled["queued"])
        return all(self.cases[case_id].keeps_being_overtaken(since) for case_id in pending)


def _started(task: TaskState) -> float:
    return task.record.outcome.started if task.record else 0.0
