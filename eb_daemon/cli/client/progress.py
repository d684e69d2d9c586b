"""What `eb-client run` and `status --wait` say while runs are under way."""

from __future__ import annotations

from contextlib import suppress

from eb_daemon.client import plain, wording
from eb_daemon.client.batches import took
from eb_daemon.client.case_progress import MAX_FAILURES, CaseProgress, FailureLines
from eb_daemon.client.cases import first_failures
from eb_daemon.client.connection import Refused
from eb_daemon.client.status_line import StatusLine
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Self, TextIO

    from eb_daemon.client.connection import Connection
    from eb_daemon.client.messages import (
        CaseVerdict,
        Event,
        RunRequest,
        StatusRequest,
        Verdict,
    )

_WORTH_A_LINE_MS = 1000


class RunProgress:
    """A line as each paid check ends. A terminal also gets slow ones, failing cases and a bar."""

    def __init__(
        self, connection: Connection, request: RunRequest | StatusRequest, stream: TextIO
    ) -> None:
        self._ids, self._tags = set(request["checks"] or ()), set(request["tags"] or ())
        self._connection, self._stream, self._paint = connection, stream, plain.paint_for(stream)
        self._line, self._cases = StatusLine(stream), CaseProgress()
        self._failures = FailureLines(self._paint)
        self._arrived: dict[str, list[CaseVerdict]] = {}
        """Cases come just before their check's verdict, which says whether the wait is over."""
        before = connection.call("subscribe", cases=self._line.redraws)["checks"]
        self._last_runs = {each["check_id"]: each["started_at"] for each in before}
        self._pending: dict[str, Verdict] = {}
        self._finished = 0
        for verdict in before:
            self._take(verdict)
        connection.on_event = self._on_event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.on_event = lambda _: None
        self._line.erase()

    def catch_up(self) -> None:
        """Shows the cases that failed before we began to listen, in checks that are not done."""
        for name, verdict in list(self._pending.items()):
            if wording.failing_cases(verdict):
                request = first_failures(name, MAX_FAILURES + 1)
                with suppress(Refused):  # It has just been removed.
                    self._say_failures(name, self._connection.call("cases", **request)["cases"])
        self._show()

    def say(self, line: str) -> None:
        self._line.erase()
        with suppress(OSError):  # The verdicts are still wanted.
            print(line, file=self._stream, flush=True)

    def _on_event(self, event: Event) -> None:
        if event["event"] == "cases":
            failing = filter(wording.is_failure, event["cases"])
            self._arrived.setdefault(event["check_id"], []).extend(failing)
            return
        if event["event"] == "verdict":
            self._take(event["verdict"])
        elif event["event"] == "removed":
            self._pending.pop(event["check_id"], None)
        elif event["event"] == "resync":
            for verdict in event["status"]["checks"]:
                self._take(verdict)
        self._show()

    def _show(self) -> None:
        running = [name for name, each in self._pending.items() if each["state"] == "running"]
        if running:
            bars = [f"{name} {self._cases.bar(name)}".rstrip() for name in running]
            self._line.show(f"{self._count()} Running {wording.some(bars, 10)}")

    def _take(self, verdict: Verdict) -> None:
        name, arrived = verdict["check_id"], self._arrived.pop(verdict["check_id"], [])
        if (self._ids and name not in self._ids) or (
            self._tags and self._tags.isdisjoint(verdict["tags"])
        ):
            return
        self._cases.observe(verdict)
        is_over = False
        if verdict["state"] in ("queued", "running"):
            self._pending[name] = verdict
        else:
            is_over = self._pending.pop(name, None) is not None
        if self._pending:
            self._say_failures(name, arrived)
        if is_over and verdict["started_at"] != self._last_runs.get(name):
            self._finish(verdict)

    def _finish(self, verdict: Verdict) -> None:
        self._finished += 1
        self._last_runs[name := verdict["check_id"]] = verdict["started_at"]
        is_slow = (verdict["duration_ms"] or 0) >= _WORTH_A_LINE_MS
        if verdict["metered"] or (is_slow and self._line.redraws):
            standing, paint = wording.standing(verdict), self._paint
            head = f"{paint('dim', self._count())} {paint(standing, standing.ljust(6))}"
            # With cases, the time would be that of the last alone.
            counts = verdict["cases"]
            note = wording.case_counts(counts) if counts and counts["total"] else took(verdict)
            self.say(f"{head} {printable(name)} {paint('dim', f'({note})')}")

    def _say_failures(self, check_id: str, cases: Iterable[CaseVerdict]) -> None:
        for case in filter(wording.is_failure, cases):
            place, status = next(map(wording.place, case["locations"]), ""), str(case["status"])
            if line := self._failures.line(check_id, case["id"], status, place, case["reason"]):
                self.say(line)

    def _count(self) -> str:
        return f"[{self._finished}/{self._finished + len(self._pending)}]"
