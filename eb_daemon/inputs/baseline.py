"""What is known of a check's inputs just before it starts."""

import os
import time
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field, replace

from eb_daemon.fs.stat import file_clock
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.model.record import Input, Record
from eb_daemon.model.trace import Restamps


@dataclass(frozen=True)
class Declared:
    """What a check and its kind say about its inputs, whatever a trace shows."""

    globs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fallback: bool = True
    """Whether the project's files stand in for what an inexact run's trace leaves out."""
    uses_tools: bool = True
    """Whether git's cached file times count and, in the fallback, the environment and tools."""
    narrowing: tuple[str, ...] = ()
    """Those of `globs` that are to take the fallback's place. They do if each matches a file."""
    listed: tuple[str, ...] = ()
    """Globs of which only the matches' names count."""
    files: tuple[str, ...] = ()
    """Absolute paths. These two count whatever `ignore` says."""


@dataclass(frozen=True)
class InputBaseline:
    declared: Declared
    moment: int
    """Whatever changed after the run began has a later ctime than this."""
    fingerprints: Mapping[Input, str]
    names: Mapping[Input, Mapping[str, str]]
    """What each listing, module and glob was made from: see `InputIndex.names`."""
    outputs: frozenset[str]
    process_writes: Set[str] | None = None
    """Set where it serves all the cases of one process: what they have written in the project."""
    restamps: Restamps = field(default_factory=dict)


def take_baseline(
    index: InputIndex, owner: str, declared: Declared, last: Record | None, changes: Changes
) -> InputBaseline:
    """Refresh all that the check is known to depend on."""
    globs = [Input("glob", pattern, declared.ignore) for pattern in declared.globs]
    inputs = {*(last.inputs if last else ()), *globs}
    inputs.update(Input("glob", pattern) for pattern in declared.listed)
    inputs.update(Input("content", os.path.realpath(path)) for path in declared.files)
    index.refresh_inputs(inputs, changes)
    index.track(owner, inputs)
    if not all(index.names(Input("glob", each, declared.ignore)) for each in declared.narrowing):
        declared = replace(declared, fallback=True)  # It may well be a typo.
    if last is None and globs:
        # So that an edit cancels even a first run.
        inputs = inputs | {Input("content", path) for glob in globs for path in index.names(glob)}
        index.track(owner, inputs)
    return InputBaseline(
        declared,
        fingerprints={input_: index.fingerprint(input_) for input_ in inputs},
        names={input_: names for input_ in inputs if (names := index.names(input_))},
        moment=_moment(index, inputs, last),
        outputs=last.outputs if last else frozenset(),
    )


def _moment(index: InputIndex, inputs: Collection[Input], last: Record | None) -> int:
    """The run must wait for the file clock to pass this, so the earlier the better.

    What changed after it counts as changed during the run. With all inputs known, that is harmless.
    """
    if last is None or last.inexact_because or last.raced_paths:
        return time.time_ns()
    changes = (state.changed_at for input_ in inputs for state in index.path_states(input_))
    return max(file_clock() - 1, max(changes, default=0))
