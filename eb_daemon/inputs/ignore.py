"""Which of the project's files an inexact check is not made to depend on."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from eb_daemon.fs.exclusions import SKIPPED_FOLDERS, is_editor_file, is_noise
from eb_daemon.fs.git import is_coverage_folder
from eb_daemon.fs.worktrees import is_worktree_pointer
from eb_daemon.model.project import Project
from eb_daemon.paths import HOME
from eb_daemon.text import encodable

if TYPE_CHECKING:
    from eb_daemon.calls.patterns import IgnoreRules

_NAMES = SKIPPED_FOLDERS | {".coverage", "htmlcov", ".idea"}
UNLESS_TRACKED = (*sorted(_NAMES - {HOME}), "coverage", ".coverage.*", "*.log")
"""A file that git tracks is the project's own, whatever it is named: a test's fixture, say."""


@dataclass(frozen=True)
class Ignore:
    root: str
    results: str
    """The folder of our reports."""
    patterns: tuple[str, ...]
    bytecode: str = ""
    """The folder that takes the place of `__pycache__`, if there is one."""

    @classmethod
    def of(cls, project: Project) -> "Ignore":
        results = os.path.realpath(project.output_dir)
        if project.root.is_relative_to(results):
            results = os.path.join(results, "live")  # Or the whole project would be left out.
        prefix = os.environ.get("PYTHONPYCACHEPREFIX")
        bytecode = os.path.realpath(project.root / prefix) if prefix else ""
        return cls(str(project.root), results, project.config.daemon.ignore, bytecode)

    def entry(self, path: str, name: str, is_folder: bool) -> bool:
        """Whether an entry of a folder that is not ignored is."""
        if path in (self.results, self.bytecode):
            return True
        relative = path[len(self.root) + 1 :]
        if self.patterns and (chosen := self._choice(relative, is_folder)) is not None:
            return chosen
        if name in _NAMES:
            return True
        if is_folder:
            return (
                os.path.exists(f"{path}/pyvenv.cfg")
                or is_worktree_pointer(f"{path}/.git")
                or is_coverage_folder(path)
            )
        return name.endswith(".log") or name.startswith(".coverage.") or is_editor_file(name)

    def covers(self, path: str) -> bool:
        """Whether `path` is no part of the fallback, as is anything outside the project."""
        if not path.startswith(self.root + "/") or is_noise(path):
            return True
        *folders, name = path[len(self.root) + 1 :].split("/")
        so_far = self.root
        for folder in folders:
            so_far = f"{so_far}/{folder}"
            if self.entry(so_far, folder, True):
                return True
        return self.entry(path, name, os.path.isdir(path))

    def covers_by_default(self, path: str) -> bool:
        """As `covers`, but not for what the user's patterns leave out."""
        is_chosen = self.patterns and self._choice(path[len(self.root) + 1 :], False)
        return not is_chosen and self.covers(path)

    def _choice(self, relative: str, is_folder: bool) -> bool | None:
        """What the patterns say of it, or else of the nearest folder: `!logs/` keeps all in it."""
        relative = encodable(relative)
        while relative and (chosen := self._rules.ignores(relative, is_folder)) is None:
            relative, is_folder = relative.rpartition("/")[0], True
        return chosen if relative else None

    @cached_property
    def _rules(self) -> "IgnoreRules":
        from eb_daemon.calls.patterns import IgnoreRules

        return IgnoreRules("\n".join(self.patterns), ignore_case=False)
