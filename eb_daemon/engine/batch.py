"""Runs each of the given checks once, with no watcher and no socket: `eb run`."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.engine.execution import Site, clean_up, empty_folder, execute, new_scratch
from eb_daemon.engine.queue import Queue, Ticket, limits_of
from eb_daemon.kinds import kind_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.process.launcher import Launcher
from eb_daemon.reports.files import stems


async def run_once(
    project: Project,
    checks: Sequence[Check],
    *,
    checks_dir: Path,
    cached: bool,
    on_start: Callable[[Check], None],
    on_finish: Callable[[Check, Outcome, bool], None],
) -> None:
    """With `cached`, a verdict that still holds is reported without a run."""
    names = stems(check.id for check in checks)
    by_id = {check.id: check for check in checks}
    limits = limits_of(project.config)
    # One at a time means just that, whatever the kind.
    serial = limits["scripts"] == limits["judges"] == 1
    queue = Queue()
    checks_dir.mkdir(parents=True, exist_ok=True)

    async def run(check: Check) -> None:
        on_start(check)
        output_dir = checks_dir / names[check.id]
        with suppress(OSError):  # `execute` meets the same error, and reports it.
            empty_folder(output_dir)
        job = site.job(check, project, output_dir, memory.last(check) if memory else None)
        outcome = await memory.run(job) if memory else (await execute(job))[0]
        clean_up(job)
        on_finish(check, outcome, False)
        queue.release(check.id)
        start_some()

    def start_some() -> None:
        for check_id in queue.take(limits, time.time()):
            tasks.start_soon(run, by_id[check_id])

    with new_scratch() as scratch:
        async with Launcher() as launcher, anyio.create_task_group() as tasks:
            site = Site(launcher, dict(os.environ), lambda: Path(scratch), cached, None)
            memory = None
            if cached:
                from eb_daemon.engine.reuse import Memory

                memory = await anyio.to_thread.run_sync(Memory, project, site)
            for position, check in enumerate(checks):
                if memory is not None and (outcome := memory.still_holding(check)):
                    on_finish(check, outcome, True)
                else:
                    pool = "scripts" if serial else kind_of(check).pool
                    queue.put(Ticket((position,), check.id, pool))
            start_some()
