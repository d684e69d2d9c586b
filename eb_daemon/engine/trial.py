"""What a trial shows: which inputs its cases share, and which cases need the others. Blocks.

A trial runs cases that are current once more, in reverse or one file by itself. Their outcomes
stay as they are, and only their records' inputs are worked out anew.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from eb_daemon.engine.state.calibration import Trial
from eb_daemon.inputs.process_inputs import ProcessInputs
from eb_daemon.inputs.roles import Parts, parts_of, uses_of, with_parts
from eb_daemon.inputs.source import ALL
from eb_daemon.inputs.uses import Uses
from eb_daemon.model.calibration import UNCALIBRATED, Calibration
from eb_daemon.model.case import Case
from eb_daemon.model.interned import Part
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import Input, Record
from eb_daemon.model.trace import Trace

Results = Mapping[Case, tuple[Outcome, Trace]]
_AT_ONCE = 100
"""So many cases are worked on between two looks at the mail."""


class _Seen(NamedTuple):
    agrees: bool
    own: Part[Input]
    scopes: tuple[Part[Input], ...]
    is_traced_alike: bool
    """False if the programs that it starts were followed in one run, and not in the other."""


def conclusions(
    trial: Trial, records: Mapping[Case, Record], results: Results, inputs: ProcessInputs
) -> Iterator[dict[Case, Record]]:
    """New records, a few at a time. None if a save has made it unclear what ran."""
    seen: dict[Case, _Seen] = {}
    shared = Uses()
    for some in _in_batches(list(results)):
        for case in some:
            seen[case] = _observe(records[case], *results[case], inputs)
            if trial.kind == "reversed" and seen[case].agrees:
                shared |= _difference(records[case], seen[case])
                shared |= _behind_a_cache(results[case][1], seen[case], inputs)
        yield {}
    if inputs.overtaken:
        return
    amender = _Amender(trial, inputs, shared, records, seen)
    for some in _in_batches(list(records)):
        yield {case: amender.amended(case) for case in some}


def _in_batches(cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    return (cases[at : at + _AT_ONCE] for at in range(0, len(cases), _AT_ONCE))


def _observe(record: Record, outcome: Outcome, trace: Trace, inputs: ProcessInputs) -> _Seen:
    before, scopes = record.outcome, trace.sharing.scopes if trace.sharing else ()
    agrees = (before.status, before.skipped) == (outcome.status, outcome.skipped)
    inputs.note_writes(trace.writes)
    parts = tuple(inputs.of_scope(scope).part for scope in scopes)
    is_alike = bool(trace.inexact_because) == any(map(_is_fallback, uses_of(record, "seen").others))
    is_alike |= not (trace.programs and record.programs)
    return _Seen(agrees, inputs.of_trace(trace).part, parts, is_alike)


def _is_fallback(input_: Input) -> bool:
    return input_.kind == "project"


def _difference(record: Record, seen: _Seen) -> Uses:
    if [part.items for _, part in parts_of(record, "seen")] == [seen.own.items]:
        return Uses()
    forward, backward = uses_of(record, "seen"), Uses.of(seen.own)
    difference = forward - backward
    difference |= backward - forward
    return difference if seen.is_traced_alike else Uses(difference.code)


def _behind_a_cache(trace: Trace, seen: _Seen, inputs: ProcessInputs) -> Uses:
    """Reads are not counted, so any of a case that fills a cache may have been for that."""
    if not trace.varying:
        return Uses()
    read = {each for each in seen.own if each.kind == "content" and not each.path.endswith(".py")}
    return Uses(Uses.of(inputs.of_trace(Trace(code=trace.varying)).part).code, read)


class _Amender:
    def __init__(
        self,
        trial: Trial,
        inputs: ProcessInputs,
        shared: Uses,
        records: Mapping[Case, Record],
        seen: Mapping[Case, _Seen],
    ) -> None:
        self._trial, self._inputs, self._records, self._seen = trial, inputs, records, seen
        self._shared = inputs.part_of(shared)
        self._uses = cache(Uses.of)
        # No trial shows what the cases that were left out leave one another.
        left_out, tried = Uses(), Uses()
        for case in records.keys() - seen.keys():
            left_out |= uses_of(records[case], "seen")
        for each in seen.values() if left_out else ():
            tried |= Uses.of(each.own)
        left_out -= tried
        files = {case.group.decode(errors="surrogateescape") for case in records}
        left_out.code = {path: each for path, each in left_out.code.items() if path not in files}
        left_out.others = {each for each in left_out.others if each.kind != "project"}
        self._of_left_out = inputs.part_of(left_out)
        self._of_file = cache(self._used_in_file)
        self._beyond = cache(self._scopes_beyond)

    def amended(self, case: Case) -> Record:
        record, seen, trial = self._records[case], self._seen.get(case), self._trial
        before = record.calibration or UNCALIBRATED
        after = _calibration_after(before, trial, agrees=seen is None or seen.agrees)
        dropped = {"file", "kept", "shared"} if trial.is_whole else {"file"}
        dropped |= {"until reversed"} if after.was_reversed and not after.needs_all else set()
        dropped |= {"until alone"} if after.can_run_alone else set()
        parts: Parts = [(role, part) for role, part in parts_of(record) if role not in dropped]
        if trial.kind == "reversed":
            parts.append(("shared" if trial.is_whole else "kept", self._shared))
            parts += [] if seen else [("kept", self._of_left_out)]
        parts += [("file", self._of_file(case.group))] if after.needs_file else []
        if seen and seen.agrees:
            known = tuple(part for role, part in parts if role in ("scope", "shared", "alone"))
            parts.append(("alone", self._beyond(seen.scopes, known)))
            if trial.kind != "reversed" and seen.is_traced_alike:
                more = Uses.of(seen.own) - uses_of(record, "seen", "kept")
                for part in known if more else ():
                    more -= self._uses(part)
                parts += [("alone", self._inputs.part_of(more))] if more else []
        # One that turns out to need the others has to run with them, to depend on all they use.
        needed = "until reversed" if after.needs_all else after.needs_imports and "until alone"
        lacks_inputs = bool(needed) and needed not in record.roles
        return with_parts(
            record, parts, calibration=after, reusable=record.reusable and not lacks_inputs
        )

    def _used_in_file(self, file: bytes) -> Part[Input]:
        records = (record for case, record in self._records.items() if case.group == file)
        parts = {part for record in records for _, part in parts_of(record, "seen", "scope")}
        uses = Uses.of(chain.from_iterable(parts))
        uses.code.get(os.path.realpath(os.fsdecode(file)), set()).add(ALL)
        return self._inputs.part_of(uses)

    def _scopes_beyond(
        self, scopes: tuple[Part[Input], ...], known: tuple[Part[Input], ...]
    ) -> Part[Input]:
        """As when another file's import had left it a memoised result."""
        more = Uses()
        for part in set(scopes).difference(known):
            more |= self._uses(part)
        for part in known if more else ():
            more -= self._uses(part)
        return self._inputs.part_of(more)


def _calibration_after(before: Calibration, trial: Trial, *, agrees: bool) -> Calibration:
    if trial.kind == "reversed":
        was_alone = trial.is_one_file or (before.was_alone and not before.needs_imports)
        if before.needs_all == "files":  # Only the trials that have found that can clear it.
            return Calibration(True, was_alone, needs_all="files")
        if agrees or before.needs_file or trial.is_one_file:
            return Calibration(True, was_alone, needs_file=not agrees)
        return Calibration(True, needs_all="order")
    if before.was_alone:
        return before
    if agrees:
        return replace(
            before,
            was_alone=True,
            needs_file=before.needs_file or before.needs_all == "order",
            needs_imports=before.needs_imports and trial.kind == "collected",
            needs_all=None,
        )
    if trial.kind == "alone":
        return replace(before, needs_imports=True)
    return replace(before, was_alone=True, needs_imports=True, needs_all="files")
