"""What `eb-client run` says while its runs are under way."""

from __future__ import annotations

from contextlib import suppress

from eb_daemon.client import plain, wording
from eb_daemon.client.batches import took
from eb_daemon.client.status_line import StatusLine
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

    from eb_daemon.client.messages import Event, RunRequest, Status, Verdict

_WORTH_A_LINE_MS = 1000


class RunProgress:
    """A line as each paid or slow check ends and, on a terminal, one that says what is running."""

    def __init__(self, before: Status, request: RunRequest, stream: TextIO) -> None:
        self._ids, self._tags = set(request["checks"] or ()), set(request["tags"] or ())
        self._stream, self._paint = stream, plain.paint_for(stream)
        self.line = StatusLine(stream)
        self._last_runs = {each["check_id"]: each["started_at"] for each in before["checks"]}
        self._pending: dict[str, Verdict] = {}
        self._finished = 0
        for verdict in before["checks"]:
            self._take(verdict)

    def on_event(self, event: Event) -> None:
        if event["event"] == "verdict":
            self._take(event["verdict"])
        elif event["event"] == "removed":
            self._pending.pop(event["check_id"], None)
        elif event["event"] == "resync":
            for verdict in event["status"]["checks"]:
                self._take(verdict)
        running = [_so_far(each) for each in self._pending.values() if each["state"] == "running"]
        if running:
            self.line.show(f"{self._count()} Running {wording.some(running, 10)}")

    def say(self, line: str) -> None:
        self.line.erase()
        with suppress(OSError):  # The verdicts are still wanted.
            print(line, file=self._stream, flush=True)

    def _take(self, verdict: Verdict) -> None:
        name = verdict["check_id"]
        if (self._ids and name not in self._ids) or (
            self._tags and self._tags.isdisjoint(verdict["tags"])
        ):
            return
        if verdict["state"] in ("queued", "running"):
            self._pending[name] = verdict
        elif self._pending.pop(name, None) and verdict["started_at"] != self._last_runs.get(name):
            self._finished += 1
            self._last_runs[name] = verdict["started_at"]
            is_slow = (verdict["duration_ms"] or 0) >= _WORTH_A_LINE_MS
            if verdict["metered"] or (is_slow and self.line.redraws):
                standing, paint = wording.standing(verdict), self._paint
                head = f"{paint('dim', self._count())} {paint(standing, standing.ljust(6))}"
                # With cases, the time would be that of the last alone.
                counts = verdict["cases"]
                note = wording.case_counts(counts) if counts and counts["total"] else took(verdict)
                self.say(f"{head} {printable(name)} {paint('dim', f'({note})')}")

    def _count(self) -> str:
        return f"[{self._finished}/{self._finished + len(self._pending)}]"


def _so_far(verdict: Verdict) -> str:
    name, counts = verdict["check_id"], verdict["cases"]
    if not (counts and counts["pending"]):
        return name
    return f"{name} {counts['total'] - counts['pending']}/{counts['total']}"
