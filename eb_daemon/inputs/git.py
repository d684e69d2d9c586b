"""What we need to know of git: where a repository keeps its state, and what its index lists."""

import glob
import hashlib
import os
from collections.abc import Collection, Iterator
from functools import lru_cache

from eb_daemon.model.record import Input

_STAT_FIELDS = 40
_EXTENDED = 0x4000
_NAME_LENGTH = 0xFFF


def is_index(path: str) -> bool:
    return path.endswith("/index") and ".git/" in path


@lru_cache(maxsize=1)
def index_digest(data: bytes) -> str:
    """Of the entries alone: `git status` rewrites the file only to refresh their cached times."""
    entries = _read_index(data)
    essence = data if entries is None else b"\0".join(b"".join(entry) for entry in entries)
    return hashlib.sha256(essence).hexdigest()[:32]


def work_trees_around(root: str) -> list[str]:
    folders = [root]
    while folders[-1] != "/":
        folders.append(os.path.dirname(folders[-1]))
    return [folder for folder in folders if os.path.exists(f"{folder}/.git")]


def repository_inputs(work_tree: str) -> Iterator[Input]:
    """`HEAD`, the index and the refs."""
    own = _git_folder(work_tree)
    common = _follow(f"{own}/commondir", own) or own
    yield from (Input("content", f"{own}/{name}") for name in ("HEAD", "index"))
    yield from (Input("content", f"{common}/{name}") for name in ("packed-refs", "config"))
    yield Input("glob", f"{glob.escape(common)}/{{refs/**,reftable/tables.list,info/exclude}}")


def tracked_among(paths: Collection[str], work_trees: Collection[str]) -> set[str]:
    tracked: set[str] = set()
    for work_tree in work_trees:
        inside = {path for path in paths if path.startswith(work_tree + "/")}
        try:
            with open(f"{_git_folder(work_tree)}/index", "rb") as file:
                entries = _read_index(file.read())
        except OSError:
            continue
        if entries is None:
            tracked |= inside  # Unknown. Leaving a source out would be the worse mistake.
        else:
            tracked |= inside & {f"{work_tree}/{os.fsdecode(name)}" for name, _ in entries}
    return tracked


def _git_folder(work_tree: str) -> str:
    """In a linked worktree or a submodule, `.git` is a file that names the real folder."""
    return _follow(f"{work_tree}/.git", work_tree) or os.path.realpath(f"{work_tree}/.git")


def _follow(pointer: str, base: str) -> str | None:
    if not os.path.isfile(pointer):
        return None
    try:
        with open(pointer, "rb") as file:
            target = os.fsdecode(file.read(4096).removeprefix(b"gitdir:").strip())
        return os.path.realpath(os.path.join(base, target))
    except (OSError, ValueError):
        return None


def _read_index(data: bytes) -> list[tuple[bytes, bytes]] | None:
    """Each entry's name, and its mode, object and flags. `None` for what we cannot read in full."""
    version = int.from_bytes(data[4:8])
    if data[:4] == b"DIRC" and version in (2, 3, 4):
        for object_size in (20, 32):  # The file does not say whether it is SHA-1 or SHA-256.
            try:
                return list(_entries(data, version, object_size))
            except (ValueError, IndexError):
                continue
    return None


def _entries(data: bytes, version: int, object_size: int) -> Iterator[tuple[bytes, bytes]]:
    position, name = 12, b""
    for _ in range(int.from_bytes(data[8:12])):
        start = position
        position += _STAT_FIELDS + object_size + 2
        flags = int.from_bytes(data[position - 2 : position])
        if flags & _EXTENDED:
            position += 2
        facts = data[start + 24 : start + 28] + data[start + _STAT_FIELDS : position]
        if version == 4:
            dropped, position = _varint(data, position)
            end = data.index(b"\0", position)
            name, position = name[: len(name) - dropped] + data[position:end], end + 1
        else:
            end = data.index(b"\0", position)
            name, position = data[position:end], start + ((end - start + 8) & ~7)
        if min(len(name), _NAME_LENGTH) != flags & _NAME_LENGTH:
            raise ValueError("not an entry")
        yield name, facts
    if data.startswith(b"link", position):
        raise ValueError("a split index keeps its entries elsewhere")


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = data[position] & 0x7F
    while data[position] & 0x80:
        position += 1
        value = ((value + 1) << 7) | (data[position] & 0x7F)
        if value > 1 << 32:
            raise ValueError("not a length")
    return value, position + 1
