"""Compares how often each test calls each function, forward and in reverse. Pure.

A test between two others may find its value in a cache in either order, and they may both run the
cached function in either order, for other keys. But whichever comes first runs it more often.

If it is whichever comes last, tests leave one another more to do, as with a log handler that is
never removed. Each then runs for itself all that it depends on.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Trace

_Function = tuple[str, str]
"""A file, and the word for a function in it."""


class BothOrders:
    def __init__(self) -> None:
        self._forward: dict[str, tuple[list[tuple[str, str]], set[str]]] = {}
        self._backward: list[tuple[Case, Outcome, Trace]] = []
        self._is_more_forward: dict[str, dict[_Function, bool]] = {}
        """By test, for each function that it does not call equally often."""

    def take_forward(self, case: Case, outcome: Outcome, trace: Trace) -> None:
        self._forward[case.id] = trace.counts, trace.writes

    def take_backward(self, case: Case, outcome: Outcome, trace: Trace) -> None:
        counts, writes = self._forward.pop(case.id)
        trace.writes |= writes
        if counts != trace.counts:
            surplus = _calls(counts)
            surplus.subtract(_calls(trace.counts))
            self._is_more_forward[case.id] = {f: by > 0 for f, by in surplus.items() if by}
        trace.counts = []
        self._backward.append((case, outcome, trace))

    def results(self, forward_order: Iterable[str]) -> Iterator[tuple[Case, Outcome, Trace]]:
        """Those in reverse, each with the functions that a cache may have spared other tests."""
        signs = defaultdict[_Function, list[bool]](list)
        for test in forward_order:
            for function, is_more in self._is_more_forward.get(test, {}).items():
                signs[function].append(is_more)
        piled_up = {function for function, each in signs.items() if _only_piles_up(each)}
        for case, outcome, trace in self._backward:
            trace.varying = [f for f in self._is_more_forward.get(case.id, ()) if f not in piled_up]
            yield case, outcome, trace


def _only_piles_up(is_more_forward: list[bool]) -> bool:
    """Both sides must show: a test that varies alone may share its cache with a fixture."""
    return len(set(is_more_forward)) == 2 and is_more_forward == sorted(is_more_forward)


def _calls(counts: list[tuple[str, str]]) -> Counter[_Function]:
    calls = Counter[_Function]()
    for path, text in counts:
        for word, count in (each.split(":") for each in text.split()):
            calls[path, word] += int(count)
    return calls
