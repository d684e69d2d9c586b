"""Listens on the project's socket."""

import json
import os
import resource
from collections.abc import Callable, Mapping
from contextlib import suppress

import anyio
import structlog
from anyio.abc import SocketListener, SocketStream, TaskGroup

from eb_daemon import locate
from eb_daemon.daemon.conversation import Conversation
from eb_daemon.daemon.operations import Handler
from eb_daemon.engine.engine import Engine

log = structlog.get_logger()

MAX_CLIENTS = 512


def prepare_socket_folder(path: str) -> None:
    folder = os.path.dirname(path)
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    locate.require_private(folder)


class Server:
    def __init__(
        self, path: str, engine: Engine, handlers: Mapping[str, Handler], stop: Callable[[], None]
    ) -> None:
        self._path, self._engine, self._handlers, self._stop = path, engine, handlers, stop
        self._clients = 0
        # Half of our descriptors stay free for running checks.
        self._limit = min(MAX_CLIENTS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)

    async def listen(self) -> SocketListener:
        """Call only with the project's lock: this replaces whatever socket is there."""
        prepare_socket_folder(self._path)
        return await anyio.create_unix_listener(self._path, mode=0o600, backlog=1024)

    async def serve(self, listener: SocketListener) -> None:
        async with anyio.create_task_group() as clients:
            while True:
                await self._accept_while_reachable(listener, clients)
                while True:
                    with suppress(OSError, locate.UnsafeSocketFolder):
                        listener = await self.listen()
                        break
                    await anyio.sleep(1)

    async def _accept_while_reachable(self, listener: SocketListener, clients: TaskGroup) -> None:
        """Returns when the socket's file is gone, as after a clean-up of `/tmp`."""
        async with listener, anyio.create_task_group() as tasks:
            tasks.start_soon(self._accept, listener, clients)
            try:
                while os.path.exists(self._path):
                    await anyio.sleep(1)
            finally:
                with suppress(OSError):
                    os.unlink(self._path)
            tasks.cancel_scope.cancel()

    async def _accept(self, listener: SocketListener, clients: TaskGroup) -> None:
        while True:
            try:
                clients.start_soon(self._converse, await listener.accept())
            except OSError as error:
                log.warning("cannot accept a client", cause=error.strerror)
                await anyio.sleep(0.5)

    async def _converse(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with stream:
                if self._clients <= self._limit:
                    await Conversation(stream, self._engine, self._handlers, self._stop).carry_on()
                    return
                message = f"The daemon serves at most {self._limit} clients at once."
                error = {"code": "too_large", "message": message}
                reply = json.dumps({"id": None, "ok": False, "error": error})
                with suppress(anyio.BrokenResourceError):
                    await stream.send(reply.encode() + b"\n")
        finally:
            self._clients -= 1
