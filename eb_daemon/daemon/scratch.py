"""Where runs keep their temporary files, also when `/tmp` fills up or is cleaned."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eb_daemon import paths
from eb_daemon.daemon.lock import is_locked
from eb_daemon.daemon.server import prepare_socket_folder
from eb_daemon.execution.guest.ending import KILL_AFTER_SECONDS, POLL_SECONDS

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
        deadline = time.monotonic() + KILL_AFTER_SECONDS + 1
        for left_over in (
            *name.parent.glob(f"{name.stem}.*.tmp"),
            *_MEMORY.glob(f"{self._prefix}*"),
        ):
            while is_locked(str(left_over)) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            shutil.rmtree(left_over, ignore_errors=True)
        self.lock: int | None = None
        """The fork servers share it, so it is held until a killed daemon's runs have cleaned up."""
        with suppress(OSError):
            self.usual.mkdir(0o700)
            self.lock = os.open(self.usual, os.O_RDONLY)
            fcntl.flock(self.lock, fcntl.LOCK_EX)

    def choose(self) -> Path:
        """A daemon runs for weeks, so the place is chosen for each run."""
        try:
            # Or a run would make the folder anew, open to all, and no client would trust it.
            prepare_socket_folder(self._socket)
            if shutil.disk_usage(self.usual.parent).free >= _ROOM:
                return self.usual
        except (OSError, paths.UnsafeSocketFolder):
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
        return self._spare


@contextmanager
def open_scratch(socket: str) -> Iterator[Scratch]:
    scratch = Scratch(socket)
    try:
        yield scratch
    finally:
        scratch.remove()
