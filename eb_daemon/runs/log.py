"""A file of subjects as last read: a few numbers for each row, and the way back to the rest."""

import errno
import os
import stat
import time
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO

from eb_daemon.inputs.clock import file_clock
from eb_daemon.project.stamps import UNTRUSTED, Stamp, lasting_stamp, stamp
from eb_daemon.runs.jsontext import MAX_BYTES
from eb_daemon.runs.record import Broken, Run, seconds, time_of
from eb_daemon.runs.scan import NOWHERE, WHOLE_FILE, Batch, Mode, Scan
from eb_daemon.runs.stash import Stash

SUCCEEDED, UNSUCCESSFUL, RUNNING, BROKEN = range(4)
_STATES = {"success": SUCCEEDED, "running": RUNNING, "": BROKEN}
_READINGS = count(1)
_QUICK_TO_CHECK_BYTES = 16 * 1024 * 1024
_MILLISECOND = 1_000_000


class Log:
    """Rows are numbered from 0 in the order of the file. Subclasses add columns of their own."""

    def __init__(self, path: str, mode: Mode, stash: Stash) -> None:
        self.path = path
        self.mode = mode
        self.modified = 0.0
        self.reading = 0
        """Changes whenever the rows start over."""
        self._stash = stash
        self._stamp: Stamp = UNTRUSTED
        self._looked_at: int | None = None
        self._clear()

    def __len__(self) -> int:
        return len(self.states)

    def refresh(self, since: int) -> Iterator[None]:
        """Take in every write made before `since`, on the monotonic clock. Yields between steps."""
        if self._looked_at is not None and self._looked_at >= since:
            return
        now = time.monotonic_ns()
        if self._looked_at is None or stamp(self.path) != self._stamp:
            # Until the end, so that a refresh that fails halfway is not built upon.
            sound, self._looked_at = self._looked_at is not None, None
            self._stamp = _stamp_to_trust(self.path)
            try:
                with self._open() as file:
                    yield from self._read(file, sound)
            except OSError as error:
                self._clear()
                self._stamp = UNTRUSTED
                if os.path.lexists(self.path):
                    fault = Broken(f"The file cannot be read: {error.strerror}.")
                    self._take(Batch([fault], [1], [0], [NOWHERE], 0))
        self._looked_at = now

    def forget(self) -> None:
        """Drop the rows. The next refresh reads the whole file."""
        self._looked_at = None
        self._clear()

    def recall(self, row: int) -> tuple[Run, str]:
        """The row's run, and its own text if that may span lines."""
        offset = self._offsets[row]
        if offset == NOWHERE:
            return self._stash.get(self.reading, row)
        try:
            with self._open() as file:
                if offset != WHOLE_FILE:
                    return self._scan.line_again(file, offset), ""
                entry, text = self._scan.whole_file(file)
                return entry.run, text
        except OSError as error:
            return Broken(f"The file cannot be read: {error.strerror}."), ""

    def stored_line(self, row: int) -> bytes:
        """The line that is the row's record; empty if there is none."""
        if self._offsets[row] < 0:
            return b""
        with self._open() as file:
            file.seek(self._offsets[row])
            return file.readline(MAX_BYTES + 2)

    @property
    def waiting(self) -> int:
        """How many runs have not finished."""
        return self._scan.waiting + self.states.count(RUNNING)

    @property
    def is_one_subject(self) -> bool:
        return bool(self._offsets) and self._offsets[0] == WHOLE_FILE

    @property
    def dated(self) -> bool:
        return bool(self.moments and self.moments[-1])

    def moment(self, row: int) -> float:
        """What orders this row among the rows of other files. It never falls within a file."""
        return self.moments[row] if self.dated else self.modified

    def time(self, row: int) -> float:
        """When the run took place, or else when it was first found in the file."""
        found = self._found_at[bisect_right(self._found_rows, row) - 1]
        return seconds(time_of(self.recall(row)[0])) or found

    def _open(self) -> BinaryIO:
        # Without O_NONBLOCK, opening a FIFO waits for a writer.
        file = open(self.path, "rb", opener=lambda p, f: os.open(p, f | os.O_NONBLOCK))  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise OSError(errno.EINVAL, "it is not a regular file")
        return file

    def _read(self, file: BinaryIO, resume: bool) -> Iterator[None]:
        info = os.fstat(file.fileno())
        self.modified = info.st_mtime
        batches = self._scan.resume(file, info.st_size) if resume else None
        if batches is None:
            self._clear()
            file.seek(0)
            batches = self._scan.start(file, info.st_size)
        for batch in batches:
            if batch.runs:
                self._take(batch)
            yield

    def _clear(self) -> None:
        self._stash.discard(self.reading)
        self.reading = next(_READINGS)
        self._scan = Scan(self.path, self.mode)
        self._offsets = array("q")
        self._found_rows = array("I")
        self._found_at = array("d")
        self.lines = array("I")
        self.keys = array("q")
        self.states = bytearray()
        self.costs = array("d")
        self.moments = array("d")
        self.rows_by_agent: dict[str | None, array[int]] = defaultdict(lambda: array("I"))

    def _take(self, batch: Batch) -> None:
        first, runs = len(self), batch.runs
        if NOWHERE in batch.offsets:
            kept = [
                (first + index, run, batch.sources[index] if batch.sources else "")
                for index, run in enumerate(runs)
                if batch.offsets[index] == NOWHERE
            ]
            self._stash.put(self.reading, kept)
        if not self._found_at or self._found_at[-1] != self.modified:
            self._found_rows.append(first)
            self._found_at.append(self.modified)
        self._offsets.extend(batch.offsets)
        self.lines.extend(batch.lines)
        self.states.extend([_STATES.get(run.status, UNSUCCESSFUL) for run in runs])
        if self.mode == "runs":
            self.keys.extend(batch.keys)
            self.costs.extend([run.cost_usd or 0.0 for run in runs])
            latest = self.moments[-1] if self.moments else 0.0
            for row, run in enumerate(runs, first):
                self.rows_by_agent[run.agent].append(row)
                if (moment := seconds(time_of(run))) > latest:
                    latest = moment
                self.moments.append(latest)


def _stamp_to_trust(path: str) -> Stamp:
    """What, while it stays the same, spares the file its checksum.

    A small file gets one until its last change is safely past. That would cost a large one a pass
    for each rule after each append, so there we trust a file system that keeps fine times: once
    its clock has moved on, any further write must change them.
    """
    now, found = file_clock(), stamp(path)
    if len(found) > 1:
        size, _, changed, _ = found
        if size > _QUICK_TO_CHECK_BYTES and changed % _MILLISECOND and changed < now:
            return found
    return lasting_stamp(path)
