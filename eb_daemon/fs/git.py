"""All that we ask of git: where a repository keeps its state, its index, and its commit."""

import hashlib
import os
import subprocess
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from eb_daemon.fs import globs
from eb_daemon.fs.read import digest, read_bytes
from eb_daemon.fs.stat import Signature, signature_at
from eb_daemon.fs.worktrees import git_folder, git_folders
from eb_daemon.model.record import Input

DIRTY_TREE_ALGORITHM = "eb-git-status-v2-sha256"
"""eval-banana's name for this digest, which therefore has to come out as eval-banana's does."""

LARGEST_INDEX = 1 << 32
_STAT_FIELDS = 40
_EXTENDED = 0x4000
_NAME_LENGTH = 0xFFF


def is_index(path: str) -> bool:
    return path.endswith("/index") and ".git/" in path


@lru_cache(maxsize=2)
def index_digest(data: bytes, cached_times: bool = False) -> str:
    """Of the entries alone: git often rewrites the file with none of them changed."""
    entries = _read_index(data)
    if entries is None:
        return digest(data)
    count = 3 if cached_times else 2
    return digest(b"\0".join(b"".join(entry[:count]) for entry in entries))


def work_trees_around(root: str) -> list[str]:
    folders = [root]
    while folders[-1] != "/":
        folders.append(os.path.dirname(folders[-1]))
    return [folder for folder in folders if os.path.exists(f"{folder}/.git")]


def top_of(folder: str) -> str:
    """Of the innermost work tree around it. Outside any, the folder itself."""
    return next(iter(work_trees_around(folder)), folder)


def repository_inputs(work_tree: str, *, whole: bool) -> Iterator[Input]:
    """`HEAD`, the index and the refs. Unless `whole`, only which files are to be ignored."""
    own, common = git_folders(work_tree)
    if not whole:
        yield Input("content", f"{common}/info/exclude")
        return
    yield from (Input("content", f"{own}/{name}") for name in ("HEAD", "index"))
    yield from (Input("content", f"{common}/{name}") for name in ("packed-refs", "config"))
    # A linked worktree has refs of its own, and with a reftable its `HEAD` is among them.
    for folder in {own, common}:
        yield Input("glob", f"{globs.escape(folder)}/{{refs/**,reftable/tables.list,info/exclude}}")


def tracked_among(paths: Collection[str], work_trees: Collection[str]) -> set[str]:
    tracked: set[str] = set()
    for work_tree in work_trees:
        inside = {path for path in paths if path.startswith(work_tree + "/")}
        if not inside:
            continue
        try:
            names = _tracked_names(read_bytes(f"{git_folder(work_tree)}/index", LARGEST_INDEX))
        except OSError:
            continue
        if names is None:
            tracked |= inside  # Unknown. Leaving a source out would be the worse mistake.
        else:
            tracked.update(p for p in inside if os.fsencode(p[len(work_tree) + 1 :]) in names)
    return tracked


@lru_cache(maxsize=1)
def _tracked_names(index: bytes) -> frozenset[bytes] | None:
    entries = _read_index(index)
    return None if entries is None else frozenset(name for name, _, _ in entries)


def tracked_matching(folder: str, patterns: Iterable[str]) -> list[str]:
    """The paths from `folder` of the tracked files that these lines of a .gitignore would cover."""
    excludes = (f"--exclude={pattern}" for pattern in patterns)
    arguments = ("ls-files", "-z", "--cached", "--ignored", *excludes)
    return (_git(folder, *arguments, errors="surrogateescape") or "").split("\0")[:-1]


def ignored_among(paths: Collection[str], folder: str) -> set[str]:
    return {path for path in paths if _git(folder, "check-ignore", "--", path)}


def is_coverage_folder(path: str) -> bool:
    """Where JavaScript's test runners put their report. It need not exist."""
    package, name = os.path.split(path)
    if name != "coverage" or not os.path.exists(f"{package}/package.json"):
        return False
    rules = tuple(signature_at(f"{at}/.gitignore") for at in (package, *Path(package).parents))
    return _is_ignored_folder(path, rules)


@lru_cache(maxsize=256)
def _is_ignored_folder(path: str, rules: tuple[Signature, ...]) -> bool:
    return bool(ignored_among([f"{path}/"], os.path.dirname(path)))


def head_commit(folder: str) -> str | None:
    return (_git(folder, "rev-parse", "HEAD") or "").strip() or None


def dirty_tree_digest(folder: str) -> str | None:
    """Covers the status and the unstaged and staged changes. None outside a git work tree."""
    status = _git(folder, "status", "--porcelain")
    if status is None:
        return None
    parts = (status, _git(folder, "diff") or "", _git(folder, "diff", "--cached") or "")
    return "sha256:" + hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _git(folder: str, *arguments: str, errors: str = "replace") -> str | None:
    # Not through the launcher, whose bounded capture would cut a long diff out of the digest.
    try:
        return subprocess.check_output(
            ("git", *arguments),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            errors=errors,
        )
    except (OSError, subprocess.CalledProcessError):
        return None


def _read_index(data: bytes) -> list[tuple[bytes, bytes, bytes]] | None:
    """Each entry's name; mode, object and flags; and cached `stat`. `None` if we cannot read it."""
    version = int.from_bytes(data[4:8])
    if data[:4] == b"DIRC" and version in (2, 3, 4):
        for object_size in (20, 32):  # The file does not say whether it is SHA-1 or SHA-256.
            try:
                return list(_entries(data, version, object_size))
            except (ValueError, IndexError):
                continue
    return None


def _entries(data: bytes, version: int, object_size: int) -> Iterator[tuple[bytes, bytes, bytes]]:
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
        yield name, facts, data[start : start + _STAT_FIELDS]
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
