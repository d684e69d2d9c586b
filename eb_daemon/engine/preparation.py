"""Gets a check that the queue has picked ready to start. Blocks."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eb_daemon.engine.archive import Archive
from eb_daemon.engine.entry import Entry, Run
from eb_daemon.engine.execution import Site
from eb_daemon.engine.recording import take_baseline
from eb_daemon.inputs.ledger import Changes, Ledger
from eb_daemon.model.project import Project


def prepare_runs(
    entries: Iterable[Entry],
    project: Project,
    site: Site,
    archive: Archive,
    ledger: Ledger,
    written_by_checks: Iterable[frozenset[str]],
    changes: Changes,
) -> list[Run]:
    runs = []
    written = frozenset[str]().union(*written_by_checks)
    for entry in entries:
        check, last = entry.check, entry.record
        output_dir = archive.output_dir(project, check)
        job = site.job(check, project, output_dir or Path(), last)
        if output_dir is None:
            job = replace(job, output_dir=job.scratch / check.id[:100])
        if last is not None and last.needs_system_tracer:
            _remove_bytecode_of(entry.changed)
        repeated = entry.changed if entry.doubt.reruns else entry.changed_before & entry.changed
        baseline = take_baseline(
            ledger,
            check,
            last,
            changes,
            scratch=str(job.scratch.parent),
            repeated=frozenset(repeated),
            written_by_checks=written,
        )
        inexact = last is not None and bool(last.inexact_because)
        runs.append(Run(job, entry.identity, entry.cause, baseline, inexact))
    return runs


def _remove_bytecode_of(paths: Iterable[str]) -> None:
    """A child Python misses the second of two edits of equal size within a second.

    It takes a run between the two for that to happen, so it would be our speed that caused it.
    """
    for path in paths:
        if path.endswith(".py"):
            folder, name = os.path.split(glob.escape(path[:-3]))
            for compiled in glob.glob(f"{folder}/__pycache__/{name}.*.pyc"):
                with suppress(OSError):
                    os.unlink(compiled)
