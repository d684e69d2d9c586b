"""Everything that runs share to start and trace their processes, for as long as one scope.

Each part is imported and built on first use, so that a project pays only for the kinds it has.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from eb_daemon.execution.background import Background, until_done
from eb_daemon.execution.launcher import Launcher

if TYPE_CHECKING:
    from eb_daemon.execution.chat import ChatClients
    from eb_daemon.execution.early_pool import EarlyStarts
    from eb_daemon.execution.pytest.pool import PytestPool
    from eb_daemon.execution.tracing.startup import Startups
    from eb_daemon.execution.tracing.strace.tracer import SystemTracer
    from eb_daemon.execution.warm import WarmInterpreters


class Executor:
    def __init__(self, launcher: Launcher, scope: AsyncExitStack) -> None:
        self.launcher, self._scope = launcher, scope
        self._tasks: Background | None = None

    @asynccontextmanager
    async def hosting(self) -> AsyncIterator[None]:
        """Within this block a process may outlast the job that started it."""
        async with until_done() as self._tasks:
            yield

    def release(self, check_id: str) -> None:
        """The check has gone, so nothing need wait for it."""
        if "pytest_pool" in vars(self):
            self.pytest_pool.release(check_id)

    @cached_property
    def pytest_pool(self) -> "PytestPool":
        from eb_daemon.execution.pytest.pool import PytestPool

        assert self._tasks is not None
        return PytestPool(self.launcher, self.strace, self.startups, self._tasks)

    @cached_property
    def strace(self) -> "SystemTracer":
        from eb_daemon.execution.tracing.strace.tracer import SystemTracer

        return SystemTracer(self.launcher)

    @cached_property
    def startups(self) -> "Startups":
        from eb_daemon.execution.tracing.startup import Startups

        return Startups(self.launcher)

    @cached_property
    def warm_interpreters(self) -> "WarmInterpreters":
        from eb_daemon.execution.warm import WarmInterpreters

        warm = WarmInterpreters(self.launcher)
        self._scope.push_async_callback(warm.aclose)
        return warm

    @cached_property
    def chat_clients(self) -> "ChatClients":
        from eb_daemon.execution.chat import ChatClients

        clients = ChatClients()
        self._scope.push_async_callback(clients.aclose)
        return clients

    @cached_property
    def early_starts(self) -> "EarlyStarts":
        from eb_daemon.execution.early_pool import EarlyStarts

        return EarlyStarts(self.launcher, self.strace, self.startups)


@asynccontextmanager
async def open_executor(
    *, adopts_orphans: bool = False, lock: int | None = None
) -> AsyncIterator[Executor]:
    """No process that it started outlives the block. The arguments are the launcher's."""
    async with (
        Launcher(adopts_orphans=adopts_orphans, lock=lock) as launcher,
        AsyncExitStack() as scope,
    ):
        yield Executor(launcher, scope)
