"""Compares how often each test calls each function, forward and in reverse. Pure.

A test between two others may find its value in a cache in either order, and they may both run the
cached function in either order, for other keys. But whichever comes first runs it more often.
"""

from collections import Counter

from eb_daemon.kinds.base import Report
from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Trace


class BothOrders:
    def __init__(self, report: Report) -> None:
        """`report` gets the results in reverse, with what varies."""
        self._report = report
        self._forward: dict[Case, tuple[list[tuple[str, str]], set[str]]] = {}

    def take_forward(self, case: Case, outcome: Outcome, trace: Trace) -> None:
        self._forward[case] = trace.counts, trace.writes

    def take_backward(self, case: Case, outcome: Outcome, trace: Trace) -> None:
        counts, writes = self._forward.pop(case)
        trace.writes |= writes
        if counts != trace.counts:
            forward, backward = _calls(counts), _calls(trace.counts)
            trace.varying = list((forward - backward) + (backward - forward))
        trace.counts = []
        self._report(case, outcome, trace)


def _calls(counts: list[tuple[str, str]]) -> Counter[tuple[str, str]]:
    calls = Counter[tuple[str, str]]()
    for path, text in counts:
        for word, count in (each.split(":") for each in text.split()):
            calls[path, word] += int(count)
    return calls
