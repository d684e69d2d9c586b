"""Which inputs an edit at a path would change, without making the edit."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from eb_daemon.fs import globs
from eb_daemon.fs.listing import FILE, FOLDER, list_folder
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.record import Input

if TYPE_CHECKING:
    from eb_daemon.inputs.affected_calls import EditedView


class Edit:
    """A write to a file, which creates it if need be, or to anything below a folder."""

    def __init__(self, path: str, ignore: Ignore, outputs: frozenset[str]) -> None:
        self.path = os.path.realpath(path)
        self.ignore = ignore
        self.is_in_fallback = self.path == ignore.root or not (
            ignore.covers(self.path) or self.path in outputs
        )
        self.created: dict[str, str] = {}
        missing, kind = self.path, FILE
        while not os.path.lexists(missing):
            self.created[missing] = kind
            missing, kind = os.path.dirname(missing), FOLDER

    def touches(self, path: str) -> bool:
        return (path + "/").startswith(self.path.rstrip("/") + "/")

    def changes_any(self, inputs: Iterable[Input]) -> bool:
        return any(
            not globs.matcher(self.ignore.root, input_.ignore)(self.path)
            and KINDS[input_.kind].is_reached_by(input_, self)
            for input_ in inputs
        )

    def reaches(self, call: RecordedCall) -> bool:
        return self._view.reaches(call)

    @cached_property
    def _view(self) -> "EditedView":
        from eb_daemon.inputs.affected_calls import EditedView

        return EditedView(self.ignore, self.entries_afterwards, self.created, self.touches)

    def entries_afterwards(self, folder: str) -> Mapping[str, str]:
        new = ((os.path.split(path), kind) for path, kind in self.created.items())
        return list_folder(folder) | {name: kind for (at, name), kind in new if at == folder}
