"""Keeps the cache and the live report up with the engine, off the path of a verdict."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread
import structlog

from eb_daemon import paths
from eb_daemon.engine.live_report import LiveReport, Results
from eb_daemon.engine.runner import adopted
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.verdict import HistoryEntry
from eb_daemon.results.stores.sqlite import (
    HISTORY_LENGTH,
    CacheUnavailable,
    EarlierChange,
    SqliteCache,
)

log = structlog.get_logger()

_DELAY_SECONDS = 0.25
_RETRY_SECONDS = 5.0
_MAX_UNSAVED = 10_000


class WriteBehind:
    def __init__(
        self,
        state_dir: Path,
        cache: SqliteCache,
        report: LiveReport,
        current_results: Callable[[], tuple[Project, Results]],
        show_problems: Callable[[list[Problem]], None],
    ) -> None:
        self._state_dir, self._cache, self._report = state_dir, cache, report
        self._current_results, self._show_problems = current_results, show_problems
        self._records: dict[str, Record | None] = {}
        self._history: list[tuple[str, HistoryEntry]] = []
        self.earlier: deque[EarlierChange] = deque()
        """Any thread may append to it. It is saved with the next record."""
        self._due = anyio.Event()
        self._failing = False
        self._turn = anyio.Lock()

    def load(self) -> dict[str, Record]:
        """Blocks."""
        try:
            return {name: adopted(r) for name, r in self._cache.load().items()}
        except CacheUnavailable:
            return {}  # The first attempt to save will say why.

    def store(self, name: str, record: Record | None) -> None:
        self._records[name] = record
        self.mark_dirty()

    def add_history(self, check_id: str, entry: HistoryEntry) -> None:
        self._history.append((check_id, entry))
        self.mark_dirty()

    def mark_dirty(self) -> None:
        self._due.set()

    def restore(self, records: dict[str, Record]) -> None:
        """Save everything again, as after `git clean`."""
        self._records.update(records)
        self._report.forget_files()
        self.mark_dirty()

    async def history(self, name: str) -> list[HistoryEntry]:
        """Newest first."""
        async with self._turn:  # During a flush, an entry is in neither place or in both.
            saved = []
            with suppress(CacheUnavailable):
                saved = await anyio.to_thread.run_sync(self._cache.history, name)
            unsaved = [entry for i, entry in reversed(self._history) if i == name]
        return (unsaved + saved)[:HISTORY_LENGTH]

    async def serve(self) -> None:
        delay = _DELAY_SECONDS
        while True:
            with anyio.move_on_after(_RETRY_SECONDS if self._failing else None):
                await self._due.wait()
            await anyio.sleep(delay)
            began = time.monotonic()
            await self.flush()
            delay = max(_DELAY_SECONDS, 10 * (time.monotonic() - began))

    async def flush(self) -> None:
        with anyio.CancelScope(shield=True):
            async with self._turn:
                if not (self._due.is_set() or self._failing or self._report.is_missing):
                    return
                self._due.set()  # Or `serve` may go on waiting for an event that nobody has.
                self._due = anyio.Event()
                records, self._records = self._records, {}
                history, self._history = self._history, []
                earlier = [self.earlier.popleft() for _ in range(len(self.earlier))]
                if fault := await _attempt(self._cache.store, records, history, earlier):
                    # A removal must not be lost: a result that a rerun has overruled would return.
                    self.earlier.extendleft(
                        change._replace(record=None) for change in reversed(earlier[-_MAX_UNSAVED:])
                    )
                    self._records = records | self._records
                    self._history = (history + self._history)[-_MAX_UNSAVED:]
                fault = await _attempt(self._report.replace, *self._current_results()) or fault
                self._note(fault)

    def _note(self, fault: str | None) -> None:
        self._failing = fault is not None
        if fault is None:
            self._show_problems([])
        elif self._state_dir.is_dir() or self._state_dir.parent.is_file():
            message = f"Verdicts are not being saved to disk: {fault}."
            self._show_problems([Problem("warning", message, paths.HOME)])


async def _attempt(write: Callable[..., None], *arguments: object) -> str | None:
    """What went wrong, if anything."""
    try:
        await anyio.to_thread.run_sync(write, *arguments)
    except (OSError, CacheUnavailable) as error:
        return getattr(error, "strerror", None) or str(error)
    except Exception as error:  # Verdicts matter more than their copies on disk.
        log.exception("saving crashed")
        return repr(error)
    return None
