"""Answers questions about checks: what they depend on, and what an edit reaches."""

import os
from collections.abc import Iterable
from itertools import chain

from msgspec import UNSET

from eb_daemon.engine.explained_calls import explain_calls
from eb_daemon.engine.input_groups import group_inputs
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.inputs.affected import Edit
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.path_state import ABSENT
from eb_daemon.inputs.uses import Uses
from eb_daemon.model.expiry import expiry
from eb_daemon.model.interned import InternedMap, Part
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.record import Input
from eb_daemon.model.verdict import origin_of
from eb_daemon.paths import CONFIG, display_path
from eb_daemon.protocol.responses import AffectedCheck, ExplainedInput, Explanation


def explain(check: CheckState, entry: TaskState, index: InputIndex) -> Explanation:
    record, root, case = entry.record, index.ignore.root, entry.check.case
    # A case that shares its process has all that it needs of its collection's inputs.
    is_apart = case and not entry.spec.shares_process
    collection = check.root.record.inputs if is_apart and check.root.record else {}

    def shown(input_: Input) -> ExplainedInput:
        functions = tuple(name for name in input_.pieces if not name.startswith("<"))
        return ExplainedInput(display_path(input_.path, root), input_.kind, functions or UNSET)

    own = record.inputs if record else {}
    inputs = sorted(set(map(shown, Uses.of(chain(own, collection)))), key=_telling_first)
    recorded = record.inputs.items() if record else ()
    absent = {shown(input_).path for input_, seen in recorded if seen.startswith(ABSENT)}
    outputs = record.outputs if record else frozenset()
    expires = expiry(record, entry.spec.max_age) if record else None
    return Explanation(
        check_id=entry.check.id,
        case=case.id if case else None,
        state=entry.state,
        cause=entry.cause,
        exact=record is not None and not record.inexact_because,
        inexact_because=list(record.inexact_because) if record else ["it has not run yet"],
        remedy=record.remedy if record else None,
        inputs=inputs,
        outputs=sorted(display_path(path, root) for path in outputs),
        programs=list(record.programs) if record else [],
        servers=[server.address for server in record.side_effects.servers] if record else [],
        expires_at=None if expires is None else timestamp(expires),
        volatile=list(record.volatile.values()) if record else [],
        groups=group_inputs((input_ for input_ in inputs if input_.kind != "call"), absent),
        calls=explain_calls(record.inputs if record else (), index.comparison),
        origin=origin_of(record.outcome) if record else None,
    )


def _telling_first(input_: ExplainedInput) -> tuple[bool, bool, bool, str, str]:
    """What a check read in the project says more than what an import merely looked for."""
    outside = input_.path.startswith(("/", ".venv/"))
    minor = input_.kind in ("presence", "module")
    return input_.kind == "environment", outside, minor, input_.path, input_.kind


def affected(
    entries: Iterable[CheckState], paths: Iterable[str], ignore: Ignore, outputs: frozenset[str]
) -> list[AffectedCheck]:
    """Blocks. An edit to the config can reach any check."""
    edits = [Edit(os.path.join(ignore.root, path), ignore, outputs) for path in paths]
    config = os.path.join(ignore.root, CONFIG)
    found = []
    for entry in sorted(entries, key=lambda entry: entry.check.source_path):
        active, passive = set[Input](), set[Input]()
        parts = set[Part[Input]]()
        for record in entry.records:
            if waiting := () if entry.root.follows_all else record.passive:
                active.update(record.inputs.keys() - waiting)
                passive.update(waiting)
            else:
                parts.update(InternedMap.of(record.inputs).parts)
        active.update(*parts)
        starting = [
            edit
            for edit in edits
            if any(map(edit.touches, (str(entry.check.path), config))) or edit.changes_any(active)
        ]
        if reaching := [edit for edit in edits if edit in starting or edit.changes_any(passive)]:
            runs = starting and not entry.is_manual
            names = [display_path(edit.path, ignore.root) for edit in reaching]
            found.append(AffectedCheck(entry.check.id, "run" if runs else "stale", names))
    return found
