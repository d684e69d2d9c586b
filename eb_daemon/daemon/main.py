"""The daemon from start to exit: what it sets up, in which order, and how it all ends."""

import os
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import structlog

from eb_daemon import __version__
from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.agent_runs.service import AgentRunsService
from eb_daemon.baselines.service import BaselineService
from eb_daemon.daemon.handlers import CheckService
from eb_daemon.daemon.logs import mask_logs
from eb_daemon.daemon.pidfile import PidFile
from eb_daemon.daemon.scratch import open_scratch
from eb_daemon.daemon.server import Server, prepare_socket_folder, require_permission_to_bind
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine.execution import ExecutionContext
from eb_daemon.engine.loop import Engine
from eb_daemon.execution.executor import open_executor
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.events import StoppingEvent

log = structlog.get_logger()

DEFAULT_TIMEOUT_SECONDS = 600
_DRAIN_SECONDS = 0.5


async def run_daemon(
    root: str, identity: os.stat_result, socket: str, on_ready: Callable[[], None]
) -> None:
    """Serve `root`, whose lock the caller holds, until told to stop or the project is gone."""
    prepare_socket_folder(socket)
    require_permission_to_bind(socket)
    signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` leaves it.
        signals.append(signal.SIGHUP)
    with anyio.open_signal_receiver(*signals) as received, open_scratch(socket) as scratch:
        async with (
            open_executor(adopts_orphans=True, lock=scratch.lock) as executor,
            open_rule_pool(executor.launcher) as rule_pool,
        ):
            context = ExecutionContext(
                executor=executor,
                rule_pool=rule_pool,
                environment=dict(os.environ),
                scratch=scratch.choose,
                traced=True,
                default_timeout=DEFAULT_TIMEOUT_SECONDS,
                is_watched=True,
            )
            engine = Engine(Path(root), context)
            mask_logs(lambda: Secrets.of(engine.project, context.environment))
            pidfile = PidFile(root, identity, socket, engine)
            try:
                await _serve(engine, pidfile, socket, received.__anext__, on_ready)
            finally:
                pidfile.remove()
    log.info("stopped")


async def _serve(
    engine: Engine,
    pidfile: PidFile,
    socket: str,
    next_signal: Callable[[], Awaitable[object]],
    on_ready: Callable[[], None],
) -> None:
    stopping = anyio.Event()

    async def stop_after(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        stopping.set()

    executor, watcher = engine.context.executor, Watcher(engine)
    agent_runs = AgentRunsService(engine, DEFINITIONS, executor.launcher, engine.context.rule_pool)
    baselines = BaselineService(engine)
    checks = CheckService(engine, watcher, baselines)
    handlers = [*checks.handlers, *baselines.handlers, *agent_runs.handlers]
    server = Server(
        socket,
        engine,
        handlers,
        stop=stopping.set,
        project_exists=pidfile.project_exists,
    )
    listener = await server.listen()
    pidfile.write()
    log.info("started", root=str(engine.project.root), socket=socket, version=__version__)
    on_ready()

    async with anyio.create_task_group() as clients:
        # The listener goes with the work, so that `start` never reaches a daemon that is stopping.
        async with anyio.create_task_group() as work:
            work.start_soon(server.serve, listener, clients)
            work.start_soon(engine.serve)
            work.start_soon(watcher.serve)
            work.start_soon(executor.early_starts.serve, lambda: engine.project)
            work.start_soon(agent_runs.serve)
            work.start_soon(baselines.serve)
            work.start_soon(stop_after, next_signal)
            work.start_soon(stop_after, pidfile.maintain)
            await stopping.wait()
            work.cancel_scope.cancel()
        engine.publish(StoppingEvent())
        with anyio.move_on_after(_DRAIN_SECONDS):
            await engine.publisher.delivered()
        clients.cancel_scope.cancel()
