"""Turns a record into an entry for the shared stores, and an entry back into a result."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from eb_daemon.calls.naming import named_for
from eb_daemon.fs import globs
from eb_daemon.fs.stat import signature_at
from eb_daemon.inputs.call_inputs import call_inputs
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.kinds.paths import portable_content
from eb_daemon.model.calls import InstructionFiles, Instructions, RecordedCall, Spacing
from eb_daemon.model.outcome import OriginKind, Outcome
from eb_daemon.model.record import HOLDS, ActionKey, Input, Record
from eb_daemon.results.action import Action
from eb_daemon.results.entry import (
    FORMAT,
    BadEntry,
    Details,
    Entry,
    FileInput,
    FileKind,
    is_portable,
)

_FILE_KINDS: dict[str, FileKind] = {kind: kind for kind in get_args(FileKind)} | {"stat": "content"}


class SharedResult(NamedTuple):
    """An entry in this checkout's terms. Most do not hold, and a `Record` costs more to make."""

    key: ActionKey
    outcome: Outcome
    inputs: dict[Input, str]
    """With their portable fingerprints."""
    inexact_because: tuple[str, ...]
    remedy: str | None


def entry_of(record: Record, key: str, replaces: tuple[str, ...], index: InputIndex) -> Entry:
    """Of a run that has just been recorded. Blocks. Raises `BadEntry` if it cannot be shared."""
    outcome, root = record.outcome, index.ignore.root
    assert outcome.status != "error"

    # Not as a part of a longer path. In an agent's stream of JSON, a line ends in two characters.
    mention = re.compile(rf"(?:(?<![\w/.-])|(?<=\\n)){re.escape(root)}(?:(/)|(?![\w.-]))")

    def relative(text: str) -> str:
        return mention.sub(lambda match: "" if match[1] else ".", text) if root != "/" else text

    details = {k: None if k == "raw_response_path" else v for k, v in outcome.details.items()}
    locations = (replace(at, message=relative(at.message)) for at in outcome.locations)
    calls = (input_.call for input_ in record.inputs if input_.call)
    return Entry(
        format=FORMAT,
        key=key,
        replaces=replaces,
        files=tuple(
            {_file_input(i, then, index): None for i, then in record.inputs.items() if not i.call}
        ),
        calls=tuple(_with_context(c, (), None) for c in calls if not isinstance(c.call, Spacing)),
        inexact_because=record.inexact_because,
        remedy=record.remedy,
        status=outcome.status,
        reason=outcome.reason and relative(outcome.reason),
        locations=tuple(filter(is_portable, locations)),
        details=msgspec.json.decode(relative(msgspec.json.encode(details).decode()), type=Details),
        warnings=outcome.warnings,
        prompt=outcome.prompt,
        stdout=relative(outcome.final_message),
        final_only=True,
        started=outcome.started,
        duration_ms=outcome.duration_ms,
    )


def _file_input(input_: Input, then: str, index: InputIndex) -> FileInput:
    if input_.kind not in _FILE_KINDS:
        raise BadEntry(f"depends on this machine, by a {input_.kind}")
    fingerprint = index.portable_fingerprint(input_)
    if input_.kind == "content" and then != index.fingerprint(input_):
        fingerprint = portable_content(then)  # A case's file, which changed during the run.
    if input_.kind == "stat":  # Its content was read only now.
        (state,) = index.path_states(input_)
        if state.info and signature_at(state.path) != state.signature:
            raise BadEntry("has an input that has changed since")
    path = input_.path if input_.kind == "glob" else os.path.relpath(input_.path, index.ignore.root)
    return FileInput(_FILE_KINDS[input_.kind], path, fingerprint)


def _inputs_of(entry: Entry, action: Action, root: str) -> dict[Input, str]:
    ignore, named = action.check.definition.ignore, action.kind.named_paths(action.check, root)
    read = action.kind.instruction_files(entry.details)
    calls = [_with_context(each, named, read) for each in entry.calls]
    inputs = dict.fromkeys(call_inputs(calls, root, ignore), HOLDS)
    for file in entry.files:
        path = file.path if file.kind == "glob" else os.path.normpath(os.path.join(root, file.path))
        input_ = Input(file.kind, path, () if file.kind in ("content", "presence") else ignore)
        inputs[input_] = file.fingerprint
    return inputs


def unrecorded(inputs: Collection[Input], project: Ignore, action: Action) -> dict[Input, str]:
    """The command's own files that an entry's `inputs` leave out. Blocks.

    The entry may be of any version of those, so they get a fingerprint that never holds.
    """
    is_ignored = globs.matcher(project.root, action.check.definition.ignore)
    has_fallback = any(input_.kind == "project" for input_ in inputs)
    return {
        Input("content", path): "unknown"
        for path in map(os.path.realpath, action.kind.own_files(action.command, project.root))
        if Input("content", path) not in inputs
        and not (is_ignored(path) or (has_fallback and not project.covers(path)))
    }


def _with_context(
    recorded: RecordedCall, named: tuple[str, ...], read: InstructionFiles | None
) -> RecordedCall:
    """Sets what the check and the config say about a call, which no entry holds."""
    call = recorded.call
    call = replace(call, read=read) if isinstance(call, Instructions) else call
    return replace(recorded, call=call, named=named_for(call, named))


def result_of(entry: Entry, origin: OriginKind, action: Action, root: str) -> SharedResult:
    outcome = Outcome(
        status=entry.status,
        reason=entry.reason,
        exit_code=0,
        details=entry.details,
        locations=entry.locations,
        stdout=entry.stdout,
        stderr=entry.stderr,
        prompt=entry.prompt,
        warnings=entry.warnings,
        started=entry.started,
        duration_ms=entry.duration_ms,
        origin=origin,
    )
    inputs = _inputs_of(entry, action, root)
    return SharedResult(action.key, outcome, inputs, entry.inexact_because, entry.remedy)
