"""Which waiting checks start next. Pure."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Literal, NamedTuple

from eb_daemon.kinds.base import Pool
from eb_daemon.model.config import Config
from eb_daemon.model.outcome import Outcome

MAX_PARALLEL_RULES = 32
"""Rules share a worker, and those on one log share its parse, so they are best sent together."""

Writes = Literal["seen", "unseen", "unknown"]
"""Whether a check's trace shows all that it writes. `unknown` until it has run."""


class QueueItem(NamedTuple):
    """Items sort in the order in which they are served."""

    rank: tuple[float, ...]
    check_id: str
    pool: Pool
    not_before: float = 0.0
    writes: Writes = "seen"
    alone: bool = False
    """It may not overlap a run with unseen writes. That holds up no exact check."""
    after_first_runs: bool = False
    """It waits while a script that has never run, and so may write anything, waits or runs."""


def urgency(last: Outcome | None) -> tuple[float, ...]:
    """What failed last time is what the user is working on. After that, quick ones first."""
    if last is None:
        return 1, 0
    return int(last.status == "passed"), last.duration_ms


def limits_of(config: Config) -> dict[Pool, int]:
    checks = config.core.max_parallel_checks
    judges = config.daemon.max_parallel_judges or checks
    return {"scripts": checks, "rules": MAX_PARALLEL_RULES, "judges": judges}


class Queue:
    def __init__(self) -> None:
        self._lines: dict[Pool, list[QueueItem]] = {}
        self._waiting: dict[str, QueueItem] = {}
        self._running: dict[str, QueueItem] = {}

    def put(self, item: QueueItem) -> None:
        self.withdraw(item.check_id)
        self._waiting[item.check_id] = item
        insort(self._lines.setdefault(item.pool, []), item)

    def withdraw(self, check_id: str) -> None:
        if item := self._waiting.pop(check_id, None):
            line = self._lines[item.pool]
            del line[bisect_left(line, item)]

    def release(self, check_id: str) -> None:
        """Its run has ended."""
        del self._running[check_id]

    def take(self, limits: Mapping[Pool, int], now: float) -> list[str]:
        """The checks to start now. A slot stays empty only when no waiting check may use it."""
        busy = Counter(item.pool for item in self._running.values())
        taken = []
        for pool, line in self._lines.items():
            for item in line:
                if busy[pool] >= limits[pool]:
                    break
                if item.not_before <= now and self._fits(item):
                    busy[pool] += 1
                    self._running[item.check_id] = item
                    taken.append(item.check_id)
        for check_id in taken:
            self.withdraw(check_id)
        return taken

    def _has_first_runs(self) -> bool:
        items = chain(self._running.values(), self._lines.get("scripts", ()))
        return any(item.writes == "unknown" for item in items)

    def _fits(self, item: QueueItem) -> bool:
        if item.after_first_runs and self._has_first_runs():
            return False
        return item.check_id not in self._running and not any(
            (item.alone and other.writes != "seen") or (other.alone and item.writes == "unseen")
            for other in self._running.values()
        )
