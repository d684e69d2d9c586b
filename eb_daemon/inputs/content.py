"""The fingerprint of a file's content."""

import hashlib
import os
import stat

from eb_daemon.fs.git import LARGEST_INDEX, index_digest, is_index
from eb_daemon.fs.read import read_bytes
from eb_daemon.fs.stat import LARGE_FILE_BYTES, Info, is_coarse, signature


def index_fingerprint(index: str, *, cached_times: bool) -> str:
    """Of the entries of git's index. `git diff-index` relies on the file times that they cache."""
    try:
        return index_digest(read_bytes(index, LARGEST_INDEX), cached_times)
    except OSError as error:
        return f"unreadable {error.errno}"


def content_fingerprint(path: str, info: os.stat_result | Info) -> str:
    """Of a regular file. A large one counts as changed whenever it was written."""
    if info.st_size > LARGE_FILE_BYTES and not is_coarse(info) and not is_index(path):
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
