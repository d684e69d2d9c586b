"""A copy of the daemon's status, kept up to date from its events across restarts."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from eb_daemon.client.connection import Connection, NoDaemon, Refused

if TYPE_CHECKING:
    from eb_daemon.client.connection import Message

_POLL_SECONDS = 0.2


def follow(root: str, stop: threading.Event | None = None) -> Iterator[Message]:
    """The events of whichever daemon serves `root`, until `stop` is set.

    Each daemon's events come after `{"event": "connected", "status": …, "warning": …}`. A spell
    without one, also at the start, opens with `{"event": "disconnected", "message": …}`.
    """
    stop = stop or threading.Event()
    absence_reported = False
    while not stop.is_set():
        try:
            with Connection.open(root) as connection:
                warning = connection.version_warning()
                status = connection.call("subscribe")
                absence_reported = False
                yield {"event": "connected", "status": status, "warning": warning}
                while not stop.is_set():
                    if event := connection.next_event(_POLL_SECONDS):
                        yield event
        except (NoDaemon, Refused) as error:
            if not absence_reported:
                absence_reported = True
                yield {"event": "disconnected", "message": str(error)}
            stop.wait(_POLL_SECONDS)


class Mirror:
    """Give it every event of `follow`. While no daemon vouches for them, verdicts are `stale`."""

    def __init__(self) -> None:
        self.connected = False
        self.verdicts: dict[str, Message] = {}
        self.problems: list[Message] = []
        self._seq = 0
        self._pass_threshold = 1.0

    def apply(self, event: Message) -> None:
        self._seq = event.get("seq", self._seq)
        match event["event"]:
            case "connected" | "resync":
                status = event["status"]
                self.connected = True
                self.verdicts = {verdict["check_id"]: verdict for verdict in status["checks"]}
                self.problems = status["problems"]
                self._seq = status["seq"]
                self._pass_threshold = status["pass_threshold"]
            case "verdict":
                self.verdicts[event["verdict"]["check_id"]] = event["verdict"]
            case "removed":
                self.verdicts.pop(event["check_id"], None)
            case "problems":
                self.problems = event["problems"]
            case "settled":
                self._pass_threshold = event["pass_threshold"]
            case "stopping" | "disconnected":
                self.connected = False
                self.problems = []
                self.verdicts = {
                    check_id: {**verdict, "state": "stale"}
                    for check_id, verdict in self.verdicts.items()
                }

    def status(self) -> Message:
        """What the `status` operation would return."""
        checks = sorted(self.verdicts.values(), key=lambda verdict: verdict["source_path"])
        counts = {"total": len(checks)} | dict.fromkeys(
            ("passed", "failed", "error", "pending", "stale"), 0
        )
        for verdict in checks:
            state = verdict["state"]
            counts[{"current": verdict["status"], "stale": "stale"}.get(state, "pending")] += 1
        share = counts["passed"] / len(checks) if checks else 0.0
        settled = not counts["pending"]
        broken = counts["error"] or any(each["severity"] == "error" for each in self.problems)
        passing = bool(checks) and not broken and share >= self._pass_threshold
        return {
            "seq": self._seq,
            "settled": settled,
            "run_passed": self.connected and settled and passing,
            "percentage": round(share * 100, 1),
            "pass_threshold": self._pass_threshold,
            "counts": counts,
            "checks": checks,
            "problems": self.problems,
        }
