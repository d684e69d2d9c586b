"""Turns what untraced commands name into inputs. A folder or a pattern stands for its files."""

import stat
from collections.abc import Callable, Iterator, Mapping
from typing import get_args

from msgspec.structs import replace

from eb_daemon.fs import globs
from eb_daemon.fs.listing import list_folder
from eb_daemon.fs.symlinks import real_path
from eb_daemon.inputs.baseline import InputBaseline
from eb_daemon.inputs.index import InputIndex
from eb_daemon.model.record import Input
from eb_daemon.model.trace import Access, NamedKind, Trace

NAMED_KINDS = get_args(NamedKind)
MOST_ENTRIES = 10_000
"""In one folder with all below it. Each file is hashed once, and compared before each answer."""


class _TooMany(Exception):
    pass


class NamedInputs:
    def __init__(self, index: InputIndex, baseline: InputBaseline, trace: Trace) -> None:
        self.globs: set[Input] = set()
        self.too_large: set[str] = set()
        """Folders and patterns that nothing stands in for."""
        self._index, self._baseline = index, baseline
        self._named = [access for access in trace.accesses if access.kind in NAMED_KINDS]
        self.outputs = trace.named_outputs

    @property
    def has_any(self) -> bool:
        return bool(self._named)

    def accesses(self, counts: Callable[[str], bool]) -> Iterator[Access]:
        """Of single paths. It also fills `globs` and `too_large`."""
        for access in self._named:
            if not counts(path := real_path(access.path)):
                continue
            if access.kind == "matched":
                self._add_glob(path, path)
            elif not stat.S_ISDIR(access.mode or 0):
                # Most words are no paths, and the fallback would notice if they became ones.
                if access.found or not self._is_in_fallback(path):
                    yield replace(access, kind="content")
            else:
                yield replace(access, kind="presence")
                if path != self._index.ignore.root or self._searches_the_project(access):
                    self._add_glob(f"{globs.escape(path).rstrip('/')}/**", path)

    def matches(self) -> list[str]:
        """The files behind `globs` that the fallback lacks. The index must track `globs`."""
        paths = (path for input_ in self.globs for path in self._index.names(input_))
        has_fallback = self._baseline.declared.fallback
        # Asking for the tree builds it, which an exact run must not pay for.
        return [path for path in paths if not (has_fallback and self._index.tree.holds(path))]

    def is_told_to_write(self, path: str) -> bool:
        """For the fallback's files that is not enough, since a person may be saving them too."""
        is_outside = path in self.outputs and not self._is_in_fallback(path)
        return is_outside and not self._index.tracked_by_git([path])

    def _is_in_fallback(self, path: str) -> bool:
        return self._baseline.declared.fallback and not self._index.ignore.covers(path)

    def _searches_the_project(self, access: Access) -> bool:
        """Other tools pick their sources there, as the fallback does, or `inputs` in its place."""
        return access.kind == "searched" and self._baseline.declared.fallback

    def can_follow(self, glob: Input, named: str) -> bool:
        """If not, `named` is noted in `too_large`."""
        is_small = self._is_small(glob)
        if not is_small and self._baseline.declared.fallback:  # Or `inputs` says which files count.
            self.too_large.add(named)
        return is_small

    def _add_glob(self, pattern: str, named: str) -> None:
        input_ = Input("glob", pattern, self._baseline.declared.ignore)
        if self.can_follow(input_, named):
            self.globs.add(input_)

    def _is_small(self, input_: Input) -> bool:
        if input_ in self._baseline.fingerprints:
            return len(self._index.names(input_)) <= MOST_ENTRIES
        room = MOST_ENTRIES

        def entries(folder: str) -> Mapping[str, str]:
            nonlocal room
            found = list_folder(folder)
            if (room := room - len(found)) < 0:
                raise _TooMany
            return found

        try:
            globs.expand(self._index.ignore.root, input_.path, entries)
        except _TooMany:
            return False
        return True
