"""The files under `.eval-banana/runs/` that hold submitted runs: one for each agent."""

import fcntl
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from eb_daemon import paths
from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.jsontext import MAX_BYTES, ReadError, decode_text, parse

FORMAT = 1
EVERY_FILE = f"{paths.RUNS}/*.jsonl"
_READABLE = 40


def file_of(agent: str | None) -> str:
    """From the root. The hash tells apart names that differ only in case or punctuation."""
    if agent is None:
        return f"{paths.RUNS}/unnamed.jsonl"
    readable = "-".join(re.findall(r"[a-z0-9]+", agent.lower()))[:_READABLE] or "agent"
    digest = hashlib.sha256(agent.encode("utf-8", "surrogatepass")).hexdigest()[:12]
    return f"{paths.RUNS}/{readable}-{digest}.jsonl"


def files_like(agent: str | None) -> str:
    """A glob for the files of every spelling of the agent's name. It may match others too."""
    key = agent_key(agent) or ""
    # Hyphens may stand anywhere, so only this many characters are sure to be in a file's name.
    start = re.findall(r"[a-z0-9]", key)[: _READABLE // 2]
    return f"{paths.RUNS}/{'*'.join(start)}*.jsonl" if start and key.isascii() else EVERY_FILE


def append(root: str, lines: Mapping[str | None, bytes]) -> None:
    """Add each agent's lines durably, or raise `OSError` and add none."""
    folder = make_folder(root)
    with ExitStack() as files, ExitStack() as undo:
        for agent, data in lines.items():
            path = os.path.join(root, file_of(agent))
            descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
            files.callback(os.close, descriptor)
            size = _repair_tail(descriptor, path)
            undo.callback(_roll_back, descriptor, size)
            _write(descriptor, data)
            if not size:
                sync_folder(folder)
        undo.pop_all()


def make_folder(root: str) -> str:
    folder = os.path.join(root, paths.RUNS)
    is_new = not os.path.isdir(folder)
    paths.make_ignored_folder(folder, root)
    if is_new:
        sync_folder(os.path.dirname(folder))
        sync_folder(root)
    return folder


def sync_folder(folder: str) -> None:
    """A new file's name is safe only once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync stops at the drive's own cache.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _roll_back(descriptor: int, size: int) -> None:
    with suppress(OSError):  # The next append repairs what this cannot.
        os.ftruncate(descriptor, size)


def _repair_tail(descriptor: int, path: str) -> int:
    """Make the file end with a whole line, and return its size.

    A line that a crash cut short was never acknowledged. It moves to a `.torn` file, since it
    would otherwise be a failing subject for ever.
    """
    size = os.fstat(descriptor).st_size
    if not size or os.pread(descriptor, 1, size - 1) == b"\n":
        return size
    start = max(0, size - MAX_BYTES - 1)
    tail = os.pread(descriptor, size - start, start).rpartition(b"\n")[2]
    if len(tail) > MAX_BYTES or _is_whole(tail):
        _write(descriptor, b"\n")
        return size + 1
    with open(f"{path}.torn", "ab", buffering=0) as torn:
        _write(torn.fileno(), tail + b"\n")
    os.ftruncate(descriptor, size - len(tail))
    return size - len(tail)


def _is_whole(line: bytes) -> bool:
    try:
        parse(decode_text(line, "utf-8"))
    except ReadError:
        return False
    return True
