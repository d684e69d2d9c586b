"""What clients have been told. Statuses and events both come from here, so they cannot disagree."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import anyio
import msgspec

from eb_daemon import scoring
from eb_daemon.model.cause import Cause
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol import events
from eb_daemon.protocol.codec import encode_line
from eb_daemon.protocol.responses import Counts, Status
from eb_daemon.text import did_you_mean

MAX_BACKLOG = 8 * 1024 * 1024
CASES_PER_EVENT = 1000
_MAX_JOINED = 32 * 1024


@dataclass(frozen=True)
class Selection:
    """Checks with one of the ids and one of the tags. No ids, or no tags, means any."""

    ids: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    cases: tuple[str, ...] = ()
    """With any, `ids` has one check, and the request is about these cases of it."""

    def includes(self, check_id: str, tags: Iterable[str]) -> bool:
        if self.ids and check_id not in self.ids:
            return False
        return not self.tags or not self.tags.isdisjoint(tags)


class Subscription:
    """One subscriber's unsent events. One that falls too far behind gets a `resync` instead.

    An event is encoded once, and all subscriptions hold the same bytes.
    """

    def __init__(self, resync_line: Callable[[], bytes]) -> None:
        self.wants_cases = False
        self._resync_line = resync_line
        self._lines: deque[bytes] = deque()
        self._size = 0
        self._behind = False
        self._ready = anyio.Event()

    def put(self, line: bytes) -> None:
        if self._size + len(line) > MAX_BACKLOG:
            self.clear()
            self._behind = True
        if not self._behind:
            self._lines.append(line)
            self._size += len(line)
        self._ready.set()

    def clear(self) -> None:
        self._lines.clear()
        self._size, self._behind = 0, False

    async def receive(self) -> bytes:
        """One or more lines."""
        while self.empty:
            self._ready = anyio.Event()
            await self._ready.wait()
        if self._behind:
            self._behind = False
            return self._resync_line()
        # Joining saves system calls, but makes a copy that a stalled subscriber would hold on to.
        # So only small lines are joined: `join` returns a single line as it is.
        lines = [self._lines.popleft()]
        size = len(lines[0])
        while self._lines and size + len(self._lines[0]) <= _MAX_JOINED:
            lines.append(self._lines.popleft())
            size += len(lines[-1])
        self._size -= size
        return b"".join(lines)

    @property
    def empty(self) -> bool:
        return not (self._lines or self._behind)


class StatusPublisher:
    def __init__(self) -> None:
        self.seq = 0
        self.threshold = 1.0
        self.pending: set[str] = set()
        self.case_listeners: list[Callable[[str, Sequence[CaseVerdict]], None]] = []
        """Each is told a check's id, and those of its cases that have changed."""
        self._verdicts: dict[str, Verdict] = {}
        self._in_order = True
        self._topics: dict[str, list[Problem]] = {}
        self._problems: list[Problem] = []
        self._settled_as: float | None = None
        """The threshold of the last `settled` event, until anything else changes."""
        self._announced_threshold = self.threshold
        self._subscriptions: set[Subscription] = set()
        self._resync: bytes | None = None
        """Shared by the subscribers that catch up before the next event."""
        self._next_event = anyio.Event()

    @property
    def blank(self) -> bool:
        return not self._verdicts

    def verdict(self, check_id: str) -> Verdict | None:
        return self._verdicts.get(check_id)

    def show(self, verdict: Verdict) -> None:
        earlier = self._verdicts.get(verdict.check_id)
        if verdict == earlier:
            return
        self._in_order &= earlier is not None and earlier.source_path == verdict.source_path
        self._verdicts[verdict.check_id] = verdict
        pending = verdict.state in ("queued", "running")
        (self.pending.add if pending else self.pending.discard)(verdict.check_id)
        self._settled_as = None
        self.publish(events.VerdictEvent(verdict=verdict))

    def show_cases(
        self, check_id: str, changed: Sequence[CaseVerdict], removed: Sequence[str]
    ) -> None:
        """Only some subscribers get these, so they take no `seq` of their own."""
        for listener in self.case_listeners:
            listener(check_id, changed)
        wanting = [each for each in self._subscriptions if each.wants_cases]
        for start in range(0, max(len(changed), len(removed)) if wanting else 0, CASES_PER_EVENT):
            part = slice(start, start + CASES_PER_EVENT)
            event = events.CasesEvent(
                seq=self.seq, check_id=check_id, cases=[*changed[part]], removed=[*removed[part]]
            )
            line = encode_line(event)
            for subscription in wanting:
                subscription.put(line)

    def remove(self, check_id: str) -> None:
        if self._verdicts.pop(check_id, None):
            self.pending.discard(check_id)
            self._settled_as = None
            self.publish(events.RemovedEvent(check_id=check_id))

    def report(self, topic: str, problems: Iterable[Problem]) -> None:
        """Replace the problems that were reported under `topic`."""
        problems = list(problems)
        if problems == self._topics.get(topic, []):
            return
        self._topics[topic] = problems
        if not problems:
            del self._topics[topic]
        everything = list(dict.fromkeys(p for listed in self._topics.values() for p in listed))
        if everything != self._problems:
            self._problems = everything
            self._settled_as = None
            self.publish(events.ProblemsEvent(problems=everything))

    def announce_if_settled(self) -> None:
        """Call after each round of changes, a new `threshold` included."""
        if self.pending and self._announced_threshold != self.threshold:
            # Only `settled` and `resync` carry the threshold, and `settled` may be a long way off.
            status = msgspec.structs.replace(self.status(), seq=self.seq + 1)
            self.publish(events.ResyncEvent(status=status))
        self._announced_threshold = self.threshold
        if not self.pending and self._settled_as != self.threshold:
            self._settled_as = self.threshold
            status = self.status()
            self.publish(
                events.SettledEvent(
                    run_passed=status.run_passed,
                    counts=status.counts,
                    pass_threshold=self.threshold,
                )
            )

    def publish(self, event: events.Event) -> None:
        self.seq += 1
        self._resync = None
        if self._subscriptions:
            line = encode_line(msgspec.structs.replace(event, seq=self.seq))
            for subscription in self._subscriptions:
                subscription.put(line)
        self._next_event.set()

    def _resync_line(self) -> bytes:
        if self._resync is None:
            self._resync = encode_line(events.ResyncEvent(seq=self.seq, status=self.status()))
        return self._resync

    async def next_event(self) -> None:
        if self._next_event.is_set():
            self._next_event = anyio.Event()
        await self._next_event.wait()

    async def delivered(self) -> None:
        """Return once every subscriber has been handed all the events so far."""
        while self._subscriptions:
            await anyio.sleep(0.01)
            if all(subscription.empty for subscription in self._subscriptions):
                return

    @contextmanager
    def subscribe(self) -> Iterator[Subscription]:
        subscription = Subscription(self._resync_line)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    def require(self, check_ids: Iterable[str]) -> None:
        for check_id in check_ids:
            if check_id not in self._verdicts:
                advice = f" {did_you_mean(check_id, self._verdicts)}".rstrip()
                if not advice and any(p.severity == "error" for p in self._problems):
                    advice = " Its file may be among the problems that `eb-client status` lists."
                raise RequestError("unknown_check", f"No check {check_id[:200]!r}.{advice}")

    def status(self, selection: Selection | None = None, given_up: Collection[str] = ()) -> Status:
        """Pending checks among `given_up` are shown as stale."""
        if not self._in_order:
            ordered = sorted(self._verdicts.values(), key=lambda verdict: verdict.source_path)
            self._verdicts, self._in_order = {v.check_id: v for v in ordered}, True
        verdicts = [
            msgspec.structs.replace(verdict, state="stale") if check_id in given_up else verdict
            for check_id, verdict in self._verdicts.items()
            if selection is None or selection.includes(check_id, verdict.tags)
        ]
        return _status_of(verdicts, self._problems, self.threshold, self.seq)


def with_stale(status: Status, causes: Mapping[str, Cause]) -> Status:
    """`status` for one client, to whom the current verdicts of these checks do not apply."""
    verdicts = [
        msgspec.structs.replace(verdict, state="stale", cause=causes[verdict.check_id])
        if verdict.check_id in causes and verdict.state == "current"
        else verdict
        for verdict in status.checks
    ]
    return _status_of(verdicts, status.problems, status.pass_threshold, status.seq)


def _status_of(
    verdicts: list[Verdict], problems: list[Problem], threshold: float, seq: int
) -> Status:
    counts = _count(verdicts)
    errors = counts.error + sum(problem.severity == "error" for problem in problems)
    return Status(
        seq=seq,
        settled=not counts.pending,
        run_passed=scoring.run_passed(
            counts.passed, counts.total, threshold, errors=errors, pending=counts.pending
        ),
        percentage=scoring.percentage(counts.passed, counts.total),
        pass_threshold=threshold,
        counts=counts,
        checks=verdicts,
        problems=problems,
    )


def _count(verdicts: list[Verdict]) -> Counts:
    shown = [v.status if v.state == "current" else v.state for v in verdicts]
    return Counts(
        total=len(shown),
        passed=shown.count("passed"),
        failed=shown.count("failed"),
        error=shown.count("error"),
        pending=shown.count("queued") + shown.count("running"),
        stale=shown.count("stale"),
    )
