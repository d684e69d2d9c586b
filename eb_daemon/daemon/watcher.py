"""Gives the engine hints: file events where there are any, and a periodic sweep regardless.

Nothing here is relied on. Events get lost, and `status` looks for itself.
"""

import os
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import anyio.to_thread
import structlog
from anyio.abc import TaskGroup
from watchfiles import Change
from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

from eb_daemon.engine.engine import Engine
from eb_daemon.model.problem import Problem

log = structlog.get_logger()

# The backend wakes at each step to see whether events have settled. That is most of what an idle
# daemon costs, and a save waits for one and a half steps.
_STEP_MS = 7
_DEBOUNCE_MS = 50
_CHEAP_TO_REBUILD = 500
_SWEEP_SECONDS, _SWEEP_SHARE = 2.0, 1 / 300
_POLL_SECONDS, _POLL_SHARE = 0.25, 1 / 5
# FSEvents follows a whole tree at no cost. inotify needs a watch for each folder, so it gets only
# those that matter.
_RECURSIVE = sys.platform == "darwin"


@dataclass(eq=False)
class _Layer:
    """One backend, whose folders are fixed when it is made."""

    folders: set[str]
    stop: threading.Event = field(default_factory=threading.Event)


class Watcher:
    """Folders that appear in a large project go in a small second layer, which is quick to redo."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._layers: list[_Layer] = []
        self._failed = False
        self._out_of_date = anyio.Event()
        self._threads = anyio.CapacityLimiter(16)

    @property
    def polling(self) -> bool:
        return self._failed or self._engine.project.config.daemon.poll

    @property
    def watches(self) -> int:
        return sum(len(layer.folders) for layer in self._layers)

    async def serve(self) -> None:
        await self._engine.catch_up()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._sweep)
            tasks.start_soon(self._follow_engine)
            try:
                while True:
                    self._out_of_date = anyio.Event()
                    await self._reconcile(tasks)
                    await self._out_of_date.wait()
            finally:
                self._keep_layers(0)

    async def _follow_engine(self) -> None:
        while True:
            await self._engine.watch_list.next_change()
            self._out_of_date.set()

    async def _sweep(self) -> None:
        cost, was_polling = 0.0, self.polling
        while True:
            least, share = (
                (_POLL_SECONDS, _POLL_SHARE) if self.polling else (_SWEEP_SECONDS, _SWEEP_SHARE)
            )
            await anyio.sleep(min(max(least, cost / share), 60))
            began, cpu = time.monotonic(), time.process_time()
            await self._engine.catch_up()
            cost = min(time.monotonic() - began, time.process_time() - cpu)
            if self.polling != was_polling:
                was_polling = self.polling
                self._out_of_date.set()

    async def _reconcile(self, tasks: TaskGroup) -> None:
        if self.polling:
            self._keep_layers(0)
            return
        wanted = {str(self._engine.project.root)} if _RECURSIVE else self._engine.watch_list.folders
        unwatched = set(wanted).difference(*(layer.folders for layer in self._layers))
        missing = await anyio.to_thread.run_sync(_watchable, unwatched)
        if not missing:
            return
        base = self._layers[0].folders if self._layers else set[str]()
        recent = set(wanted) - base
        keep_base = len(base) > _CHEAP_TO_REBUILD > len(recent) and len(base) < 2 * len(wanted)
        try:
            layer, backend = await anyio.to_thread.run_sync(_open, recent if keep_base else wanted)
        except (OSError, WatchfilesRustInternalError) as error:
            if not self._layers:
                self._fall_back_to_polling(error)
                return
            # The old watches and the new counted together. Give the old time to be released.
            self._keep_layers(0)
            await anyio.sleep(_POLL_SECONDS)
            self._out_of_date.set()
            return
        self._keep_layers(int(keep_base))
        self._layers.append(layer)
        tasks.start_soon(self._listen, layer, backend)
        # What happened in them before the watch began gave no event.
        self._engine.hint(missing if keep_base else None)

    async def _listen(self, layer: _Layer, backend: RustNotify) -> None:
        def wait() -> object:
            return backend.watch(_DEBOUNCE_MS, _STEP_MS, 0, layer.stop)

        with backend:
            try:
                while isinstance(
                    events := await anyio.to_thread.run_sync(wait, limiter=self._threads), set
                ):
                    self._pass_on(events)
            except (WatchfilesRustInternalError, OSError, UnicodeError):
                # A name that is not UTF-8 ends a backend. The pause is for one that keeps coming.
                self._engine.hint(None)
                await anyio.sleep(_POLL_SECONDS)
                layer.folders.clear()
                self._out_of_date.set()

    def _pass_on(self, events: set[tuple[int, str]]) -> None:
        self._engine.hint(path for _, path in events)
        # A watch follows the folder, not its name: one that was moved or made anew needs another.
        replaced = tuple(
            f"{path}/"
            for change, path in events
            if change != Change.modified and path in self._engine.watch_list.folders
        )
        if replaced:
            for layer in self._layers:
                layer.folders -= {f for f in layer.folders if f"{f}/".startswith(replaced)}
            self._out_of_date.set()

    def _keep_layers(self, count: int) -> None:
        while len(self._layers) > count:
            self._layers.pop().stop.set()

    def _fall_back_to_polling(self, error: Exception) -> None:
        self._failed = True
        self._keep_layers(0)
        cause = str(error).partition(" about [")[0][:200].rstrip(".")
        log.warning("polling", cause=cause)
        message = (
            f"File events are unavailable ({cause}), so the daemon polls. On Linux, raise "
            "fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl, then run "
            "`eb-daemon restart`."
        )
        self._engine.report("watcher", [Problem("warning", message)])


def _watchable(folders: Collection[str]) -> set[str]:
    found = set()
    for folder in folders:
        with suppress(UnicodeEncodeError):
            folder.encode()
            if os.path.isdir(folder) and os.access(folder, os.R_OK):
                found.add(folder)
    return found


def _open(wanted: Collection[str]) -> tuple[_Layer, RustNotify]:
    """The backend's `ignore_permission_denied` is off: it hides the limit on watches as well."""
    for _ in range(20):
        folders = _watchable(wanted)
        try:
            return _Layer(folders), RustNotify(list(folders), False, False, 0, _RECURSIVE, False)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and _watchable(folders) == folders:
                raise
            time.sleep(0.05)  # One has gone since we looked.
    return _Layer(set()), RustNotify([], False, False, 0, _RECURSIVE, False)
