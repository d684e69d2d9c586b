"""What clients have been told. Statuses and events both come from here, so they cannot disagree."""

import difflib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import anyio
import msgspec

from eb_daemon.engine.decisions import is_green
from eb_daemon.model.problem import Problem
from eb_daemon.model.refusal import Refusal
from eb_daemon.model.verdict import Counts, Status, Verdict

MAX_BACKLOG = 8 * 1024 * 1024


@dataclass(frozen=True)
class Selection:
    """Checks with one of the ids and one of the tags. No ids, or no tags, means any."""

    ids: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()

    def includes(self, check_id: str, tags: Iterable[str]) -> bool:
        if self.ids and check_id not in self.ids:
            return False
        return not self.tags or not self.tags.isdisjoint(tags)


class Feed:
    """One subscriber's unsent events, as lines. One that falls too far behind gets a `resync`."""

    def __init__(self, board: "Board") -> None:
        self._board = board
        self._lines: deque[bytes] = deque()
        self._size = 0
        self._behind = False
        self._news = anyio.Event()

    def offer(self, line: bytes) -> None:
        if self._size + len(line) > MAX_BACKLOG:
            self.clear()
            self._behind = True
        if not self._behind:
            self._lines.append(line)
            self._size += len(line)
        self._news.set()

    def clear(self) -> None:
        self._lines.clear()
        self._size, self._behind = 0, False

    async def take(self) -> bytes:
        while not (self._lines or self._behind):
            self._news = anyio.Event()
            await self._news.wait()
        if self._behind:
            self._behind = False
            status = self._board.status()
            return encode_line({"event": "resync", "seq": status.seq, "status": status})
        lines: list[bytes] = []
        while self._lines and len(lines) < 64:
            lines.append(self._lines.popleft())
            self._size -= len(lines[-1])
        return b"".join(lines)

    @property
    def empty(self) -> bool:
        return not (self._lines or self._behind)


class Board:
    def __init__(self) -> None:
        self.seq = 0
        self.threshold = 1.0
        self.pending: set[str] = set()
        self._verdicts: dict[str, Verdict] = {}
        self._in_order = True
        self._topics: dict[str, list[Problem]] = {}
        self._problems: list[Problem] = []
        self._settled_as: float | None = None
        """The threshold of the last `settled` event, until anything else changes."""
        self._announced_threshold = self.threshold
        self._feeds: set[Feed] = set()
        self._next_event = anyio.Event()

    @property
    def blank(self) -> bool:
        return not self._verdicts

    def show(self, verdict: Verdict) -> None:
        earlier = self._verdicts.get(verdict.check_id)
        if verdict == earlier:
            return
        self._in_order &= earlier is not None and earlier.source_path == verdict.source_path
        self._verdicts[verdict.check_id] = verdict
        pending = verdict.state in ("queued", "running")
        (self.pending.add if pending else self.pending.discard)(verdict.check_id)
        self._settled_as = None
        self.publish("verdict", verdict=verdict)

    def remove(self, check_id: str) -> None:
        if self._verdicts.pop(check_id, None):
            self.pending.discard(check_id)
            self._settled_as = None
            self.publish("removed", check_id=check_id)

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
            self.publish("problems", problems=everything)

    def announce_if_settled(self) -> None:
        """Call after each round of changes, a new `threshold` included."""
        if self.pending and self._announced_threshold != self.threshold:
            # Only `settled` and `resync` carry the threshold, and `settled` may be a long way off.
            self.publish("resync", status=msgspec.structs.replace(self.status(), seq=self.seq + 1))
        self._announced_threshold = self.threshold
        if not self.pending and self._settled_as != self.threshold:
            self._settled_as = self.threshold
            status = self.status()
            self.publish(
                "settled",
                run_passed=status.run_passed,
                counts=status.counts,
                pass_threshold=self.threshold,
            )

    def publish(self, event: str, **fields: object) -> None:
        self.seq += 1
        if self._feeds:
            line = encode_line({"event": event, "seq": self.seq, **fields})
            for feed in self._feeds:
                feed.offer(line)
        self._next_event.set()

    async def next_event(self) -> None:
        if self._next_event.is_set():
            self._next_event = anyio.Event()
        await self._next_event.wait()

    async def delivered(self) -> None:
        """Return once every subscriber has been handed all the events so far."""
        while self._feeds:
            await anyio.sleep(0.01)
            if all(feed.empty for feed in self._feeds):
                return

    @contextmanager
    def feed(self) -> Iterator[Feed]:
        feed = Feed(self)
        self._feeds.add(feed)
        try:
            yield feed
        finally:
            self._feeds.remove(feed)

    def require(self, check_ids: Iterable[str]) -> None:
        for check_id in check_ids:
            if check_id not in self._verdicts:
                close = difflib.get_close_matches(check_id[:200], self._verdicts, n=1)
                hint = f" Did you mean '{close[0]}'?" if close else ""
                if not close and any(p.severity == "error" for p in self._problems):
                    hint = " Its file may be among the problems that `eb-client status` lists."
                raise Refusal("unknown_check", f"No check {check_id[:200]!r}.{hint}")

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
        counts = _count(verdicts)
        has_errors = any(problem.severity == "error" for problem in self._problems)
        return Status(
            seq=self.seq,
            settled=not counts.pending,
            run_passed=is_green(counts, has_errors=has_errors, threshold=self.threshold),
            percentage=round(100 * counts.passed / counts.total, 1) if counts.total else 0.0,
            pass_threshold=self.threshold,
            counts=counts,
            checks=verdicts,
            problems=self._problems,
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


def encode_line(message: object) -> bytes:
    """A message of the protocol. Text that is not Unicode, as a file's name can be, is escaped."""
    try:
        return msgspec.json.encode(message) + b"\n"
    except UnicodeEncodeError:
        return msgspec.json.encode(_escaped(message)) + b"\n"


def _escaped(value: object) -> object:
    match value:
        case str():
            return value.encode("utf-8", "backslashreplace").decode()
        case msgspec.Struct():
            return _escaped(msgspec.to_builtins(value))
        case dict():
            return {_escaped(key): _escaped(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_escaped, value))
    return value
