"""Keeps the imports of an early start from holding on to a time that is past when it runs."""

from __future__ import annotations

import sys
import time

from .journal import GUEST_FILE, Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_READ_A_CLOCK = frozenset(
    {
        *("time", "time_ns", "localtime", "gmtime", "strftime", "ctime", "asctime"),
        *("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"),
        *("clock_gettime", "clock_gettime_ns", "now", "utcnow", "today"),
    }
)
_ACCOUNTED_FOR = {
    ("logging", "<module>"),  # See `restart_logging`.
    # It takes the year, and no early start outlives a day.
    ("dateutil.parser._parser", "__init__"),
}


def profiler(journal: Journal) -> Callable[[FrameType, str, Any], None]:
    """For `sys.setprofile`, since nothing else shows a call of `datetime.now`."""

    def on_event(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in _READ_A_CLOCK:
            module, owner = frame.f_globals.get("__name__"), function.__self__
            # A method of a date or a time formats that one. So does `_strptime`, with fixed ones.
            is_present = owner is time or isinstance(owner, type)
            is_exempt = module == "_strptime" or (module, frame.f_code.co_name) in _ACCOUNTED_FOR
            if is_present and not is_exempt and frame.f_code.co_filename != GUEST_FILE:
                journal.effect()

    return on_event


def restart_logging() -> None:
    """Most libraries import `logging`, from whose import `relativeCreated` counts."""
    logging: Any = sys.modules.get("logging")
    if hasattr(logging, "_startTime"):
        logging._startTime = time.time_ns() if type(logging._startTime) is int else time.time()
