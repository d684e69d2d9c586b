"""A file of subjects as last read: a few numbers for each row, and the way back to the rest."""

import errno
import os
import stat
import time
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import BinaryIO

from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.jsontext import MAX_BYTES
from eb_daemon.agent_runs.logs.id_index import IdIndex
from eb_daemon.agent_runs.logs.scanner import SPILLED, WHOLE_FILE, LogScanner, RowBatch
from eb_daemon.agent_runs.logs.source import LogSource
from eb_daemon.agent_runs.logs.spill import SpillStore
from eb_daemon.agent_runs.record import AgentRun, BrokenRecord, LogEntry, seconds, time_of
from eb_daemon.fs.stat import UNTRUSTED, Signature, signature_at, trusted_signature_at

SUCCEEDED, UNSUCCESSFUL, RUNNING, BROKEN = range(4)
_STATES = {"success": SUCCEEDED, "running": RUNNING, "": BROKEN}
_GENERATIONS = count(1)


class RunLog:
    """Rows are numbered from 0 in the order of the file. Subclasses add columns of their own."""

    def __init__(self, source: LogSource, spill: SpillStore) -> None:
        self.source = source
        self.path, self.mode = source.path, source.mode
        self.modified = 0.0
        self.quiet_since = 0.0
        """`modified`, unless that lay in the future when it was first seen."""
        self.generation = 0
        """Changes whenever the rows start over."""
        self._spill = spill
        self._signature: Signature = UNTRUSTED
        self._refreshed_at: int | None = None
        self._clear()

    def __len__(self) -> int:
        return len(self.states)

    def refresh(self, since: int) -> Iterator[None]:
        """Take in every write made before `since`, on the monotonic clock. Yields between steps."""
        if self._refreshed_at is not None and self._refreshed_at >= since:
            return
        now = time.monotonic_ns()
        if self._refreshed_at is None or signature_at(self.path) != self._signature:
            # Until the end, so that a refresh that fails halfway is not built upon.
            sound, self._refreshed_at = self._refreshed_at is not None, None
            self._signature = trusted_signature_at(self.path)
            try:
                with self._open() as file:
                    yield from self._read(file, sound)
            except OSError as error:
                self._clear()
                self._signature = UNTRUSTED
                if os.path.lexists(self.path):
                    row = BrokenRecord(f"The file cannot be read: {error.strerror}.")
                    self._take(RowBatch([row], [1], [0], [SPILLED], 0))
        self._refreshed_at = now

    def reset(self) -> None:
        """Drop the rows. The next refresh reads the whole file."""
        self._refreshed_at = None
        self._clear()

    def read_row(self, row: int) -> tuple[AgentRun, str]:
        """The row's run, and its own text if that may span lines."""
        offset = self._offsets[row]
        if offset == SPILLED:
            return self._spill.get(self.generation, row)
        try:
            with self._open() as file:
                if offset != WHOLE_FILE:
                    return self._scanner.line_again(file, offset), ""
                return self._scanner.whole_file_again(file)
        except OSError as error:
            return BrokenRecord(f"The file cannot be read: {error.strerror}."), ""

    def read_rows(self, start: int, stop: int) -> list[AgentRun]:
        """Many times quicker than `read_row` for each."""
        offsets = self._offsets[start:stop]
        if min(offsets, default=-1) >= 0:
            with suppress(OSError), self._open() as file:
                return self._scanner.lines_again(file, offsets)
        return [self.read_row(row)[0] for row in range(start, stop)]

    def index_on_line(self, row: int) -> int:
        """How many rows before this one begin on its line, as in a JSON list without breaks."""
        line = self.lines[row]
        return self.lines[:row].count(line) if row and self.lines[row - 1] == line else 0

    def stored_line(self, row: int) -> bytes:
        """The line that is the row's record; empty if there is none."""
        if self._offsets[row] < 0:
            return b""
        with self._open() as file:
            file.seek(self._offsets[row])
            return file.readline(MAX_BYTES + 2)

    def rows_of(self, agent: str | None) -> Sequence[int]:
        """Under any spelling of its name. `None` stands for the runs that name no agent."""
        return self.rows_by_agent.get(agent_key(agent), ())

    def name_of(self, key: str | None) -> str | None:
        """One of `rows_by_agent`, as its first run spells it."""
        return self.read_row(self.rows_by_agent[key][0])[0].agent

    def under_way(self) -> list[LogEntry]:
        """The transcripts that have begun and not ended, and that no row shows as running."""
        return self._scanner.under_way()

    @property
    def cut_line(self) -> int:
        """The number of a last line that is left for later, or 0."""
        return self._scanner.cut_line

    @property
    def is_one_subject(self) -> bool:
        return bool(self._offsets) and self._offsets[0] == WHOLE_FILE

    @property
    def dated(self) -> bool:
        return bool(self.sort_times and self.sort_times[-1])

    def sort_time(self, row: int) -> float:
        """What orders this row among the rows of other files. It never falls within a file."""
        return self.sort_times[row] if self.dated else self.modified

    def time(self, row: int) -> float:
        """When the run took place, or else when it was first found in the file."""
        found = self._found_at[bisect_right(self._found_rows, row) - 1]
        return seconds(time_of(self.read_row(row)[0])) or found

    def _open(self) -> BinaryIO:
        # Without O_NONBLOCK, opening a FIFO waits for a writer.
        file = open(self.path, "rb", opener=lambda p, f: os.open(p, f | os.O_NONBLOCK))  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise OSError(errno.EINVAL, "it is not a regular file")
        return file

    def _read(self, file: BinaryIO, resume: bool) -> Iterator[None]:
        info = os.fstat(file.fileno())
        if info.st_mtime != self.modified:
            self.modified, self.quiet_since = info.st_mtime, min(info.st_mtime, time.time())
        batches = self._scanner.resume(file, info.st_size) if resume else None
        if batches is None:
            self._clear()
            file.seek(0)
            batches = self._scanner.start(file, info.st_size)
        for batch in batches:
            if batch.runs:
                self._take(batch)
            yield

    def _clear(self) -> None:
        self._spill.discard(self.generation)
        self.generation = next(_GENERATIONS)
        self._scanner = LogScanner(self.source)
        self._offsets = array("q")
        self._found_rows = array("I")
        self._found_at = array("d")
        self.lines = array("I")
        self.keys = array("q")
        self.ids = IdIndex()
        self.states = bytearray()
        self.costs = array("d")
        self.sort_times = array("d")
        self.rows_with_unread_fields = array("I")
        self.running_rows_with_calls = array("I")
        self.rows_by_agent: dict[str | None, array[int]] = defaultdict(lambda: array("I"))
        """By `agent_key`."""
        self.rows_by_status: dict[str, array[int]] = defaultdict(lambda: array("I"))
        """Without `success`, which most rows have."""

    def _take(self, batch: RowBatch) -> None:
        first, runs = len(self), batch.runs
        if SPILLED in batch.offsets:
            kept = {
                first + index: (run, batch.sources[index] if batch.sources else "")
                for index, run in enumerate(runs)
                if batch.offsets[index] == SPILLED
            }
            self._spill.put(self.generation, kept)
        if not self._found_at or self._found_at[-1] != self.modified:
            self._found_rows.append(first)
            self._found_at.append(self.modified)
        self._offsets.extend(batch.offsets)
        self.lines.extend(batch.lines)
        self.states.extend([_STATES.get(run.status, UNSUCCESSFUL) for run in runs])
        if self.mode == "runs":
            self.keys.extend(batch.keys)
            self.ids.extend([run.id for run in runs])
            self.costs.fromlist([run.cost_usd or 0.0 for run in runs])
            latest = self.sort_times[-1] if self.sort_times else 0.0
            if len(agents := {run.agent for run in runs}) == 1:  # As in most logs.
                self.rows_by_agent[agent_key(agents.pop())].extend(range(first, len(self)))
            else:
                for row, run in enumerate(runs, first):
                    self.rows_by_agent[agent_key(run.agent)].append(row)
            sort_times = []
            for row, run in enumerate(runs, first):
                if run.status != "success":
                    self.rows_by_status[run.status].append(row)
                    if run.status == "running" and run.tool_calls:
                        self.running_rows_with_calls.append(row)
                if (sort_time := seconds(written := time_of(run))) > latest:
                    latest = sort_time
                if run.unread_fields or (written and not sort_time):
                    self.rows_with_unread_fields.append(row)
                sort_times.append(latest)
            self.sort_times.fromlist(sort_times)
