"""Tells changes that checks made from those that came from outside."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from eb_daemon.engine.entry import Run
from eb_daemon.inputs.noise import is_noise
from eb_daemon.kinds import kind_of


@dataclass(frozen=True)
class Writer:
    """A run in progress, or one that has only just ended."""

    number: int
    origin: int
    unseen: bool
    """It may have written anywhere."""
    paths: frozenset[str]
    """What it wrote, and the folders of those."""
    busy_in_project: bool


def writers_among(runs: Iterable[Run], root: str) -> dict[int, Writer]:
    """Blocks: a run in progress is asked through its tracer's file."""
    writers = {}
    for run in runs:
        written = () if run.result else run.job.writes_so_far()
        if run.result:  # Asked again: it may have ended, and its file gone, while we read.
            written = run.result[1].writes
        paths = {os.path.realpath(path) for path in written}
        own = str(run.job.output_dir) + "/"
        busy = any(p.startswith(root + "/") and not (is_noise(p) or own in p) for p in paths)
        # A judge runs for minutes and is read-only unless told otherwise: edits made meanwhile are
        # far more likely the user's.
        unseen = run.writes_unseen and kind_of(run.job.check).pool != "judges"
        folders = map(os.path.dirname, paths)
        writers[run.number] = Writer(
            run.number, run.origin, unseen, frozenset({*paths, *folders}), busy
        )
    return writers


def culprit(paths: Collection[str], writers: Collection[Writer]) -> Writer | None:
    """A run that may have made these changes; `None` if any came from outside."""
    seen = [writer for writer in writers if not writer.paths.isdisjoint(paths)]
    if not all(any(path in writer.paths for writer in seen) for path in paths):
        seen = [writer for writer in writers if writer.unseen]
    return max(seen, key=lambda writer: (writer.origin, writer.number), default=None)
