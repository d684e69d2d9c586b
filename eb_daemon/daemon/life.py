"""The daemon from start to exit: what it sets up, in which order, and how it all ends."""

import os
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import structlog

from eb_daemon import __version__
from eb_daemon.daemon.operations import Operations
from eb_daemon.daemon.presence import Presence
from eb_daemon.daemon.run_ops import RunOperations
from eb_daemon.daemon.scratch import open_scratch
from eb_daemon.daemon.server import Server, prepare_socket_folder
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine.engine import Engine
from eb_daemon.engine.execution import Site
from eb_daemon.process.launcher import Launcher

log = structlog.get_logger()

DEFAULT_TIMEOUT_SECONDS = 600
_FAREWELL_SECONDS = 0.5


async def live(
    root: str, identity: os.stat_result, socket: str, on_ready: Callable[[], None]
) -> None:
    """Serve `root`, whose lock the caller holds, until told to stop or the project is gone."""
    prepare_socket_folder(socket)
    signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` leaves it.
        signals.append(signal.SIGHUP)
    with anyio.open_signal_receiver(*signals) as received, open_scratch(socket) as scratch:
        async with Launcher(adopts_orphans=True) as launcher:
            site = Site(
                launcher=launcher,
                environment=dict(os.environ),
                scratch=scratch.choose,
                traced=True,
                default_timeout=DEFAULT_TIMEOUT_SECONDS,
            )
            engine = Engine(Path(root), site)
            presence = Presence(root, identity, socket, engine)
            try:
                await _serve(engine, presence, socket, received.__anext__, on_ready)
            finally:
                presence.withdraw()
    log.info("stopped")


async def _serve(
    engine: Engine,
    presence: Presence,
    socket: str,
    next_signal: Callable[[], Awaitable[object]],
    on_ready: Callable[[], None],
) -> None:
    stopping = anyio.Event()

    async def stop_after(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        stopping.set()

    watcher, run_operations = Watcher(engine), RunOperations(engine)
    operations = Operations(engine, watcher)
    operations.handlers.update(run_operations.operations)
    server = Server(
        socket,
        engine,
        operations.handlers,
        stop=stopping.set,
        project_is_there=presence.project_is_there,
    )
    listener = await server.listen()
    presence.announce()
    log.info("started", root=str(engine.project.root), socket=socket, version=__version__)
    on_ready()

    async with anyio.create_task_group() as clients:
        # The listener goes with the work, so that `start` never greets a daemon on its way out.
        async with anyio.create_task_group() as work:
            work.start_soon(server.serve, listener, clients)
            work.start_soon(engine.serve)
            work.start_soon(watcher.serve)
            work.start_soon(run_operations.serve)
            work.start_soon(stop_after, next_signal)
            work.start_soon(stop_after, presence.keep_until_project_is_gone)
            await stopping.wait()
            work.cancel_scope.cancel()
        engine.publish("stopping")
        with anyio.move_on_after(_FAREWELL_SECONDS):
            await engine.board.delivered()
        clients.cancel_scope.cancel()
