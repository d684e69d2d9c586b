"""The cases of one check, and the outcome that they add up to. Each change costs the same."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET

from eb_daemon.model.case import CaseCounts, CaseStatus
from eb_daemon.model.cause import Cause, State
from eb_daemon.model.outcome import CaseVerdict, Outcome, Result, Usage
from eb_daemon.model.usage_sum import UsageSum

_CASES_WITH_PLACES = 20


class Tally:
    def __init__(self) -> None:
        self.verdicts: dict[str, CaseVerdict] = {}
        self.unsettled: dict[State, dict[str, None]] = {"running": {}, "queued": {}, "stale": {}}
        """The ids of the cases that are not current, the most pressing state first."""
        self._outcomes: dict[str, Outcome] = {}
        self._failing: list[tuple[bool, str]] = []
        """By their last outcomes. Sorted, with errors first."""
        self._failed_runs: dict[str, Outcome] = {}
        self._known: Counter[CaseStatus | None] = Counter()
        self._current: Counter[CaseStatus | None] = Counter()
        self._used, self._prices, self._stale_prices = UsageSum(), UsageSum(), UsageSum()

    def put(
        self, case_id: str, state: State, outcome: Outcome | None, cause: Cause
    ) -> CaseVerdict | None:
        """Returns the case's verdict, if that has changed."""
        verdict = CaseVerdict(id=case_id, state=state, cause=cause)
        if outcome is not None:
            status: CaseStatus = "skipped" if outcome.skipped else outcome.status
            said = outcome.reason, outcome.locations, outcome.duration_ms
            output = UNSET if outcome.output is None else outcome.output
            verdict = CaseVerdict(case_id, state, cause, status, *said, output)
        before = self.verdicts.get(case_id)
        if before is not None:
            self._count(before, self._outcomes.pop(case_id, None), -1)
        self.verdicts[case_id] = verdict
        if outcome is not None:
            self._outcomes[case_id] = outcome
        self._count(verdict, outcome, 1)
        return None if verdict == before else verdict

    def remove(self, case_id: str) -> bool:
        """Returns whether it was there."""
        if verdict := self.verdicts.pop(case_id, None):
            self._count(verdict, self._outcomes.pop(case_id, None), -1)
        return verdict is not None

    @property
    def state(self) -> State:
        return next((state for state, ids in self.unsettled.items() if ids), "current")

    @property
    def counts(self) -> CaseCounts:
        current, unsettled = self._current, self.unsettled
        return CaseCounts(
            total=len(self.verdicts),
            passed=current["passed"],
            failed=current["failed"],
            error=current["error"],
            skipped=current["skipped"],
            pending=len(unsettled["running"]) + len(unsettled["queued"]),
            stale=len(unsettled["stale"]),
        )

    @property
    def estimate(self) -> Usage | None:
        """What the stale cases would use, or all if none is. Unpriced ones count as the mean."""
        if stale := self.unsettled["stale"]:
            return self._stale_prices.extended(len(stale), like=self._prices)
        return self._prices.extended(len(self.verdicts), like=self._prices)

    def failing(self) -> Iterator[str]:
        """The cases whose last outcome is an error, and then those that failed."""
        return (case_id for _, case_id in self._failing)

    def outcome(self, min_pass_rate: float, *, allow_empty: bool) -> Outcome | None:
        """By each case's last outcome. `None` while those without one could decide either way."""
        known, judged = self._known, len(self.verdicts) - self._known["skipped"]
        details = self._used.details
        status: Result = "passed"
        if not judged:
            status = "passed" if allow_empty else "failed"
            reason = "Every case was skipped, so nothing was judged."
            return Outcome(status=status, reason=reason, details=details)
        if known["error"]:
            status = "error"
        elif (judged - known["failed"]) / judged < min_pass_rate:
            status = "failed"
        elif failed_run := next(iter(self._failed_runs.values()), None):
            return Outcome(status="failed", reason=failed_run.run_failure, stdout=failed_run.stdout)
        elif known[None]:
            return None
        rate = f" ({min_pass_rate * 100:g}% must pass)" if min_pass_rate < 1 else ""
        failures = [self._outcomes[case_id] for _, case_id in self._failing[:_CASES_WITH_PLACES]]
        places = tuple(dict.fromkeys(at for each in failures for at in each.locations))
        if status == "passed":
            reason = f"{known['passed']:,} of {judged:,} case{'s' * (judged != 1)} passed{rate}"
            return Outcome(status=status, reason=reason, details=details, locations=places)
        first, case_id, more = failures[0], self._failing[0][1], len(self._failing) - 1
        reason = first.reason or first.status
        reason = reason if f" {case_id}:" in f" {reason}" else f"{case_id}: {reason}"
        reason += f" (and {more:,} more case{'s' * (more != 1)})" if more else ""
        return Outcome(
            status=status,
            reason=" ".join(reason.splitlines()) + (rate if status == "failed" else ""),
            error_detail=first.error_detail,
            details=details,
            locations=places,
            stdout=first.stdout,
            stderr=first.stderr,
        )

    def _count(self, verdict: CaseVerdict, outcome: Outcome | None, sign: int) -> None:
        self._known[verdict.status] += sign
        if verdict.state == "current":
            self._current[verdict.status] += sign
        elif sign > 0:
            self.unsettled[verdict.state][verdict.id] = None
        else:
            del self.unsettled[verdict.state][verdict.id]
        if verdict.status in ("failed", "error"):
            item = verdict.status == "failed", verdict.id
            if sign > 0:
                insort(self._failing, item)
            else:
                del self._failing[bisect_left(self._failing, item)]
        if outcome and outcome.run_failure:
            self._failed_runs.pop(verdict.id, None)
            self._failed_runs |= {verdict.id: outcome} if sign > 0 else {}
        if outcome and (used := outcome.usage):
            self._used.add(used, sign)
        if outcome and (price := outcome.price):
            self._prices.add(price, sign)
            if verdict.state == "stale":
                self._stale_prices.add(price, sign)
