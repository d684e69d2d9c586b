"""Finds the rows of a log that may have a run's id, at four bytes a row."""

import sys
from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, count

_WIDTH = 4
_FEW = 32
"""Up to here, a search for each tag is quicker than a pass for all of them."""
_MOST_KNOWN = 50_000


class IdIndex:
    """A row's tag is half of its id's hash, so the caller has to read the rows that it is given.

    A tag's rows are found when it is first asked about, and followed from then on.
    """

    def __init__(self) -> None:
        self._tags = bytearray()
        self._known: dict[int, array[int]] = {}
        self._followed = 0

    def extend(self, run_ids: Iterable[str | None]) -> None:
        self._tags += _tags_of(run_ids)

    def candidates(self, run_ids: Sequence[str]) -> list[Sequence[int]]:
        """For each id, in order of rows."""
        tags = array("I", _tags_of(run_ids))
        if len(self._known) > _MOST_KNOWN:
            self._known = {}
        self._scan(self._known, self._followed)
        self._followed = len(self._tags) // _WIDTH
        new = {tag: array("I") for tag in tags if tag not in self._known}
        self._scan(new, 0)
        self._known |= new
        return [self._known[tag] for tag in tags]

    def _scan(self, rows: "dict[int, array[int]]", start: int) -> None:
        if len(rows) > _FEW:
            tags = array("I", self._tags[start * _WIDTH :])
            for row in compress(count(start), map(rows.__contains__, tags)):
                rows[tags[row - start]].append(row)
            return
        for tag, found in rows.items():
            needle, at = tag.to_bytes(_WIDTH, sys.byteorder), start * _WIDTH - 1
            while (at := self._tags.find(needle, at + 1)) >= 0:
                if not at % _WIDTH:
                    found.append(at // _WIDTH)


def _tags_of(run_ids: Iterable[str | None]) -> bytes:
    return array("q", list(map(hash, run_ids))).tobytes()[::2]
