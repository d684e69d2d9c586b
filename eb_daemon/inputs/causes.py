"""Names the files behind an input that differs from a record's, even if nobody saw them change."""

from collections.abc import Iterable

from eb_daemon.fs import globs
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.model.record import Input, Record

_MAX_KEPT_NAMES = 2000


def listings_to_keep(index: InputIndex, inputs: Iterable[Input]) -> dict[str, str]:
    """For `Record.listings`."""
    inside = index.ignore.root + "/"
    return {
        input_.path: "/".join(index.names(input_))
        for input_ in inputs
        if input_.kind == "listing"
        and (input_.path + "/").startswith(inside)
        and len(index.names(input_)) <= _MAX_KEPT_NAMES
    }


def paths_behind(index: InputIndex, record: Record, input_: Input) -> set[str]:
    """For any input but the project as a whole. Does no I/O."""
    return KINDS[input_.kind].paths_behind(input_, index, record)


def touched_in_project(index: InputIndex, record: Record, project: Input) -> set[str]:
    """Judged by the files' times, since a record has one fingerprint for them all.

    A file that was removed shows only as its folder. This goes through the whole tree.
    """
    is_ignored = globs.matcher(index.ignore.root, project.ignore)
    touched = index.tree.touched_since(int(record.outcome.started * 1e9))
    left_out = index.outputs.union(record.written)
    return {path for path in touched if path not in left_out and not is_ignored(path)}
