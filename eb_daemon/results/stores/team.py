"""The team's store: entries are copied from it into a local mirror, and sent to it from an outbox.

Nothing else waits on the network, and look-ups read only the mirror.
"""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TypeVar
from urllib.parse import unquote

import anyio
from anyio.to_thread import run_sync

from eb_daemon.extras import THEN_RESTART, how_to_get
from eb_daemon.fs.read import NotAFile
from eb_daemon.results.entry import MAX_PER_KEY, BadEntry, decode, is_repeat
from eb_daemon.results.stores.store import EntryStore, FolderStore, superseded
from eb_daemon.results.stores.user_cache import UserCache
from eb_daemon.text import encodable, shorten

T = TypeVar("T")

TIMEOUT_SECONDS = 10.0
PAUSE_SECONDS = 30.0
"""After a failure the store is left alone for this long, so that one time-out serves for all."""
FIRST_FEW = 2
"""The newest entries are the likeliest to hold, so the rest are fetched only if those do not."""
_AT_ONCE = 8


class _Unavailable(Exception):
    pass


class TeamStore:
    def __init__(self, url: str, may_write: bool, cache: UserCache) -> None:
        self.url, self.may_write = url, may_write
        self.mirror = cache.mirror_of(url)
        self.outbox: dict[tuple[str, str], bytes] = {}
        """By key and name. Any thread may add to it."""
        self._cache = cache
        self._store: EntryStore | None = None
        self._opening = Lock()
        self._faults: dict[str, str] = {}
        self._paused_until = {"read": -math.inf, "written": -math.inf}
        self._refused: dict[str, dict[str, str]] = {}
        """For each key, what is wrong with the entries that were not mirrored."""
        self._listed: dict[str, list[str]] = {}
        """For each key, the names that the store had when it last answered."""
        self._slots, self._sending = anyio.Semaphore(_AT_ONCE), anyio.Lock()

    @property
    def is_down(self) -> bool:
        return time.monotonic() < self._paused_until["read"]

    @property
    def warnings(self) -> list[str]:
        said = [
            f"The team's store {self.url} cannot be {verb}: {fault}"
            for verb, fault in self._faults.items()
        ]
        refused = [
            f"{key}/{name}, {why}"
            for key, faults in self._refused.items()
            for name, why in faults.items()
        ]
        if refused:
            count = f"{len(refused)} entries are" if len(refused) > 1 else "an entry is"
            said.append(f"In the team's store {self.url}, {count} passed over. One, {refused[0]}.")
        return said

    async def fetch(self, key: str, count: int = MAX_PER_KEY) -> bool:
        """Bring the mirror in line for the newest `count` entries. Returns whether more remain.

        It also takes each entry that is newer than one on this machine, which it may correct.
        """
        try:
            names = (await self._call("read", lambda store: store.names(key)))[:MAX_PER_KEY]
            refused = self._refused.pop(key, {})
            refused = {n: refused[n] for n in names if n in refused}
            if refused:
                self._refused[key] = refused
            known, own = await self._call("read", lambda _: self._drop_all_but(key, names))
            self._listed[key] = names
            oldest_here = max([*known.intersection(names), *own], default="")
            missing = [name for name in names if name not in known and name not in refused]
            for name in missing:
                if names.index(name) >= count and name > oldest_here:
                    return True
                try:
                    await self._copy(key, name)
                except BadEntry as fault:
                    self._refused.setdefault(key, {})[name] = str(fault)
        except _Unavailable:
            pass
        return False

    def has_withdrawn(self, key: str, name: str) -> bool:
        """Blocks, but not on the network. Another process may have mirrored it since we asked."""
        is_unlisted = key in self._listed and name not in self._listed[key]
        return is_unlisted and not os.path.exists(f"{self.mirror.folder_of(key)}/{name}")

    async def send(self) -> None:
        """What cannot be sent stays in the outbox."""

        async def send_one(key: str, name: str, content: bytes) -> None:
            with suppress(_Unavailable):
                await self._call("written", lambda store: _put(store, key, name, content))
                self.outbox.pop((key, name), None)

        async with self._sending, anyio.create_task_group() as tasks:
            for (key, name), content in self.outbox.copy().items():
                tasks.start_soon(send_one, key, name, content)

    async def forget(self, key: str) -> int | None:
        """Remove all entries of a key. Returns how many, or `None` if the store would not."""

        def remove_some(store: EntryStore) -> set[str]:
            for name in (names := store.names(key)):
                store.remove(key, name)
            return set(names)

        removed: set[str] = set()
        try:
            while more := await self._call("written", remove_some) - removed:
                removed |= more
        except _Unavailable:
            return None
        return len(removed)

    async def _copy(self, key: str, name: str) -> None:
        def copy(store: EntryStore) -> None:
            try:
                content = store.read(key, name)
            except FileNotFoundError:
                return
            except (IsADirectoryError, NotAFile):
                raise BadEntry("is not a file") from None
            decode(key, name, content)
            try:
                self._cache.write(self.mirror, key, name, content)
            except OSError as error:
                where = f"no copy can be kept in {self._cache.folder} ({error.strerror})"
                raise OSError(0, where) from error

        await self._call("read", copy)

    def _drop_all_but(self, key: str, names: list[str]) -> tuple[set[str], list[str]]:
        """Returns what was in the mirror, and what is in this machine's store."""
        known, own = set[str](), []
        with suppress(OSError):  # Storing there fails too, and says why.
            own = self._cache.store.names(key)
        with suppress(OSError):  # Met again, and reported, when a copy is to be kept.
            known = set(self.mirror.names(key))
            for name in known.difference(names):
                self.mirror.remove(key, name)
        return known, own

    async def _call(self, verb: str, action: Callable[[EntryStore], T]) -> T:
        async with self._slots:
            if self.is_down or time.monotonic() < self._paused_until[verb]:
                raise _Unavailable
            try:
                # A thread that is stuck, as on a network drive, is left behind.
                with anyio.fail_after(TIMEOUT_SECONDS):
                    result = await run_sync(lambda: action(self._open()), abandon_on_cancel=True)
            except OSError as error:
                fault = error.strerror or f"it gave no answer in {TIMEOUT_SECONDS:g} s"
                self._faults[verb] = encodable(shorten(fault, 600)).rstrip(".") + "."
                self._paused_until[verb] = time.monotonic() + PAUSE_SECONDS
                self._store = None  # The profile is read again, since it may have been put right.
                raise _Unavailable from error
        self._faults.pop(verb, None)
        return result

    def _open(self) -> EntryStore:
        if self.url.startswith("file://"):
            folder = Path(unquote(self.url.removeprefix("file://")))
            if not self.may_write:
                os.stat(folder)  # A drive that is not mounted must not pass for an empty store.
            return FolderStore(folder)
        with self._opening:
            if (store := self._store) is None:
                try:
                    from eb_daemon.results.stores.bucket import BucketStore
                except ImportError:
                    raise OSError(0, f"it needs {how_to_get('cache')}. {THEN_RESTART}") from None
                store = self._store = BucketStore(self.url, TIMEOUT_SECONDS)
        return store


def _put(store: EntryStore, key: str, name: str, content: bytes) -> None:
    names = store.names(key)
    if name in names or any(is_repeat(other, name) for other in names):
        return
    store.write(key, name, content)
    gone = superseded(names, name, decode(key, name, content).replaces)
    with suppress(OSError):  # A writer need not have the right to delete.
        for other in (*gone, *sorted({name, *names} - gone)[MAX_PER_KEY:]):
            store.remove(key, other)
