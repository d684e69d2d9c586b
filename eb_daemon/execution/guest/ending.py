"""Ends a process and all that it started, in steps that leave it time to clean up.

The steps are here, in the guest, so that the fork server can take them after the daemon is killed.
"""

from __future__ import annotations

import os
from _signal import SIGINT, SIGKILL, SIGTERM  # type: ignore[import-not-found]
from time import monotonic

from .process_table import descendants, members_of

GRACE_SECONDS = 10.0
KILL_AFTER_SECONDS = GRACE_SECONDS + 2
POLL_SECONDS = 0.05
AS_BY_CTRL_C = ((0.0, SIGINT), (GRACE_SECONDS, SIGTERM), (KILL_AFTER_SECONDS, SIGKILL))
PROMPTLY = ((0.0, SIGTERM), (0.5, SIGKILL))
"""For our own workers, which have nothing to clean up."""


class Ending:
    """Of the group that `leader` leads, and of those of its descendants that have left it."""

    def __init__(self, leader: int, steps: tuple[tuple[float, int], ...]) -> None:
        self._leader = leader
        self._steps = [(monotonic() + delay, number) for delay, number in steps]
        self._groups = {leader}

    def advance(self) -> None:
        """Send the signals that are due, once to each group: a second INT would end a `finally`."""
        while self._steps and self._steps[0][0] <= monotonic():
            _, number = self._steps.pop(0)
            self._groups.update(map(self._group_of, descendants(self._leader)))
            for group in self._groups:
                send(-group, number)

    def is_over(self) -> bool:
        in_background = members_of(self._groups)
        if in_background and all(in_background) and len(self._steps) == len(AS_BY_CTRL_C) - 1:
            # None of them heard the INT, so none is cleaning up.
            early = self._steps[0][0] - monotonic()
            self._steps = [(at - early, number) for at, number in self._steps]
        return not (self._steps and in_background)

    def _group_of(self, pid: int) -> int:
        try:
            return os.getpgid(pid)
        except OSError:  # It has just ended.
            return self._leader


def send(target: int, number: int) -> None:
    try:  # noqa: SIM105 - importing contextlib would show in the script's `sys.modules`
        os.kill(target, number)
    except OSError:
        pass
