"""What a whole status amounts to, and the exit statuses of `eb-client`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from eb_daemon.client.messages import Status

    Overall = Literal["broken", "empty", "pending", "passed", "failed", "stale"]

EXIT_PASSED = 0
EXIT_FAILED = 1
EXIT_INVALID = 2
EXIT_PENDING = 3
EXIT_NO_DAEMON = 4

_EXIT_STATUSES: dict[Overall, int] = {
    "broken": EXIT_INVALID,
    "empty": EXIT_INVALID,
    "pending": EXIT_PENDING,
    "passed": EXIT_PASSED,
    "failed": EXIT_FAILED,
    "stale": EXIT_FAILED,
}


def overall(status: Status) -> Overall:
    if any(problem["severity"] == "error" for problem in status["problems"]):
        return "broken"
    if not status["counts"]["total"]:
        return "empty"
    if not status["settled"]:
        return "pending"
    if status["run_passed"]:
        return "passed"
    return "failed" if status["counts"]["failed"] or status["counts"]["error"] else "stale"


def overall_since(status: Status) -> Overall:
    """Only what is new since the baseline counts."""
    if status["since"]["new_problems"]:
        return "broken"
    if not status["counts"]["total"]:
        return "empty"
    if not status["settled"]:
        return "pending"
    if status["since"]["regressions"]:
        return "failed"
    return "stale" if status.get("environment_differs") else "passed"


def exit_status(status: Status) -> int:
    return _EXIT_STATUSES[overall_since(status) if "since" in status else overall(status)]
