"""The fingerprint of a file's content."""

import hashlib
import os
import stat
from collections.abc import Callable
from operator import attrgetter

from eb_daemon.inputs.clock import is_coarse
from eb_daemon.inputs.git import index_digest, is_index

LARGEST_HASHED = 16 * 1024 * 1024

Signature = tuple[int, int, int, int, int]


signature: Callable[[os.stat_result], Signature] = attrgetter(
    "st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode"
)
"""If this is unchanged and was not racy, so is the file."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def content_fingerprint(path: str, info: os.stat_result) -> str:
    """Of a regular file. A large one counts as changed whenever it was written."""
    if info.st_size > LARGEST_HASHED and not is_coarse(info) and not is_index(path):
        return f"large {signature(info)}"
    try:
        # Without blocking, in case a FIFO has taken its place since the `stat`.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            if is_index(path):
                return index_digest(file.read())
            hasher = hashlib.sha256()
            while chunk := file.read(min(info.st_size + 4096, 1 << 20)):
                hasher.update(chunk)
    except OSError as error:
        return f"unreadable {error.errno}"
    return hasher.hexdigest()[:32] + ("x" if info.st_mode & stat.S_IXUSR else "")
