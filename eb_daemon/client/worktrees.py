"""Finds the project of a coding agent that may be working in a linked git worktree."""

import os

from eb_daemon import paths
from eb_daemon.client.connection import NoDaemon, daemon_command, has_daemon
from eb_daemon.fs.worktrees import linked_worktree_around


class NotWatched(NoDaemon):
    """There is no daemon, where the user has reason to believe that there is one."""

    def __init__(self, message: str, root: str) -> None:
        super().__init__(message)
        self.root = root


def locate(start: str) -> str:
    """The project's root. Raises `NotWatched` if only the main checkout has a daemon."""
    start = os.path.realpath(start)
    root = paths.find_root(start)
    if (found := linked_worktree_around(start)) is None:
        return root
    worktree, main = found
    main_root = paths.find_root(main + start.removeprefix(worktree))
    if not _is_within(main_root, main):
        return root  # One project holds both checkouts.
    own_root = worktree + main_root.removeprefix(main)
    # From a worktree inside the main checkout, the search can go up into that.
    if (_is_within(root, worktree) and has_daemon(root)) or not has_daemon(main_root):
        is_marked = _is_within(root, worktree) and os.path.isdir(os.path.join(root, paths.HOME))
        return root if is_marked else own_root
    start_daemon = daemon_command("start", own_root)
    if not os.path.isdir(os.path.join(own_root, paths.HOME)):
        start_daemon = f"run `eb init` there, and then {start_daemon}"
    raise NotWatched(
        f"Nothing was checked: the git worktree {worktree} has no daemon, and the one in "
        f"{main_root} watches other files. To start one: {start_daemon}",
        own_root,
    )


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
