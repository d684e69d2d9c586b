"""Which of the project's files a judge's tools serve, since any other may hold a secret.

Nothing under `.eval-banana/` is served. Nor is a file that git ignores or a `.env*`, unless git
tracks it or the check names it.
"""

import os
import stat
from collections.abc import Mapping

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.ignore_files import Folder, IgnoreFiles, ignores
from eb_daemon.calls.naming import may_name_below
from eb_daemon.calls.repository import excludes_of, tracked_in
from eb_daemon.calls.view import View
from eb_daemon.fs import globs
from eb_daemon.paths import HOME


class Gate(IgnoreFiles):
    def __init__(self, view: View, environment: Mapping[str, str], named: tuple[str, ...]) -> None:
        """`named` is the check's `named_paths`."""
        super().__init__(view)
        self.environment, self._named = environment, named
        self._tracked: dict[str, frozenset[str]] = {}

    def resolve(self, path: str) -> str:
        """As `View.resolve`, but raises `ToolError` for what is withheld."""
        view, links = self.view, list[str]()
        resolved = view.resolve(path, links)
        if any(map(_is_ours, (*links, resolved))):
            raise self.refusal(path, HOME)
        if resolved and (mode := view.mode(view.absolute(resolved))):
            if self.withholds(resolved, stat.S_ISDIR(mode)):
                raise self.refusal(path, resolved)
            if not self._is_named(resolved, stat.S_ISDIR(mode)):
                for link in filter(self.withholds, links):
                    raise self.refusal(path, link)
        return resolved

    def withholds(self, path: str, is_folder: bool = False) -> bool:
        """Of a path that is free of links, and need not exist. Of a folder: all that is in it."""
        if _is_ours(path):
            return True
        if self._is_named(path, is_folder):
            return False
        folder = self.folder(path.rpartition("/")[0])
        is_ignored = folder.is_ignored or self._matches(folder, path, is_folder)
        return is_ignored and not self._is_tracked(folder, path)

    def refusal(self, given: str, withheld: str) -> ToolError:
        if _is_ours(withheld):
            return ToolError(f"{given} is withheld. Nothing under {HOME}/ is ever served.")
        name = self.view.shown(withheld)
        return ToolError(
            f"{given} is withheld, as it may hold secrets. Files that git ignores, and .env files "
            f"that it does not track, are served only if the check's text or `inputs` names them. "
            f"If you cannot decide without it, say that the check has to name `{name}`."
        )

    def keeps(self, folder: Folder, path: str, is_folder: bool) -> bool:
        if path[-len(HOME) :].lower() == HOME and _is_ours(path):
            return False
        if self._matches(folder, path, is_folder):
            return self._is_tracked(folder, path)
        if folder.is_ignored:
            return self._is_named(path, is_folder) or self._is_tracked(folder, path)
        return True

    def _matches(self, folder: Folder, path: str, is_folder: bool) -> bool:
        is_env = path.rpartition("/")[2][:4].lower() == ".env"
        return is_env or super()._matches(folder, path, is_folder)

    def _is_named(self, path: str, is_folder: bool) -> bool:
        if is_folder:
            return may_name_below(self._named, path)
        return globs.matcher("/", self._named)(f"/{path}")

    def _is_tracked(self, folder: Folder, path: str) -> bool:
        if not (top := folder.work_tree):
            return False
        if top not in self._tracked:
            self._tracked[top] = tracked_in(self.view, top, self.environment)
        return self.view.absolute(path)[len(top.rstrip("/")) + 1 :] in self._tracked[top]

    def _above_root(self) -> Folder:
        """The project may be one folder of its repository."""
        way = [self.view.root]
        while not self.view.mode(os.path.join(way[-1], ".git")):
            if way[-1] == "/":
                return Folder()
            way.append(os.path.dirname(way[-1]))
        if len(way) == 1:
            return Folder()
        folder = self._in_work_tree(Folder(), way[-1])
        for outer, inner in zip(way[:0:-1], way[-2::-1], strict=True):
            folder = self._with_gitignore(folder, outer, None)
            # Rules that ignore the whole project, as those of a home folder may, are not its own.
            rules = tuple(each for each in folder.rules if not ignores((each,), inner, True))
            if ignores(folder.rules, inner, True):
                folder = folder._replace(rules=rules)
        return folder

    def _with_repository(
        self, folder: Folder, path: str, entries: Mapping[str, str] | None
    ) -> Folder:
        top = self.view.absolute(path)
        has_git = (
            self.view.mode(os.path.join(top, ".git")) if entries is None else ".git" in entries
        )
        # A clone in an ignored folder is ignored, whatever it tracks. A submodule is tracked.
        if not has_git or (folder.is_ignored and not self._is_tracked(folder, path)):
            return folder
        return self._in_work_tree(folder, top)

    def _in_work_tree(self, outer: Folder, top: str) -> Folder:
        excludes = excludes_of(self.view, top, self.environment)
        folder = Folder(outer.rules, False, top, excludes.ignore_case)
        for file in reversed(excludes.files):
            folder = self._with_rules(folder, top, file)
        return folder


def _is_ours(path: str) -> bool:
    return HOME in path.lower().split("/")
