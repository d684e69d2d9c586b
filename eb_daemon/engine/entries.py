"""Turns a judge's record into an entry for the stores, and an entry back into a record."""

import os
import re
from typing import get_args

import msgspec
from msgspec.structs import replace

from eb_daemon.cache.entry import (
    FORMAT,
    BadEntry,
    Details,
    Entry,
    FileInput,
    FileKind,
    is_portable,
)
from eb_daemon.calls.naming import named_for
from eb_daemon.fs.stat import signature_at
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.portable import portable_fingerprint
from eb_daemon.inputs.resolve import call_input
from eb_daemon.kinds.judge.definition import judge_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import OriginKind, Outcome
from eb_daemon.model.record import HOLDS, Input, Record

_FILE_KINDS: dict[str, FileKind] = {kind: kind for kind in get_args(FileKind)} | {"stat": "content"}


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
    return Entry(
        format=FORMAT,
        key=key,
        replaces=replaces,
        files=tuple({_file_input(i, index): None for i in record.inputs if not i.call}),
        calls=tuple(replace(input_.call, named=()) for input_ in record.inputs if input_.call),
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


def _file_input(input_: Input, index: InputIndex) -> FileInput:
    if input_.kind not in _FILE_KINDS:
        raise BadEntry(f"depends on this machine, by a {input_.kind}")
    fingerprint = portable_fingerprint(index, input_)
    if input_.kind == "stat":  # Its content was read only now.
        (state,) = index.path_states(input_)
        if state.info and signature_at(state.path) != state.signature:
            raise BadEntry("has an input that has changed since")
    path = input_.path if input_.kind == "glob" else os.path.relpath(input_.path, index.ignore.root)
    return FileInput(_FILE_KINDS[input_.kind], path, fingerprint)


def inputs_of(entry: Entry, root: str, check: Check) -> dict[Input, str]:
    """As this checkout names them, with their portable fingerprints."""
    ignore, named = check.definition.ignore, judge_of(check).named_paths(root)
    calls = (replace(each, named=named_for(each.call, named)) for each in entry.calls)
    inputs = {call_input(recorded, root, ignore): HOLDS for recorded in calls}
    for file in entry.files:
        path = file.path if file.kind == "glob" else os.path.normpath(os.path.join(root, file.path))
        input_ = Input(file.kind, path, () if file.kind in ("content", "presence") else ignore)
        inputs[input_] = file.fingerprint
    return inputs


def outcome_of(entry: Entry, origin: OriginKind) -> Outcome:
    return Outcome(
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
