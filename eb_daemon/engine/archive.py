"""Keeps the cache and the `live` report up with the engine, off the path of a verdict."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread
import structlog

from eb_daemon import locate
from eb_daemon.cache import HISTORY_LENGTH, Cache, CacheUnavailable
from eb_daemon.engine.execution import empty_folder
from eb_daemon.engine.recording import as_reloaded
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.verdict import HistoryEntry
from eb_daemon.reports.files import remove_check_files, stems, write_check_files
from eb_daemon.reports.run import write_run_report

log = structlog.get_logger()

_DELAY_SECONDS = 0.25
_RETRY_SECONDS = 5.0
_MAX_UNSAVED_HISTORY = 10_000

Snapshot = tuple[Project, Sequence[tuple[Check, Outcome]]]
"""The project, and its checks that have a current outcome."""


class Archive:
    """Writes nothing while the state folder is missing: the project may be on its way out."""

    def __init__(
        self,
        root: Path,
        snapshot: Callable[[], Snapshot],
        complain: Callable[[list[Problem]], None],
    ) -> None:
        self._root, self._snapshot, self._complain = root, snapshot, complain
        self._state = root / locate.STATE
        self._cache = Cache(self._state, root)
        self._records: dict[str, Record | None] = {}
        self._history: list[tuple[str, HistoryEntry]] = []
        self._stems: dict[str, str] = {}
        self._filed: dict[str, Outcome] = {}
        self._due = anyio.Event()
        self._failing = False
        self._report: Path | None = None
        self._turn = anyio.Lock()
        self._started = time.time()

    def load(self) -> dict[str, Record]:
        try:
            return {check_id: as_reloaded(r) for check_id, r in self._cache.load().items()}
        except CacheUnavailable:
            return {}  # The first attempt to save will say why.

    def name_files(self, project: Project) -> None:
        self._stems = stems(check.id for check in project.checks)

    def output_dir(self, project: Project, check: Check) -> Path | None:
        """The check's emptied folder for artifacts, unless the disk refuses. Blocks."""
        with suppress(OSError):
            folder = self._checks_dir(project) / self._stems[check.id]
            empty_folder(folder)
            return folder
        return None

    def file_outcome(self, project: Project, check: Check, outcome: Outcome) -> None:
        """Write the check's own files. Blocks. `flush` tries again, and complains, on failure."""
        with suppress(Exception):
            self._file(self._checks_dir(project), check, outcome)

    def keep(self, check_id: str, record: Record | None, earlier: Record | None = None) -> None:
        self._records[check_id] = record
        previous = earlier.outcome.status if earlier else None
        if record is not None and record.outcome.status != previous:
            outcome = record.outcome
            entry = HistoryEntry(
                timestamp(outcome.started),
                outcome.status,
                previous,
                outcome.reason,
                record.cause,
                outcome.duration_ms,
            )
            self._history.append((check_id, entry))
        self.touch()

    def touch(self) -> None:
        self._due.set()

    def restore(self, records: dict[str, Record]) -> None:
        """Save everything again, as after `git clean`."""
        self._records.update(records)
        self._filed.clear()
        self.touch()

    async def history(self, check_id: str) -> list[HistoryEntry]:
        """Newest first."""
        async with self._turn:  # During a flush, an entry is in neither place or in both.
            saved = []
            with suppress(CacheUnavailable):
                saved = await anyio.to_thread.run_sync(self._cache.history, check_id)
            unsaved = [entry for i, entry in reversed(self._history) if i == check_id]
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
                if not (self._due.is_set() or self._failing or self._report_is_missing()):
                    return
                self._due = anyio.Event()
                records, self._records = self._records, {}
                history, self._history = self._history, []
                if fault := await _attempt(self._cache.store, records, history):
                    self._records = records | self._records
                    self._history = (history + self._history)[-_MAX_UNSAVED_HISTORY:]
                fault = await _attempt(self._replace_report, *self._snapshot()) or fault
                self._note(fault)

    def _note(self, fault: str | None) -> None:
        self._failing = fault is not None
        if fault is None:
            self._complain([])
        elif self._state.is_dir() or self._state.parent.is_file():
            message = f"Verdicts are not being saved to disk: {fault}."
            self._complain([Problem("warning", message, locate.HOME)])

    def _report_is_missing(self) -> bool:
        return self._report is not None and not os.path.exists(self._report)

    def _checks_dir(self, project: Project) -> Path:
        os.stat(self._state)
        folder = project.output_dir / "live" / "checks"
        if not folder.is_dir():
            for level in (project.output_dir, folder.parent):
                locate.make_ignored_folder(str(level), str(self._root))
            folder.mkdir(exist_ok=True)
            self._filed.clear()
        return folder

    def _file(self, folder: Path, check: Check, outcome: Outcome) -> None:
        write_check_files(folder, self._stems[check.id], check, outcome)
        self._filed[check.id] = outcome

    def _replace_report(self, project: Project, results: Sequence[tuple[Check, Outcome]]) -> None:
        self._report = project.output_dir / "live" / "report.json"
        try:
            self._write_report(project, results)
        except Exception:
            # No report is better than one that may say `passed` of what now fails.
            for path in (self._report, self._report.with_suffix(".md")):
                with suppress(OSError):
                    path.unlink()
            raise

    def _write_report(self, project: Project, results: Sequence[tuple[Check, Outcome]]) -> None:
        folder, names = self._checks_dir(project), self._stems
        for check, outcome in results:
            if check.id in names and self._filed.get(check.id) is not outcome:
                self._file(folder, check, outcome)
        for check_id in set(self._filed) - names.keys():
            self._filed.pop(check_id, None)
        on_disk = {name.partition(".")[0] for name in os.listdir(folder)}
        for stem in on_disk - {"", *self._stems.values()}:
            remove_check_files(folder, stem)
        unjudged = len(project.checks) - len(results)
        write_run_report(
            folder.parent, "live", project, results, self._started, time.time(), unjudged
        )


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
