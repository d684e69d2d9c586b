"""Which files `search` and `list_files` cover."""

import stat
from typing import NamedTuple

from eb_daemon.calls.ignore_files import IgnoreFiles
from eb_daemon.calls.patterns import glob_filter
from eb_daemon.calls.view import missing
from eb_daemon.fs.exclusions import SKIPPED_FOLDERS, is_editor_file
from eb_daemon.fs.listing import FILE, FOLDER, LINK


class Scope(NamedTuple):
    """Paths are from the root, and free of links."""

    top: str
    files: frozenset[str]
    links: frozenset[str] = frozenset()
    """Listed but not followed, as by ripgrep and git."""
    folders: frozenset[str] = frozenset()
    """Those that were entered. There are none when `top` is a file."""


def walk(rules: IgnoreFiles, path: str, glob: str) -> Scope:
    view, keep = rules.view, glob_filter(glob)
    top = rules.resolve(path)
    mode = view.mode(view.absolute(top))
    if not mode:
        raise missing(path)
    if not stat.S_ISDIR(mode):
        return Scope(top, frozenset([top]))
    found: dict[str, set[str]] = {FILE: set(), LINK: set(), FOLDER: set()}
    top_length = len(view.shown(top)) + 1 if top else 0
    todo = [top]
    while todo:
        path = todo.pop()
        entries = view.entries(view.absolute(path))
        if "pyvenv.cfg" in entries and path != top:
            continue
        found[FOLDER].add(path)
        folder = rules.folder(path, entries)
        for name, kind in entries.items():
            inner = f"{path}/{name}" if path else name
            if kind == FOLDER:
                skipped = name in SKIPPED_FOLDERS or view.absolute(inner) == view.results
                if not skipped and rules.keeps(folder, inner, True):
                    todo.append(inner)
            elif kind in found and name != ".git" and not is_editor_file(name):
                shown = view.shown(inner)
                if keep(shown, shown[top_length:]) and rules.keeps(folder, inner, False):
                    found[kind].add(inner)
    return Scope(top, frozenset(found[FILE]), frozenset(found[LINK]), frozenset(found[FOLDER]))
