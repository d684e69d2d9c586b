"""Keeps a daemon up with the shared stores, in the background, and says which cases they concern.

Look-ups read only folders on this machine. This fills the mirror of the team's store, sends what is
new, and follows what other processes store.
"""

import heapq
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import anyio

from eb_daemon.model.problem import Problem
from eb_daemon.results.entry import MAX_PER_KEY
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import FIRST_FEW, PAUSE_SECONDS

POLL_SECONDS = 2.0
SHORTEST_GAP_SECONDS = 3.0
LONGEST_GAP_SECONDS = 300.0
"""While nothing changes the gap doubles up to this, since a bucket charges for each listing.

It is also the gap for a case that has a verdict, which the team may correct or withdraw.
"""
SECONDS_PER_REPEAT = 0.5
"""However many cases there are, listings that nobody waits for are no more frequent, on average."""
BATCH = 100
_LAST_UPKEEP_SECONDS = 3.0


@dataclass(eq=False, slots=True)
class _Followed:
    name: str
    key: str
    is_lacking: bool = True
    is_awaited: bool = False
    has_more: bool = False
    asked_at: float = -math.inf
    """When the team's store was last asked for a verdict that was lacking."""
    listed_at: float = -math.inf
    """When it was last asked at all."""
    gap: float = SHORTEST_GAP_SECONDS

    @property
    def due(self) -> float:
        return self.asked_at + self.gap if self.is_lacking else self.listed_at + LONGEST_GAP_SECONDS


class Sync:
    def __init__(
        self,
        stores: Stores,
        on_news: Callable[[Iterable[str]], None],
        show_problems: Callable[[list[Problem]], None],
    ) -> None:
        """`on_news` is told the cases for which the stores may hold something else than before."""
        self._stores, self._on_news, self._show_problems = stores, on_news, show_problems
        self._journal_read = stores.cache.journal_size()
        self._followed: dict[str, _Followed] = {}
        self._queue: deque[_Followed] = deque()
        self._is_needed, self._queued, self._upkeep_due = (anyio.Event() for _ in range(3))

    def use(self, stores: Stores) -> None:
        self._on_news(self._followed)
        self._stores, self._followed = stores, {}
        self._queue.clear()

    def follow(self, cases: Mapping[str, tuple[str | None, bool]], changed: set[str]) -> None:
        """After look-ups: each case's shared key, and whether it still lacks a result."""
        # A save that reaches thousands of cases must not have them all listed every few seconds.
        gap = SHORTEST_GAP_SECONDS * max(1, len(changed.intersection(cases)) / BATCH)
        for name, (key, is_lacking) in cases.items():
            case = self._followed.get(name)
            if key is None:
                self._followed.pop(name, None)
                continue
            if case is None or case.key != key:
                case = self._followed[name] = _Followed(name, key)
                self._is_needed.set()
                self._ask(case)
            case.is_lacking, case.gap = is_lacking, gap if name in changed else case.gap
            if is_lacking and (case.has_more or (name in changed and case.due <= time.monotonic())):
                self._ask(case)
        self._show_problems(self._stores.problems)
        if self._stores.needs_upkeep:
            self._upkeep_due.set()

    def ask_again(self) -> list[str]:
        """Ask the team's store about each case that lacks a result. Returns those."""
        lacking = [case for case in self._followed.values() if case.is_lacking]
        for case in lacking:
            self._ask(case)
        return [case.name for case in lacking]

    def is_awaited(self, name: str) -> bool:
        """Whether the team's store has yet to answer a question that a run should wait for."""
        return name in self._followed and self._followed[name].is_awaited

    def poll(self) -> None:
        """One `stat`, unless something has been stored on this machine."""
        keys, self._journal_read = self._stores.cache.stored_since(self._journal_read)
        if keys is None or keys:
            self._on_news([n for n, c in self._followed.items() if keys is None or c.key in keys])

    async def serve(self) -> None:
        try:
            await self._is_needed.wait()
            async with anyio.create_task_group() as tasks:
                for job in (self._serve_queue, self._serve_repeats, self._serve_upkeep):
                    tasks.start_soon(job)
                while True:
                    await anyio.sleep(POLL_SECONDS)
                    self.poll()
        finally:
            with anyio.move_on_after(_LAST_UPKEEP_SECONDS, shield=True):
                await self._stores.upkeep()

    def _ask(self, case: _Followed) -> None:
        if self._stores.team and not case.is_awaited:
            case.is_awaited = True
            self._queue.append(case)
            self._queued.set()

    async def _serve_queue(self) -> None:
        while True:
            await self._queued.wait()
            self._queued = anyio.Event()
            while batch := [self._queue.popleft() for _ in range(min(BATCH, len(self._queue)))]:
                await self._fetch(batch)
                for case in batch:
                    case.is_awaited = False

    async def _serve_repeats(self) -> None:
        while True:
            cases, now = self._followed.values() if self._stores.team else (), time.monotonic()
            due = (case for case in cases if case.due <= now and not case.is_awaited)
            if batch := heapq.nsmallest(BATCH, due, key=lambda case: case.due):
                await self._fetch(batch)
            # The last term pays for the walk above.
            await anyio.sleep(max(POLL_SECONDS, SECONDS_PER_REPEAT * len(batch), len(cases) / 1000))

    async def _serve_upkeep(self) -> None:
        while True:
            with anyio.move_on_after(PAUSE_SECONDS if self._stores.needs_upkeep else None):
                await self._upkeep_due.wait()
            self._upkeep_due, began = anyio.Event(), time.monotonic()
            await self._stores.upkeep()
            self._show_problems(self._stores.problems)
            await anyio.sleep(min(0.2 + 10 * (time.monotonic() - began), PAUSE_SECONDS))

    async def _fetch(self, batch: list[_Followed]) -> None:
        """Reports them together, so that one pass over the project serves all their entries."""
        team, now = self._stores.team, time.monotonic()

        async def fetch(case: _Followed) -> None:
            assert team is not None
            wants_all, case.listed_at = case.has_more and case.is_lacking, now
            if case.is_lacking:
                gap = case.gap if wants_all else min(2 * case.gap, LONGEST_GAP_SECONDS)
                case.asked_at, case.gap = now, gap
            case.has_more = await team.fetch(case.key, MAX_PER_KEY if wants_all else FIRST_FEW)

        async with anyio.create_task_group() as tasks:
            for case in batch:
                tasks.start_soon(fetch, case)
        self._on_news(case.name for case in batch)
