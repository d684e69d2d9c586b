"""Decides when the daemon asks the team's store about a judge, and does so in the background."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from eb_daemon.results.stores.entry import MAX_PER_KEY
from eb_daemon.results.stores.team import FIRST_FEW, TeamStore

SHORTEST_GAP_SECONDS = 3.0
LONGEST_GAP_SECONDS = 300.0
"""While nothing changes the gap doubles up to this, since a bucket charges for each listing.

It is also the gap for a judge that has a verdict, which the team may correct or withdraw.
"""


@dataclass
class _Search:
    key: str
    asked_at: float = -math.inf
    """When it was last asked for a verdict that was lacking."""
    listed_at: float = -math.inf
    """When it was last asked at all."""
    gap: float = SHORTEST_GAP_SECONDS
    has_more: bool = False
    is_wanted: bool = True
    is_running: bool = False

    @property
    def due(self) -> float:
        if self.is_running:
            return math.inf
        if not self.is_wanted:
            return self.listed_at + LONGEST_GAP_SECONDS
        return -math.inf if self.has_more else self.asked_at + self.gap


class TeamSearch:
    def __init__(self, team: TeamStore, fetched: Callable[[str], None]) -> None:
        """`fetched` is told a check's id when the mirror may hold more for it."""
        self._team, self._fetched = team, fetched
        self._searches: dict[str, _Search] = {}

    @property
    def due(self) -> float:
        return min((search.due for search in self._searches.values()), default=math.inf)

    @property
    def running(self) -> frozenset[str]:
        return frozenset(i for i, search in self._searches.items() if search.is_running)

    def follow(self, check_id: str, key: str, is_wanted: bool) -> None:
        """`is_wanted` is whether nothing on this machine holds for the check."""
        search = self._searches.get(check_id)
        if search is None or search.key != key:
            search = self._searches[check_id] = _Search(key)
        search.is_wanted = is_wanted

    def drop(self, check_id: str) -> None:
        self._searches.pop(check_id, None)

    def hurry(self, check_id: str) -> None:
        """Something has changed for the check."""
        if search := self._searches.get(check_id):
            search.gap = min(search.gap, SHORTEST_GAP_SECONDS)

    def ask_again(self) -> None:
        for search in self._searches.values():
            if not search.is_running:
                search.gap = 0.0

    def start(self, tasks: TaskGroup, now: float) -> None:
        due = {i: search for i, search in self._searches.items() if search.due <= now}
        counts = {
            i: MAX_PER_KEY if search.has_more and search.is_wanted else FIRST_FEW
            for i, search in due.items()
        }
        is_up = not self._team.is_down
        for search in due.values():
            if search.is_wanted and not search.has_more:
                search.gap = min(max(2 * search.gap, SHORTEST_GAP_SECONDS), LONGEST_GAP_SECONDS)
            if search.is_wanted:
                search.asked_at = now
            search.listed_at, search.has_more, search.is_running = now, False, is_up
        if due and is_up:
            tasks.start_soon(self._fetch, due, counts)

    async def _fetch(self, searches: dict[str, _Search], counts: dict[str, int]) -> None:
        """Reports them together, so that one pass over the project serves all their entries."""

        async def fetch(search: _Search, count: int) -> None:
            search.has_more = await self._team.fetch(search.key, count)

        async with anyio.create_task_group() as tasks:
            for check_id, search in searches.items():
                tasks.start_soon(fetch, search, counts[check_id])
        for check_id, search in searches.items():
            search.is_running = False
            self._fetched(check_id)
