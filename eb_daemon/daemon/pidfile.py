"""The pointer file, by which clients find the daemon. It is restored if it is deleted."""

import json
import os
from contextlib import suppress
from pathlib import Path

import anyio
import structlog

from eb_daemon import __version__, paths
from eb_daemon.engine.loop import Engine
from eb_daemon.fs.write import replace_file
from eb_daemon.model.problem import Problem

log = structlog.get_logger()

_INTERVAL_SECONDS = 0.5
_ABSENCES_BEFORE_RESTORING = 3


class PidFile:
    def __init__(self, root: str, identity: os.stat_result, socket: str, engine: Engine) -> None:
        self._root, self._identity, self._engine = root, identity, engine
        self._pointer = os.path.join(root, paths.POINTER)
        content = {
            "socket": socket,
            "pid": os.getpid(),
            "protocol": paths.PROTOCOL,
            "version": __version__,
            "root": root,
        }
        self._content = json.dumps(content).encode() + b"\n"

    def write(self) -> bool:
        """Write the pointer file. Our own client finds the socket without it."""
        try:
            paths.make_ignored_folder(os.path.dirname(self._pointer), self._root)
            replace_file(Path(self._pointer), self._content)
        except OSError as error:
            message = f"The daemon cannot write its state: {error.strerror}."
            self._engine.report("pidfile", [Problem("warning", message, paths.STATE)])
            return False
        self._engine.report("pidfile", [])
        return True

    def remove(self) -> None:
        if self.project_exists():
            with suppress(OSError):
                os.unlink(self._pointer)

    async def maintain(self) -> None:
        """Restore the file whenever it is lost, and return once the project is gone.

        The wait before restoring lets an `rm -r` of the whole project finish first.
        """
        absences = 0
        while self.project_exists():
            absences = 0 if self._is_written() else absences + 1
            if absences >= _ABSENCES_BEFORE_RESTORING and self.write():
                log.info("restored the state folder")
                self._engine.save_everything()
            await anyio.sleep(_INTERVAL_SECONDS)
        log.info("the project is gone")

    def _is_written(self) -> bool:
        try:
            with open(self._pointer, "rb") as file:
                return file.read(len(self._content) + 1) == self._content
        except OSError:
            return False

    def project_exists(self) -> bool:
        try:
            info = os.stat(self._root)
        except OSError:
            return False
        return os.path.samestat(info, self._identity)
