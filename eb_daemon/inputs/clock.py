"""Relates file times to ours: whether a change can have happened after a given moment."""

import os
import sys
import time

_SECOND = 1_000_000_000
_COARSEST_TICK = 2 * _SECOND  # FAT's.
_CLOCK_REALTIME_COARSE = 5


def file_clock() -> int:
    """A time that no later change of a file is stamped before.

    Linux stamps files from a clock that lags the real one by up to a scheduler tick.
    """
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns()


def is_coarse(info: os.stat_result) -> bool:
    """Whether the file system seems to keep whole seconds only."""
    return info.st_ctime_ns % _SECOND == 0


def latest_change(info: os.stat_result, now: int) -> int:
    """The latest moment at which the file can have last changed."""
    return min(info.st_ctime_ns + (_COARSEST_TICK if is_coarse(info) else 0), now)


def is_racy(info: os.stat_result, now: int) -> bool:
    """Whether another write could still come with the very same times."""
    return info.st_ctime_ns + _COARSEST_TICK >= now
