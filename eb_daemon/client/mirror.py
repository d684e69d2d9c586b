"""A copy of the daemon's status, kept up to date from its events across restarts."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused

if TYPE_CHECKING:
    from eb_daemon.client.connection import Message

_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 2
_PATIENCE_SECONDS = 5


def follow(root: str, stop: threading.Event | None = None) -> Iterator[Message]:
    """The events of whichever daemon serves `root`, until `stop` is set.

    Each daemon's events come after `{"event": "connected", "status": …, "warning": …}`. A spell
    without one, also at the start, opens with `{"event": "disconnected", "message": …}`.
    A daemon that has stopped answering counts as none.
    """
    stop = stop or threading.Event()
    reported = None
    while not stop.is_set():
        try:
            with Connection.open(root, _PATIENCE_SECONDS) as connection:
                warning = connection.version_warning()
                status = _subscribe(connection)
                reported = None
                yield {"event": "connected", "status": status, "warning": warning}
                yield from _events(connection, stop)
        except (NoDaemon, Refused) as error:
            if reported is not type(error):
                reported = type(error)
                yield {"event": "disconnected", "message": str(error)}
            stop.wait(_POLL_SECONDS)


def _subscribe(connection: Connection) -> Message:
    """`subscribe` waits for a busy engine, and holds up its connection. `hello` does not wait."""
    with suppress(NoAnswer):
        return connection.call("subscribe")
    while True:
        with Connection.open(connection.root, _PATIENCE_SECONDS) as other:
            other.call("hello")
        with suppress(NoAnswer):
            return connection.reply("subscribe")


def _events(connection: Connection, stop: threading.Event) -> Iterator[Message]:
    heard = time.monotonic()
    while not stop.is_set():
        if event := connection.next_event(_POLL_SECONDS):
            heard = time.monotonic()
            yield event
        elif time.monotonic() - heard > _HEARTBEAT_SECONDS:
            # A suspended daemon keeps its socket open and sends nothing, just as an idle one does.
            connection.call("hello")
            heard = time.monotonic()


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
