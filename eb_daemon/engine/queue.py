"""Which waiting checks start next. No I/O."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from eb_daemon.kinds.kind import Pool
from eb_daemon.model.config import Config
from eb_daemon.model.outcome import Outcome

MAX_PARALLEL_RULES = 32
"""Rules share a worker, and those on one log share its parse, so they are best sent together."""


class Ticket(NamedTuple):
    """Tickets sort in the order in which they are served."""

    rank: tuple[float, ...]
    check_id: str
    pool: Pool
    not_before: float = 0.0
    may_write: bool = False
    alone: bool = False
    """It may not overlap a run that may write."""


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
        self._lines: dict[Pool, list[Ticket]] = {}
        self._waiting: dict[str, Ticket] = {}
        self._running: dict[str, Ticket] = {}

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    def put(self, ticket: Ticket) -> None:
        self.withdraw(ticket.check_id)
        self._waiting[ticket.check_id] = ticket
        insort(self._lines.setdefault(ticket.pool, []), ticket)

    def withdraw(self, check_id: str) -> None:
        if ticket := self._waiting.pop(check_id, None):
            line = self._lines[ticket.pool]
            del line[bisect_left(line, ticket)]

    def release(self, check_id: str) -> None:
        """Its run has ended."""
        del self._running[check_id]

    def take(self, limits: Mapping[Pool, int], now: float) -> list[str]:
        """The checks to start now. A slot stays empty only when no waiting check may use it."""
        busy = Counter(ticket.pool for ticket in self._running.values())
        taken = []
        for pool, line in self._lines.items():
            for ticket in line:
                if busy[pool] >= limits[pool]:
                    break
                if ticket.not_before <= now and self._fits(ticket):
                    busy[pool] += 1
                    self._running[ticket.check_id] = ticket
                    taken.append(ticket.check_id)
        for check_id in taken:
            self.withdraw(check_id)
        return taken

    def _fits(self, ticket: Ticket) -> bool:
        return ticket.check_id not in self._running and not any(
            (ticket.alone and other.may_write) or (other.alone and ticket.may_write)
            for other in self._running.values()
        )
