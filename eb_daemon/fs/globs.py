"""Which files a glob matches, and which folders that answer depends on.

`*`, `?` and `[a-z]` match within a name, `{a,b}` gives alternatives, and `**` crosses folders.
A pattern that names a folder stands for every file below it.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache, reduce

from eb_daemon.fs.exclusions import SKIPPED_FOLDERS, is_editor_file
from eb_daemon.fs.listing import FILE, FOLDER, LINK, list_folder
from eb_daemon.model.patterns import alternatives
from eb_daemon.paths import folded

_MAGIC = re.compile(r"[*?\[]")

Lister = Callable[[str], Mapping[str, str]]
_Place = tuple[str, list[str]]
"""A folder, and what is left of the pattern there."""
_Patterns = frozenset[tuple[str, ...]]
"""Each as its names."""


def expand(root: str, pattern: str, lister: Lister = list_folder) -> list[str]:
    """The absolute paths of the matching files, sorted. Folders are seen only through `lister`."""
    return _walk(root, pattern, lister)[0]


class Expansion:
    """The result of `expand`, which can tell whether it still holds at the cost of what changed."""

    def __init__(self, root: str, pattern: str, lister: Lister) -> None:
        self._listings: dict[str, Mapping[str, str]] = {}
        self._links: dict[str, bool] = {}
        """Whether each led to a folder, which no listing shows."""

        def listed(folder: str) -> Mapping[str, str]:
            if folder not in self._listings:
                self._listings[folder] = lister(folder)
                self._note_links(folder, self._listings[folder])
            return self._listings[folder]

        self.matches, visited = _walk(root, pattern, listed)
        self._parts: dict[str, list[list[str]]] = defaultdict(list)
        for folder, *parts in visited:
            self._parts[folder].append(parts)

    def holds(self, lister: Lister) -> bool:
        """`lister` should give the same object for a folder that has not changed."""
        for folder, old in self._listings.items():
            if (new := lister(folder)) is not old:
                differing = old.items() ^ new.items()
                if any(self._counts(folder, name, kind) for name, kind in differing):
                    return False
                self._listings[folder] = new
                self._note_links(folder, dict(differing & new.items()))
        return all(os.path.isdir(link) == was_folder for link, was_folder in self._links.items())

    def _note_links(self, folder: str, entries: Mapping[str, str]) -> None:
        links = (os.path.join(folder, name) for name, kind in entries.items() if kind == LINK)
        self._links |= {link: os.path.isdir(link) for link in links}

    def _counts(self, folder: str, name: str, kind: str) -> bool:
        """Whether the entry makes a difference to the walk, be it on disk or not."""
        return any(
            (parts and folded(parts[0]) == folded(name))
            or [*_step(folder, parts, lambda _: {name: kind})]
            != [*_step(folder, parts, lambda _: {})]
            for parts in self._parts[folder]
        )


def _walk(root: str, pattern: str, lister: Lister) -> tuple[list[str], set[tuple[str, ...]]]:
    """The matches, and each folder with what was left of the pattern there."""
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
    return sorted(found), visited


def has_wildcards(text: str) -> bool:
    return _MAGIC.search(text) is not None or len(alternatives(text)) > 1


def escape(path: str) -> str:
    """A pattern that matches `path`. A brace cannot be escaped, so any character stands for it."""
    return glob.escape(path).replace("{", "?")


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
            if kind == FOLDER and name not in SKIPPED_FOLDERS:
                yield path, parts
            elif not rest and not is_editor_file(name) and _is_file(path, kind):
                yield path
        return

    # A name such as `[id].json` matches itself.
    names = [part] if part in entries else _other_spellings(folder, part, entries)
    literal = bool(names)
    if _MAGIC.search(part):
        names += (name for name in entries if fnmatchcase(name, part) and not is_editor_file(name))
    for name in names:
        path, kind = os.path.join(folder, name), entries[name]
        if not rest and _is_file(path, kind):
            yield path
        elif kind in (FOLDER, LINK) and (rest or (literal and name == part)):
            yield path, rest


def _other_spellings(folder: str, name: str, entries: Mapping[str, str]) -> list[str]:
    """The entry that `name` opens on a disk that ignores case or Unicode form, as macOS's does."""
    if not os.path.lexists(os.path.join(folder, name)):
        return []
    return [entry for entry in entries if folded(entry) == folded(name)]


@lru_cache(maxsize=256)
def matcher(root: str, patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether any of the patterns covers an absolute path, be it on disk or not."""
    if not patterns:
        return lambda path: False
    start = set()
    for text in (text for pattern in patterns for text in alternatives(pattern)):
        parts = tuple(filter(None, os.path.normpath(os.path.join(root, text)).split("/")))
        start.add(parts if _MAGIC.search(os.path.basename(text)) else (*parts, "**"))

    at_the_top = _skipping_stars(start)

    @lru_cache(maxsize=1024)
    def left_in(folder: str) -> _Patterns:
        return reduce(_consume, filter(None, folder.split("/")), at_the_top)

    def covers(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return () in _consume(left_in(folder), name)

    return covers


@lru_cache(maxsize=4096)  # Tools look for the same few names in every folder.
def _consume(patterns: _Patterns, name: str) -> _Patterns:
    """What is left of each pattern that `name` fits."""
    return _skipping_stars(
        {
            parts if parts[0] == "**" else parts[1:]
            for parts in patterns
            if parts and (parts[0] == name or fnmatchcase(name, parts[0]))
        }
    )


def _skipping_stars(patterns: set[tuple[str, ...]]) -> _Patterns:
    """`**` may also stand for no name at all."""
    found = set(patterns)
    for parts in patterns:
        while parts[:1] == ("**",):
            found.add(parts := parts[1:])
    return frozenset(found)


def _is_file(path: str, kind: str) -> bool:
    # A dangling link counts: whoever reads it can say so, and its target may yet appear.
    return kind == FILE or (kind == LINK and not os.path.isdir(path))
