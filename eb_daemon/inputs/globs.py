"""Which files a glob matches, and which folders that answer depends on.

`*`, `?` and `[a-z]` match within a name, `{a,b}` gives alternatives, and `**` crosses folders.
A pattern that names a folder stands for every file below it.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase

from eb_daemon.inputs.folders import FILE, FOLDER, LINK, list_folder
from eb_daemon.inputs.noise import is_editor_file
from eb_daemon.model.patterns import alternatives

_MAGIC = re.compile(r"[*?\[]")
_NOT_CROSSED = frozenset({".git", ".hg", ".svn", ".venv", "venv", "node_modules", ".eval-banana"})

Lister = Callable[[str], Mapping[str, str]]


def expand(root: str, pattern: str, lister: Lister = list_folder) -> list[str]:
    """The absolute paths of the matching files, sorted. Folders are seen only through `lister`."""
    found: set[str] = set()
    for alternative in alternatives(pattern):
        parts = [part for part in alternative.split("/") if part not in ("", ".")]
        found.update(_walk("/" if alternative.startswith("/") else root, parts, lister))
    return sorted(found)


def _walk(folder: str, parts: list[str], lister: Lister) -> Iterator[str]:
    part, *rest = parts or ["**"]
    if part == "..":
        yield from _walk(os.path.dirname(folder), rest, lister)
        return
    if rest and not _MAGIC.search(part):
        # No listing, or the answer would depend on every folder up to the root.
        yield from _walk(os.path.join(folder, part), rest, lister)
        return
    entries = lister(folder)
    if part == "**":
        if rest:
            yield from _walk(folder, rest, lister)
        for name, kind in entries.items():
            path = os.path.join(folder, name)
            if kind == FOLDER and name not in _NOT_CROSSED:
                yield from _walk(path, parts, lister)
            elif not rest and not is_editor_file(name) and _is_file(path, kind):
                yield path
        return

    # A name such as `[id].json` matches itself.
    names = [part] if part in entries else []
    literal = bool(names)
    if _MAGIC.search(part):
        names += (name for name in entries if fnmatchcase(name, part) and not is_editor_file(name))
    for name in names:
        path, kind = os.path.join(folder, name), entries[name]
        if not rest and _is_file(path, kind):
            yield path
        elif kind in (FOLDER, LINK) and (rest or (literal and name == part)):
            yield from _walk(path, rest, lister)


def _is_file(path: str, kind: str) -> bool:
    # A dangling link counts: whoever reads it can say so, and its target may yet appear.
    return kind == FILE or (kind == LINK and not os.path.isdir(path))
