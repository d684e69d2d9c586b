"""The four steps of a run, for the daemon and `eb run --cached`: look up, prepare, execute, record.

All but `execute` block. They share the input index, so only one of them may be under way at a time.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import filterfalse

import anyio.to_thread
import msgspec

from eb_daemon.engine.callers import Callers, is_editors_doing, passive_inputs, races_of_caller
from eb_daemon.engine.execution import ExecutionContext, execute
from eb_daemon.engine.generated import GeneratedFiles, is_file, undone_writes, written_signature
from eb_daemon.engine.input_warnings import too_large, unfollowed_outputs, unmatched_globs
from eb_daemon.engine.rewrites import fixer_of, read_saved
from eb_daemon.engine.state import freshness
from eb_daemon.engine.state.attribution import OUTSIDE, UNKNOWN, Chain, Writer, attribute
from eb_daemon.engine.state.events import RunReport
from eb_daemon.engine.state.retry import Evidence, RetryState, conclude
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.listing import list_folder
from eb_daemon.inputs import causes
from eb_daemon.inputs.artifacts import artifacts_among
from eb_daemon.inputs.baseline import Declared, InputBaseline, take_baseline
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.races import Races, carried_along, find_races
from eb_daemon.inputs.resolve import resolve
from eb_daemon.kinds.base import Job
from eb_daemon.model.calls import Move
from eb_daemon.model.cause import Cause
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.record import Input, Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, SideEffects
from eb_daemon.model.trace import Trace
from eb_daemon.paths import display_path

_NOTHING = frozenset[str]()
_NEW = Cause("new")


@dataclass(eq=False, slots=True)
class Run:
    """One execution of a task. A cancelled one has no `result`. Several may share a job."""

    name: str
    spec: TaskSpec
    job: Job
    last: Record | None
    model: Record | None
    """`last`, or else another case's record."""
    baseline: InputBaseline
    cause: Cause = _NEW
    chain: Chain = OUTSIDE
    started: bool = False
    ends_job: bool = False
    """It is the last of its job to end, so the job's files go with it."""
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
        if not self.spec.traits.may_write:
            return False
        if self.result is not None:
            return bool(self.result[1].inexact_because)
        return self.model is None or bool(self.model.inexact_because)

    @property
    def has_artifacts(self) -> bool:
        """Blocks."""
        return not self.spec.shares_process and bool(list_folder(str(self.job.output_dir)))


class Runner:
    def __init__(self, context: ExecutionContext, index: InputIndex) -> None:
        self.context, self.index = context, index
        self.runs: dict[str, Run] = {}
        """Those that have been prepared and not yet released, by their tasks' names."""
        self.trial: Job | None = None
        """One that runs for calibration."""
        self.callers = Callers(index)
        self.generated = GeneratedFiles(index)
        self._undone: dict[str, frozenset[str]] = {}
        """What a cancelled run has changed of the files that the last finished one wrote."""
        self._touched: dict[str, frozenset[str]] = {}
        """What changed in the project between a stored record and this process's start."""

    def look_up(
        self, spec: TaskSpec, last: Record | None, now: float
    ) -> tuple[Record | None, Cause | None]:
        """The record to show for the check, and why it does not hold if it does not.

        Does no I/O: the index must be tracking the inputs of `last`.
        """
        name = spec.check.name
        if last is not None and (undone := self._undone.pop(name, None)):
            last = msgspec.structs.replace(last, raced_paths=last.raced_paths | undone)
        last = self.callers.follow(name, last)
        cause = freshness.why_outdated(
            last,
            spec.key,
            self.index.differing,
            max_age=spec.max_age,
            now=now,
            root=self.index.ignore.root,
            paths_behind=partial(self._paths_behind, name, last),
        )
        if last is not None and last.inexact_because:
            self._touched.setdefault(name, _NOTHING)
        if cause is None and (spoilt := self.generated.undone(name, last)):
            cause = freshness.changed(spoilt, self.index.ignore.root)
        return last, cause

    def drop(self, name: str) -> None:
        """The task has gone."""
        self.callers.follow(name, None)
        self.generated.note(name, None)
        self._undone.pop(name, None)
        self._touched.pop(name, None)

    def is_due(self, spec: TaskSpec, record: Record | None) -> bool:
        """For a record that `look_up` has found not to hold."""

        def differs(input_: Input) -> bool:
            assert record is not None
            return self.index.fingerprint(input_) != record.inputs[input_] and not is_editors_doing(
                input_, causes.paths_behind(self.index, record, input_)
            )

        return freshness.is_due(record, spec.key, differs)

    def _paths_behind(self, name: str, last: Record | None, input_: Input) -> Collection[str]:
        assert last is not None
        if input_.kind != "project":
            return causes.paths_behind(self.index, last, input_)
        # Later changes are seen as they happen, which spares each a walk through the tree.
        if name not in self._touched:
            self._touched[name] = frozenset(causes.touched_in_project(self.index, last, input_))
        return self._touched[name]

    def moves(self, record: Record | None) -> tuple[Move, ...]:
        """Where the lines that a judge saw are now. Does no I/O, as `look_up`."""
        calls = (i for i in record.inputs if i.call) if record and not record.roles else ()
        return tuple(move for input_ in calls for move in self.index.comparison(input_).moves)

    def prepare(
        self,
        job: Job,
        changes: Changes,
        spec: TaskSpec,
        last: Record | None,
        model: Record | None,
        changed: Collection[str] = (),
    ) -> Run:
        """Adds the task to `job`."""
        name, declared = spec.check.name, declared_by(spec, self.index)
        baseline = take_baseline(self.index, name, declared, last, changes)
        baseline = replace(baseline, outputs=model.outputs) if model else baseline
        paths = set(changed)
        if last is not None:
            paths |= last.raced_paths
            for input_, then in last.inputs.items():
                if baseline.fingerprints[input_] != then and input_.kind != "environment":
                    paths.update(self._paths_behind(name, last, input_))
        job.changed |= paths
        job.matches |= {p: [*self.index.names(Input("glob", p))] for p in declared.listed}
        run = self.add(job, spec, last, model, baseline)
        self.keep_saved([run])
        return run

    def add(
        self,
        job: Job,
        spec: TaskSpec,
        last: Record | None,
        model: Record | None,
        baseline: InputBaseline,
    ) -> Run:
        name = spec.check.name
        job.cases += [spec.check.case] if spec.check.case else []
        run = self.runs[name] = Run(
            name, spec, job, last, model, baseline, outputs=baseline.outputs
        )
        return run

    def keep_saved(self, runs: Sequence[Run]) -> None:
        """For those of one job."""
        if (job := runs[0].job).is_unasked:
            saved = read_saved(job.changed, self.index.ignore.root)
            for run in runs:
                run.saved = saved

    async def execute(self, runs: Sequence[Run], end: Callable[[Run], None]) -> None:
        """Of one job. Each run is given to `end` once: the last, or a cancelled one, at its end."""
        waiting = {run.name: run for run in runs}

        def finish(task: Check, outcome: Outcome, trace: Trace) -> None:
            waiting[task.name].result = outcome, trace
            if len(waiting) > 1:
                end(waiting.pop(task.name))

        for run in runs:
            run.started = True
        try:
            await execute(runs[0].job, finish, max(run.baseline.moment for run in runs))
            last = next(reversed(waiting.values()))
            if last.result and last.result[1].inexact_because and not last.spec.shares_process:
                # Here, so that other checks do not wait for it.
                with anyio.CancelScope(shield=True):
                    last.dirty_dirs = await anyio.to_thread.run_sync(self.index.find_dirty_dirs)
        except Exception as error:  # One check's fault must not take the others down.
            import structlog  # Here, since `eb run` would pay for it at each start.

            structlog.get_logger().exception("run crashed", check=runs[0].name)
            for run in waiting.values():
                run.result = error_outcome(f"Internal error: {error!r}"), Trace()
        finally:
            [*waiting.values()][-1].ends_job = True
            for run in waiting.values():
                end(run)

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
            # Without the other cases' files, or each of 10,000 runs would look at 10,000 of them.
            listed = run.spec.kind.listed(check) if not run.baseline.declared.fallback else ()
            index.refresh_all(run.dirty_dirs, changes, [Input("glob", each) for each in listed])
        found = resolve(index, run.name, trace, run.baseline, str(run.job.scratch.parent), changes)
        passive = passive_inputs(found) if trace.servers else frozenset()
        # Only if needed: asking the others what they wrote reads their tracers' files.
        others = cache(lambda: [*run.overlapped, *self.writers(besides=run)])
        if trace.servers:
            races, is_overtaken = races_of_caller(
                index, run.baseline, found, passive, others(), exact=exact
            )
        else:
            used = filterfalse(found.unread.__contains__, found.fingerprints)
            races = find_races(index, run.baseline, found, used, exact=exact)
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
        if not exact:
            self._touched[run.name] = _NOTHING
        written = found.writes | outputs | trace.named_outputs
        written |= conclusion.rewrites if run.untraced else frozenset()
        if not run.spec.traits.may_write:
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
        index.track(run.name, record.inputs)
        self.callers.follow(run.name, record)
        itself = Writer(run.name, run.chain, untraced=run.untraced)
        raced = attribute(conclusion.raced_paths & touched, [*writers, itself])
        asked = (i for i in inputs if i.call or i in found.unread)
        outdated = any(index.fingerprint(i) != inputs[i] for i in asked)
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
            self._undone[run.name] = undone_writes(run.last)
        trace = run.result[1] if run.result else run.job.trace_when_cancelled()
        return self._side_effects(run, trace) if trace else NO_SIDE_EFFECTS

    def _side_effects(self, run: Run, trace: Trace) -> SideEffects:
        fixer = None
        if run.spec.traits.may_write:
            fixer = fixer_of(trace, self.index, run.baseline.moment, run.saved)
        return SideEffects(tuple(trace.servers), fixer)

    def release(self, run: Run) -> None:
        """From now on no change is put down to the run, except by those that it overlapped."""
        del self.runs[run.name]
        if not self.runs:
            if self.trial is None:
                self.index.release()
        elif run.spec.shares_process and not run.ends_job:
            pass  # Its process is still among the writers.
        elif (writer := self._writer(run)).paths or writer.untraced:
            for other in self.runs.values():
                other.overlapped.append(writer)

    def writers(self, besides: Run | None = None) -> list[Writer]:
        """The runs of one job are one writer."""
        by_job: dict[Job, Run] = {}
        for run in self.runs.values():
            is_other = run.started and not (besides and run.job is besides.job)
            if is_other and not ((known := by_job.get(run.job)) and known.untraced):
                by_job[run.job] = run
        writers = list(map(self._writer, by_job.values()))
        if trial := self.trial:
            paths = set(map(os.path.realpath, trial.writes_so_far()))
            known_paths = frozenset({*paths, *map(os.path.dirname, paths)})
            writers.append(Writer(trial.check.id, UNKNOWN, known_paths))
        return writers

    def _writer(self, run: Run) -> Writer:
        """A process that cases share goes by the id of their check."""
        is_shared = run.spec.shares_process
        written = () if run.result and not is_shared else run.job.writes_so_far()
        if run.result:  # Asked again: it may have ended while its tracer's file was being read.
            written = run.result[1].writes.union(written if is_shared else ())
        paths = set(map(os.path.realpath, written))
        inside, artifacts = self.index.ignore.root + "/", f"{run.job.output_dir}/"
        in_project = any(
            path.startswith(inside) and not (is_noise(path) or path.startswith(artifacts))
            for path in paths
        )
        carried = carried_along(self.index, paths, run.baseline.moment)
        known = frozenset({*paths, *map(os.path.dirname, paths), *carried, *run.outputs})
        name = run.spec.check.id if is_shared else run.name
        return Writer(name, run.chain, known, run.untraced, in_project, run.calls_servers)


def declared_by(spec: TaskSpec, index: InputIndex) -> Declared:
    check, inputs = spec.check, spec.check.definition.inputs
    file = os.fsdecode(check.case.file) if check.case else ""
    return Declared(
        globs=(*spec.kind.globs(check), *(inputs or ())),
        ignore=spec.kind.ignored(check),
        fallback=inputs is None,
        uses_tools=spec.traits.uses_tools,
        narrowing=inputs or (),
        listed=spec.kind.listed(check) if spec.collects else (),
        files=(os.path.join(index.ignore.root, file),) if file else (),
    )


def adopted(stored: Record) -> Record:
    """A record from the cache as this process may use it. Blocks."""
    raced_paths = stored.raced_paths | undone_writes(stored)
    return freshness.as_loaded(msgspec.structs.replace(stored, raced_paths=raced_paths))
