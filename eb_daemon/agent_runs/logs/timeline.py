"""Rows of several logs in one order, oldest first."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, compress, pairwise
from typing import Generic, TypeVar

from eb_daemon.agent_runs.logs.log import RunLog

L = TypeVar("L", bound=RunLog)
Column = bytes | bytearray
"""One byte for each row, so that counting, searching and masking run at the speed of C."""


def translation(test: Callable[[int], int]) -> bytes:
    """A table for `bytes.translate`."""
    return bytes(map(test, range(256)))


def either(one: Column, other: Column) -> bytes:
    """The bitwise or of two columns."""
    merged = int.from_bytes(one, "little") | int.from_bytes(other, "little")
    return merged.to_bytes(len(one), "little")


def without(one: Column, other: Column) -> bytes:
    """The bits of one column that the other lacks."""
    rest = int.from_bytes(one, "little") & ~int.from_bytes(other, "little")
    return rest.to_bytes(len(one), "little")


def both(one: Column, other: Column) -> bytes:
    """The bitwise and of two columns. `other` is zero past its end."""
    merged = int.from_bytes(one, "little") & int.from_bytes(other, "little")
    return merged.to_bytes(len(one), "little")


def rows_with(column: Column, code: int, first: int = 0) -> Iterator[int]:
    row = first - 1
    while (row := column.find(code, row + 1)) >= 0:
        yield row


def chosen(wanted: Column, among: Sequence[int] | None = None) -> Sequence[int]:
    """The rows whose byte is not zero."""
    if among is None or len(among) == len(wanted):
        rows = range(len(wanted))
        return array("I", compress(rows, wanted)) if 0 in wanted else rows
    return array("I", compress(among, map(wanted.__getitem__, among)))


class Timeline(Generic[L]):
    """Lines keep their order within a file. Between files, the runs' own times decide."""

    def __init__(self, parts: Iterable[tuple[L, Sequence[int]]]) -> None:
        self._parts = [(log, rows) for log, rows in parts if rows]
        self._parts.sort(key=lambda part: _rank(part, 0))
        self._order: Sequence[int] | None = None
        if any(_rank(one, -1) > _rank(other, 0) for one, other in pairwise(self._parts)):
            self._parts.sort(key=lambda part: part[0].path)
            sort_times = array("d")
            for log, rows in self._parts:
                sort_times.extend(
                    map(log.sort_times.__getitem__ if log.dated else log.sort_time, rows)
                )
            self._order = array("I", sorted(range(len(sort_times)), key=sort_times.__getitem__))
        self._starts = list(accumulate((len(rows) for _, rows in self._parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: int) -> tuple[L, int]:
        index = position if self._order is None else self._order[position]
        part = bisect_right(self._starts, index) - 1
        log, rows = self._parts[part]
        return log, rows[index - self._starts[part]]

    def gather(self, column: Callable[[L], Column]) -> bytes:
        joined = b"".join(_picked(column(log), rows) for log, rows in self._parts)
        return joined if self._order is None else _picked(joined, self._order)

    def costs(self) -> Sequence[float]:
        joined = array("d")
        for log, rows in self._parts:
            joined.extend(log.costs if len(rows) == len(log) else map(log.costs.__getitem__, rows))
        return joined if self._order is None else array("d", map(joined.__getitem__, self._order))


def _rank(part: tuple[RunLog, Sequence[int]], index: int) -> tuple[float, str]:
    log, rows = part
    return log.sort_time(rows[index]), log.path


def _picked(column: Column, rows: Sequence[int]) -> bytes:
    if isinstance(rows, range):
        return bytes(column[rows.start : rows.stop])
    return bytes(map(column.__getitem__, rows))
