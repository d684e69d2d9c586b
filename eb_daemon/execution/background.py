"""Tasks that serve a process for as long as it lives, also while its run is being cancelled.

A process that is cleaning up would otherwise block on a full pipe, or on a tracer's log.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVarTuple

import anyio
from anyio.abc import TaskGroup

Ts = TypeVarTuple("Ts")


class Background:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._is_over = False
        self._scopes: dict[anyio.CancelScope, None] = {}

    def start_soon(self, function: Callable[[*Ts], Awaitable[object]], *arguments: *Ts) -> None:
        async def shielded(scope: anyio.CancelScope) -> None:
            try:
                with scope:
                    if not scope.cancel_called:
                        await function(*arguments)
            finally:
                del self._scopes[scope]

        self._scopes[scope := anyio.CancelScope(shield=True)] = None
        if self._is_over:
            scope.cancel()
        self._tasks.start_soon(shielded, scope)

    def cancel(self) -> None:
        """Also those that a task starts before it notices."""
        self._is_over = True
        for scope in list(self._scopes):
            scope.cancel()


@asynccontextmanager
async def until_done() -> AsyncIterator[Background]:
    """Its tasks are cancelled when the block is left, and by nothing else."""
    async with anyio.create_task_group() as tasks:
        background = Background(tasks)
        try:
            yield background
        finally:
            background.cancel()
