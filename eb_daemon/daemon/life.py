"""The daemon from start to exit: what it sets up, in which order, and how it all ends."""

import os
import shutil
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio
import structlog

from eb_daemon import __version__, locate
from eb_daemon.daemon.operations import Operations
from eb_daemon.daemon.presence import Presence
from eb_daemon.daemon.server import Server, prepare_socket_folder
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine.engine import Engine
from eb_daemon.engine.execution import Site
from eb_daemon.process.launcher import Launcher

try:
    from eb_daemon.daemon.run_ops import RunOperations
except ImportError:
    RunOperations = None

log = structlog.get_logger()

DEFAULT_TIMEOUT_SECONDS = 600
_FAREWELL_SECONDS = 0.5


async def live(root: str, identity: os.stat_result, on_ready: Callable[[], None]) -> None:
    """Serve `root`, whose lock the caller holds, until told to stop or the project is gone."""
    socket = locate.socket_path(root)
    prepare_socket_folder(socket)
    stopping = anyio.Event()
    signals = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with anyio.open_signal_receiver(*signals) as received, _scratch(socket) as scratch:
        async with Launcher() as launcher:
            site = Site(launcher, dict(os.environ), scratch, True, DEFAULT_TIMEOUT_SECONDS)
            engine = Engine(Path(root), site)
            watcher = Watcher(engine)
            operations = Operations(engine, watcher)
            run_operations = RunOperations(engine) if RunOperations else None
            if run_operations:
                operations.handlers.update(run_operations.operations)
            server = Server(socket, engine, operations.handlers, stopping.set)
            presence = Presence(root, identity, socket, engine)
            listener = await server.listen()
            presence.announce()
            log.info("started", root=root, socket=socket, version=__version__)
            on_ready()

            async def stop_after(wait: Callable[[], Awaitable[object]]) -> None:
                await wait()
                stopping.set()

            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(server.serve, listener)
                    async with anyio.create_task_group() as work:
                        work.start_soon(engine.serve)
                        work.start_soon(watcher.serve)
                        if run_operations:
                            work.start_soon(run_operations.serve)
                        work.start_soon(stop_after, received.__anext__)
                        work.start_soon(stop_after, presence.keep_until_project_is_gone)
                        await stopping.wait()
                        work.cancel_scope.cancel()
                    engine.publish("stopping")
                    with anyio.move_on_after(_FAREWELL_SECONDS):
                        await engine.board.delivered()
                    tasks.cancel_scope.cancel()
            finally:
                presence.withdraw()
    log.info("stopped")


@contextmanager
def _scratch(socket: str) -> Iterator[Path]:
    """Beside the socket, under a fixed name, so that the next start clears up after a kill."""
    folder = Path(os.path.realpath(socket)).with_suffix(".tmp")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
