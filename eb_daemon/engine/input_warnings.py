"""Warns of files that a check may depend on, and that the daemon does not follow."""

from collections.abc import Collection, Iterator

from eb_daemon.fs import globs
from eb_daemon.inputs.index import InputIndex
from eb_daemon.kinds import kind_of
from eb_daemon.model.check import Check
from eb_daemon.model.record import Input
from eb_daemon.paths import display_path
from eb_daemon.text import first_few


def unmatched_globs(index: InputIndex, check: Check) -> Iterator[str]:
    definition = check.definition
    for pattern in definition.inputs or ():
        if not index.names(Input("glob", pattern, kind_of(check).ignored(check))):
            yield (
                f"`{pattern}` in the `inputs` of '{check.id}' matches no file, so `inputs` narrows "
                "nothing. Globs start from the project's root."
            )


def too_large(check: Check, named: Collection[str], root: str) -> Iterator[str]:
    if named:
        names = first_few(sorted(display_path(path, root) for path in named))
        yield (
            f"'{check.id}' is never current: its commands may read {names}, where there are too "
            "many files to follow. List the files that it reads under `inputs`."
        )


def unfollowed_outputs(
    index: InputIndex, check: Check, inputs: Collection[Input], own: frozenset[str]
) -> Iterator[str]:
    """The fallback of a check with outputs of its own leaves out those of other checks."""
    root, ignore = index.ignore.root, kind_of(check).ignored(check)
    if not own or Input("project", root, ignore) not in inputs:
        return
    is_ignored = globs.matcher(root, ignore)
    names = sorted(
        display_path(path, root)
        for path in index.outputs - own
        if not (is_ignored(path) or index.ignore.covers(path) or Input("content", path) in inputs)
    )
    if names:
        yield (
            f"'{check.id}' does not run again when another check writes "
            f"{first_few(names)}. If it reads that, list all that it reads "
            "under `inputs`. If not, add that to its `ignore`."
        )
