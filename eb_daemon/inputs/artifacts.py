"""Files that only programs write: tools' reports, and what lies in a folder of build output.

Timing alone cannot tell an untraced run's write from a save that comes during each of its runs.
"""

import os
import re
from collections.abc import Collection

from eb_daemon.fs import git

_REPORT = re.compile(
    r"(?:.*junit.*|TEST-.*|(?:test[-_]?)?(?:report|results))\.xml|lcov\.info|\.coverage"
    r"|(?:cover|coverage|cobertura|clover)(?:[-.].*)?\.(?:xml|json|out)"
    r"|.*\.(?:lcov|trx|sarif|profraw|gcda)"
)
_BUILD_FOLDER = re.compile(
    r"_?build|dist|out|target|bin|obj|coverage|htmlcov|test-results|playwright-report|.*\.egg-info"
    r"|\.(?:build|cache|gradle|next|nuxt|nyc_output|output|parcel-cache|svelte-kit|turbo|vite)"
)


def is_report(path: str) -> bool:
    return _REPORT.fullmatch(os.path.basename(path)) is not None


def artifacts_among(paths: Collection[str], root: str) -> frozenset[str]:
    """Blocks. A folder's usual name is not enough: git must ignore it too."""
    around = {path: _folders_around(path, root) for path in paths}
    folders = set[str]().union(*around.values())
    made = {folder for folder in folders if os.path.exists(f"{folder}/CACHEDIR.TAG")}
    named = [each for each in folders - made if _BUILD_FOLDER.fullmatch(os.path.basename(each))]
    made |= git.ignored_among(named, root)
    return frozenset(path for path in paths if is_report(path) or not made.isdisjoint(around[path]))


def _folders_around(path: str, root: str) -> list[str]:
    """From `path` itself, which may be one, up to below the root."""
    folders = []
    while path.startswith(root + "/"):
        folders.append(path)
        path = os.path.dirname(path)
    return folders
