"""Notices a run that tests another checkout's code, through an editable install of it. Blocks."""

import glob
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from urllib.parse import unquote, urlsplit

from eb_daemon.execution.guest.journal import is_installed
from eb_daemon.execution.tracing.commands.expand import Invocation, read_text
from eb_daemon.execution.tracing.events import lineage
from eb_daemon.fs.git import work_trees_around
from eb_daemon.fs.worktrees import checkouts_of
from eb_daemon.model.trace import Trace

_RUNS_THE_PROJECTS_CODE = re.compile(r"python[\d.]*t?|py\.?test|coverage")


@dataclass(frozen=True)
class _Editable:
    folder: str
    """What it puts on the search path, or else the folder that was installed."""
    checkout: str


class OtherCheckouts:
    """The other work trees of the project's repository."""

    def __init__(self, root: str) -> None:
        self._own = next(iter(work_trees_around(root)), "")
        self._all = checkouts_of(self._own) if self._own else set()

    def has_editable_in(self, site_folders: Iterable[str]) -> bool:
        return any(self._editables(site_folders))

    def complaint(
        self,
        site_folders: Collection[str],
        trace: Trace,
        imported: Collection[str],
        unseen: Iterable[Invocation],
    ) -> str | None:
        """`site_folders` are the script's. `unseen` are commands whose imports no tracer saw."""
        if len(self._all) < 2:
            return None
        used = chain(self._seen_in_use(site_folders, trace, imported), *map(self._used_by, unseen))
        if (editable := next(used, None)) is None:
            return None
        return (
            f"Its Python imports the project from {editable.checkout}, through an editable "
            f"install, so it does not test {self._own}. Give this checkout a `.venv` of its own, "
            "with the project installed in it."
        )

    def _seen_in_use(
        self, site_folders: Collection[str], trace: Trace, imported: Collection[str]
    ) -> Iterator[_Editable]:
        files = (os.path.realpath(path) for path in imported if not is_installed(path))
        theirs = [path for path in files if self._checkout_of(path) not in (None, self._own)]
        if not theirs:
            return
        of_children = {os.path.dirname(a.path) for a in trace.accesses if a.path.endswith(".pth")}
        for editable in self._editables({*site_folders, *of_children}):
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
        for editable in self._editables(glob.glob(f"{prefix}/lib/python*/site-packages")):
            if self._own + editable.folder[len(editable.checkout) :] not in searched:
                yield editable

    def _editables(self, site_folders: Iterable[str]) -> Iterator[_Editable]:
        for site in site_folders if len(self._all) > 1 else ():
            on_path = set(_search_path_entries(site))
            covered = {above for entry in on_path for above in lineage(entry)}
            for folder in sorted(on_path | (set(_installed_folders(site)) - covered)):
                checkout = self._checkout_of(folder)
                if checkout not in (None, self._own) and not is_installed(folder + "/"):
                    yield _Editable(folder, str(checkout))

    def _checkout_of(self, path: str) -> str | None:
        """The innermost, since worktrees are often kept inside the main checkout."""
        return next((folder for folder in lineage(path) if folder in self._all), None)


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
