"""Keeps early starts ready for the scripts that ran last, within `max_warm_memory_mb`."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.tracing.unchanged import Observations
from eb_daemon.kinds.script.early_start import EarlyStart
from eb_daemon.kinds.script.launch import Launch
from eb_daemon.model.project import Project

# Long enough for the engine to start the next check, if one was waiting.
_LULL_SECONDS = 0.02
_SETTINGS_SECONDS = 2.0
_MOST_SMALL_GAINS = 2
"""Early starts that save little go only to the checks that a person is working on."""


@dataclass(frozen=True)
class Wish:
    launch: Launch
    source: bytes
    scratch: Path
    follows_an_edit: bool
    may_import_packages: bool
    can_fork: bool
    """Then an early start that imports no installed package saves only a few milliseconds."""


class EarlyStarts:
    """Nothing is started unless someone calls `serve`, as only the daemon does."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._wishes: dict[str, Wish] = {}
        """By check. The one that ran last comes last."""
        self._ready: list[EarlyStart] = []
        self._sizes: dict[Launch, float] = {}
        """In bytes. Infinite where an early start failed."""
        self._with_packages: dict[Launch, bool] = {}
        self._timeless: dict[Launch, Observations] = {}
        """What the imports saw when they were found not to read the clock."""
        self._running = 0
        self._changed = anyio.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        """A script is running, and so needs a core."""
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._changed.set()

    def wish(self, check_id: str, wish: Wish) -> None:
        self._wishes.pop(check_id, None)
        self._wishes[check_id] = wish

    async def take(self, wish: Wish, timeout: float | None) -> EarlyStart | None:
        """One that is still importing is waited for, if it is ahead of any that starts now."""
        start = next((start for start in self._ready if start.launch == wish.launch), None)
        if start is None or (self._gains_little(wish) and not start.settled.is_set()):
            return None
        with anyio.move_on_after(timeout):
            await start.settled.wait()
        if start not in self._ready:
            return None
        self._ready.remove(start)
        if start.is_usable(timeout):
            return start
        start.discard()
        return None

    async def serve(self, current_project: Callable[[], Project]) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                with anyio.move_on_after(_SETTINGS_SECONDS if self._wishes else None):
                    await self._changed.wait()
                while True:
                    self._changed = anyio.Event()
                    await anyio.sleep(_LULL_SECONDS)
                    if not self._changed.is_set():
                        break
                while (wish := self._next(current_project())) and not self._changed.is_set():
                    await self._start(wish, tasks)

    def _gains_little(self, wish: Wish) -> bool:
        return wish.can_fork and not self._with_packages.get(wish.launch, wish.may_import_packages)

    def _next(self, project: Project) -> Wish | None:
        """Discard what is no longer wanted, and return what to start now."""
        parallel = project.config.core.max_parallel_checks
        unclaimed, missing = list(self._ready), []
        for wish in self._plan(project):
            if start := next((start for start in unclaimed if start.launch == wish.launch), None):
                unclaimed.remove(start)
            else:
                missing.append(wish)
        for start in unclaimed:
            self._ready.remove(start)
            start.discard()
        has_core = self._running < min(parallel, os.cpu_count() or 1)
        return missing[0] if missing and has_core else None

    def _plan(self, project: Project) -> Iterator[Wish]:
        present = {check.id for check in project.checks}
        self._wishes = {i: wish for i, wish in self._wishes.items() if i in present}
        wanted = {wish.launch for wish in self._wishes.values()}
        self._sizes = {launch: size for launch, size in self._sizes.items() if launch in wanted}
        self._with_packages = {k: v for k, v in self._with_packages.items() if k in wanted}
        self._timeless = {k: v for k, v in self._timeless.items() if k in wanted}
        settings = project.config.daemon
        room: float = settings.max_warm_memory_mb * 1e6 if settings.isolation == "fork" else 0
        smallest = min(self._sizes.values(), default=math.inf)
        planned, small_gains = Counter[Launch](), 0
        for wish in reversed(self._wishes.values()):
            if self._gains_little(wish):
                small_gains += wish.follows_an_edit
                if small_gains > _MOST_SMALL_GAINS or not wish.follows_an_edit:
                    continue
            size = self._sizes.get(wish.launch, 1 if smallest == math.inf else smallest)
            if size <= room and planned[wish.launch] < project.config.core.max_parallel_checks:
                room -= size
                planned[wish.launch] += 1
                yield wish

    async def _start(self, wish: Wish, tasks: TaskGroup) -> None:
        folder = wish.scratch / f"early-{os.urandom(6).hex()}"
        known = self._timeless.get(wish.launch)
        start = EarlyStart(wish.launch, folder, is_on_trial=not (known and known.is_unchanged()))
        self._ready.append(start)
        tasks.start_soon(start.live, self._launcher, wish.source)
        await start.settled.wait()
        if start.is_on_trial and start.observed:
            self._timeless[wish.launch] = start.observed
        self._sizes[wish.launch] = start.memory if start.observed else math.inf
        self._with_packages[wish.launch] = start.has_imported_a_package
