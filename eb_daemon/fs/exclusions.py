"""Paths that are left out: folders that no walk enters, and noise that is never an input."""

import os
import re
from functools import lru_cache

from eb_daemon.fs.read import is_sqlite
from eb_daemon.paths import HOME

SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".jj", ".venv", "venv", ".tox", ".nox", "node_modules", HOME}
)
"""Not the project's own files, so neither `**` nor the fallback enters them."""

OF_COVERAGE_PY = ("**/.coverage", "**/.coverage.*", "**/htmlcov")
"""Its data and its report, which pytest-cov reads back as it writes them."""

NOISE_NAMES = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".dmypy.json"),
        *(".hypothesis", ".import_linter_cache", ".eslintcache", ".pytype", ".pyre"),
    }
)
_NOISE = re.compile(
    r"^/(?:proc|sys|dev(?!/shm/))(?:/|$)"
    rf"|/(?:{'|'.join(map(re.escape, sorted(NOISE_NAMES)))}|pytest-cache-files-[^/]*)(?:/|$)"
    r"|/pytest-of-[^/]+(?:/[^/]+(?:/\.lock)?|/garbage-.*)?$"
    r"|/node_modules/\.(?:cache|tmp|vite|vite-temp|vitest)(?:/|$)"
    r"|\.config\.[cm]?[jt]s\.timestamp-\d+[-\w]*\.mjs$"  # Vite's bundle of its config.
    r"|\.tsbuildinfo$"
    r"|/go-build/(?:[0-9a-f]{2}(?:/[0-9a-f]{64}-[ad].*)?|trim\.txt|testexpire\.txt)$"
    r"|/go/telemetry/(?:local|upload)(?:/|$)"
    r"|/_logs/[\dT_-]+Z-debug(?:-\d+)?\.log$"  # Any npm may prune one that a run came across.
    r"|/black/\d\d\.\d[^/]*/(?:cache\.[^/]*\.pickle|tmp\w{8})$"
    r"|/\.eval-banana/state(?:/|$)"
    r"|/\.git/.*\.lock$"
    r"|\.(?:db|sqlite3?)-shm$"
)
_NOISE_STARTS = (".", "_", "pytest-", "state")
_NOISE_ENDS = (".lock", "-shm", ".mjs", ".tsbuildinfo", ".log")
_EDITOR_FILE = re.compile(
    r"\.#.*|#.*#|.*~|\..*\.sw[a-p]|\._.*|4913|.*___jb_(?:tmp|old|bak)___|\.DS_Store", re.DOTALL
)


def is_noise(path: str) -> bool:
    """Whether merely running a check changes `path`."""
    return _is_named_as_noise(path) or (path.endswith("-shm") and is_sqlite(path[: -len("-shm")]))


def is_noisy_entry(entry: os.DirEntry[str]) -> bool:
    """For an entry of a folder that is no noise. Its name spares most of them `_NOISE`."""
    name = entry.name
    suspect = name.startswith(_NOISE_STARTS) or name.endswith(_NOISE_ENDS)
    return suspect and is_noise(entry.path)


@lru_cache(maxsize=8192)  # A script's libraries are asked about after each of its runs.
def _is_named_as_noise(path: str) -> bool:
    return _NOISE.search(path) is not None


def is_editor_file(name: str) -> bool:
    """A lock, swap or backup file that an editor keeps beside the real one."""
    return _EDITOR_FILE.fullmatch(name) is not None
