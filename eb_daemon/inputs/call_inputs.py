"""The inputs that a judge's recorded calls make."""

import os
from collections.abc import Iterable

from eb_daemon.fs import globs
from eb_daemon.model.calls import Git, ReadFile, RecordedCall
from eb_daemon.model.record import Input


def call_inputs(calls: Iterable[RecordedCall], root: str, ignore: tuple[str, ...]) -> list[Input]:
    """`calls` are all those of one verdict, and `ignore` is its check's."""
    if not (calls := list(calls)):
        return []
    # Here, so that a project without judges never imports the tools.
    from eb_daemon.calls.spacing import spacing_of

    is_ignored = globs.matcher(root, ignore)
    inputs = {each: call_input(each, root, ignore) for each in calls}
    kept = [
        c for c, i in inputs.items() if not (isinstance(c.call, ReadFile) and is_ignored(i.path))
    ]
    spacing = [call_input(found, root, ignore)] if (found := spacing_of(kept)) else []
    return [*map(inputs.__getitem__, kept), *spacing]


def call_input(recorded: RecordedCall, root: str, ignore: tuple[str, ...]) -> Input:
    about = ".git" if isinstance(recorded.call, Git) else getattr(recorded.call, "path", "")
    return Input("call", os.path.normpath(os.path.join(root, about)), ignore, recorded)
