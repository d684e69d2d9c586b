"""Where runs keep their temporary files, also when `/tmp` fills up or is cleaned."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eb_daemon import locate
from eb_daemon.daemon.server import prepare_socket_folder
from eb_daemon.engine.execution import Site
from eb_daemon.kinds.kind import Job
from eb_daemon.model.check import Check
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record

_MEMORY = Path("/dev/shm")
_ROOM = 16 * 1024 * 1024


class Scratch:
    """Beside the socket, where the next start finds it and clears up after a kill.

    Each daemon has its own: that of a deleted project may still be leaving as a new one starts.
    """

    def __init__(self, socket: str) -> None:
        self._socket = socket
        name = Path(os.path.realpath(socket))
        self.usual = name.with_suffix(f".{os.getpid()}.tmp")
        self._spare: Path | None = None
        self._prefix = f"eb-daemon-{name.stem}."
        for left_over in (
            *name.parent.glob(f"{name.stem}.*.tmp"),
            *_MEMORY.glob(f"{self._prefix}*"),
        ):
            shutil.rmtree(left_over, ignore_errors=True)

    def choose(self) -> Path:
        try:
            # Or a run would make the folder anew, open to all, and no client would trust it.
            prepare_socket_folder(self._socket)
            if shutil.disk_usage(self.usual.parent).free >= _ROOM:
                return self.usual
        except (OSError, locate.UnsafeSocketFolder):
            # Runs fail sooner than have their scripts pass through someone else's folder.
            return self._spare_folder() or Path(os.devnull)
        return self._spare_folder() or self.usual

    def remove(self) -> None:
        for folder in filter(None, (self.usual, self._spare)):
            shutil.rmtree(folder, ignore_errors=True)

    def _spare_folder(self) -> Path | None:
        if self._spare is None or not self._spare.is_dir():
            self._spare = None
            with suppress(OSError):
                self._spare = Path(tempfile.mkdtemp(prefix=self._prefix, dir=_MEMORY))
        # Nothing below a folder of this name is an input, so the engine need not know of it.
        return self._spare and self._spare / locate.STATE


@contextmanager
def open_scratch(socket: str) -> Iterator[Scratch]:
    scratch = Scratch(socket)
    try:
        yield scratch
    finally:
        scratch.remove()


@dataclass(frozen=True)
class LastingSite(Site):
    """A daemon runs for weeks, so the place is chosen for each run."""

    places: Scratch

    def job(self, check: Check, project: Project, output_dir: Path, last: Record | None) -> Job:
        job = super().job(check, project, output_dir, last)
        return replace(job, scratch=self.places.choose() / job.scratch.name)
