"""Listens on the project's socket."""

import errno
import os
import resource
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress

import anyio
import structlog
from anyio.abc import SocketListener, SocketStream, TaskGroup

from eb_daemon import paths
from eb_daemon.client import sandbox
from eb_daemon.daemon.connection import ClientConnection
from eb_daemon.engine.loop import Engine
from eb_daemon.model.errors import RequestError
from eb_daemon.protocol.operations import Handler

log = structlog.get_logger()

MAX_CLIENTS = 512
MAX_SOCKET_PATH = 103
"""In bytes, on macOS. Linux allows four more."""


def prepare_socket_folder(path: str) -> None:
    folder, remedy = os.path.dirname(path), "Set EB_DAEMON_SOCKET_DIR to another folder."
    try:
        if len(os.fsencode(path)) > MAX_SOCKET_PATH:
            raise OSError(errno.ENAMETOOLONG, f"its path may be at most {MAX_SOCKET_PATH} bytes")
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EROFS):
            remedy = sandbox.start_outside() or remedy
        raise OSError(f"Cannot make a socket in {folder}: {error.strerror}. {remedy}") from None
    paths.require_private(folder)


def require_permission_to_bind(path: str) -> None:
    """Before anything else starts: a sandbox that refuses sockets can also hang the event loop."""
    try:
        with socket.socket(socket.AF_UNIX) as trial:
            trial.bind(path)
        os.unlink(path)
    except PermissionError as error:
        raise OSError(sandbox.cannot_listen(path, error)) from None
    except OSError:
        pass  # Such as a dead daemon's socket, which `listen` replaces.


def _client_limit() -> int:
    """Lifts a low limit on open files. Half of our descriptors stay free for running checks."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS starts at 256. No further than 1024: scripts inherit it, and `select` ends there.
    if 0 <= soft < 2 * MAX_CLIENTS:
        soft = min(2 * MAX_CLIENTS, hard) if hard >= 0 else 2 * MAX_CLIENTS
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return soft // 2
    return MAX_CLIENTS


class Server:
    def __init__(
        self,
        path: str,
        engine: Engine,
        handlers: Iterable[Handler],
        *,
        stop: Callable[[], None],
        project_exists: Callable[[], bool],
    ) -> None:
        self._path, self._engine = path, engine
        self._handlers = {handler.operation.name: handler for handler in handlers}
        self._stop, self._project_exists = stop, project_exists
        self._clients = 0
        self._limit = _client_limit()

    async def listen(self) -> SocketListener:
        """Call only with the project's lock: this replaces whatever socket is there."""
        prepare_socket_folder(self._path)
        listener = await anyio.create_unix_listener(self._path, mode=0o600, backlog=1024)
        self._identity = os.stat(self._path)
        return listener

    async def serve(self, listener: SocketListener, clients: TaskGroup) -> None:
        """Accept until cancelled. Connections go in `clients`, and so can outlast this."""
        while True:
            await self._accept_while_reachable(listener, clients)
            while True:
                with suppress(OSError, paths.UnsafeSocketFolder):
                    if self._project_exists():
                        listener = await self.listen()
                        break
                await anyio.sleep(1)
            log.info("restored the socket")

    def _is_reachable(self) -> bool:
        """A project that was deleted and made anew has another daemon under the same name."""
        try:
            return os.path.samestat(os.stat(self._path), self._identity)
        except OSError:
            return False

    async def _accept_while_reachable(self, listener: SocketListener, clients: TaskGroup) -> None:
        """Returns when the socket's file is gone, as after a clean-up of `/tmp`."""
        async with listener, anyio.create_task_group() as tasks:
            tasks.start_soon(self._accept, listener, clients)
            try:
                while self._is_reachable():
                    await anyio.sleep(1)
            finally:
                if self._is_reachable():
                    with suppress(OSError):
                        os.unlink(self._path)
            tasks.cancel_scope.cancel()

    async def _accept(self, listener: SocketListener, clients: TaskGroup) -> None:
        while True:
            try:
                clients.start_soon(self._serve_client, await listener.accept())
            except OSError as error:
                log.warning("cannot accept a client", cause=error.strerror)
                await anyio.sleep(0.5)

    async def _serve_client(self, stream: SocketStream) -> None:
        connection = ClientConnection(stream, self._engine, self._handlers, self._stop)
        async with stream:
            if not self._project_exists():
                self._stop()
            elif self._clients >= self._limit:
                message = f"The daemon serves at most {self._limit} clients at once."
                await connection.reject(RequestError("too_large", message))
            else:
                self._clients += 1
                try:
                    await connection.serve()
                except Exception:  # One connection's fault must not take the daemon down.
                    log.exception("connection crashed")
                finally:
                    self._clients -= 1
