"""What keeps runs from being paid for by accident: limits, cancelling and a circuit breaker. Pure.

It is part of the state machine. It marks the checks that it changes as dirty.
"""

from collections.abc import Collection, Iterable, Mapping

from eb_daemon.engine.state.case import CheckState
from eb_daemon.engine.state.run_batch import RunBatch
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.text import shorten

MAX_FAILURES = 3
_QUOTED_CHARACTERS = 500
_CANCELLED = "of a request to cancel"


class Brakes:
    def __init__(self, checks: Mapping[str, CheckState]) -> None:
        self._checks = checks
        self._batches: list[RunBatch] = []
        self._running: set[str] = set()
        """The metered runs that were admitted and have not ended."""
        self._deferred: set[str] = set()
        self._failures = 0
        self._problem: Problem | None = None
        self._dirty: set[str] = set()

    @property
    def problems(self) -> list[Problem]:
        return [self._problem] if self._problem else []

    def take_dirty(self) -> set[str]:
        dirty, self._dirty = self._dirty, set()
        return dirty

    def is_deferred(self, check_id: str) -> bool:
        """Whether the check has to wait until some other metered run has ended."""
        return check_id in self._deferred

    def request(self, batch: RunBatch, check_ids: Iterable[str]) -> list[str]:
        """Returns the checks that are to be run."""
        chosen = batch.choose(self._checks[check_id] for check_id in check_ids)
        self._batches = [each for each in (*self._batches, batch) if each.wanted]
        for check_id in batch.left:
            self._withdraw_unwanted(check_id)
        if any(check.kind.metered for check in chosen):
            self.reset()
        return [check.check.id for check in chosen]

    def reset(self) -> None:
        """Someone may have put the agent right."""
        self._failures, self._problem = 0, None
        self._reconsider()

    def allows(self, check: CheckState) -> bool:
        """Whether a metered check may start now. If not, it is deferred or left stale."""
        name = check.check.id
        if self._failures and self._running and self._failures + len(self._running) >= MAX_FAILURES:
            answers: list[bool | str] = ["later"]
        else:
            answers = [
                batch.admit(check, [self._checks[i] for i in batch.wanted & self._running])
                for batch in self._wanting(name)
            ]
        if not answers or True in answers:
            return True
        if "later" in answers:
            self._deferred.add(name)
        else:
            self._withdraw_unwanted(name)
        return False

    def admitted(self, check_id: str) -> None:
        self._running.add(check_id)
        self._problem = None

    def run_ended(self, check_id: str, outcome: Outcome | None) -> None:
        """For any run, once the check's state has taken it in. A cancelled one has no `outcome`."""
        if check_id in self._running:
            self._running.remove(check_id)
            self._reconsider()
        else:
            outcome = None
        check = self._checks.get(check_id)
        for batch in self._wanting(check_id):
            batch.outcomes += filter(None, [outcome])
            if check is None or check.requested_after is None:
                batch.wanted.remove(check_id)
        self._batches = [batch for batch in self._batches if batch.wanted]
        if outcome is not None:
            self._failures = self._failures + 1 if outcome.agent_failed else 0
            if self._failures >= MAX_FAILURES:
                self._trip(outcome)

    def removed(self, check_id: str) -> None:
        self._deferred.discard(check_id)
        for batch in self._batches:
            batch.wanted.discard(check_id)
        if not any(check.kind.metered for check in self._checks.values()):
            self.reset()

    def cancel(self, check_ids: Collection[str], batch_name: str | None, now: float) -> list[str]:
        """Returns the checks whose runs were ended or withdrawn."""
        if batch_name is not None:
            return self._cancel_batch(batch_name, check_ids, now)
        cancelled = [i for i in check_ids if self._checks[i].state in ("queued", "running")]
        for check_id in cancelled:
            check = self._checks[check_id]
            self._withdraw(check, _CANCELLED)
            check.stopped = check.run is not None or check.outdated is not None
            if check.run is not None:
                check.run.abandoned_at = check.run.abandoned_at or now
        return cancelled

    def _cancel_batch(self, name: str, check_ids: Collection[str], now: float) -> list[str]:
        """What another client has asked for too, or a change has started, goes on."""
        cancelled = []
        for batch in [batch for batch in self._batches if batch.name == name]:
            for check_id in sorted(batch.wanted.intersection(check_ids)):
                batch.leave(check_id, _CANCELLED)
                check = self._checks[check_id]
                if not self._withdraw_unwanted(check_id):
                    continue
                was_stale = check_id in batch.were_stale
                if was_stale and check.run is None:
                    check.stopped = check.outdated is not None
                if check.run is not None and check.run.cause.kind == "requested":
                    check.run.abandoned_at, check.stopped = now, check.kind.metered or was_stale
                    cancelled.append(check_id)
                elif check.state in ("current", "stale"):
                    cancelled.append(check_id)
        return cancelled

    def _trip(self, outcome: Outcome) -> None:
        said = shorten(outcome.reason or "", _QUOTED_CHARACTERS)
        self._problem = self._problem or Problem(
            "warning",
            f"Judges were stopped after {MAX_FAILURES} agent failures in a row. Once that is "
            f"fixed, use `eb-client run --stale --failed`. The last failure: {said}",
        )
        for check in self._checks.values():
            if check.kind.metered and (check.state == "queued" or _owes_another_run(check)):
                self._withdraw(check, f"the agent failed {MAX_FAILURES} times in a row")

    def _wanting(self, check_id: str) -> list[RunBatch]:
        return [batch for batch in self._batches if check_id in batch.wanted]

    def _withdraw_unwanted(self, check_id: str) -> bool:
        if unwanted := not self._wanting(check_id):
            self._withdraw(self._checks[check_id], "")
        return unwanted

    def _withdraw(self, check: CheckState, why: str) -> None:
        """A judge with `trigger: change` would otherwise start by itself a moment later."""
        name = check.check.id
        for batch in self._wanting(name):
            batch.leave(name, why)
        check.requested_after = None
        check.stopped |= check.kind.metered and check.run is None and check.outdated is not None
        self._deferred.discard(name)
        self._dirty.add(name)

    def _reconsider(self) -> None:
        self._dirty |= self._deferred
        self._deferred = set()


def _owes_another_run(check: CheckState) -> bool:
    after = check.requested_after
    return check.run is not None and after is not None and check.run.number <= after
