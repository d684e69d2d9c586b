"""The four steps of a run, for the daemon and `eb run --cached`: look up, prepare, execute, record.

All but `execute` block. They share the input index, so only one of them may be under way at a time.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

import anyio.to_thread
import msgspec

from eb_daemon.engine.callers import Callers, is_editors_doing, passive_inputs, races_of_caller
from eb_daemon.engine.execution import ExecutionContext, execute
from eb_daemon.engine.generated import GeneratedFiles, is_file, undone_writes, written_signature
from eb_daemon.engine.input_warnings import too_large, unfollowed_outputs, unmatched_globs
from eb_daemon.engine.rewrites import fixer_of, read_saved
from eb_daemon.engine.state import freshness
from eb_daemon.engine.state.attribution import OUTSIDE, Chain, Writer, attribute
from eb_daemon.engine.state.events import CheckSpec, RunReport
from eb_daemon.engine.state.retry import Evidence, RetryState, conclude
from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.listing import list_folder
from eb_daemon.fs.read import digest
from eb_daemon.inputs import causes
from eb_daemon.inputs.artifacts import artifacts_among
from eb_daemon.inputs.baseline import Declared, InputBaseline, take_baseline
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.races import Races, carried_along, find_races
from eb_daemon.inputs.resolve import resolve
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Job
from eb_daemon.model.calls import Move
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects
from eb_daemon.model.trace import Trace
from eb_daemon.model.verdict import Cause
from eb_daemon.paths import display_path


@dataclass(eq=False)
class Run:
    """One execution of a check. A cancelled one has no `result`."""

    spec: CheckSpec
    job: Job
    last: Record | None
    baseline: InputBaseline
    cause: Cause = field(default_factory=lambda: Cause("new"))
    chain: Chain = OUTSIDE
    started: bool = False
    result: tuple[Outcome, Trace] | None = None
    outputs: frozenset[str] = frozenset()
    dirty_dirs: set[str] | None = None
    """What `InputIndex.find_dirty_dirs` found once an inexact run had ended."""
    overlapped: list[Writer] = field(default_factory=list)
    """The runs that may have written something, and that ended while this one was in progress."""
    saved: Mapping[str, bytes] = field(default_factory=dict)
    """For an unasked run: the files that it was started for, in case it rewrites them."""

    @property
    def calls_servers(self) -> bool:
        if self.result is not None:
            return bool(self.result[1].servers)
        return bool(self.job.known_servers) or self.job.has_connected()

    @property
    def untraced(self) -> bool:
        """Whether it may write what its trace does not show. A first run is taken to."""
        if not self.spec.kind.may_write:
            return False
        if self.result is not None:
            return bool(self.result[1].inexact_because)
        return self.last is None or bool(self.last.inexact_because)

    @property
    def has_artifacts(self) -> bool:
        """Blocks."""
        return bool(list_folder(str(self.job.output_dir)))


class Runner:
    def __init__(self, context: ExecutionContext, index: InputIndex) -> None:
        self.context, self.index = context, index
        self.runs: dict[str, Run] = {}
        """Those that have been prepared and not yet released, by their checks' ids."""
        self.callers = Callers(index)
        self.generated = GeneratedFiles(index)
        self._undone: dict[str, frozenset[str]] = {}
        """What a cancelled run has changed of the files that the last finished one wrote."""
        self._touched: dict[str, set[str]] = {}
        """What changed in the project between a stored record and this process's start."""

    def look_up(
        self, spec: CheckSpec, last: Record | None, now: float
    ) -> tuple[Record | None, Cause | None]:
        """The record to show for the check, and why it does not hold if it does not.

        Does no I/O: the index must be tracking the inputs of `last`.
        """
        check_id = spec.check.id
        if last is not None and (undone := self._undone.pop(check_id, None)):
            last = msgspec.structs.replace(last, raced_paths=last.raced_paths | undone)
        last = self.callers.follow(check_id, last)
        cause = freshness.why_outdated(
            last,
            spec.key,
            self.index.differing,
            max_age=spec.check.definition.max_age_seconds,
            now=now,
            root=self.index.ignore.root,
            paths_behind=partial(self._paths_behind, check_id, last),
        )
        self._touched.setdefault(check_id, set())
        if cause is None and (spoilt := self.generated.undone(check_id, last)):
            cause = freshness.changed(spoilt, self.index.ignore.root)
        return last, cause

    def is_due(self, spec: CheckSpec, record: Record | None) -> bool:
        """For a record that `look_up` has found not to hold."""

        def differs(input_: Input) -> bool:
            assert record is not None
            return self.index.fingerprint(input_) != record.inputs[input_] and not is_editors_doing(
                input_, causes.paths_behind(self.index, record, input_)
            )

        return freshness.is_due(record, spec.key, differs)

    def _paths_behind(self, check_id: str, last: Record | None, input_: Input) -> set[str]:
        assert last is not None
        if input_.kind != "project":
            return causes.paths_behind(self.index, last, input_)
        # Later changes are seen as they happen, which spares each a walk through the tree.
        if check_id not in self._touched:
            self._touched[check_id] = causes.touched_in_project(self.index, last, input_)
        return self._touched[check_id]

    def moves(self, record: Record | None) -> tuple[Move, ...]:
        """Where the lines that a judge saw are now. Does no I/O, as `look_up`."""
        calls = (input_ for input_ in record.inputs if input_.call) if record else ()
        return tuple(move for input_ in calls for move in self.index.comparison(input_).moves)

    def prepare(
        self,
        spec: CheckSpec,
        project: Project,
        last: Record | None,
        output_dir: Path | None,
        changes: Changes,
        changed: Collection[str] = (),
        *,
        is_unasked: bool = False,
    ) -> Run:
        """With no `output_dir`, artifacts go among the run's temporary files."""
        check, definition = spec.check, spec.check.definition
        globs = (*spec.kind.globs(check), *(definition.inputs or ()))
        inputs, uses_tools = definition.inputs, spec.kind.uses_tools
        declared = Declared(globs, definition.ignore, inputs is None, uses_tools, inputs or ())
        baseline = take_baseline(self.index, check.id, declared, last, changes)
        job = self.context.job(check, project, output_dir or Path(), last)
        if output_dir is None:
            job = replace(job, output_dir=job.scratch / check.id[:100])
        job.changed = paths = set(changed)
        if last is not None:
            paths |= last.raced_paths
            for input_, then in last.inputs.items():
                if baseline.fingerprints[input_] != then and input_.kind != "environment":
                    paths |= self._paths_behind(check.id, last, input_)
        run = self.runs[check.id] = Run(spec, job, last, baseline, outputs=baseline.outputs)
        job.known_servers = last.side_effects.servers if last else ()
        if is_unasked and spec.kind.may_write:
            job.is_unasked, run.saved = True, read_saved(paths, self.index.ignore.root)
        return run

    async def execute(self, run: Run) -> None:
        run.started = True
        run.result = await execute(run.job, run.baseline.moment)
        if run.result[1].inexact_because:  # Here, so that other checks do not wait for it.
            with anyio.CancelScope(shield=True):
                run.dirty_dirs = await anyio.to_thread.run_sync(self.index.find_dirty_dirs)

    def record(
        self,
        run: Run,
        retry: RetryState,
        changes: Changes,
        saved_meanwhile: Collection[str] = (),
    ) -> RunReport:
        """Work out the inputs of a run that has a result, and whether it is accepted."""
        assert run.result is not None
        (outcome, trace), index, check = run.result, self.index, run.spec.check
        exact, root = not trace.inexact_because, index.ignore.root
        if not exact:
            index.refresh_all(run.dirty_dirs, changes)
        found = resolve(index, check.id, trace, run.baseline, str(run.job.scratch.parent), changes)
        passive = passive_inputs(found) if trace.servers else frozenset()
        # Only if needed: asking the others what they wrote reads their tracers' files.
        others = cache(lambda: [*run.overlapped, *self.writers(besides=run)])
        if trace.servers:
            races, is_overtaken = races_of_caller(
                index, run.baseline, found, passive, others(), exact=exact
            )
        else:
            races = find_races(index, run.baseline, found, found.fingerprints, exact=exact)
            is_overtaken = False
        read_and_written = {p for p in found.writes if Input("content", p) in found.fingerprints}
        races.own |= read_and_written.intersection(saved_meanwhile)
        touched = races.changed | races.rewritten
        writers = others() if touched else []
        tracked = index.tracked_by_git(touched) if touched and run.untraced else set()
        conclusion = conclude(retry, self._evidence(run, races, read_and_written, tracked, writers))

        inputs, outputs = found.fingerprints, conclusion.outputs | races.outputs
        run.outputs |= outputs
        if conclusion.outputs:
            index.configure(index.ignore, index.outputs | outputs, changes)
            inputs.update((i, index.fingerprint(i)) for i in list(inputs) if i.kind == "project")
        self._touched[check.id] = set()
        written = found.writes | outputs | trace.named_outputs
        written |= conclusion.rewrites if run.untraced else frozenset()
        if not run.spec.kind.may_write:
            written = frozenset()  # A stray file is no reason to pay for a verdict again.
        signatures = {p: written_signature(p) for p in written if p.startswith(root + "/")}
        files = frozenset(path for path, found in signatures.items() if is_file(found))
        appended = files.intersection(map(os.path.realpath, trace.appends))
        warnings = [
            *unmatched_globs(index, check),
            *too_large(check, found.named.too_large, root),
            *unfollowed_outputs(index, check, inputs, outputs),
        ]
        record = Record(
            key=run.spec.key,
            outcome=msgspec.structs.replace(outcome, warnings=(*outcome.warnings, *warnings)),
            cause=run.cause,
            inputs=inputs,
            listings=causes.listings_to_keep(index, inputs),
            raced_paths=conclusion.raced_paths,
            inexact_because=tuple(trace.inexact_because),
            remedy=trace.remedy,
            programs=tuple(dict.fromkeys(display_path(p.path, root) for p in trace.programs)),
            tracer_notes=trace.tracer_notes,
            written=signatures,
            generated=files - appended - read_and_written,
            appended=appended,
            outputs=outputs,
            rewrites=conclusion.rewrites,
            side_effects=self._side_effects(run, trace),
            passive=passive,
            is_overtaken=is_overtaken,
            unfollowed=tuple(sorted(found.named.too_large)),
            volatile=trace.volatile,
            mentioned=trace.mentioned,
        )
        index.track(check.id, record.inputs)
        self.callers.follow(check.id, record)
        itself = Writer(check.id, run.chain, untraced=run.untraced)
        raced = attribute(conclusion.raced_paths & touched, [*writers, itself])
        outdated = any(i.call and index.fingerprint(i) != then for i, then in inputs.items())
        return RunReport(
            record,
            conclusion.retry,
            raced,
            tracked,
            conclusion.outputs,
            outdated,
            trace.script,
        )

    def _evidence(
        self,
        run: Run,
        races: Races,
        read_and_written: set[str],
        tracked: set[str],
        others: Collection[Writer],
    ) -> Evidence:
        assert run.result is not None
        (outcome, trace), ignore = run.result, self.index.ignore
        touched = races.changed | races.rewritten
        suspects = races.changed - tracked if run.untraced else ()
        return Evidence(
            status=outcome.status,
            changed=frozenset(races.changed),
            rewritten=frozenset(races.rewritten),
            own=frozenset(races.own),
            overwritten=frozenset(filterfalse(ignore.covers, races.own & read_and_written)),
            known_rewrites=run.last.rewrites if run.last else frozenset(),
            by_others=frozenset(p for p in touched if any(p in other.paths for other in others)),
            artifacts=artifacts_among(suspects, ignore.root) | (trace.named_outputs - tracked),
            untraced=run.untraced,
            alone=not any(other.untraced for other in others),
        )

    def discard(self, run: Run, changes: Changes) -> SideEffects:
        """In place of `record`: take in what the run wrote while it can still be attributed."""
        self.index.refresh(None if run.untraced else self._writer(run).paths, changes)
        if run.last is not None:
            self._undone[run.spec.check.id] = undone_writes(run.last)
        trace = run.result[1] if run.result else run.job.trace_when_cancelled()
        return self._side_effects(run, trace) if trace else NO_SIDE_EFFECTS

    def _side_effects(self, run: Run, trace: Trace) -> SideEffects:
        fixer = None
        if run.spec.kind.may_write:
            fixer = fixer_of(trace, self.index, run.baseline.moment, run.saved)
        return SideEffects(tuple(trace.servers), fixer)

    def release(self, run: Run) -> None:
        """From now on no change is put down to the run, except by those that it overlapped."""
        del self.runs[run.spec.check.id]
        if not self.runs:
            self.index.release()
        elif (writer := self._writer(run)).paths or writer.untraced:
            for other in self.runs.values():
                other.overlapped.append(writer)

    def writers(self, besides: Run | None = None) -> list[Writer]:
        return [
            self._writer(run) for run in self.runs.values() if run.started and run is not besides
        ]

    def _writer(self, run: Run) -> Writer:
        written = () if run.result else run.job.writes_so_far()
        if run.result:  # Asked again: it may have ended while its tracer's file was being read.
            written = run.result[1].writes
        paths = set(map(os.path.realpath, written))
        inside, artifacts = self.index.ignore.root + "/", f"{run.job.output_dir}/"
        in_project = any(
            path.startswith(inside) and not (is_noise(path) or path.startswith(artifacts))
            for path in paths
        )
        carried = carried_along(self.index, paths, run.baseline.moment)
        known = frozenset({*paths, *map(os.path.dirname, paths), *carried, *run.outputs})
        return Writer(
            run.spec.check.id, run.chain, known, run.untraced, in_project, run.calls_servers
        )


def spec_of(
    check: Check, project: Project, environment: Mapping[str, str], key: ActionKey | None = None
) -> CheckSpec:
    """`key` may be given if neither the check nor the config has changed since it was made."""
    kind, definition = kind_of(check), check.definition
    if key is None:
        # Stored entries are found by this digest, so what goes into it is part of their format.
        material = definition.type, definition.inputs, definition.ignore, kind.key_material(check)
        settings = kind.settings(check, project, environment)
        bare = msgspec.structs.replace(definition, description="", tags=())
        behaviour = _digest_of(bare) if kind.may_write else ""
        key = ActionKey(_digest_of(material), _digest_of(settings), behaviour)
    shared = kind.shared_settings(check, project)
    shared_key = None if shared is None else _digest_of((key.definition, shared))
    errors = tuple(kind.config_errors(check, project))
    return CheckSpec(check, kind, key, errors, shared_key, kind.command(project))


def adopted(stored: Record) -> Record:
    """A record from the cache as this process may use it. Blocks."""
    raced_paths = stored.raced_paths | undone_writes(stored)
    return freshness.as_loaded(msgspec.structs.replace(stored, raced_paths=raced_paths))


def _digest_of(value: object) -> str:
    try:
        return digest(msgspec.json.encode(value, order="deterministic"))
    except UnicodeEncodeError:  # A path that is not UTF-8.
        return digest(ascii(value).encode())
