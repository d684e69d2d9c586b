"""The kinds of input that no single path stands for: the project, variables and a judge's calls."""

import os

from eb_daemon.fs import globs
from eb_daemon.inputs.environment import variable_fingerprint
from eb_daemon.inputs.kinds.base import KindOfInput, Reading, See
from eb_daemon.inputs.kinds.context import Edit, Finder, Index, Since
from eb_daemon.inputs.tree import content_part
from eb_daemon.model.record import Input


class Project(KindOfInput):
    change = "some file in the project differs"
    takes_ignore = True

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        return Reading(index.tree.fingerprint(index.outputs, input_.ignore))

    def portable(self, input_: Input, index: Index) -> str:
        return content_part(index.fingerprint(input_))

    def find_races(self, input_: Input, finder: Finder) -> None:
        index = finder.index
        is_ignored = globs.matcher(index.ignore.root, input_.ignore)
        for path, differs in index.tree.touched_since(finder.moment).items():
            if path in index.outputs or is_ignored(path):
                continue
            if differs:
                finder.note([path])
            elif path not in finder.writes:
                # A temporary file has another name in each run, but the same folder.
                while not os.path.lexists(path):
                    path = os.path.dirname(path)
                finder.rewritten.add(path)

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return edit.is_in_fallback


class Variable(KindOfInput):
    change = "has another value"

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        return Reading(variable_fingerprint(input_.path, index.variables))

    def find_races(self, input_: Input, finder: Finder) -> None:
        """A process keeps its environment."""

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return False

    def is_untouched(self, input_: Input, since: Since) -> bool:
        return True


class Call(KindOfInput):
    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        """The `CallIndex` asks them again together, so that one pass serves all searches."""
        return last

    def find_races(self, input_: Input, finder: Finder) -> None:
        """A call knows what its run saw."""

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return input_.call is not None and edit.reaches(input_.call)
