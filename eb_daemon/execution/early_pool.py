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

from eb_daemon.execution.early_start import EarlyStart
from eb_daemon.execution.launch import Launch
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.tracing.startup import Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer
from eb_daemon.execution.tracing.unchanged import Observations
from eb_daemon.model.project import Project

# Long enough for the engine to start the next check, if one was waiting.
_LULL_SECONDS = 0.02
_SETTINGS_SECONDS = 2.0
_MOST_SMALL_GAINS = 2
"""Early starts that save little go only to the checks that a person is working on."""


@dataclass(frozen=True)
class StartRequest:
    launch: Launch
    source: bytes
    scratch: Path
    follows_an_edit: bool
    may_import_packages: bool
    can_fork: bool
    """Then an early start that imports no installed package saves only a few milliseconds."""


class EarlyStarts:
    """Nothing is started unless someone calls `serve`, as only the daemon does."""

    def __init__(self, launcher: Launcher, strace: SystemTracer, startups: Startups) -> None:
        self._launcher, self._strace, self._startups = launcher, strace, startups
        self._requests: dict[str, StartRequest] = {}
        """By check id, since all cases of a check start alike. The one that ran last comes last."""
        self._ready: list[EarlyStart] = []
        self._awaited: set[EarlyStart] = set()
        """Each is promised to one run. Others would wait for it only to start after it."""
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

    def request(self, check_id: str, request: StartRequest) -> None:
        self._requests.pop(check_id, None)
        self._requests[check_id] = request

    async def take(self, request: StartRequest, timeout: float | None) -> EarlyStart | None:
        """One that is still importing is waited for, if it is ahead of any that starts now."""
        free = (start for start in self._ready if start not in self._awaited)
        start = next((start for start in free if start.launch == request.launch), None)
        if start is None or (self._gains_little(request) and not start.settled.is_set()):
            return None
        self._awaited.add(start)
        try:
            with anyio.move_on_after(timeout):
                await start.settled.wait()
        finally:
            self._awaited.remove(start)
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
                with anyio.move_on_after(_SETTINGS_SECONDS if self._requests else None):
                    await self._changed.wait()
                while True:
                    self._changed = anyio.Event()
                    await anyio.sleep(_LULL_SECONDS)
                    if not self._changed.is_set():
                        break
                while (request := self._next(current_project())) and not self._changed.is_set():
                    await self._start(request, tasks)

    def _gains_little(self, request: StartRequest) -> bool:
        return request.can_fork and not self._with_packages.get(
            request.launch, request.may_import_packages
        )

    def _next(self, project: Project) -> StartRequest | None:
        """Discard what is no longer wanted, and return what to start now."""
        parallel = project.config.core.max_parallel_checks
        unclaimed, missing = list(self._ready), []
        for request in self._plan(project):
            if start := next(
                (start for start in unclaimed if start.launch == request.launch), None
            ):
                unclaimed.remove(start)
            else:
                missing.append(request)
        for start in unclaimed:
            self._ready.remove(start)
            start.discard()
        has_core = self._running < min(parallel, os.cpu_count() or 1)
        return missing[0] if missing and has_core else None

    def _plan(self, project: Project) -> Iterator[StartRequest]:
        present = {check.id for check in project.checks}
        self._requests = {i: request for i, request in self._requests.items() if i in present}
        wanted = {request.launch for request in self._requests.values()}
        self._sizes = {launch: size for launch, size in self._sizes.items() if launch in wanted}
        self._with_packages = {k: v for k, v in self._with_packages.items() if k in wanted}
        self._timeless = {k: v for k, v in self._timeless.items() if k in wanted}
        settings = project.config.daemon
        room: float = settings.max_warm_memory_mb * 1e6 if settings.isolation == "fork" else 0
        smallest = min(self._sizes.values(), default=math.inf)
        planned, small_gains = Counter[Launch](), 0
        for request in reversed(self._requests.values()):
            if self._gains_little(request):
                small_gains += request.follows_an_edit
                if small_gains > _MOST_SMALL_GAINS or not request.follows_an_edit:
                    continue
            size = self._sizes.get(request.launch, 1 if smallest == math.inf else smallest)
            if size <= room and planned[request.launch] < project.config.core.max_parallel_checks:
                room -= size
                planned[request.launch] += 1
                yield request

    async def _start(self, request: StartRequest, tasks: TaskGroup) -> None:
        folder = request.scratch / f"early-{os.urandom(6).hex()}"
        known = self._timeless.get(request.launch)
        start = EarlyStart(request.launch, folder, is_on_trial=not (known and known.is_unchanged()))
        self._ready.append(start)
        tasks.start_soon(start.live, self._launcher, self._strace, self._startups, request.source)
        await start.settled.wait()
        if start.is_on_trial and start.observed:
            self._timeless[request.launch] = start.observed
        self._sizes[request.launch] = start.memory if start.observed else math.inf
        self._with_packages[request.launch] = start.has_imported_a_package
