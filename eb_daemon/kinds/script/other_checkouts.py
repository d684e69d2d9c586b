"""Notices a run that tests another checkout's code, through an editable install of it. Blocks."""

import glob
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from urllib.parse import unquote, urlsplit

from eb_daemon.execution.guest.journal import is_installed
from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.events import lineage
from eb_daemon.execution.tracing.startup import Startup
from eb_daemon.fs.git import work_trees_around
from eb_daemon.fs.read import read_text
from eb_daemon.fs.worktrees import git_folders
from eb_daemon.model.trace import Trace

_RUNS_THE_PROJECTS_CODE = re.compile(r"python[\d.]*t?|py\.?test|coverage")


@dataclass(frozen=True)
class _Editable:
    folder: str
    """What it puts on the search path, or else the folder that was installed."""
    checkout: str


class OtherCheckouts:
    """The other work trees of the project's repository, as one run finds them.

    They are never listed: each run pays only for the folders that it asks about.
    """

    def __init__(self, root: str, startup: Startup) -> None:
        """`startup` is that of the script's Python."""
        self._startup = startup
        self._own = next(iter(work_trees_around(root)), "")
        self._repository = git_folders(self._own)[1] if self._own else ""
        self._has_others = bool(self._own) and os.path.isdir(f"{self._repository}/worktrees")
        self._tops = {self._own: True}

    def has_editable(self) -> bool:
        return self._has_others and any(self._editables(folders_added_at(self._startup)))

    def complaint(
        self, trace: Trace, imported: Collection[str], unseen: Iterable[Invocation]
    ) -> str | None:
        """`unseen` are commands whose imports no tracer saw."""
        if not self._has_others:
            return None
        used = chain(self._seen_in_use(trace, imported), *map(self._used_by, unseen))
        if (editable := next(used, None)) is None:
            return None
        return (
            f"Its Python imports the project from {editable.checkout}, through an editable "
            f"install, so it does not test {self._own}. Give this checkout a `.venv` of its own, "
            "with the project installed in it."
        )

    def _seen_in_use(self, trace: Trace, imported: Collection[str]) -> Iterator[_Editable]:
        files = (os.path.realpath(path) for path in imported if not is_installed(path))
        theirs = [path for path in files if self._checkout_of(path) not in (None, self._own)]
        if not theirs:
            return
        of_children = {os.path.dirname(a.path) for a in trace.accesses if a.path.endswith(".pth")}
        for editable in self._editables(
            _editable_folders(self._startup.site_folders | of_children)
        ):
            inside = (path for path in theirs if path.startswith(editable.folder + "/"))
            if editable.checkout in map(self._checkout_of, inside):
                yield editable

    def _used_by(self, command: Invocation) -> Iterator[_Editable]:
        """For a Python or a test runner, those that our own copy does not come before."""
        if not (command.is_program and _RUNS_THE_PROJECTS_CODE.fullmatch(command.name)):
            return
        name = command.path(command.argv[0]) if "/" in command.argv[0] else command.name
        if (program := shutil.which(name, path=command.variables.get("PATH"))) is None:
            return
        first = [at for at in command.variables.get("PYTHONPATH", "").split(":") if at]
        if {"-m", "-c"} & set(command.argv[1:]):
            first.append(".")
        first += [os.path.dirname(word) for word in command.argv[1:2] if word.endswith(".py")]
        searched = {os.path.realpath(command.path(folder)) for folder in first}
        prefix = glob.escape(os.path.dirname(os.path.dirname(program)))
        site_folders = glob.glob(f"{prefix}/lib/python*/site-packages")
        for editable in self._editables(_editable_folders(site_folders)):
            if self._own + editable.folder[len(editable.checkout) :] not in searched:
                yield editable

    def _editables(self, folders: Iterable[str]) -> Iterator[_Editable]:
        for folder in folders:
            if (checkout := self._checkout_of(folder)) not in (None, self._own):
                yield _Editable(folder, str(checkout))

    def _checkout_of(self, path: str) -> str | None:
        """The innermost, since worktrees are often kept inside the main checkout."""
        return next(filter(self._is_top, lineage(path)), None)

    def _is_top(self, folder: str) -> bool:
        if folder not in self._tops:
            has_git = os.path.exists(f"{folder}/.git")
            self._tops[folder] = has_git and git_folders(folder)[1] == self._repository
        return self._tops[folder]


@lru_cache(maxsize=8)
def folders_added_at(startup: Startup) -> tuple[str, ...]:
    """An install changes what Python reads as it starts, and so gives another `Startup`."""
    return tuple(_editable_folders(startup.site_folders))


def _editable_folders(site_folders: Iterable[str]) -> Iterator[str]:
    for site in site_folders:
        on_path = set(_search_path_entries(site))
        covered = {above for entry in on_path for above in lineage(entry)}
        for folder in sorted(on_path | (set(_installed_folders(site)) - covered)):
            if not is_installed(folder + "/"):
                yield folder


def _search_path_entries(site: str) -> Iterator[str]:
    for file in glob.glob(f"{glob.escape(site)}/*.pth"):
        for line in read_text(file).splitlines():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                yield os.path.realpath(os.path.join(site, line.rstrip().replace("\0", "")))


def _installed_folders(site: str) -> Iterator[str]:
    """For the installs that work by an import hook."""
    for file in glob.glob(f"{glob.escape(site)}/*.dist-info/direct_url.json"):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            origin = json.loads(read_text(file))
            if origin["dir_info"]["editable"]:
                yield os.path.realpath(unquote(urlsplit(origin["url"]).path))
