"""Keeps an import from running a `.pyc` that is older than its source.

Python trusts a `.pyc` whose source has the recorded size and the recorded time in whole seconds,
so it misses the second of two edits of equal size within a second. So does pytest.
"""

from __future__ import annotations

import sys

from .journal import Journal, folder_of, is_installed, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import stat_result
    from typing import Any

machinery: Any = sys.modules["_frozen_importlib_external"]

_MARGIN_SECONDS = 2


class Outdated(OSError):
    """Whoever wanted the `.pyc` takes it to be missing, and writes it anew."""


def bytecode_prefix(journal: Journal) -> str:
    """Where this Python keeps compiled modules, if not in `__pycache__`."""
    return (journal.absolute(sys.pycache_prefix) or "").rstrip("/") if sys.pycache_prefix else ""


def is_upkeep(journal: Journal, path: str, *, is_folder: bool = False) -> bool:
    """Whether Python writes this only to keep a compiled module."""
    prefix = bytecode_prefix(journal)
    if prefix and (path + "/").startswith(prefix + "/"):
        return is_folder or ".pyc" in path.rpartition("/")[2]
    return path.endswith("/__pycache__") if is_folder else "/__pycache__/" in path


def source_of(journal: Journal, compiled: str) -> str | None:
    folder, _, name = compiled.rpartition("/")
    if not (name.endswith(".pyc") and is_upkeep(journal, compiled)):
        return None
    if folder.endswith("/__pycache__"):
        return f"{folder_of(folder)}/{name.partition('.')[0]}.py"
    prefix = bytecode_prefix(journal)
    is_mirrored = prefix and folder.startswith(prefix) and name.count(".") > 1
    return f"{folder[len(prefix) :]}/{name.partition('.')[0]}.py" if is_mirrored else None


def require_fresh(journal: Journal, compiled: str, source: str) -> None:
    """Raises `Outdated` for a `.pyc` that was written soon after its source changed, or before."""
    journal.read("open", source)
    of_source, of_compiled = journal.stat(source), journal.stat(compiled)
    if of_source and of_compiled:
        # Installers compile a package the moment they unpack it.
        installed = is_installed(source)
        changed = of_source.st_mtime if installed else of_source.st_ctime + _MARGIN_SECONDS
        if of_compiled.st_mtime < changed or (
            of_compiled.st_ctime_ns <= of_source.st_ctime_ns
            and _was_edited_in_place(journal, source, of_source)
        ):
            raise Outdated(f"{compiled} may be out of date")


def _was_edited_in_place(journal: Journal, source: str, of_source: stat_result) -> bool:
    """Copying or unpacking an environment stamps each folder last, and linking one adds links."""
    of_folder = journal.stat(folder_of(source)) if of_source.st_nlink == 1 else None
    return of_folder is not None and of_folder.st_ctime_ns < of_source.st_ctime_ns


def distrust_racy_caches(journal: Journal) -> None:
    get_data = machinery.SourceFileLoader.get_data

    def guarded(loader: Any, path: str) -> Any:
        if isinstance(path, str) and path.endswith(".pyc") and not is_standard(loader.path):
            require_fresh(journal, path, journal.absolute(loader.path) or "")
        return get_data(loader, path)

    machinery.SourceFileLoader.get_data = guarded
