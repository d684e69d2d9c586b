"""What the kernel does unseen when it starts a program: load its interpreter, grant privileges."""

import os
import stat
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

_PT_INTERP = 3


def interpreter_of(program: str) -> str | None:
    """The program named on a script's first line, or a binary's dynamic loader."""
    try:
        if not stat.S_ISREG(os.stat(program).st_mode):
            return None
        with open(program, "rb") as file:
            head = file.read(256)
            if head.startswith(b"\x7fELF"):
                return _loader_of(file, head)
    except (OSError, ValueError, OverflowError, struct.error):
        return None
    line = head.partition(b"\n")[0]
    words = line[2:].partition(b"\0")[0].split()
    return os.fsdecode(words[0]) if line.startswith(b"#!") and words else None


def _loader_of(file: BinaryIO, header: bytes) -> str | None:
    is_64_bit = header[4:5] == b"\2"
    table, entry = ("=32xQ14xHH", "=I4xQ16xQ") if is_64_bit else ("=28xI10xHH", "=II8xI")
    start, size, count = struct.unpack_from(table, header)
    for number in range(count):
        file.seek(start + number * size)
        kind, offset, length = struct.unpack_from(entry, file.read(size))
        if kind == _PT_INTERP:
            file.seek(offset)
            return os.fsdecode(file.read(min(length, 4096)).partition(b"\0")[0])
    return None


def is_privileged(program: str) -> bool:
    """Whether it is setuid, setgid or has capabilities, all of which a tracer takes away."""
    try:
        if os.stat(program).st_mode & (stat.S_ISUID | stat.S_ISGID):
            return True
        return "security.capability" in os.listxattr(program)
    except OSError:
        return False


def passed_over(name: str, cwd: str, environment: Mapping[str, str]) -> Iterator[str]:
    """The places on PATH that were tried in vain before `name` was found."""
    if "/" in name:
        return
    for folder in os.get_exec_path(environment):
        candidate = os.path.join(cwd, folder, name)
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return
        yield candidate
