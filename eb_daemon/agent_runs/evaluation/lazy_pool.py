"""A scope for the rule pool, which a project without rules never imports."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING

from eb_daemon.execution.launcher import Launcher

if TYPE_CHECKING:
    from eb_daemon.agent_runs.evaluation.pool import RulePool

LazyRulePool = Callable[[], "RulePool"]
"""Gives the same pool at each call."""


@asynccontextmanager
async def open_rule_pool(launcher: Launcher) -> AsyncIterator[LazyRulePool]:
    @cache
    def rule_pool() -> "RulePool":
        from eb_daemon.agent_runs.evaluation.pool import RulePool

        pool = RulePool(launcher)
        scope.push_async_callback(pool.aclose)
        return pool

    async with AsyncExitStack() as scope:
        yield rule_pool
