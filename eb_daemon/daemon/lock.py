"""One daemon for each project.

The lock is on the root folder itself: any file of ours could be deleted under a running daemon,
and a second one would then lock a new file of the same name.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager


class AlreadyRunning(Exception):
    pass


@contextmanager
def hold_lock(root: str) -> Iterator[os.stat_result]:
    """Yields the identity of the folder that was locked."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # More than one try, because `is_locked` holds the lock for an instant.
        for _ in range(5):
            if _try(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise AlreadyRunning
        yield os.fstat(descriptor)
    finally:
        os.close(descriptor)


def is_locked(root: str) -> bool:
    try:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return False
    try:
        return not _try(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
