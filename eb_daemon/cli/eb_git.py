"""Which commit, and which changes on top of it, a run judged: for the result document."""

import hashlib
import subprocess

DIRTY_TREE_ALGORITHM = "eb-git-status-v2-sha256"
"""eval-banana's name for this digest, which therefore has to come out as eval-banana's does."""


def head_commit(folder: str) -> str | None:
    return (_git(folder, "rev-parse", "HEAD") or "").strip() or None


def dirty_tree_digest(folder: str) -> str | None:
    """Covers the status and the unstaged and staged changes. None outside a git work tree."""
    status = _git(folder, "status", "--porcelain")
    if status is None:
        return None
    parts = (status, _git(folder, "diff") or "", _git(folder, "diff", "--cached") or "")
    return "sha256:" + hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _git(folder: str, *arguments: str) -> str | None:
    # Not through the launcher, whose bounded capture would cut a long diff out of the digest.
    try:
        return subprocess.check_output(
            ("git", *arguments),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, subprocess.CalledProcessError):
        return None
