"""A dataset's answers at one moment, for the checks that judge them."""

import hashlib
from collections.abc import Container, Iterable
from itertools import count

from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome


class Answers:
    """Compared by identity."""

    def __init__(self, outcomes: Iterable[tuple[Case, Outcome]]) -> None:
        self.rows = {case.id: (case, outcome) for case, outcome in outcomes}
        """By id, those that have been called, be it in vain."""
        hasher = hashlib.sha256()
        for case, outcome in self.rows.values():
            hasher.update(f"{case!r}\0{outcome.answers or outcome.reason}\0".encode())
        self.digest = hasher.hexdigest()[:32]


def subject_id(row: str, call: int, rows: Container[str]) -> str:
    """The further calls of a `repeat` are `ROW#2` and so on, with zeros if a row has that id."""
    names = (f"{row}#{'0' * zeros}{call}" for zeros in count())
    return row if call == 1 else next(name for name in names if name not in rows)


def row_id(subject: str, rows: Container[str]) -> str:
    return subject if subject in rows or "#" not in subject else subject.rpartition("#")[0]
