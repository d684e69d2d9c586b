"""Runs each of the given checks once, with no watcher and no socket: `eb run`."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.engine.execution import (
    ExecutionContext,
    clean_up,
    empty_folder,
    execute,
    new_scratch,
)
from eb_daemon.engine.once_order import BatchOrder
from eb_daemon.engine.state.queue import Queue, QueueItem, limits_of
from eb_daemon.execution.executor import open_executor
from eb_daemon.kinds import kind_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.reports.files import stems


async def run_once(
    project: Project,
    checks: Sequence[Check],
    *,
    checks_dir: Path,
    cached: bool,
    on_start: Callable[[Check], None],
    on_finish: Callable[[Check, Outcome, bool], None],
    on_problems: Callable[[list[Problem]], None],
) -> None:
    """With `cached`, a verdict that still holds when its turn comes is reported without a run."""
    shared = {c.id for c in checks if kind_of(c).shared_settings(c, project) is not None}
    names = stems(check.id for check in checks)
    by_id = {check.id: check for check in checks}
    positions = {check.id: position for position, check in enumerate(checks)}
    limits = limits_of(project.config)
    # One at a time means just that, whatever the kind.
    serial = limits["scripts"] == limits["judges"] == 1
    queue = Queue()
    checks_dir.mkdir(parents=True, exist_ok=True)

    async def run(check: Check) -> tuple[Outcome, bool]:
        on_start(check)
        output_dir = checks_dir / names[check.id]
        with suppress(OSError):  # `execute` meets the same error, and reports it.
            empty_folder(output_dir)
        if cache and (cached or check.id in shared):
            return await cache.run(check, output_dir)
        job = context.job(check, project, output_dir, None)
        outcome, _ = await execute(job)
        clean_up(job)
        return outcome, False

    async def take_turn(check: Check) -> None:
        stored = await cache.look_up(check) if cache and cached else None
        on_finish(check, *((stored, True) if stored else await run(check)))
        queue.release(check.id)
        order.done(check.id)
        start_some()

    def start_some() -> None:
        for check_id in order.ready():
            pool = "scripts" if serial else kind_of(by_id[check_id]).pool
            queue.put(QueueItem((positions[check_id],), check_id, pool))
        for check_id in queue.take(limits, time.time()):
            tasks.start_soon(take_turn, by_id[check_id])

    with new_scratch() as scratch:
        async with (
            open_executor() as executor,
            open_rule_pool(executor.launcher) as rule_pool,
            anyio.create_task_group() as tasks,
        ):
            environment = dict(os.environ)
            context = ExecutionContext(
                executor, rule_pool, environment, lambda: Path(scratch), cached, None
            )
            cache = None
            if cached or shared:
                from eb_daemon.engine.once_cached import CachedBatch

                cache = await anyio.to_thread.run_sync(CachedBatch, project, context, cached)
            order = BatchOrder(checks, cache.records if cache else {})
            start_some()
    if cache:
        await cache.stores.upkeep()
        on_problems(cache.stores.problems)
