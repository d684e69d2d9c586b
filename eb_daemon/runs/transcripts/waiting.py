"""The runs of a transcript that have begun and not ended.

Nothing marks a run that was killed, and left to wait for ever it would hide its tool calls. So one
that a later run overtakes is given out as cut short, under a key: if it was only slow, its end
replaces that.
"""

import math
import os
from itertools import takewhile

import msgspec

from eb_daemon.runs.record import Entry, seconds, time_of


class Waiting:
    def __init__(self) -> None:
        self._entries: dict[str | None, Entry] = {}
        self._untold: dict[str | None, Entry] = {}
        """Those that have not been given out as they now stand, the longest silent first."""

    def put(self, name: str | None, entry: Entry) -> None:
        self._entries[name] = self._untold[name] = entry

    def take(self, name: str | None) -> Entry | None:
        self._untold.pop(name, None)
        return self._entries.pop(name, None)

    def take_latest(self) -> Entry | None:
        return self.take(next(reversed(self._entries), None))

    def overtaken(self, silent_since: float = math.inf) -> list[Entry]:
        untold = self._untold
        names = list(takewhile(lambda n: seconds(time_of(untold[n].run)) < silent_since, untold))
        for name in names:
            entry = untold.pop(name)
            self._entries[name] = entry._replace(key=entry.key or hash(os.urandom(16)))
        return [cut_short(self._entries[name]) for name in names]

    def unfinished(self) -> list[Entry]:
        # As `running`, one that was given out before would withdraw that from judgement.
        return [cut_short(entry) if entry.key else entry for entry in self._untold.values()]


def cut_short(entry: Entry) -> Entry:
    return entry._replace(run=msgspec.structs.replace(entry.run, status="error"), unfinished=True)
