"""Answers questions about checks: what they depend on, and what an edit would reach."""

import os
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from eb_daemon import locate
from eb_daemon.engine.entry import Entry
from eb_daemon.inputs.environment import differing
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.reach import Edit
from eb_daemon.model.record import Input
from eb_daemon.model.verdict import ExplainedInput, Explanation


class Affected(msgspec.Struct):
    check_id: str
    effect: Literal["run", "stale"]
    paths: list[str]


def explain(entry: Entry, root: str) -> Explanation:
    record = entry.record

    def shown(input_: Input) -> ExplainedInput:
        kind, path = input_
        return ExplainedInput(locate.display_path(path, root), kind)

    inputs = sorted(map(shown, record.inputs if record else ()), key=_telling_first)
    outputs = record.outputs | record.overlooked if record else frozenset()
    return Explanation(
        check_id=entry.check.id,
        state=entry.state,
        cause=entry.cause,
        exact=record is not None and not record.inexact_because,
        inexact_because=list(record.inexact_because) if record else ["it has not run yet"],
        remedy=record.remedy if record else None,
        inputs=inputs,
        outputs=sorted(locate.display_path(path, root) for path in outputs),
    )


def _telling_first(input_: ExplainedInput) -> tuple[bool, bool, bool, str, str]:
    """What a check read in the project says more than what an import merely looked for."""
    outside = input_.path.startswith(("/", ".venv/"))
    minor = input_.kind in ("presence", "module")
    return input_.kind == "environment", outside, minor, input_.path, input_.kind


def affected(
    entries: Iterable[Entry], paths: Iterable[str], ignore: Ignore, outputs: frozenset[str]
) -> list[Affected]:
    """Blocks. An edit to the config can reach any check."""
    edits = [Edit(os.path.join(ignore.root, path), ignore, outputs) for path in paths]
    config = os.path.join(ignore.root, locate.CONFIG)
    found = []
    for entry in sorted(entries, key=lambda entry: entry.check.source_path):
        inputs = entry.record.inputs if entry.record else {}
        reaching = [
            locate.display_path(edit.path, ignore.root)
            for edit in edits
            if any(map(edit.touches, (str(entry.check.path), config))) or edit.changes_any(inputs)
        ]
        if reaching:
            manual = entry.check.definition.manual
            found.append(Affected(entry.check.id, "stale" if manual else "run", reaching))
    return found


def environment_differences(
    entries: Iterable[Entry], ours: Mapping[str, str], theirs: Mapping[str, str]
) -> list[str]:
    """The variables that matter to these checks and have another value for a client."""
    if ours == theirs:
        return []
    records = (entry.record for entry in entries if entry.record)
    patterns = {name for r in records for kind, name in r.inputs if kind == "environment"}
    return [locate.display_path(name, "") for name in differing(patterns, ours, theirs)]
