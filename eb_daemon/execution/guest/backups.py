"""Copies a file that the process has read, just before the process overwrites it."""

from __future__ import annotations

from os import O_CREAT, O_EXCL, O_RDONLY, O_WRONLY, close, getpid, read, write
from os import open as open_descriptor
from stat import S_ISREG

from .journal import Journal

_LARGEST_FILE = 4 * 1024 * 1024
_ROOM = 32 * 1024 * 1024


class Backups:
    """Files are known by their inodes, since a process may spell one path in several ways."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._made = 0
        self._room = _ROOM

    def make(self, path: str) -> None:
        """Whether git tracks the file, and so whether the copy is kept, is for the daemon."""
        journal = self._journal
        info = journal.stat(path)
        if not (info and S_ISREG(info.st_mode) and info.st_ino in journal.files_read):
            return
        if info.st_size > min(_LARGEST_FILE, self._room):
            return
        self._made += 1
        self._room -= max(info.st_size, 4096)
        copy = f"{journal.folder}/{getpid()}-{self._made}.backup"
        try:
            _copy(journal.marked(path), copy)
        except OSError:
            return
        journal.note("backup", path, other=copy)


def _copy(source: str, target: str) -> None:
    descriptor = open_descriptor(source, O_RDONLY)
    try:
        content = read(descriptor, _LARGEST_FILE)
    finally:
        close(descriptor)
    descriptor = open_descriptor(target, O_WRONLY | O_CREAT | O_EXCL, 0o600)
    try:
        write(descriptor, content)
    finally:
        close(descriptor)
