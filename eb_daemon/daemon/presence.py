"""Keeps the daemon findable while its state folder comes and goes."""

import json
import os
from contextlib import suppress

import anyio
import structlog

from eb_daemon import __version__, locate
from eb_daemon.engine.engine import Engine
from eb_daemon.model.problem import Problem

log = structlog.get_logger()

_INTERVAL_SECONDS = 0.5
_ABSENCES_BEFORE_RESTORING = 3


class Presence:
    def __init__(self, root: str, identity: os.stat_result, socket: str, engine: Engine) -> None:
        self._root, self._identity, self._engine = root, identity, engine
        self._pointer = os.path.join(root, locate.POINTER)
        self._content = {
            "socket": socket,
            "pid": os.getpid(),
            "protocol": locate.PROTOCOL,
            "version": __version__,
            "root": root,
        }

    def announce(self) -> bool:
        """Write the pointer file. Our own client finds the socket without it."""
        try:
            locate.make_ignored_folder(os.path.dirname(self._pointer), self._root)
            with open(f"{self._pointer}.new", "w") as file:
                file.write(json.dumps(self._content) + "\n")
            os.replace(file.name, self._pointer)
        except OSError as error:
            message = f"The daemon cannot write its state: {error.strerror}."
            self._engine.report("presence", [Problem("warning", message, locate.STATE)])
            return False
        self._engine.report("presence", [])
        return True

    def withdraw(self) -> None:
        if self._project_is_there():
            with suppress(OSError):
                os.unlink(self._pointer)

    async def keep_until_project_is_gone(self) -> None:
        """The wait before restoring lets an `rm -r` of the whole project finish first."""
        absences = 0
        while self._project_is_there():
            absences = 0 if os.path.exists(self._pointer) else absences + 1
            if absences >= _ABSENCES_BEFORE_RESTORING and self.announce():
                log.info("restored the state folder")
                self._engine.save_everything()
            await anyio.sleep(_INTERVAL_SECONDS)
        log.info("the project is gone")

    def _project_is_there(self) -> bool:
        try:
            info = os.stat(self._root)
        except OSError:
            return False
        return os.path.samestat(info, self._identity)
