"""Which recorded calls an edit at a path could give another answer."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress

from eb_daemon.calls import git
from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.instructions import read_instructions
from eb_daemon.calls.list_files import listed_as
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import walk
from eb_daemon.fs.globs import Lister
from eb_daemon.fs.listing import FOLDER
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.model.calls import (
    Call,
    Git,
    Instructions,
    ListFiles,
    ListFolder,
    ReadFile,
    RecordedCall,
    Search,
)


class EditedView(View):
    """The project as it would be with the edit's new paths in it.

    What the edit will say is unknown, so it reaches every search that covers its file.
    """

    def __init__(
        self,
        ignore: Ignore,
        entries: Lister,
        created: Mapping[str, str],
        touches: Callable[[str], bool],
    ) -> None:
        super().__init__(ignore.root, ignore.results)
        self._lister, self._created, self._touches = entries, created, touches
        self._reached = False
        self._known: dict[object, bool] = {}

    def reaches(self, recorded: RecordedCall) -> bool:
        call, named = recorded.call, recorded.named
        key = (call.tool, call.path, call.glob) if isinstance(call, Search) else call, named
        if key not in self._known:
            self._reached = False
            with suppress(ToolError):
                self._look(call, Gate(self, os.environ, named))
            self._known[key] = self._reached
        return self._known[key]

    def mode(self, path: str) -> int:
        if path in self._created:
            self._reached = True
            return stat.S_IFDIR if self._created[path] == FOLDER else stat.S_IFREG
        return super().mode(path)

    def entries(self, folder: str) -> Mapping[str, str]:
        return self._lister(folder)

    def depend_on(self, path: str) -> None:
        self._reached |= self._touches(path)

    def _look(self, call: Call, gate: Gate) -> None:
        match call:
            case ReadFile():
                self.depend_on(self.absolute(gate.resolve(call.path)))
            case Search() | ListFiles() | ListFolder():
                scope = walk(gate, call.path, call.glob)
                files = scope.files
                if not isinstance(call, Search):
                    old = (p for p in files | scope.links if self.absolute(p) not in self._created)
                    names = {listed_as(call, scope, path) for path in old}
                    files = frozenset(p for p in files if listed_as(call, scope, p) not in names)
                for path in files | scope.folders:
                    self.depend_on(self.absolute(path))
            case Git() if git.reads_work_tree(call):
                for path in git.work_tree_files(self, os.environ):
                    self.depend_on(path)
            case Git():
                git.depend_on_repository(self, os.environ)
            case Instructions():
                read_instructions(self, call)
