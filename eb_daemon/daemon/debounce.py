"""Passes changed paths on in batches, so that a check seldom starts on a half-written file.

A lone save goes at once. Anything else waits for a quiet spell, but never for long.
"""

import math
import os
from collections.abc import Callable, Collection
from contextlib import suppress

import anyio

_QUIET_SECONDS = 0.007
_LONGEST_BATCH_SECONDS = 0.05
_BURST_SECONDS = 0.1
"""What comes this soon after a batch is no lone save."""
_MOST_PATHS_OF_A_SAVE = 16


class Debouncer:
    def __init__(self, deliver: Callable[[set[str]], None]) -> None:
        self._deliver = deliver
        self._held: set[str] = set()
        self._added = anyio.Event()
        self._last_batch = -math.inf

    def add(self, paths: set[str]) -> None:
        in_burst = self._held or anyio.current_time() - self._last_batch < _BURST_SECONDS
        self._held |= paths
        if in_burst or not looks_like_a_finished_save(paths):
            self._added.set()
        else:
            self._flush()

    async def serve(self) -> None:
        while True:
            await self._added.wait()
            with anyio.move_on_after(_LONGEST_BATCH_SECONDS):
                while self._added.is_set():
                    self._added = anyio.Event()
                    with anyio.move_on_after(_QUIET_SECONDS):
                        await self._added.wait()
            self._flush()

    def _flush(self) -> None:
        batch, self._held, self._last_batch = self._held, set(), anyio.current_time()
        if batch:
            self._deliver(batch)


def looks_like_a_finished_save(paths: Collection[str]) -> bool:
    """watchfiles does not say when a file is closed. Halfway, a file is mostly empty or gone."""
    if len(paths) > _MOST_PATHS_OF_A_SAVE:
        return False
    sizes = {}
    for path in paths:
        with suppress(OSError):
            sizes[path] = os.lstat(path).st_size
    # Some editors first move the file aside, to a name that begins with its own.
    is_set_aside = any(
        kept.startswith(gone) for gone in paths if gone not in sizes for kept in sizes
    )
    return bool(sizes) and all(sizes.values()) and not is_set_aside
