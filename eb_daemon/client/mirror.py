"""A copy of the daemon's status, kept up to date from its events across restarts."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypedDict

from eb_daemon import scoring
from eb_daemon.client.connection import OUTDATED, Connection, NoAnswer, NoDaemon, Refused

if TYPE_CHECKING:
    from eb_daemon.client.messages import Counts, Event, Problem, Status, Verdict


class ConnectedEvent(TypedDict):
    """Comes before each daemon's events."""

    event: Literal["connected"]
    status: Status


class DisconnectedEvent(TypedDict):
    """Begins a time without a daemon, also at the start."""

    event: Literal["disconnected"]
    message: str
    needs_restart: bool


if TYPE_CHECKING:
    StreamEvent = Event | ConnectedEvent | DisconnectedEvent

_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 2
_TIMEOUT_SECONDS = 5


def follow(root: str, stop: threading.Event | None = None) -> Iterator[StreamEvent]:
    """The events of whichever daemon serves `root`, until `stop` is set.

    A daemon that has stopped answering counts as none.
    """
    stop = stop or threading.Event()
    reported = None
    while not stop.is_set():
        try:
            with Connection.open(root, _TIMEOUT_SECONDS) as connection:
                connection.refuse_outdated()
                status = _subscribe(connection)
                reported = None
                yield {"event": "connected", "status": status}
                yield from _events(connection, stop)
        except (NoDaemon, Refused) as error:
            if reported is not type(error):
                reported = type(error)
                outdated = isinstance(error, Refused) and error.code == OUTDATED
                yield {"event": "disconnected", "message": str(error), "needs_restart": outdated}
            stop.wait(_POLL_SECONDS)


def _subscribe(connection: Connection) -> Status:
    """`subscribe` waits for a busy engine, and holds up its connection. `hello` does not wait."""
    with suppress(NoAnswer):
        return connection.call("subscribe")
    while True:
        with Connection.open(connection.root, _TIMEOUT_SECONDS) as other:
            other.call("hello")
        with suppress(NoAnswer):
            status: Status = connection.reply("subscribe")
            return status


def _events(connection: Connection, stop: threading.Event) -> Iterator[Event]:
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
    """Give it every event of `follow`. Without a daemon, all verdicts are `stale`."""

    def __init__(self) -> None:
        self.connected = False
        self.why_offline: str | None = None
        """Why the last connection ended, or the first could not be made."""
        self.verdicts: dict[str, Verdict] = {}
        self.problems: list[Problem] = []
        self._seq = 0
        self._pass_threshold = 1.0

    def apply(self, event: StreamEvent) -> None:
        if event["event"] != "connected" and event["event"] != "disconnected":
            self._seq = event["seq"]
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
                self.why_offline = (
                    "The daemon is stopping." if event["event"] == "stopping" else event["message"]
                )
                self.problems = []
                self.verdicts = {
                    check_id: {**verdict, "state": "stale"}
                    for check_id, verdict in self.verdicts.items()
                }

    def status(self) -> Status:
        """What the `status` operation would return."""
        checks = sorted(self.verdicts.values(), key=lambda verdict: verdict["source_path"])
        shown = [each["status"] if each["state"] == "current" else each["state"] for each in checks]
        passed, pending = shown.count("passed"), shown.count("queued") + shown.count("running")
        counts: Counts = {
            "total": len(checks),
            "passed": passed,
            "failed": shown.count("failed"),
            "error": shown.count("error"),
            "pending": pending,
            "stale": shown.count("stale"),
        }
        errors = counts["error"] + sum(each["severity"] == "error" for each in self.problems)
        passing = scoring.run_passed(
            passed, len(checks), self._pass_threshold, errors=errors, pending=pending
        )
        return {
            "seq": self._seq,
            "settled": not pending,
            "run_passed": self.connected and passing,
            "percentage": scoring.percentage(passed, len(checks)),
            "pass_threshold": self._pass_threshold,
            "counts": counts,
            "checks": checks,
            "problems": self.problems,
        }
