"""Telling with one `stat` that a file or folder is as it was when it was last read."""

import os
import time

Stamp = tuple[int, ...]

UNTRUSTED: Stamp = ()
"""Equal to the stamp of nothing on disk, so whatever has it is read again."""

_COARSEST_CLOCK_NS = 2_000_000_000


def stamp(path: str) -> Stamp:
    """Size, both times and inode, or only the error number when there is no such file."""
    try:
        info = os.stat(path)
    except OSError as error:
        return (error.errno or 0,)
    except ValueError:
        return (0,)
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def lasting_stamp(path: str, read_at_ns: int | None = None) -> Stamp:
    """The stamp to remember for a path that is about to be read, or was read at `read_at_ns`.

    A second write within one tick of the file system's clock leaves the same stamp, so the stamp
    of a file that has only just changed proves nothing.
    """
    horizon = (read_at_ns or time.time_ns()) - _COARSEST_CLOCK_NS
    found = stamp(path)
    return UNTRUSTED if len(found) > 1 and max(found[1:3]) > horizon else found
