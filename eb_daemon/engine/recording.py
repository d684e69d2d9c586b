"""Makes a run's record: the baseline before it, and its inputs and their verdict after it."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec

from eb_daemon.engine import decisions
from eb_daemon.engine.decisions import Doubt
from eb_daemon.inputs.assessment import Baseline, assess, tracked_by_git
from eb_daemon.inputs.clock import file_clock
from eb_daemon.inputs.content import digest
from eb_daemon.inputs.ledger import Changes, Ledger
from eb_daemon.kinds import kind_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import Identity, Input, Record
from eb_daemon.model.trace import Trace
from eb_daemon.model.verdict import Cause


@dataclass(frozen=True)
class Recorded:
    record: Record
    doubt: Doubt
    unsettled: frozenset[str]
    writes: frozenset[str]


def identity_of(check: Check, project: Project, environment: Mapping[str, str]) -> Identity:
    kind = kind_of(check)
    definition = check.definition.type, check.definition.inputs, kind.essence(check)
    settings = kind.settings(check, project, environment)
    return Identity(_digest_of(definition), _digest_of(settings))


def _digest_of(value: object) -> str:
    try:
        return digest(msgspec.json.encode(value, order="deterministic"))
    except UnicodeEncodeError:  # A path that is not UTF-8.
        return digest(ascii(value).encode())


def take_baseline(
    ledger: Ledger,
    check: Check,
    last: Record | None,
    changes: Changes,
    *,
    scratch: str,
    repeated: frozenset[str] = frozenset(),
    written_by_checks: frozenset[str] = frozenset(),
) -> Baseline:
    """Look at all that the check is known to depend on, just before it starts."""
    kind = kind_of(check)
    globs = (*kind.globs(check), *(check.definition.inputs or ()))
    inputs = {*(last.inputs if last else ()), *(Input("glob", pattern) for pattern in globs)}
    ledger.look_at(ledger.anchors(inputs), changes)
    ledger.track(check.id, inputs)
    if last is None and globs:
        # So that an edit cancels even a first run.
        matches = (path for pattern in globs for path in ledger.matches(Input("glob", pattern)))
        inputs = inputs | {Input("content", path) for path in matches}
        ledger.track(check.id, inputs)
    fallback: tuple[str, ...] = ()
    if check.definition.inputs is None:
        fallback = ("files",) if kind.pool == "judges" else ("files", "tools")
    return Baseline(
        fingerprints={input_: ledger.fingerprint(input_) for input_ in inputs},
        moment=_moment(ledger, inputs, last),
        globs=globs,
        fallback=fallback,
        scratch=scratch,
        repeated=repeated,
        outputs=last.outputs if last else frozenset(),
        overlooked=last.overlooked if last else frozenset(),
        written_by_checks=written_by_checks,
    )


def _moment(ledger: Ledger, inputs: Collection[Input], last: Record | None) -> int:
    """The run must wait for the file clock to pass this, so the earlier the better.

    What changed after it counts as changed during the run. With all inputs known, that is harmless.
    """
    if last is None or last.inexact_because or last.doubted:
        return time.time_ns()
    changes = (sighting.changed_at for i in inputs for sighting in ledger.sightings(i))
    return max(file_clock() - 1, max(changes, default=0))


def record_run(
    ledger: Ledger,
    check: Check,
    changes: Changes,
    *,
    identity: Identity,
    cause: Cause,
    baseline: Baseline,
    doubt: Doubt,
    outcome: Outcome,
    trace: Trace,
    edited: Collection[str] = (),
    scouted: set[str] | None = None,
) -> Recorded:
    """`edited` are files known to have been saved from outside, which are therefore no outputs."""
    if trace.inexact_because:
        ledger.look_after(scouted, changes)
    found = assess(ledger, check.id, trace, baseline, changes)
    conclusion = decisions.conclude(
        doubt,
        outcome.status,
        exact=not trace.inexact_because,
        disturbed=found.disturbed,
        self_changed=found.self_changed,
        may_be_outputs=lambda paths: paths.difference(edited, tracked_by_git(ledger, paths)),
    )
    root = ledger.ignore.root
    outputs = frozenset(found.outputs) | conclusion.outputs
    if conclusion.outputs and ledger.project in found.inputs:
        ledger.configure(ledger.ignore, ledger.outputs | outputs, changes)
        found.inputs[ledger.project] = ledger.fingerprint(ledger.project)
    ledger.track(check.id, found.inputs.keys())
    record = Record(
        identity=identity,
        outcome=outcome,
        cause=cause,
        inputs=found.inputs,
        doubted=decisions.changed(conclusion.unsettled, root) if conclusion.unsettled else None,
        inexact_because=tuple(trace.inexact_because),
        remedy=trace.remedy,
        needs_system_tracer=trace.needs_system_tracer,
        resists_system_tracer=trace.resists_system_tracer,
        writes_in_project=any(path.startswith(root + "/") for path in found.writes),
        outputs=outputs,
        overlooked=frozenset(found.overlooked),
    )
    return Recorded(record, conclusion.doubt, conclusion.unsettled, frozenset(found.writes))


def as_reloaded(record: Record) -> Record:
    """An error may have had any cause, so after a restart it is only the last known outcome."""
    if record.outcome.status == "error":
        return msgspec.structs.replace(record, doubted=Cause("new"))
    return record
