"""Which inputs an edit at a path would change, without making the edit."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from eb_daemon.fs import globs
from eb_daemon.fs.listing import FILE, FOLDER, list_folder
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.model.record import Input

if TYPE_CHECKING:
    from eb_daemon.inputs.affected_calls import EditedView


class Edit:
    """A write to a file, which creates it if need be, or to anything below a folder."""

    def __init__(self, path: str, ignore: Ignore, outputs: frozenset[str]) -> None:
        self.path = os.path.realpath(path)
        self._ignore, self._root = ignore, ignore.root
        self._in_fallback = self.path == ignore.root or not (
            ignore.covers(self.path) or self.path in outputs
        )
        self._created: dict[str, str] = {}
        missing, kind = self.path, FILE
        while not os.path.lexists(missing):
            self._created[missing] = kind
            missing, kind = os.path.dirname(missing), FOLDER
        self._grown = set(map(os.path.dirname, self._created))
        self._modules = {path.removesuffix(".py") for path in self._created}

    def touches(self, path: str) -> bool:
        return (path + "/").startswith(self.path.rstrip("/") + "/")

    def changes_any(self, inputs: Iterable[Input]) -> bool:
        return any(map(self._changes, inputs))

    def _changes(self, input_: Input) -> bool:
        kind, path, ignore, recorded = input_
        if globs.matcher(self._root, ignore)(self.path):
            return False
        match kind:
            case "content" | "stat":
                return self.touches(path) or path in self._created
            case "presence":
                return path in self._created
            case "listing":
                return self.touches(path) or path in self._grown
            case "module":
                return path in self._modules
            case "glob":
                return bool(self._created) and self.path in globs.expand(
                    self._root, path, self._entries_afterwards
                )
            case "project":
                return self._in_fallback
            case "call":
                return recorded is not None and self._edited_view.reaches(recorded)
            case "environment":
                return False

    @cached_property
    def _edited_view(self) -> "EditedView":
        from eb_daemon.inputs.affected_calls import EditedView

        return EditedView(self._ignore, self._entries_afterwards, self._created, self.touches)

    def _entries_afterwards(self, folder: str) -> Mapping[str, str]:
        new = ((os.path.split(path), kind) for path, kind in self._created.items())
        return list_folder(folder) | {name: kind for (at, name), kind in new if at == folder}
