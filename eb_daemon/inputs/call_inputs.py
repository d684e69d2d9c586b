"""The inputs that a judge's recorded calls make."""

import os
from collections.abc import Sequence

from eb_daemon.fs import globs
from eb_daemon.model.calls import Git, ReadFile, RecordedCall
from eb_daemon.model.record import Input


def call_inputs(calls: Sequence[RecordedCall], root: str, ignore: tuple[str, ...]) -> list[Input]:
    """`calls` are all those of one verdict, and `ignore` is its check's."""
    if not calls:
        return []
    # Here, so that a project without judges never imports the tools.
    from eb_daemon.calls.spacing import spacing_of

    is_ignored, inputs = globs.matcher(root, ignore), []
    for recorded in calls:
        input_ = call_input(recorded, root, ignore)
        if not (isinstance(recorded.call, ReadFile) and is_ignored(input_.path)):
            inputs.append(input_)
    if spacing := spacing_of([input_.call for input_ in inputs if input_.call]):
        inputs.append(call_input(spacing, root, ignore))
    return inputs


def call_input(recorded: RecordedCall, root: str, ignore: tuple[str, ...]) -> Input:
    about = ".git" if isinstance(recorded.call, Git) else getattr(recorded.call, "path", "")
    return Input("call", os.path.normpath(os.path.join(root, about)), ignore, recorded)
