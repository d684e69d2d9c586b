"""Which waiting tasks start next.

The cases of a check wait in one lane, and lanes take turns. So a check with ten thousand cases
holds up a check with one by a single run.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from eb_daemon.kinds.base import Pool
from eb_daemon.model.case import case_name, check_id_of
from eb_daemon.model.config import Config
from eb_daemon.model.outcome import Outcome

MAX_PARALLEL_RULES = 32
"""Rules share a worker, and those on one log share its parse, so they are best sent together."""

Writes = Literal["seen", "unseen", "unknown"]
"""Whether a task's trace shows all that it writes. `unknown` until it has run."""


class QueueItem(NamedTuple):
    """Items sort in the order in which they are served."""

    rank: tuple[float, ...]
    name: str
    pool: Pool
    not_before: float = 0.0
    writes: Writes = "seen"
    alone: bool = False
    """It may not overlap a run with unseen writes. That holds up no exact task."""
    after_first_runs: bool = False
    """It waits while a script that has never run, and so may write anything, waits or runs."""
    per_run: int = 1
    """How many cases of its check may share a run, and so a slot."""
    is_exclusive: bool = False
    """It may not overlap another run of its check."""


@dataclass(slots=True)
class _Lane:
    turn: int = 0
    """When it was last served. One that has not been goes first."""
    items: list[QueueItem] = field(default_factory=list)


def urgency(last: Outcome | None) -> tuple[float, ...]:
    """What failed last time is what the user is working on. After that, quick ones first."""
    if last is None:
        return 1, 0
    return int(last.status == "passed"), last.duration_ms


def limits_of(config: Config) -> dict[Pool, int]:
    checks = config.core.max_parallel_checks
    judges = config.daemon.max_parallel_judges or checks
    return {
        "scripts": checks,
        "rules": MAX_PARALLEL_RULES,
        "judges": judges,
        "globs": checks,
        "datasets": checks,
        "grader": config.grader.concurrency,
    }


class Queue:
    def __init__(self, *, takes_turns: bool = True) -> None:
        self._takes_turns, self._turns = takes_turns, 0
        self._lanes: dict[tuple[Pool, str], _Lane] = {}
        self._lines: dict[Pool, list[tuple[int, QueueItem]]] = {}
        """Each lane's turn and first item."""
        self._held: set[str] = set()
        self._waiting: dict[str, QueueItem] = {}
        self._first_runs: set[str] = set()
        """Those of them whose writes are unknown."""
        self._slots: dict[QueueItem, set[str]] = {}
        """By the item that opened it, the tasks of each run that have not ended."""
        self._running: dict[str, QueueItem] = {}

    def put(self, item: QueueItem) -> None:
        self.withdraw(item.name)
        self._waiting[item.name] = item
        if item.writes == "unknown":
            self._first_runs.add(item.name)
        lane = self._take_out(item)
        insort(lane.items, item)
        self._put_back(item, lane)

    def withdraw(self, name: str, turn: int = 0) -> None:
        if item := self._waiting.pop(name, None):
            self._first_runs.discard(name)
            lane = self._take_out(item)
            del lane.items[bisect_left(lane.items, item)]
            lane.turn = turn or lane.turn
            self._put_back(item, lane)

    def hold(self, check_id: str, is_held: bool) -> None:
        """While a check's cases are being collected, none of them starts: it may be gone."""
        (self._held.add if is_held else self._held.discard)(case_name(check_id, ""))

    def release(self, name: str) -> None:
        """Its run has ended, or did not start."""
        opener = self._running.pop(name)
        self._slots[opener].remove(name)
        if not self._slots[opener]:
            del self._slots[opener]

    def take(self, limits: Mapping[Pool, int], now: float) -> list[list[str]]:
        """The tasks of each run to start now. A slot stays empty only if none may use it."""
        busy = Counter(item.pool for item in self._slots)
        taken = []
        for pool, line in self._lines.items():
            position = 0
            while position < len(line) and busy[pool] < limits[pool]:
                if items := self._ready(line[position][1], now):
                    busy[pool] += 1
                    taken.append(self._open_slot(items))
                else:
                    position += 1
        return taken

    def _ready(self, first: QueueItem, now: float) -> list[QueueItem]:
        if (key := _lane_of(first))[1] in self._held:
            return []
        if first.is_exclusive and check_id_of(first.name) in (
            check_id_of(o.name) for o in self._slots
        ):
            return []
        items = self._lanes[key].items
        ready = (item for item in items if item.not_before <= now and self._fits(item))
        return list(islice(ready, first.per_run))

    def _open_slot(self, items: list[QueueItem]) -> list[str]:
        self._turns += self._takes_turns
        names = [item.name for item in items]
        # With its turn, since the opener may end and start again before the others have ended.
        opener = items[0]._replace(rank=(self._turns,))
        self._slots[opener] = set(names)
        for name in reversed(names):  # A list is quickest to shorten at its end.
            self._running[name] = opener
            self.withdraw(name, self._turns)
        return names

    def _take_out(self, item: QueueItem) -> _Lane:
        if (lane := self._lanes.pop(_lane_of(item), None)) is None:
            return _Lane()
        line = self._lines[item.pool]
        del line[bisect_left(line, (lane.turn, lane.items[0]))]
        return lane

    def _put_back(self, item: QueueItem, lane: _Lane) -> None:
        if lane.items:
            self._lanes[_lane_of(item)] = lane
            insort(self._lines.setdefault(item.pool, []), (lane.turn, lane.items[0]))

    def _fits(self, item: QueueItem) -> bool:
        running = self._slots
        if item.after_first_runs and (
            self._first_runs or any(other.writes == "unknown" for other in running)
        ):
            return False
        return item.name not in self._running and not any(
            (item.alone and other.writes != "seen") or (other.alone and item.writes == "unseen")
            for other in running
        )


def _lane_of(item: QueueItem) -> tuple[Pool, str]:
    check_id = check_id_of(item.name)
    return item.pool, check_id if check_id == item.name else case_name(check_id, "")
