"""File events from watchfiles, for a list of folders that changes.

A running watcher cannot be given more folders, so it is replaced. Each one begins with a sweep,
which finds whatever happened while there was none.
"""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import aclosing

import anyio
from anyio.to_thread import run_sync
from watchfiles import Change, awatch

from eb_daemon.daemon.debounce import Debouncer
from eb_daemon.engine.watch_list import WatchList

# watchfiles looks for events in steps. Long ones delay a save, and short ones use the processor.
# So they grow with the square of the time for which nothing has changed, up to the longest.
_SHORTEST_STEP_SECONDS, _LONGEST_STEP_SECONDS, _IDLE_AFTER_SECONDS = 0.001, 0.04, 10.0
# The least time between two starts, and the most of the time that starts may take: watchfiles
# holds the GIL while it adds watches.
_RESTART_SECONDS, _RESTART_SHARE = 0.05, 1 / 10
_MOST_FAILURES = 4
"""The watches of a stopped watcher are given back a moment later, so one failure proves nothing."""


class _Pace(threading.Event):
    """A stop event that also times the steps, as watchfiles' own `step` is fixed at its start.

    watchfiles asks `is_set` once in each step, and yields at the second step that sees a change.
    """

    def __init__(self) -> None:
        super().__init__()
        self.last_change = time.monotonic()
        self._has_waited = False

    def is_set(self) -> bool:
        if not self._has_waited:  # At every other step, so that no save waits for two.
            idleness = min((time.monotonic() - self.last_change) / _IDLE_AFTER_SECONDS, 1)
            time.sleep(max(_LONGEST_STEP_SECONDS * idleness**2, _SHORTEST_STEP_SECONDS))
        self._has_waited = not self._has_waited
        return super().is_set()


class FileEvents:
    def __init__(
        self,
        watch_list: WatchList,
        mark_dirty: Callable[[Iterable[str] | None], None],
        tree: str | None = None,
    ) -> None:
        """With `tree`, all below that folder is watched in place of the list."""
        self._watch_list, self._mark_dirty, self._tree = watch_list, mark_dirty, tree
        self._debouncer = Debouncer(mark_dirty)
        self.watches = 0
        self._watched: dict[str, list[str]] = {}
        """Each with all the names of its folder, which can have several through links or mounts."""
        self._is_broken = False
        self._failures = 0
        self._news = anyio.Event()

    async def serve(self) -> None:
        """Raises `OSError` or `RuntimeError`, in a group, at the system's limit on watches."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._debouncer.serve)
            tasks.start_soon(self._follow_watch_list)
            while True:
                await self._watch_until_outdated()

    @property
    def _wanted(self) -> frozenset[str]:
        return self._watch_list.folders if self._tree is None else frozenset([self._tree])

    async def _follow_watch_list(self) -> None:
        while True:
            self._news.set()
            await self._watch_list.next_change()

    async def _watch_until_outdated(self) -> None:
        began, pace = anyio.current_time(), _Pace()
        names = await run_sync(_names_by_folder, self._wanted)
        self._watched = {name: same for same in names for name in same}
        self._is_broken = False
        async with anyio.create_task_group() as tasks:
            try:
                tasks.start_soon(self._listen, [same[0] for same in names], pace)
                await anyio.lowlevel.checkpoint()
                self.watches = 0 if self._is_broken else len(names)
                pause = max(_RESTART_SECONDS, (anyio.current_time() - began) / _RESTART_SHARE)
                await self._until_outdated()
                await anyio.sleep_until(began + pause)
            finally:
                pace.set()  # Cancelling does not reach watchfiles' thread.

    async def _until_outdated(self) -> None:
        """The list shrinks and grows back around runs, so only a missing watch counts."""
        while not self._is_broken:
            self._news = news = anyio.Event()
            missing = self._wanted.difference(self._watched)
            appeared = await run_sync(_names_by_folder, missing) if missing else []
            if appeared:
                return
            await news.wait()

    async def _listen(self, folders: list[str], pace: _Pace) -> None:
        # `awatch` adds its watches before it first waits, and so before the engine can sweep.
        self._mark_dirty(None)
        # Every option is given, since the defaults filter paths and follow the environment.
        batches = awatch(
            *folders,
            recursive=self._tree is not None,
            watch_filter=None,
            step=0,
            debounce=0,
            rust_timeout=0,  # At a timeout it drops an event that is just arriving.
            stop_event=pace,
            force_polling=False,
            ignore_permission_denied=False,  # It would ignore the limit on watches too.
            debug=False,
        )
        try:
            async with aclosing(batches):
                async for changes in batches:
                    pace.last_change = time.monotonic()
                    self._take(changes)
        except* FileNotFoundError:
            pass  # A folder went just before its watch began.
        except* (OSError, RuntimeError) as errors:
            # It gives up at an event for a name that is not UTF-8, which says nothing of the next.
            if "Unable to decode path" not in repr(errors):
                self._failures += 1
            if self._failures >= _MOST_FAILURES:
                raise
        else:
            self._failures = 0
        self._is_broken = True
        self._news.set()

    def _take(self, changes: Collection[tuple[Change, str]]) -> None:
        dirty = set()
        for change, reported in changes:
            folder, name = os.path.split(reported)
            paths = {reported, *(os.path.join(at, name) for at in self._watched.get(folder, ()))}
            dirty |= paths
            if change != Change.modified and not self._wanted.isdisjoint(paths):
                self._news.set()
            # A watch follows the folder, not its name: one that was made anew needs another.
            if change != Change.modified and not self._watched.keys().isdisjoint(paths):
                self._is_broken = True
                self._news.set()
        self._debouncer.add(dirty)


def _names_by_folder(paths: Iterable[str]) -> list[list[str]]:
    """Of those that can be watched now. watchfiles reports a folder's events under one name."""
    names: dict[tuple[int, int], list[str]] = {}
    for path in sorted(paths):
        try:
            path.encode()
            info = os.stat(path)
        except (OSError, ValueError):
            continue
        if stat.S_ISDIR(info.st_mode) and os.access(path, os.R_OK):
            names.setdefault((info.st_dev, info.st_ino), []).append(path)
    return list(names.values())
