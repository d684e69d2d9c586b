"""The daemon's use of the cache of results: which cases to look up in each step of its loop.

`step` comes before verdicts are published. So a case whose inputs go back to an earlier state goes
from one current verdict straight to the other.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping

import anyio
import structlog
from anyio.to_thread import run_sync

from eb_daemon.engine.state import events
from eb_daemon.engine.state.task import TaskState
from eb_daemon.inputs.index import Changes
from eb_daemon.model.expiry import is_result
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.secrets import Secrets
from eb_daemon.results.lookup import ResultCache, case_behind
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import TIMEOUT_SECONDS
from eb_daemon.results.sync import Sync

log = structlog.get_logger()


class CacheLookups:
    def __init__(
        self,
        cache: ResultCache,
        cases: Mapping[str, TaskState],
        environment: Mapping[str, str],
        adopt: Callable[[TaskState, Record], Record],
        wake: Callable[[], None],
        show_problems: Callable[[list[Problem]], None],
    ) -> None:
        """`cases` is by name. `adopt` blocks, and may adjust a hit."""
        self._cache, self._cases, self._environment = cache, cases, environment
        self._adopt, self._wake = adopt, wake
        self.sync = Sync(cache.stores, self._on_news, show_problems)
        self._dirty: set[str] = set()
        """The engine's worker thread adds to it too."""
        self._changed: set[str] = set()
        self._searching: set[str] = set()
        self._asks_again = False
        self._progress = anyio.Event()

    @property
    def due(self) -> float:
        """When `step` next has something to do."""
        return -math.inf if self._dirty else math.inf

    def configure(self, project: Project) -> None:
        if project.config.cache != self._cache.stores.config:
            self._cache.use(stores := Stores(project.config.cache, self._environment))
            self.sync.use(stores)
        self._cache.stores.secrets = Secrets.of(project, os.environ)

    def mark_dirty(self, name: str) -> None:
        """The case has been held against its latest record anew, or has gone."""
        self._dirty.add(name)
        self._changed.add(name)

    def poll(self) -> None:
        """Learn what other processes have stored."""
        self.sync.poll()
        if self._cache.stores.answers.has_news():
            lacking = (case for case in self._cases.values() if case.outdated)
            self._dirty.update(case.name for case in lacking if case.spec.answer_key)

    def note_changes(self, changes: Changes) -> None:
        self._dirty.update(filter(None, map(case_behind, changes.by_owner)))

    async def step(self, is_idle: bool) -> list[events.Event]:
        """`is_idle` is whether no run is in progress."""
        if not (self._dirty or self._asks_again):
            return []
        dirty, changed, self._dirty, self._changed = self._dirty, self._changed, set(), set()
        followed: dict[str, tuple[str | None, bool]] = {}
        cases: dict[str, TaskState] = {}
        for name in sorted(dirty):
            if (case := self._cases.get(name)) is None:
                self._cache.release(name)
                followed[name] = None, False
            elif not case.run and self._cache.may_hit(case.spec, case.record, bool(case.outdated)):
                cases[name] = case
        hits = await run_sync(self._look_up, cases, is_idle) if cases else {}
        withdrawn = []
        for name, case in cases.items():
            holds = not case.outdated and case.record is not None and is_result(case.record)
            if name not in hits and self._cache.is_withdrawn(case.spec, case.record):
                withdrawn.append(name)
                holds = False
            followed[name] = case.spec.shared_key, not (holds or name in hits)
        if followed:
            self.sync.follow(followed, changed)
        searching = self._follow_searches(dirty)
        return [
            *([events.CacheHits(hits)] if hits else ()),
            *([events.Forgotten(withdrawn)] if withdrawn else ()),
            *([events.Searching(searching)] if searching else ()),
        ]

    def in_place_of_run(self, case: TaskState) -> Record | None:
        """Blocks. What another checkout has paid for since this one last looked.

        A run that was asked for in spite of a verdict is answered only by one that ended later.
        """
        has_verdict = case.outdated is None and case.requested_after is not None
        since = case.requested_at if has_verdict else -math.inf
        try:
            hit = self._cache.look_up(case.spec, case.record, case.cause, time.time(), since)
        except Exception:  # As in `_look_up`.
            log.exception("cache lookup crashed")
            return None
        return hit and self._adopt(case, hit)

    async def catch_up(self) -> None:
        """Before runs are paid for: return once the team's store has had its say, or is late."""
        self._asks_again = self._cache.stores.team is not None
        while self._asks_again or self._searching:
            self._wake()
            with anyio.move_on_after(2 * TIMEOUT_SECONDS) as patience:
                await self._progress.wait()
            if patience.cancelled_caught:
                return

    def _look_up(self, cases: Mapping[str, TaskState], is_idle: bool) -> dict[str, Record]:
        hits, now = {}, time.time()
        try:
            with self._cache.prefetching([case.spec for case in cases.values() if case.outdated]):
                for name, case in cases.items():
                    if hit := self._cache.look_up(case.spec, case.record, case.outdated, now):
                        hits[name] = self._adopt(case, hit)
                        if not case.spec.shares_process:  # They come by the thousand.
                            log.info("cache hit", check=name, origin=hit.outcome.origin)
        except Exception:  # Then the other cases are run, which is always right.
            log.exception("cache lookup crashed")
        if is_idle:
            self._cache.index.release()
        return hits

    def _follow_searches(self, names: set[str]) -> dict[str, bool]:
        """The cases that have begun, or ceased, to wait for the team's store."""
        asked_again, self._asks_again = self._asks_again, False
        news = {}
        for name in names.union(self.sync.ask_again() if asked_again else ()):
            was = name in self._searching
            # What was fetched during this very step has yet to be tried.
            if was != (self.sync.is_awaited(name) or (was and name in self._dirty)):
                news[name] = not was
        self._searching.symmetric_difference_update(news)
        if asked_again or not all(news.values()):
            self._progress.set()
            self._progress = anyio.Event()
        return news

    def _on_news(self, names: Iterable[str]) -> None:
        self._dirty.update(names)
        if self._dirty:
            self._wake()
