"""The kind of input that says which files git tracks although the fallback would leave them out."""

import os

from eb_daemon.fs import git
from eb_daemon.fs.read import digest
from eb_daemon.fs.worktrees import git_folder
from eb_daemon.inputs.ignore import UNLESS_TRACKED
from eb_daemon.inputs.kinds.base import KindOfInput, Reading, See
from eb_daemon.inputs.kinds.context import Edit, Finder, Index, Since
from eb_daemon.model.record import Input


class Tracked(KindOfInput):
    """Of the folder in `path`. A commit leaves it as it is, and so does most any `git add`."""

    change = "has other files in git"

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        folder = input_.path
        signature = see(f"{git_folder(git.top_of(folder))}/index").signature
        if signature == last.memo:  # Git replaces its index whole.
            return last
        names = git.tracked_matching(folder, UNLESS_TRACKED)
        paths = dict.fromkeys((f"{folder}/{name}" for name in names), "")
        return Reading(digest(os.fsencode("\0".join(names))), paths, signature)

    def find_races(self, input_: Input, finder: Finder) -> None:
        """Each of the files is an input too."""

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return False

    def is_untouched(self, input_: Input, since: Since) -> bool:
        return True
