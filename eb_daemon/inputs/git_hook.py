"""What git changes for its hooks, put so that a check's inputs are the same inside one and outside.

`git commit -a` and `git commit PATH` build the commit in a temporary index, which `GIT_INDEX_FILE`
names. That file stands in for the repository's own index.
"""

import os
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from eb_daemon.fs.git import work_trees_around
from eb_daemon.fs.worktrees import git_folder
from eb_daemon.model.trace import Access


class StandIn(NamedTuple):
    own: str
    named: str

    def redirect(self, accesses: list[Access]) -> list[Access]:
        """As if the run had used the repository's own index."""
        return [
            replace(access, path=self.own, inode=None, mode=None)
            if os.path.normpath(access.path) == self.named
            else access
            for access in accesses
        ]


def index_stand_in(root: str, environment: Mapping[str, str]) -> StandIn | None:
    name = environment.get("GIT_INDEX_FILE")
    if not (name and (tops := work_trees_around(root))):
        return None
    index, named = f"{git_folder(tops[0])}/index", os.path.realpath(os.path.join(tops[0], name))
    return StandIn(index, named) if named != index else None


def as_outside_hooks(root: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Without the settings that only tell git what it would find by itself."""
    variables = dict(environment)
    if own_programs := variables.get("GIT_EXEC_PATH"):
        folders = variables.get("PATH", "").split(os.pathsep)
        variables["PATH"] = os.pathsep.join(each for each in folders if each != own_programs)
    if variables.keys() & {"GIT_DIR", "GIT_WORK_TREE"} and work_trees_around(root)[:1] == [root]:
        for name, usual in (("GIT_DIR", git_folder(root)), ("GIT_WORK_TREE", root)):
            if name in variables and os.path.realpath(os.path.join(root, variables[name])) == usual:
                del variables[name]
    return variables
