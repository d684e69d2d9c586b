"""What git tracks in a work tree, and which files besides `.gitignore` say what it ignores."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.git_process import GIT_VARIABLES, git_output
from eb_daemon.calls.view import View
from eb_daemon.fs.git import LARGEST_INDEX
from eb_daemon.fs.read import digest, read_bytes
from eb_daemon.fs.worktrees import git_folders

_Variables = tuple[tuple[str, str], ...]


class Excludes(NamedTuple):
    files: tuple[str, ...]
    """Absolute and free of links. The first that speaks of a path decides."""
    ignore_case: bool


def excludes_of(view: View, work_tree: str, environment: Mapping[str, str]) -> Excludes:
    """Tells `view` what the answer depends on."""
    own, common = _folders(view, work_tree)
    home = environment.get("HOME", "/")
    settings = environment.get("XDG_CONFIG_HOME") or f"{home}/.config"
    users = environment.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig"
    usual = (f"{common}/config", f"{own}/config.worktree", users, f"{settings}/git/config")
    variables = _variables(environment)
    values: dict[str, str] = {}
    with suppress(ToolError):  # Without git, the usual files still count.
        values, origins = _config(work_tree, variables, _digests(view, usual))
        if included := sorted(origins.difference(usual)):
            values, _ = _config(work_tree, variables, _digests(view, (*usual, *included)))
    chosen = values.get("core.excludesfile", f"{settings}/git/ignore")
    chosen = home + chosen[1:] if chosen.startswith("~/") else os.path.join(work_tree, chosen)
    files = tuple(map(os.path.realpath, (f"{common}/info/exclude", chosen)))
    ignore_case = values.get("core.ignorecase", "no").lower() in ("", "true", "yes", "on", "1")
    return Excludes(files, ignore_case)


def tracked_in(view: View, work_tree: str, environment: Mapping[str, str]) -> frozenset[str]:
    """Files and the folders that hold them, from the work tree's top. Empty if git won't say."""
    index = f"{_folders(view, work_tree)[0]}/index"
    try:
        return _tracked(work_tree, _variables(environment), _digests(view, [index]))
    except ToolError:
        return frozenset()


def _folders(view: View, work_tree: str) -> tuple[str, str]:
    if not os.path.isdir(pointer := os.path.join(work_tree, ".git")):
        view.depend_on(pointer)
    return git_folders(work_tree)


def _variables(environment: Mapping[str, str]) -> _Variables:
    return tuple((name, environment[name]) for name in GIT_VARIABLES if name in environment)


def _digests(view: View, paths: Iterable[str]) -> tuple[str, ...]:
    """git is asked again only when these differ, since many calls need the same answer."""
    digests = []
    for path in map(os.path.realpath, paths):
        view.depend_on(path)
        try:
            digests.append(digest(read_bytes(path, LARGEST_INDEX)))
        except OSError:
            digests.append("")
    return tuple(digests)


@lru_cache(maxsize=64)
def _config(
    work_tree: str, variables: _Variables, digests: tuple[str, ...]
) -> tuple[dict[str, str], set[str]]:
    """Its settings, and the files that they come from."""
    fields = _fields(work_tree, variables, "config", "-z", "--list", "--show-origin")
    files = (origin.removeprefix("file:") for origin in fields[::2] if origin.startswith("file:"))
    values = dict(setting.partition("\n")[::2] for setting in fields[1::2])
    return values, {os.path.join(work_tree, file) for file in files}


@lru_cache(maxsize=8)
def _tracked(work_tree: str, variables: _Variables, digests: tuple[str, ...]) -> frozenset[str]:
    paths: set[str] = set()
    for path in _fields(work_tree, variables, "ls-files", "-z"):
        while path and path not in paths:
            paths.add(path)
            path = path.rpartition("/")[0]
    return frozenset(paths)


def _fields(work_tree: str, variables: _Variables, *argv: str) -> list[str]:
    """Raises `ToolError`, which no cache keeps: git may answer next time."""
    return os.fsdecode(git_output(work_tree, argv, dict(variables))).split("\0")
