"""A plugin for the suites under test, which logs what pytest does. It runs on Python 3.9 too."""

import json
import os


def _log(event, **fields):
    # Appending makes the log no input.
    with open(os.environ["WITNESS_LOG"], "ab", 0) as log:
        log.write(json.dumps({"event": event, "pid": os.getpid(), **fields}).encode() + b"\n")


def pytest_sessionstart():
    _log("session")


def pytest_collectreport(report):
    if not report.passed:
        _log("report", id=report.nodeid, outcome=report.outcome)


def pytest_runtest_logstart(nodeid):
    _log("test", id=nodeid)


def pytest_runtest_logreport(report):
    _log("report", id=report.nodeid, outcome=report.outcome)
