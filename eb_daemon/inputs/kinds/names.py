"""The kinds of input that are made from the names in folders: listings, modules and globs."""

import os
import stat

from eb_daemon.fs import globs
from eb_daemon.fs.listing import FOLDER, has_names, list_folder
from eb_daemon.fs.read import digest
from eb_daemon.inputs.kinds.base import KindOfInput, Names, Reading, See
from eb_daemon.inputs.kinds.context import Edit, Finder, Index, Since
from eb_daemon.inputs.kinds.paths import Presence
from eb_daemon.inputs.path_state import PathState
from eb_daemon.model.record import Input, Record


class Listing(Presence):
    change = "has other entries"
    lists_folders = takes_ignore = True

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        state = see(input_.path)
        names, presence = state.entries(), state.presence()
        if last.memo == (memo := (names, presence)):
            return last
        if input_.ignore:
            is_ignored = globs.matcher(index.ignore.root, input_.ignore)
            names = {n: k for n, k in names.items() if not is_ignored(f"{input_.path}/{n}")}
        return Reading(f"{presence} {_digest_of(names) if names else ''}", names, memo)

    def portable(self, input_: Input, index: Index) -> str:
        # In a worktree `.git` is a file.
        names = {n: FOLDER if n == ".git" else k for n, k in index.names(input_).items()}
        return f"{super().portable(input_, index)} {_digest_of(names)}"

    def paths_behind(self, input_: Input, index: Index, record: Record) -> set[str]:
        if input_.path not in record.listings:
            return {input_.path}
        names = set(filter(None, record.listings[input_.path].split("/")))
        differing = names.symmetric_difference(index.names(input_))
        return {f"{input_.path}/{name}" for name in differing} or {input_.path}

    def _was_touched(self, input_: Input, state: PathState, finder: Finder) -> None:
        folder, entries = input_.path, finder.came_or_went(input_)
        wrote_there = folder in finder.written_folders
        if finder.differs(input_):
            finder.note(entries or [folder])
        elif finder.knew(input_):
            # An entry came and went. A linter that did not open it can only have missed one.
            names = finder.index.names(input_) if finder.only_lints else ()
            may_matter = not finder.only_lints or finder.written_meanwhile(
                f"{folder}/{name}" for name in names if name != ".git"
            )
            if may_matter and not wrote_there:
                finder.rewritten.add(folder)
        elif wrote_there:
            made, access = entries & finder.writes, finder.access(input_)
            # A folder that has gained only the run's caches is still what the run saw.
            if made or not (access and has_names(folder, access.names)):
                finder.own.update(made or [folder])
        else:
            finder.note(finder.written_meanwhile(entries) or [folder])

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return edit.touches(input_.path) or input_.path in map(os.path.dirname, edit.created)

    def is_untouched(self, input_: Input, since: Since) -> bool:
        return since.has_same_names(input_.path)


class Module(Presence):
    change = "leads to another module"
    lists_folders = True

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        folder, name = os.path.split(input_.path)
        files = dict.fromkeys(see(folder).module_files(name), "")
        return Reading(_digest_of(files), files) if files else Reading()

    def portable(self, input_: Input, index: Index) -> str:
        return index.fingerprint(input_)

    def came_or_went(self, input_: Input, old: Names, new: Names) -> set[str]:
        return {os.path.join(os.path.dirname(input_.path), name) for name in old.keys() ^ new}

    def paths_behind(self, input_: Input, index: Index, record: Record) -> set[str]:
        return self.came_or_went(input_, {}, index.names(input_)) or {input_.path}

    def _was_touched(self, input_: Input, state: PathState, finder: Finder) -> None:
        files = finder.came_or_went(input_)
        finder.note(files if finder.knew(input_) else finder.written_meanwhile(files))

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return any(path.removesuffix(".py") == input_.path for path in edit.created)

    def is_untouched(self, input_: Input, since: Since) -> bool:
        return since.has_same_names(*os.path.split(input_.path))


class Glob(KindOfInput):
    change = "matches other files"
    lists_folders = takes_ignore = True

    def measure(self, input_: Input, last: Reading, index: Index, see: See) -> Reading:
        def entries(folder: str) -> Names:
            state = see(folder)
            if stat.S_ISLNK(state.mode):
                state = see(os.path.realpath(folder))
            return {} if state.path == index.ignore.results else state.entries()

        if last.memo and last.memo.holds(entries):
            return last
        expansion = globs.Expansion(index.ignore.root, input_.path, entries)
        is_ignored = globs.matcher(index.ignore.root, input_.ignore)
        names = {match: "" for match in expansion.matches if not is_ignored(match)}
        return Reading(_digest_of(names) if names else "", names, expansion)

    def portable(self, input_: Input, index: Index) -> str:
        return _digest_of({os.path.relpath(p, index.ignore.root): "" for p in index.names(input_)})

    def paths_behind(self, input_: Input, index: Index, record: Record) -> set[str]:
        if record.roles:  # It has no list of the matches, so go by their times.
            since = int(record.outcome.started * 1e9)
            folders = (each.path for each in index.path_states(input_) if each.changed_at > since)
            return set(folders) or {input_.path}
        if (cases := record.outcome.collected) is not None:
            root = index.ignore.root
            files = (os.path.join(root, os.fsdecode(case.file)) for case in cases)
            return index.names(input_).keys() ^ filter(globs.matcher(root, (input_.path,)), files)
        # Each match was an input too, which names it if it has gone.
        return {path for path in index.names(input_) if Input("content", path) not in record.inputs}

    def find_races(self, input_: Input, finder: Finder) -> None:
        if finder.differs(input_):
            finder.note(finder.came_or_went(input_))
        elif finder.is_named(input_) and not finder.knew(input_):
            # With no earlier listing, a folder's time is the only sign that a match was removed.
            states = finder.index.path_states(input_)
            touched = {state.path for state in states if state.changed_at > finder.moment}
            finder.rewritten |= touched - finder.written_folders

    def is_reached_by(self, input_: Input, edit: Edit) -> bool:
        return bool(edit.created) and edit.path in globs.expand(
            edit.ignore.root, input_.path, edit.entries_afterwards
        )

    def is_untouched(self, input_: Input, since: Since) -> bool:
        folders: list[str] = []

        def entries(folder: str) -> Names:
            folders.append(folder)
            return list_folder(folder)

        globs.expand(since.ignore.root, input_.path, entries)
        return all(map(since.has_same_names, folders))


def _digest_of(names: Names) -> str:
    return digest(os.fsencode("\0".join(f"{kind}{name}" for name, kind in sorted(names.items()))))
