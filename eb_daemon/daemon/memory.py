"""Has the C library give back the memory of large, passing buffers, such as a report's."""

import ctypes
import sys

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE = 1 << 20


def return_large_buffers() -> None:
    """By itself, glibc keeps up to 64 MB of them for each thread that has made one."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _LARGE + 4096)  # A read from a pipe asks for `_LARGE` each time.
        mallopt(_M_ARENA_MAX, 1)
