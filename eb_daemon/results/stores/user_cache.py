"""The user's cache folder: this machine's store, and a mirror of each team's that it has read."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from eb_daemon.fs.read import digest
from eb_daemon.paths import make_private
from eb_daemon.results.entry import MAX_PER_KEY, is_name
from eb_daemon.results.stores.store import FolderStore, superseded

_OWN, _MIRRORS = "verdicts", "mirrors"
_MAX_JOURNAL_BYTES = 1 << 20
_ABANDONED_SECONDS = 3600
"""A draft this old is of a writer that was killed. No writer is about to use so old a folder."""


class CachedFile(NamedTuple):
    used_at: float
    size: int
    path: str


class UserCache:
    """Each method blocks."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        base = environment.get("XDG_CACHE_HOME", "")
        if not os.path.isabs(base):  # As its specification says.
            base = os.path.join(environment.get("HOME") or os.path.expanduser("~"), ".cache")
        self.folder = Path(base, "eb-daemon")
        make_private(str(self.folder))  # A judge's verdict quotes the project.
        self.store = FolderStore(self.folder / _OWN)
        self._journal = self.folder / "journal"
        """A line with the key of each entry written, so that no daemon polls every key's folder."""
        self.has_grown = False
        """Since the last `trim`, by this process's doing."""

    def mirror_of(self, url: str) -> FolderStore:
        """Apart from the rest, so that a project trusts no store but the one that it names."""
        return FolderStore(self.folder / _MIRRORS / digest(url.rstrip("/").encode())[:16])

    def write(self, store: FolderStore, key: str, name: str, content: bytes) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        make_private(str(self.folder))
        store.write(key, name, content)
        self.has_grown = True
        with suppress(OSError), self._journal.open("a") as journal:  # It is only a hint.
            journal.write(f"{key}\n")

    def journal_size(self) -> int:
        with suppress(OSError):
            return os.stat(self._journal).st_size
        return 0

    def stored_since(self, size: int) -> tuple[set[str] | None, int]:
        """The keys written to since the journal had `size`, or `None` for any; and its size now."""
        if (now := self.journal_size()) == size:
            return set(), now
        with suppress(OSError), self._journal.open("rb") as journal:
            if now > size:
                journal.seek(size)
                return set(os.fsdecode(journal.read(now - size)).split()), now
        return None, now

    def add(self, key: str, name: str, content: bytes, replaces: tuple[str, ...]) -> None:
        self.write(store := self.store, key, name, content)
        others = set(store.names(key)) - {name}
        gone = superseded(others, name, replaces)
        by_use = sorted(others - gone, key=lambda other: (-store.used_at(key, other), other))
        for other in (*gone, *by_use[MAX_PER_KEY - 1 :]):
            store.remove(key, other)

    def entries(self) -> list[CachedFile]:
        return [file for file in self._files() if is_name(os.path.basename(file.path))]

    def trim(self, max_bytes: int) -> None:
        """Drop what was used longest ago. Entries of other formats count too."""
        self.has_grown = False
        if self.journal_size() > _MAX_JOURNAL_BYTES:
            with suppress(OSError):
                self._journal.unlink()
        files, abandoned = sorted(self._files()), time.time() - _ABANDONED_SECONDS
        excess = sum(file.size for file in files) - max_bytes
        for file in files:
            is_draft = file.path.endswith(".tmp")
            if file.used_at < abandoned if is_draft else excess > 0:
                with suppress(OSError):
                    os.unlink(file.path)
                excess -= file.size
        for folder in self._empty_folders():
            with suppress(OSError):
                if os.lstat(folder).st_mtime < abandoned:
                    os.rmdir(folder)

    def clear(self) -> None:
        for name in (_OWN, _MIRRORS):
            with suppress(FileNotFoundError):
                shutil.rmtree(self.folder / name)

    def _empty_folders(self) -> list[str]:
        walks = (os.walk(self.folder / top) for top in (_OWN, _MIRRORS))
        return [folder for walk in walks for folder, inner, names in walk if not (inner or names)]

    def _files(self) -> Iterator[CachedFile]:
        for top in (_OWN, _MIRRORS):
            for folder, _, names in os.walk(self.folder / top):
                for name in names:
                    with suppress(OSError):
                        info = os.lstat(path := f"{folder}/{name}")
                        size = max(info.st_size, info.st_blocks * 512)
                        yield CachedFile(info.st_mtime, size, path)
