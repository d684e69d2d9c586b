"""A pytest plugin that appends each session and each report to the file `$SUITE_LOG`.

It is copied into a project's environment, so it imports nothing of ours.
"""

import json
import os
import time
from typing import Any

_descriptors: list[int] = []


def _note(event: str, test: str = "", outcome: str = "", seconds: float = 0) -> None:
    line = json.dumps([event, test, outcome, seconds, _clock()])
    _write(_descriptors[-1], f"{line}\n".encode())


# Tests patch these.
_clock, _write = time.time, os.write


def pytest_sessionstart() -> None:
    _descriptors.append(os.open(os.environ["SUITE_LOG"], os.O_WRONLY | os.O_APPEND))
    _note("start")


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _note("collect", report.nodeid, report.outcome)


def pytest_runtest_logreport(report: Any) -> None:
    _note(report.when, report.nodeid, report.outcome, report.duration)


def pytest_sessionfinish() -> None:
    _note("finish")
    os.close(_descriptors.pop())
