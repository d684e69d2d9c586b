"""A client's wish for a status, from when it arrives until it can be answered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import anyio

from eb_daemon.engine.publisher import Selection, StatusPublisher
from eb_daemon.engine.state.case import CheckState
from eb_daemon.engine.state.machine import EngineState
from eb_daemon.engine.state.run_batch import RunBatch
from eb_daemon.model.errors import RequestError
from eb_daemon.protocol.responses import Status


@dataclass(frozen=True)
class Rerun:
    """Which of the selected checks `run` starts. With neither flag and no selection: not manual."""

    stale: bool = False
    failed: bool = False
    batch: RunBatch = field(default_factory=RunBatch)

    def picks(self, check: CheckState, selection: Selection) -> bool:
        if self.stale or self.failed:
            failing = check.record is not None and check.record.outcome.status != "passed"
            is_stale = check.state == "stale" and check.outdated is not None
            return (self.stale and is_stale) or (self.failed and failing)
        return bool(selection.ids or selection.tags) or not check.is_manual


@dataclass
class Cancellation:
    batch_name: str | None
    cancelled: list[str] = field(default_factory=list)

    def is_over(self, checks: Mapping[str, CheckState]) -> bool:
        runs = (checks[check_id].run for check_id in self.cancelled if check_id in checks)
        return not any(run and run.abandoned_at is not None for run in runs)


@dataclass(eq=False)
class Request:
    selection: Selection = field(default_factory=Selection)
    wait: bool = False
    rerun: Rerun | None = None
    cancellation: Cancellation | None = None
    wants_status: bool = True
    since: int = 0
    """Runs with higher numbers began after the refresh that this request caused."""
    refreshed: anyio.Event = field(default_factory=anyio.Event)
    done: anyio.Event = field(default_factory=anyio.Event)
    answer: Status | RequestError | None = None

    def among(self, check_ids: Iterable[str], checks: Mapping[str, CheckState]) -> list[str]:
        """Those of `check_ids` that are selected."""
        return [i for i in check_ids if self.selection.includes(i, checks[i].check.definition.tags)]

    def picks(self, checks: Mapping[str, CheckState]) -> list[str]:
        """The checks that it asks to have run."""
        selected = self.among(checks, checks)
        return [i for i in selected if self.rerun and self.rerun.picks(checks[i], self.selection)]

    def try_to_answer(self, publisher: StatusPublisher, state: EngineState) -> bool:
        checks = state.checks
        if self.cancellation and not self.cancellation.is_over(checks):
            return False
        given_up = set()
        for check_id in publisher.pending if self.wait else ():
            check = checks[check_id]
            if self.selection.includes(check_id, check.check.definition.tags):
                awaited = publisher.pending.intersection(state.dependencies.above([check_id]))
                if not any(
                    checks[i].keeps_being_overtaken(self.since) for i in awaited or [check_id]
                ):
                    return False
                given_up.add(check_id)
        self.finish(publisher.status(self.selection, given_up) if self.wants_status else None)
        return True

    def finish(self, answer: Status | RequestError | None) -> None:
        self.answer = answer
        self.refreshed.set()
        self.done.set()
