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
_Place = tuple[str, list[str]]
"""A folder, and what is left of the pattern there."""


def expand(root: str, pattern: str, lister: Lister = list_folder) -> list[str]:
    """The absolute paths of the matching files, sorted. Folders are seen only through `lister`."""
    found: set[str] = set()
    todo: list[_Place] = [
        ("/" if text.startswith("/") else root, [p for p in text.split("/") if p not in ("", ".")])
        for text in alternatives(pattern)
    ]
    visited = set()
    while todo:
        folder, parts = todo.pop()
        if (folder, *parts) not in visited:  # Each further `**` would multiply the visits.
            visited.add((folder, *parts))
            for result in _step(folder, parts, lister):
                if isinstance(result, str):
                    found.add(result)
                else:
                    todo.append(result)
    return sorted(found)


def _step(folder: str, parts: list[str], lister: Lister) -> Iterator[str | _Place]:
    """The files that match in `folder`, and the places to go on from."""
    part, *rest = parts or ["**"]
    if part == "..":
        yield os.path.dirname(folder), rest
        return
    if rest and not _MAGIC.search(part):
        # No listing, or the answer would depend on every folder up to the root.
        yield os.path.join(folder, part), rest
        return
    entries = lister(folder)
    if part == "**":
        if rest:
            yield folder, rest
        for name, kind in entries.items():
            path = os.path.join(folder, name)
            if kind == FOLDER and name not in _NOT_CROSSED:
                yield path, parts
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
            yield path, rest


def _is_file(path: str, kind: str) -> bool:
    # A dangling link counts: whoever reads it can say so, and its target may yet appear.
    return kind == FILE or (kind == LINK and not os.path.isdir(path))
