"""Keeps the daemon findable while its state folder comes and goes."""

import json
import os
from contextlib import suppress
from pathlib import Path

import anyio
import structlog

from eb_daemon import __version__, locate
from eb_daemon.engine.engine import Engine
from eb_daemon.model.problem import Problem
from eb_daemon.reports.atomic import replace_file

log = structlog.get_logger()

_INTERVAL_SECONDS = 0.5
_ABSENCES_BEFORE_RESTORING = 3


class Presence:
    def __init__(self, root: str, identity: os.stat_result, socket: str, engine: Engine) -> None:
        self._root, self._identity, self._engine = root, identity, engine
        self._pointer = os.path.join(root, locate.POINTER)
        content = {
            "socket": socket,
            "pid": os.getpid(),
            "protocol": locate.PROTOCOL,
            "version": __version__,
            "root": root,
        }
        self._content = json.dumps(content).encode() + b"\n"

    def announce(self) -> bool:
        """Write the pointer file. Our own client finds the socket without it."""
        try:
            locate.make_ignored_folder(os.path.dirname(self._pointer), self._root)
            replace_file(Path(self._pointer), self._content)
        except OSError as error:
            message = f"The daemon cannot write its state: {error.strerror}."
            self._engine.report("presence", [Problem("warning", message, locate.STATE)])
            return False
        self._engine.report("presence", [])
        return True

    def withdraw(self) -> None:
        if self.project_is_there():
            with suppress(OSError):
                os.unlink(self._pointer)

    async def keep_until_project_is_gone(self) -> None:
        """The wait before restoring lets an `rm -r` of the whole project finish first."""
        absences = 0
        while self.project_is_there():
            absences = 0 if self._is_announced() else absences + 1
            if absences >= _ABSENCES_BEFORE_RESTORING and self.announce():
                log.info("restored the state folder")
                self._engine.save_everything()
            await anyio.sleep(_INTERVAL_SECONDS)
        log.info("the project is gone")

    def _is_announced(self) -> bool:
        try:
            with open(self._pointer, "rb") as file:
                return file.read(len(self._content) + 1) == self._content
        except OSError:
            return False

    def project_is_there(self) -> bool:
        try:
            info = os.stat(self._root)
        except OSError:
            return False
        return os.path.samestat(info, self._identity)
