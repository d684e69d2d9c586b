"""A place that holds entries, and the one that is a folder.

An entry never changes and appears whole, so neither readers nor writers need a lock.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from eb_daemon.fs.read import read_bytes
from eb_daemon.fs.write import replace_file
from eb_daemon.results.entry import FORMAT, MAX_BYTES, is_name, is_repeat


class EntryStore(Protocol):
    """Each method blocks, and may raise `OSError`."""

    def names(self, key: str) -> list[str]:
        """Newest first. Those past twice `MAX_PER_KEY` may be left out."""

    def read(self, key: str, name: str) -> bytes:
        """Cut one byte past `MAX_BYTES`. Raises `FileNotFoundError` for one that has gone."""

    def write(self, key: str, name: str, content: bytes) -> None: ...

    def remove(self, key: str, name: str) -> None:
        """One that has gone already is no error."""


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def folder_of(self, key: str) -> str:
        return f"{self.folder}/v{FORMAT}/{key}"

    def names(self, key: str) -> list[str]:
        try:
            return sorted(filter(is_name, os.listdir(self.folder_of(key))))
        except FileNotFoundError:
            return []

    def read(self, key: str, name: str) -> bytes:
        return read_bytes(f"{self.folder_of(key)}/{name}", MAX_BYTES)

    def write(self, key: str, name: str, content: bytes) -> None:
        os.makedirs(self.folder_of(key), exist_ok=True)
        replace_file(Path(self.folder_of(key), name), content)

    def remove(self, key: str, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self.folder_of(key)}/{name}")

    def mark_used(self, key: str, name: str) -> None:
        with suppress(OSError):
            os.utime(f"{self.folder_of(key)}/{name}")

    def used_at(self, key: str, name: str) -> int:
        try:
            return os.lstat(f"{self.folder_of(key)}/{name}").st_mtime_ns
        except OSError:
            return 0


def superseded(names: Iterable[str], by: str, replaces: Iterable[str]) -> set[str]:
    """Those of `names` that nobody will use once the entry `by` is there."""
    replaced = set(replaces)
    return {name for name in names if name in replaced or is_repeat(by, name)}
