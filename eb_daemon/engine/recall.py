"""The daemon's use of its memory: which checks to try it for, and the work in the background.

`run` is part of the engine's step, and comes before verdicts are published. So a check whose inputs
go back to an earlier state goes from one current verdict straight to the other.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from eb_daemon.engine.memory import Memory, check_behind
from eb_daemon.engine.state import events
from eb_daemon.engine.state.case import CheckState
from eb_daemon.engine.state.freshness import is_result
from eb_daemon.engine.team_search import TeamSearch
from eb_daemon.inputs.index import Changes
from eb_daemon.model.config import Cache
from eb_daemon.model.problem import Problem
from eb_daemon.model.record import Record
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import PAUSE_SECONDS, TIMEOUT_SECONDS

log = structlog.get_logger()

POLL_SECONDS = 2.0
"""How often this machine's store is looked at while a judge lacks a verdict."""
_LAST_UPKEEP_SECONDS = 3.0


class Recall:
    def __init__(
        self,
        memory: Memory,
        checks: Mapping[str, CheckState],
        environment: Mapping[str, str],
        adopt: Callable[[CheckState, Record], Record],
        wake: Callable[[], None],
        show_problems: Callable[[list[Problem]], None],
    ) -> None:
        """`adopt` blocks, and may adjust a record that was recalled."""
        self.memory, self._checks, self._environment = memory, checks, environment
        self._adopt, self._wake, self._show_problems = adopt, wake, show_problems
        self._due: set[str] = set()
        self._stirred: set[str] = set()
        """As `_due`, but filled in the engine's worker thread."""
        self._judges: set[str] = set()
        self._lacking: set[str] = set()
        """The judges for which nothing held when they were last tried."""
        self._gone: set[str] = set()
        self._poll_at = math.inf
        self._team: TeamSearch | None = None
        self._searching: frozenset[str] = frozenset()
        self._caught_up, self._upkeep_due = anyio.Event(), anyio.Event()

    @property
    def stores(self) -> Stores:
        return self.memory.shared.stores

    @property
    def due(self) -> float:
        """When `run` next has something to do."""
        if self._due or self._stirred:
            return -math.inf
        return min(self._poll_at, self._team.due if self._team else math.inf)

    def configure(self, config: Cache) -> None:
        if config != self.stores.config:
            self.memory.use(stores := Stores(config, self._environment))
            self._team = TeamSearch(stores.team, self._fetched) if stores.team else None
            self._due |= self._judges

    def looked_up(self, check_id: str) -> None:
        self._due.add(check_id)
        if self._team:
            self._team.hurry(check_id)

    def removed(self, check_id: str) -> None:
        self._gone.add(check_id)

    def note_changes(self, changes: Changes) -> None:
        self._stirred.update(filter(None, map(check_behind, changes.by_owner)))

    def poll(self) -> None:
        """Blocks. Finds the judges for which another process has stored something."""
        for check in filter(None, map(self._checks.get, self._judges)):
            if check.spec.shared_key and self.memory.shared.refresh(check.spec):
                self._stirred.add(check.check.id)

    async def run(self, tasks: TaskGroup, is_idle: bool) -> Iterable[events.Event]:
        """`is_idle` is whether no run is in progress."""
        now = time.time()
        for check_id in self._gone:
            self.memory.let_go(check_id, for_good=False)
            self._note(check_id, None, lacks_result=False)
        self._gone.clear()
        if now >= self._poll_at:
            await run_sync(self.poll)
            self._poll_at = math.inf
        due, self._due, self._stirred = self._due | self._stirred, set(), set()
        checks = [
            check
            for check in filter(None, map(self._checks.get, sorted(due)))
            if check.run is None
            and self.memory.may_recall(check.spec, check.record, check.outdated is not None)
        ]
        found = await run_sync(self._recall, checks, now, is_idle) if checks else {}
        withdrawn = [
            check.check.id
            for check in checks
            if check.check.id not in found and self.memory.is_withdrawn(check.spec, check.record)
        ]
        for check in checks:
            holds = not check.outdated and check.record is not None and is_result(check.record)
            lacks_result = check.check.id in withdrawn or not (holds or check.check.id in found)
            self._note(check.check.id, check.spec.shared_key, lacks_result)
        if self._lacking:
            self._poll_at = min(self._poll_at, now + POLL_SECONDS)
        if checks:
            self._after_use()
        return [
            *([events.Recalled(found)] if found else ()),
            *([events.Forgotten(withdrawn)] if withdrawn else ()),
            *self._search_team(tasks, now),
        ]

    def in_place_of_run(self, check: CheckState) -> Record | None:
        """Blocks. What another checkout has paid for since this one last looked.

        A run that was asked for in spite of a verdict is answered only by one that ended later.
        """
        has_verdict = check.outdated is None and check.requested_after is not None
        since = check.requested_at if has_verdict else -math.inf
        try:
            record = self.memory.recall(check.spec, check.record, check.cause, time.time(), since)
        except Exception:  # As in `_recall`.
            log.exception("recalling crashed")
            return None
        return record and self._adopt(check, record)

    async def catch_up(self) -> None:
        """Before judges are paid for: return once the team's store has had its say, or is late."""
        if self._team and (self._lacking or self._searching):
            self._team.ask_again()
            self._wake()
            with anyio.move_on_after(2 * TIMEOUT_SECONDS):
                await self._caught_up.wait()

    async def serve(self) -> None:
        try:
            while True:
                with anyio.move_on_after(PAUSE_SECONDS if self.stores.needs_upkeep else None):
                    await self._upkeep_due.wait()
                self._upkeep_due, began = anyio.Event(), time.monotonic()
                await self.stores.upkeep()
                self._show_problems(self.stores.problems)
                await anyio.sleep(min(0.2 + 10 * (time.monotonic() - began), PAUSE_SECONDS))
        finally:
            with anyio.move_on_after(_LAST_UPKEEP_SECONDS, shield=True):
                await self.stores.upkeep()

    def _recall(self, checks: list[CheckState], now: float, is_idle: bool) -> dict[str, Record]:
        found = {}
        try:
            with self.memory.looking_ahead([check.spec for check in checks if check.outdated]):
                for check in checks:
                    if record := self.memory.recall(check.spec, check.record, check.outdated, now):
                        found[check.check.id] = self._adopt(check, record)
                        log.info("recalled", check=check.check.id, origin=record.outcome.origin)
        except Exception:  # Then the other checks are run, which is always right.
            log.exception("recalling crashed")
        if is_idle:
            self.memory.index.release()
        return found

    def _note(self, check_id: str, key: str | None, lacks_result: bool) -> None:
        (self._judges.add if key else self._judges.discard)(check_id)
        (self._lacking.add if key and lacks_result else self._lacking.discard)(check_id)
        if self._team and key:
            self._team.follow(check_id, key, is_wanted=lacks_result)
        elif self._team:
            self._team.drop(check_id)

    def _search_team(self, tasks: TaskGroup, now: float) -> Iterable[events.Event]:
        searching = frozenset[str]()
        if self._team:
            self._team.start(tasks, now)
            # What was fetched during this very call has yet to be tried.
            searching = self._team.running | (self._searching & self._due)
        if not searching:
            self._caught_up.set()
            self._caught_up = anyio.Event()
        before, self._searching = self._searching, searching
        return [events.Searching(searching)] if searching != before else []

    def _fetched(self, check_id: str) -> None:
        self._due.add(check_id)
        self._wake()

    def _after_use(self) -> None:
        self._show_problems(self.stores.problems)
        if self.stores.needs_upkeep:
            self._upkeep_due.set()
