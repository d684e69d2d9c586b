"""Works out which of the project's files a printed path means."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

from eb_daemon.fs.exclusions import SKIPPED_FOLDERS
from eb_daemon.kinds.tool_output.notebooks import lines_of_cells
from eb_daemon.model.trace import Program
from eb_daemon.paths import display_path

_MAX_LOOKUPS = 5000
_MAX_SEARCHED_FILES = 100_000
_LARGEST_MANIFEST = 1_000_000
_NOT_OURS = ("/site-packages/", "/node_modules/")
# What these start may run in any folder, and only a system-call tracer sees it.
_LAUNCHERS = frozenset(
    {"sh", "bash", "dash", "zsh", "env", "make", "just", "tox", "nox"}
    | {"npm", "pnpm", "yarn", "turbo"}
)


class ProjectFiles:
    def __init__(self, root: str, programs: Sequence[Program] = ()) -> None:
        self._root = root
        self._programs = [(os.path.basename(each.path), each.cwd) for each in programs]
        self._exists: dict[str, bool] = {}
        self._cells: dict[str, list[range]] = {}
        self._packages: dict[str, set[str]] = {"": set()}
        self._lookups = 0

    @property
    def exhausted(self) -> bool:
        """Output full of times or ratios must not turn into a million `stat` calls."""
        return self._lookups > _MAX_LOOKUPS

    def printed_by_anyone(self, name: str, package: str = "") -> str | None:
        """From the package, the root, or the folder of any program that the script started."""
        if package and (found := self._existing(name, self._folders_of(package))):
            return self._only(found)
        return self._only(self._existing(name, {self._root, *(cwd for _, cwd in self._programs)}))

    def printed_by(self, tools: Collection[str], name: str, package: str = "") -> str | None:
        """From the folder in which one of `tools` ran, or else the only file that fits."""
        folders = {cwd for program, cwd in self._programs if program in tools}
        if packages := self._folders_of(package):
            folders = _inside(folders, packages) or packages
        elif not folders and _LAUNCHERS.isdisjoint(program for program, _ in self._programs):
            folders = {cwd for _, cwd in self._programs} or {self._root}
        # `go test` prints only a file's name, and cargo starts from the root of its workspace.
        found = self._existing(name, folders)
        if found or name.startswith(("/", "<")):
            return self._only(found)
        found = self._ending_in(name)
        started_in = packages or {cwd for _, cwd in self._programs}
        return self._only(_inside(found, started_in) or found)

    def line_in_notebook(self, path: str, cell: int, line: int) -> int | None:
        if path not in self._cells:
            self._cells[path] = lines_of_cells(os.path.join(self._root, path))
        cells = self._cells[path]
        return (
            cells[cell - 1][line - 1]
            if cell <= len(cells) and line <= len(cells[cell - 1])
            else None
        )

    def _folders_of(self, package: str) -> set[str]:
        """`package` is an absolute folder, a name, or the end of a folder's path."""
        if package not in self._packages:
            self._packages[package] = {package} if package[0] == "/" else self._find(package)
        return self._packages[package]

    def _find(self, package: str) -> set[str]:
        """A worktree or an example may hold a copy, but deeper down than the package itself."""
        # pnpm puts dots for the start of a long path.
        manifest = package.removeprefix("./...") + "/package.json"
        manifests = self._manifests.get(package) or self._ending_in(manifest.lstrip("/"))
        manifests = _inside(manifests, {cwd for _, cwd in self._programs}) or manifests
        depth = min((path.count("/") for path in manifests), default=0)
        return {os.path.dirname(path) for path in manifests if path.count("/") == depth}

    @cached_property
    def _manifests(self) -> dict[str, set[str]]:
        """Each `package.json`, by the name in it."""
        manifests: dict[str, set[str]] = defaultdict(set)
        for path in filter(os.path.isfile, self._by_name.get("package.json", ())):
            with (
                suppress(OSError, ValueError, LookupError, TypeError, RecursionError),
                open(path, "rb") as file,
            ):
                manifests[json.loads(file.read(_LARGEST_MANIFEST))["name"]].add(path)
        return manifests

    def _only(self, paths: set[str]) -> str | None:
        if len(paths) != 1:
            return None
        (path,) = paths
        ours = path.startswith(self._root + "/") and not any(
            folder in path[len(self._root) :] for folder in _NOT_OURS
        )
        return display_path(path, self._root) if ours else None

    def _existing(self, name: str, folders: Collection[str]) -> set[str]:
        self._lookups += 1
        paths = {os.path.normpath(os.path.join(folder, name)) for folder in folders}
        for path in paths - self._exists.keys():
            self._exists[path] = os.path.isfile(path)
        return {path for path in paths if self._exists[path]}

    def _ending_in(self, name: str) -> set[str]:
        ending = "/" + os.path.normpath(name)
        namesakes = self._by_name.get(os.path.basename(ending), ())
        return {path for path in namesakes if path.endswith(ending)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Empty if the project is too large, since part of it cannot show that a name is unique."""
        paths: dict[str, list[str]] = defaultdict(list)
        count = 0
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = [name for name in subfolders if name not in SKIPPED_FOLDERS]
            if (count := count + 1 + len(names)) > _MAX_SEARCHED_FILES:
                return {}
            for name in names:
                paths[name].append(f"{folder}/{name}")
        return paths


def _inside(paths: set[str], folders: set[str]) -> set[str]:
    starts = tuple(f"{folder}/" for folder in folders)
    return {path for path in paths if f"{path}/".startswith(starts)}
