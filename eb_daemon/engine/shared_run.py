"""Records the cases that share one process, each with what the others may have left it. Blocks.

`model/calibration.py` names the parts that such a record's inputs have.
"""

import dataclasses
import os
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from itertools import chain

from msgspec.structs import replace

from eb_daemon.engine.input_warnings import too_large, unmatched_globs
from eb_daemon.engine.runner import Run, Runner, declared_by
from eb_daemon.engine.state.attribution import attribute
from eb_daemon.engine.state.events import RunReport
from eb_daemon.engine.state.retry import NO_RETRY, Evidence, RetryState, conclude
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.inputs import causes
from eb_daemon.inputs.index import Changes
from eb_daemon.inputs.process_inputs import Found, ProcessInputs
from eb_daemon.inputs.races import Races
from eb_daemon.inputs.roles import Parts, parts_of, uses_of, with_parts
from eb_daemon.inputs.used_so_far import UsedSoFar
from eb_daemon.inputs.uses import Uses
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Job
from eb_daemon.model.calibration import UNCALIBRATED, Calibration
from eb_daemon.model.interned import Part
from eb_daemon.model.record import Input, Record
from eb_daemon.model.trace import Scope, Sharing, Trace
from eb_daemon.paths import display_path
from eb_daemon.text import encodable

_ALONE = Sharing()


class SharedRun:
    def __init__(
        self, runner: Runner, job: Job, spec: TaskSpec, earlier: Sequence[Record], changes: Changes
    ) -> None:
        """Before the process starts. `earlier` has the last records of the job's tasks."""
        self._runner, self._job, self._index = runner, job, runner.index
        others = (each for each in job.siblings.values() if each and "shared" in each.roles)
        self._sibling = None if spec.collects else next(others, None)
        """It passes on what is known to be shared to a case that is new."""
        records = [*earlier, *filter(None, [self._sibling])]
        declared, is_paid = declared_by(spec, self._index), spec.traits.metered
        self.inputs = ProcessInputs(
            self._index, str(job.scratch), declared, records, job, changes, is_paid=is_paid
        )
        self._outputs = self.inputs.baseline.outputs
        self._considered: set[str] = set()
        self._met: set[Scope] = set()
        self._used = UsedSoFar(self.inputs)
        self._novel = Uses()
        """What its cases have used now, and not in their last runs."""
        self._renewed = cache(self.inputs.part_of)
        self._uses = cache(Uses.of)

    def unchanged_files(self, spec: TaskSpec, last: Record | None) -> list[str]:
        """For a collection: those for which it would find what it has found."""
        if last is None or last.key != spec.key or last.raced_paths or not last.outcome.collected:
            return []
        holds = {part: not self._index.differing_in(part) for _, part in parts_of(last)}
        if not (last.reusable and all(holds[part] for _, part in parts_of(last, "scope"))):
            return []
        files = {role: part for role, part in parts_of(last) if role.startswith("/")}
        # Its collection may have been left something by another file's, as its cases then know.
        differs = cache(self._index.differing_in)
        for case, record in self._job.siblings.items():
            parts = (part for _, part in parts_of(record, "alone", "until alone"))
            if any(not self._index.tracks_all_of(part) or differs(part) for part in parts):
                files.pop(encodable(os.fsdecode(case.group)), None)
        return [file for file, part in files.items() if holds[part] and "\\" not in file]

    def record(
        self, run: Run, retry: RetryState, changes: Changes, saved_meanwhile: Collection[str]
    ) -> RunReport:
        assert run.result is not None
        (outcome, trace), inputs = run.result, self.inputs
        sharing = trace.sharing or _ALONE
        inputs.note_changes_in(changes)
        if self._job.began_ns:
            inputs.began_at(self._job.began_ns)
        self._take_writes(trace, sharing, changes)
        scopes = [*map(inputs.of_scope, sharing.scopes), self._declared]
        files = {file: inputs.of_scope(scope) for file, scope in sharing.files.items() if scope}
        if self._is_eventful(trace):
            run.baseline = dataclasses.replace(inputs.baseline, outputs=self._outputs)
            report = self._runner.record(run, retry, changes, saved_meanwhile)
            seen = inputs.of_trace(trace, dict(report.record.inputs))
        else:
            seen = inputs.of_trace(trace)
            key, notes = run.spec.key, trace.tracer_notes
            record = Record(
                key=key, outcome=outcome, cause=run.cause, inputs={}, tracer_notes=notes
            )
            report = RunReport(record, script=trace.script)

        parts: Parts = [("seen", seen.part), *(("scope", each.part) for each in scopes)]
        calibration = None
        if run.spec.collects:
            kept = parts_of(run.last, *(encodable(f) for f in sharing.files if f not in files))
            parts += [(encodable(file), each.part) for file, each in files.items()]
            parts += kept if len(files) < len(sharing.files) else ()
        elif sharing.collection:
            calibration = _calibration_after(run.last, sharing)
            parts += self._passed_on(run, seen.part, calibration)
            parts += self._assumed(run, sharing, calibration, parts)
        found = [seen, *scopes, *files.values()]
        report = self._with_races(run, report, retry, found)
        record = self._completed(report.record, trace, found, parts, calibration)
        self._index.track(run.name, record.inputs)
        self._runner.callers.follow(run.name, record)
        return dataclasses.replace(report, record=record)

    @cached_property
    def _declared(self) -> Found:
        return self.inputs.declared()

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        return tuple(unmatched_globs(self._index, self._job.check))

    def _is_eventful(self, trace: Trace) -> bool:
        """Whether it takes all that a script's run does. Most tests only read."""
        if trace.inexact_because or trace.servers or trace.volatile or trace.fixer:
            return True
        return any(map(self._is_in_project, trace.writes))

    def _is_in_project(self, path: str) -> bool:
        return path.startswith(self._index.ignore.root + "/") and "/__pycache__" not in path

    def _take_writes(self, trace: Trace, sharing: Sharing, changes: Changes) -> None:
        """What a scope has written is put down to the first case that has it."""
        scopes = *sharing.scopes, *sharing.unreported, sharing.collection, *sharing.files.values()
        for scope in set(filter(None, scopes)) - self._met:
            self._met.add(scope)
            for other in scope.traces:
                trace.writes |= other.writes
                trace.rewrites |= other.rewrites
                trace.backups += other.backups
        self.inputs.note_writes(trace.writes)
        if self._index.has_fallback and (new := self.inputs.writes - self._considered):
            # Or each case that writes one would outdate all the inexact ones, itself included.
            self._considered |= new
            made = {p for p in new if os.path.isfile(p) and not self._index.ignore.covers(p)}
            if made := made and made - self._index.tracked_by_git(made):
                self._outputs |= made
                self._index.configure(self._index.ignore, self._index.outputs | made, changes)

    def _passed_on(self, run: Run, seen: Part[Input], calibration: Calibration) -> Parts:
        """A run only adds. A case may not have run again what an earlier one has left it."""
        last = run.last
        parts = parts_of(last, "shared", "alone", "file") if calibration.was_reversed else []
        parts = parts or parts_of(self._sibling, "shared")
        parts = [(role, self._renewed(part)) for role, part in parts]
        now, before, novel = Uses.of(seen), uses_of(last, "seen"), self._novel
        if calibration.was_reversed:
            kept = uses_of(last, "kept")
            kept |= before
            kept |= novel
            kept -= now
            for _, part in parts if kept else ():
                kept -= self._uses(part)
            parts += [("kept", self.inputs.part_of(kept))] if kept else []
        if self._sibling or calibration.was_reversed:
            new, case = now - before, run.spec.check.case
            new.code.pop(os.fsdecode(case.group) if case else "", None)
            novel |= new
        return parts

    def _assumed(self, run: Run, sharing: Sharing, calibration: Calibration, own: Parts) -> Parts:
        assert run.result is not None and sharing.collection is not None
        earlier = [self.inputs.of_scope(scope).part for scope in sharing.unreported]
        if calibration.was_reversed:
            for part in earlier:
                self._novel |= Uses.of(part)
        self._used.add([*earlier, *(part for role, part in own if role in ("seen", "scope"))])
        is_untried = not calibration.was_reversed or run.result[0].status == "error"
        if calibration.can_run_alone and not is_untried:
            return []
        collection = self.inputs.of_scope(sharing.collection).part
        if not (is_untried or calibration.needs_all):
            return [("until alone", collection)]
        so_far = self._used.parts(collection)
        return [("until alone", collection), *(("until reversed", part) for part in so_far)]

    def _with_races(
        self, run: Run, report: RunReport, retry: RetryState, found: list[Found]
    ) -> RunReport:
        races, record = Races(), report.record
        for each in found:
            races |= each.races
        if not (races.changed or races.rewritten or races.own):
            return report
        evidence = Evidence(
            status=record.outcome.status,
            changed=frozenset(races.changed),
            rewritten=frozenset(races.rewritten),
            own=frozenset(races.own),
            known_rewrites=run.last.rewrites if run.last else frozenset(),
        )
        ended = conclude(retry, evidence)
        record = replace(
            record,
            raced_paths=record.raced_paths | ended.raced_paths,
            rewrites=record.rewrites | ended.rewrites,
        )
        raced = attribute(ended.raced_paths - races.own, self._runner.writers())
        retry = report.retry if ended.retry == NO_RETRY else ended.retry
        return dataclasses.replace(
            report, record=record, retry=retry, raced={**raced, **report.raced}
        )

    def _completed(
        self,
        record: Record,
        trace: Trace,
        found: list[Found],
        parts: Parts,
        calibration: Calibration | None,
    ) -> Record:
        fields: dict[str, object] = {}
        clock = next((each.clock for each in found if each.clock), "")
        check = self._job.check
        is_stable = "clock" in check.definition.assume_stable or kind_of(check).traits.metered
        if clock and not is_stable:
            fields["volatile"] = {**record.volatile, "clock": clock}
        if trace.programs:
            shown = (display_path(each.path, self._index.ignore.root) for each in trace.programs)
            fields["programs"] = tuple(dict.fromkeys(shown))
        reasons = dict.fromkeys(why for each in found for why in each.inexact_because)
        if unfollowed := self.inputs.too_large if reasons else ():
            fields["unfollowed"] = tuple(sorted({*record.unfollowed, *unfollowed}))
        large = too_large(self._job.check, unfollowed, self._index.ignore.root)
        if more := (*self._warnings, *large):
            warnings = tuple(dict.fromkeys((*record.outcome.warnings, *more)))
            fields["outcome"] = replace(record.outcome, warnings=warnings)
        if record.side_effects.servers:
            shared = chain.from_iterable(part for role, part in parts if role != "seen")
            fields["passive"] = record.passive.union(i for i in shared if i.kind == "project")
        mentioned = self.inputs.mentioned
        return with_parts(
            record,
            parts,
            calibration=calibration,
            inexact_because=tuple(reasons),
            remedy=trace.remedy,
            outputs=record.outputs | self._outputs,
            mentioned=mentioned | trace.mentioned if trace.mentioned else mentioned,
            listings=causes.listings_to_keep(self._index, parts[0][1]),
            **fields,
        )


def _calibration_after(last: Record | None, sharing: Sharing) -> Calibration:
    known = (last and last.calibration) or UNCALIBRATED
    needs_all = None if known.needs_all == "exit" else known.needs_all
    return replace(
        known,
        is_due=known.was_reversed and (known.is_due or sharing.is_whole),
        needs_all="exit" if sharing.needs_all else needs_all,
    )
