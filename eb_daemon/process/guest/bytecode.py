"""Keeps an import from running a `.pyc` that is older than its source.

Python trusts a `.pyc` whose source has the recorded size and the recorded time in whole seconds,
so it misses the second of two edits of equal size within a second.
"""

from __future__ import annotations

import os
import sys

from .journal import Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

machinery: Any = sys.modules["_frozen_importlib_external"]

_stat = os.stat
_MARGIN_SECONDS = 2


def distrust_racy_caches(journal: Journal) -> None:
    """A `.pyc` written soon after its source changed counts as missing, and is written anew."""
    get_data = machinery.SourceFileLoader.get_data

    def guarded(loader: Any, path: str) -> Any:
        if isinstance(path, str) and path.endswith(".pyc") and not journal.is_standard(path):
            journal.use("content", loader.path)
            # Installers compile a package the moment they unpack it.
            installed = "-packages" + os.sep in path
            source = _stat(loader.path)
            changed = source.st_mtime if installed else source.st_ctime + _MARGIN_SECONDS
            if _stat(path).st_mtime < changed:
                raise OSError(f"{path} may be out of date")
        return get_data(loader, path)

    machinery.SourceFileLoader.get_data = guarded
