"""What one `stat` can tell: whether a file is as it was, and when it can last have changed."""

import os
import sys
import time
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

LARGE_FILE_BYTES = 16 * 1024 * 1024
LONGEST_FINE_TICK = 20_000_000
"""In nanoseconds: how far the clock that stamps files can lag the real one."""

_MILLISECOND = 1_000_000
_SECOND = 1_000_000_000
_COARSEST_TICK = 2 * _SECOND  # FAT's.
_CLOCK_REALTIME_COARSE = 5

Signature = tuple[int, ...]
"""If a file's signature is unchanged and was not racy, so is the file."""

UNTRUSTED: Signature = ()
"""Equal to the signature of nothing on disk, so whatever has it is read again."""


class Info(NamedTuple):
    """A `Signature` with names, in a third of the memory of a whole `stat_result`."""

    st_ctime_ns: int
    st_mtime_ns: int
    st_size: int
    st_ino: int
    st_mode: int


signature: Callable[[os.stat_result | Info], Signature] = attrgetter(*Info._fields)


def signature_at(path: str) -> Signature:
    """Follows links. Where there is no file, the signature is the error number alone."""
    return _stat(path)[1]


def trusted_signature_at(path: str, read_at_ns: int | None = None) -> Signature:
    """The signature to remember for a file that is about to be read, or was at `read_at_ns`."""
    now = read_at_ns or time.time_ns()
    info, found = _stat(path)
    return UNTRUSTED if info and is_racy(info, now) else found


def _stat(path: str) -> tuple[os.stat_result | None, Signature]:
    try:
        info = os.stat(path)
    except OSError as error:
        return None, (error.errno or 0,)
    except ValueError:  # No file can have such a name.
        return None, (0,)
    return info, signature(info)


def file_clock() -> int:
    """A time that no later change of a file is stamped before.

    Linux stamps files from a clock that lags the real one by up to a scheduler tick.
    """
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns()


def is_coarse(info: os.stat_result | Info) -> bool:
    """Whether the file system seems to keep whole seconds only."""
    return info.st_ctime_ns % _SECOND == 0


def latest_change(info: os.stat_result, now: int) -> int:
    """The latest moment at which the file can have last changed."""
    return min(info.st_ctime_ns + (_COARSEST_TICK if is_coarse(info) else 0), now)


def is_racy(info: os.stat_result, now: int) -> bool:
    """Whether another write could still come with the very same times.

    A large file is too costly to read again and again. There we trust a file system that keeps
    fine times: once its clock has moved on, any further write must change them.
    """
    if info.st_size > LARGE_FILE_BYTES and info.st_ctime_ns % _MILLISECOND:
        return info.st_ctime_ns + LONGEST_FINE_TICK >= now
    return info.st_ctime_ns + _COARSEST_TICK >= now
