"""A dataset's answers at one moment, for the checks that judge them."""

import hashlib
from collections.abc import Iterable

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
