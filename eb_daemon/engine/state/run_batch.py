"""The runs that one `run` request asked for, and its limits on them. Pure."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from eb_daemon import usage
from eb_daemon.engine.state.queue import urgency
from eb_daemon.model.outcome import Outcome

if TYPE_CHECKING:
    from eb_daemon.engine.state.case import CheckState

_ROUNDING = 1e-9


@dataclass(eq=False)
class RunBatch:
    name: str | None = None
    """The client's own, by which it can cancel them."""
    max_runs: int | None = None
    max_cost_usd: float | None = None
    wanted: set[str] = field(default_factory=set)
    """Checks that still owe it a run."""
    were_stale: set[str] = field(default_factory=set)
    """Checks that nothing but this request would have started."""
    outcomes: list[Outcome] = field(default_factory=list)
    """Of its metered runs."""
    left: list[str] = field(default_factory=list)
    why_left: str | None = None

    def choose(self, checks: Iterable["CheckState"]) -> list["CheckState"]:
        """Those that `max_runs` allows, in the order of the queue."""
        ordered = sorted(checks, key=lambda check: (urgency(check.outcome), check.check.id))
        chosen = ordered[: self.max_runs]
        self.wanted = {check.check.id for check in chosen}
        self.were_stale = {check.check.id for check in chosen if check.state == "stale"}
        for check in ordered[len(chosen) :]:
            self.leave(check.check.id, f"the limit on runs is {self.max_runs}")
        return chosen

    def plan(self, checks: Iterable["CheckState"]) -> list["CheckState"]:
        """What would run, one at a time, if each run cost what it did last time."""
        planned = []
        for check in self.choose(checks):
            if not check.kind.metered or self.admit(check, ()):
                planned.append(check)
                self.outcomes += [check.outcome] if check.kind.metered and check.outcome else []
        return planned

    def leave(self, check_id: str, why: str) -> None:
        self.wanted.discard(check_id)
        self.left.append(check_id)
        self.why_left = why

    def admit(
        self, check: "CheckState", running: Collection["CheckState"]
    ) -> bool | Literal["later"]:
        """Whether `max_cost_usd` has room for a metered run beside those that are `running`.

        A cost is known only afterwards. So each is estimated, and runs go singly until one can be.
        """
        limit = self.max_cost_usd
        if limit is None:
            return True
        spent = usage.total(outcome.details for outcome in self.outcomes).get("cost_usd", 0)
        estimates = [self._estimate(each) for each in (check, *running)]
        fits = spent < limit and spent + sum(filter(None, estimates)) <= limit + _ROUNDING
        if any(o.status != "error" and "cost_usd" not in o.details for o in self.outcomes):
            why = "the agent reports no dollars, so only a limit on runs can be kept"
        elif running and (None in estimates or not fits):
            return "later"
        elif fits:
            return True
        else:
            why = f"another run would probably pass the limit of {usage.dollars(limit)}"
        self.leave(check.check.id, why)
        return False

    def _estimate(self, check: "CheckState") -> float | None:
        """The batch's mean counts too: prices may have risen since the check last ran."""
        so_far = _costs(self.outcomes)
        mean = [sum(so_far) / len(so_far)] if so_far else []
        return max([*mean, *_costs([check.outcome])], default=None)


def _costs(outcomes: Iterable[Outcome | None]) -> list[float]:
    """An error says little about what a whole run costs."""
    whole = (outcome for outcome in outcomes if outcome and outcome.status != "error")
    return [outcome.details["cost_usd"] for outcome in whole if "cost_usd" in outcome.details]
