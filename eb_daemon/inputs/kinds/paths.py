"""The kinds of input that are made from one path: its presence, its times or its content."""

import os
import stat

from eb_daemon.fs import git
from eb_daemon.fs.read import digest
from eb_daemon.inputs.content import index_fingerprint
from eb_daemon.inputs.kinds.base import KindOfInput, Reading, See
from eb_daemon.inputs.kinds.context import Edit, Finder, Index, Since
from eb_daemon.inputs.path_state import PathState
from eb_daemon.model.record import Input


class Presence(KindOfInput):
    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        return Reading(see(input_.path).presence())

    def portable(self, input_: Input, index: Index) -> str:
        (state,) = index.path_states(input_)
        if state.info is None:
            return "absent"
        if stat.S_ISLNK(state.mode):
            return state.presence()
        types = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}
        return types.get(stat.S_IFMT(state.mode), "special")

    def find_races(self, input_: Input, finder: Finder) -> None:
        (state,) = finder.index.path_states(input_)
        if finder.saw_otherwise(input_, state):
            finder.note_path(input_)
        elif state.changed_at > finder.moment or finder.differs(input_):
            self._was_touched(input_, state, finder)

    def _was_touched(self, input_: Input, state: PathState, finder: Finder) -> None:
        access = finder.access(input_)
        # Only where nothing says what the run found there.
        is_unseen = (access is None or access.found is None) and not finder.knew(input_)
        may_be_new = is_unseen and not stat.S_ISDIR(state.mode)
        if finder.differs(input_) or stat.S_ISLNK(state.mode) or may_be_new:
            finder.note_path(input_)

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return input_.path in edit.created

    def is_untouched(self, input_: Input, since: Since) -> bool:
        path = input_.path
        is_file = os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path))
        return since.is_same_entry(path) and (not is_file or since.has_old_times(path))


class Content(Presence):
    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        if index.stand_in and input_.path == index.stand_in.own:
            named = see(index.stand_in.named).path
            return Reading(index_fingerprint(named, cached_times=isinstance(self, Stat)))
        return Reading(self._fingerprint(see(input_.path)))

    def _fingerprint(self, state: PathState) -> str:
        return state.content()

    def portable(self, input_: Input, index: Index) -> str:
        (state,) = index.path_states(input_)
        is_file = stat.S_ISREG(state.mode)
        return portable_content(state.content()) if is_file else super().portable(input_, index)

    def _was_touched(self, input_: Input, state: PathState, finder: Finder) -> None:
        if finder.differs(input_) or not stat.S_ISREG(state.mode):
            super()._was_touched(input_, state, finder)
        elif finder.knew(input_) and git.is_index(input_.path):
            pass  # Git replaces it whole, so no reader sees a part.
        elif _was_only_linked(input_, state, finder):
            pass
        elif not (finder.knew(input_) and finder.may_be_harmless(state)):
            finder.note_path(input_)
        elif input_.path not in finder.writes:
            finder.rewritten.add(input_.path)

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return edit.touches(input_.path) or input_.path in edit.created


class Stat(Content):
    """Its portable fingerprint is that of the content, which may have to be read."""

    change = "has another size or time"

    def _fingerprint(self, state: PathState) -> str:
        return state.size_and_time()


def _was_only_linked(input_: Input, state: PathState, finder: Finder) -> bool:
    """uv, pnpm and `git clone` make hard links to files, which moves nothing but their ctime."""
    assert state.info is not None
    modified_at, access = state.info.st_mtime_ns, finder.access(input_)
    is_as_seen = finder.knew(input_) or (access is not None and access.modified_at == modified_at)
    try:
        return is_as_seen and modified_at <= finder.moment and os.lstat(input_.path).st_nlink > 1
    except OSError:
        return False


def portable_content(fingerprint: str) -> str:
    """For the fingerprint of a regular file's content."""
    return digest(fingerprint.encode())
