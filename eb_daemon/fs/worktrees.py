"""The files by which git links a work tree to its repository. Light enough for clients."""

import os

from eb_daemon.fs.read import read_bytes


def git_folder(work_tree: str) -> str:
    """In a linked worktree or a submodule, `.git` is a file that names the real folder."""
    return _follow(f"{work_tree}/.git", work_tree) or os.path.realpath(f"{work_tree}/.git")


def git_folders(work_tree: str) -> tuple[str, str]:
    """The folder with this work tree's `HEAD` and index, and the one with the shared refs."""
    own = git_folder(work_tree)
    return own, _follow(f"{own}/commondir", own) or own


def is_worktree_pointer(git_file: str) -> bool:
    """A linked worktree's `.git` file points into `worktrees/`; a submodule's does not."""
    return (_follow(git_file, os.path.dirname(git_file)) or "").split("/")[-2:-1] == ["worktrees"]


def linked_worktree_around(folder: str) -> tuple[str, str] | None:
    """The tops of the linked worktree that holds `folder`, and of its main checkout."""
    while folder != "/" and not os.path.isdir(f"{folder}/.git"):
        if is_worktree_pointer(f"{folder}/.git"):
            main, name = os.path.split(git_folders(folder)[1])
            return (folder, main) if name == ".git" else None  # A bare repository has none.
        folder = os.path.dirname(folder)
    return None


def _follow(pointer: str, base: str) -> str | None:
    try:
        target = os.fsdecode(read_bytes(pointer, 4096).removeprefix(b"gitdir:").strip())
        return os.path.realpath(os.path.join(base, target))
    except (OSError, ValueError):
        return None
