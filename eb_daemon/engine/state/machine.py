"""The daemon's state machine. `apply(state, event, now)` changes `state` and returns effects.

It has no I/O and no clock. Each check goes through six small machines:

    freshness     any change makes it outdated, and only a look-up makes it current again
    requests      a run that was asked for is owed until one that began later has an answer
    order         a check waits for those that come before it, and is stale while one of them is
    admission     an outdated check starts by itself unless it is manual, over budget or looping,
                  it fixes files, or it calls a server and only a passive input has changed;
                  `brakes` has the limits that clients set, and stops an agent that keeps failing
    cancellation  a run whose inputs have changed is ended once they are quiet
    retries       `Backoff` delays runs that come to nothing; a `Chain` with six laps stops a loop

A loop is stopped only on evidence (see `attribution`). Whatever else keeps changing, be it a person
typing or a server's log, can only delay a check.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never

import msgspec

from eb_daemon.engine.state import budget, events, freshness, precautions, timing
from eb_daemon.engine.state.attribution import OUTSIDE, UNKNOWN, Chain, Writer, attribute, shortest
from eb_daemon.engine.state.brakes import Brakes
from eb_daemon.engine.state.case import LONG_PAUSE_SECONDS, CheckState, PendingChanges, RunState
from eb_daemon.engine.state.dependencies import Dependencies
from eb_daemon.engine.state.events import CheckSpec, Effect, Event, RunReport
from eb_daemon.engine.state.queue import Queue, QueueItem, limits_of, urgency
from eb_daemon.engine.state.retry import PROMPT_RETRIES, Backoff, RetryState
from eb_daemon.engine.state.verdicts import verdict_of, warnings_of
from eb_daemon.model.expiry import expiry, is_expired
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.side_effects import NO_SIDE_EFFECTS, Ledger, SideEffects
from eb_daemon.model.verdict import Cause
from eb_daemon.paths import display_path

STEADY_SECONDS = 5.0
"""A verdict that has held this long was not overtaken."""
LOCK_RETRY_SECONDS = 0.2
"""How often a judge that another checkout is running is tried again."""
MAX_ORPHANS = 1000
_MAX_PATHS = 1000


@dataclass
class EngineState:
    project: Project
    checks: dict[str, CheckState] = field(default_factory=dict)
    orphans: dict[str, Record] = field(default_factory=dict)
    """Records without a check. A file broken for a minute must not cost a paid verdict."""
    departed: dict[str, CheckState] = field(default_factory=dict)
    """Checks whose files have gone or are broken, until their runs end. A paid one finishes."""
    problems: list[Problem] = field(default_factory=list)
    queue: Queue = field(default_factory=Queue)
    timers: dict[str, float] = field(default_factory=dict)
    """When each check that waits for a time needs its next `Tick`."""
    ledger: Ledger = field(default_factory=Ledger)
    dependencies: Dependencies = field(default_factory=Dependencies)
    runs_started: int = 0
    dirty: set[str] = field(default_factory=set)
    """Checks that the next `Tick` has to review."""

    def __post_init__(self) -> None:
        self.brakes = Brakes(self.checks)

    def running(self, check_id: str) -> CheckState:
        return self.checks.get(check_id) or self.departed[check_id]

    @property
    def outputs(self) -> frozenset[str]:
        records = (check.record for check in self.checks.values())
        return frozenset().union(*(record.outputs for record in records if record))


def apply(state: EngineState, event: Event, now: float) -> list[Effect]:
    """Carry out the effects in order. Answer each `LookUp` and `Start` before the next `Tick`."""
    match event:
        case events.ProjectLoaded():
            return list(_project_loaded(state, event, now))
        case events.FilesChanged():
            return list(_files_changed(state, event, now))
        case events.LookedUp():
            return list(_looked_up(state, event))
        case events.CacheHits():
            return list(_cache_hits(state, event))
        case events.Searching():
            _searching(state, event.cases)
        case events.Forgotten():
            return list(_forgotten(state, event.check_ids))
        case events.RunRequested():
            _run_requested(state, state.brakes.request(event.batch, event.check_ids), now)
        case events.CancelRequested(check_ids, name):
            event.cancelled.extend(state.brakes.cancel(check_ids, name, now))
        case events.Awaited():
            _awaited(state, event.check_ids)
        case events.Schedule():
            return list(_schedule(state, now))
        case events.RunStarted():
            return list(_run_started(state, state.checks[event.check_id]))
        case events.RunAverted():
            return list(_run_averted(state, event, now))
        case events.RunEnded():
            return list(_run_ended(state, event, now))
        case events.Tick():
            return list(_tick(state, now))
        case _:
            assert_never(event)
    return []


def needs_git(state: EngineState, check_ids: Iterable[str]) -> bool:
    """Whether a change that reaches these checks has to say which paths git tracks."""
    return any(
        (check.run is not None and check.writes == "unseen")
        or check.backoff.interruptions > PROMPT_RETRIES
        for check in filter(None, map(state.checks.get, check_ids))
    )


# The project.


def _project_loaded(
    state: EngineState, event: events.ProjectLoaded, now: float
) -> Iterator[Effect]:
    settings_changed = event.project.config != state.project.config
    state.project = event.project
    if settings_changed:
        state.brakes.reset()
    state.problems = [*event.project.problems, *(p for s in event.specs for p in s.config_errors)]
    removed = state.checks.keys() - {spec.check.id for spec in event.specs}
    for check_id in sorted(removed):
        yield from _remove(state, check_id, is_calling=check_id in event.calling)
    tracked: dict[str, Record | None] = dict.fromkeys(removed - state.departed.keys())
    outdated = []
    for spec in event.specs:
        check = state.checks.get(spec.check.id)
        if check is None and (check := state.departed.pop(spec.check.id, None)):
            state.checks[spec.check.id] = check
            state.orphans.pop(spec.check.id, None)
            state.dirty.add(spec.check.id)
        if check is None:
            check = _add(state, spec)
            tracked[spec.check.id] = check.record
        elif spec.key != check.spec.key:
            _note_change(check, (), OUTSIDE, now)
            yield from _learn(state, check, precautions.after_edit(check.side_effects, None))
        elif spec.check is check.check and not settings_changed:
            continue
        check.spec = spec
        outdated.append(check)
    for check_id in list(state.orphans)[:-MAX_ORPHANS]:
        del state.orphans[check_id]
        state.ledger.side_effects.pop(check_id, None)
        yield events.Store(check_id, None)
    yield events.Track(tracked, state.outputs)
    for check in outdated:
        yield from _invalidate(state, check)


def _add(state: EngineState, spec: CheckSpec) -> CheckState:
    record = state.orphans.pop(spec.check.id, None)
    check = state.checks[spec.check.id] = CheckState(spec, record)
    of_record = record.side_effects if record else NO_SIDE_EFFECTS  # As from `eb run --cached`.
    check.side_effects = state.ledger.side_effects.get(spec.check.id, of_record)
    if record is not None and record.key.definition != spec.key.definition:
        check.side_effects = precautions.after_edit(check.side_effects, None)
    return check


def _remove(state: EngineState, check_id: str, *, is_calling: bool) -> Iterator[Effect]:
    check = state.checks.pop(check_id)
    if check.run is not None:
        state.departed[check_id], check.requested_after = check, None
        if check.kind.cancellable and not (is_calling or check.run.cancelled):
            check.run.cancelled = True
            yield events.Cancel(check_id)
    if check.record is not None:
        state.orphans[check_id] = check.record
    state.brakes.removed(check_id)
    state.queue.withdraw(check_id)
    state.timers.pop(check_id, None)
    state.dirty.add(check_id)


def _learn(state: EngineState, check: CheckState, side_effects: SideEffects) -> Iterator[Effect]:
    if side_effects != check.side_effects:
        check.side_effects = state.ledger.side_effects[check.check.id] = side_effects
        yield events.SaveLedger()


# Freshness.


def _files_changed(state: EngineState, event: events.FilesChanged, now: float) -> Iterator[Effect]:
    writers = {writer.check_id: writer for writer in event.writers}
    reached = [state.checks[check_id] for check_id in event.by_check if check_id in state.checks]
    for check in reached:
        paths = event.by_check[check.check.id]
        check.history.tracked = _remember(check.history.tracked, set(event.tracked) & set(paths))
        for chain, group in attribute(paths, event.writers).items():
            if chain == UNKNOWN:
                _suspect(state, event.writers)
            _note_change(check, group, chain, now)
        if check.run is not None and (own := writers.get(check.check.id)):
            # A run that has yet to write is safe to end, but only if that is done at once.
            could_begin = check.run.may_be_writing and check.backoff.quiet > 0
            check.run.may_be_writing = own.untraced or own.writes_in_project or could_begin
    for check_id in event.passive.keys() & state.checks.keys():
        if len((pending := state.checks[check_id].pending).paths) < _MAX_PATHS:
            pending.paths.update(event.passive[check_id])
    others = {*event.moved, *event.passive}.difference(event.by_check) & state.checks.keys()
    reached += (state.checks[check_id] for check_id in sorted(others))
    for check in (check for check in reached if check.side_effects.fixer):
        name, root = check.check.id, str(state.project.root)
        changed = (*event.by_check.get(name, ()), *event.passive.get(name, ()))
        shown = [display_path(path, root) for path in changed]
        yield from _learn(state, check, precautions.after_edit(check.side_effects, shown))
    lookups = [effect for check in reached for effect in _invalidate(state, check)]
    if edited := attribute(event.outputs, event.writers).get(OUTSIDE):
        _unlearn_outputs(state, edited)
        yield events.Track({}, state.outputs)
    yield from lookups


def _note_change(check: CheckState, paths: Collection[str], chain: Chain, now: float) -> None:
    run, backoff, name = check.run, check.backoff, check.check.id
    backoff.changed_at = now
    if run is not None and chain.checks[-1:] == (name,):
        return  # Its own write, which the run's report will deal with.

    check.stopped = False
    recent = now < backoff.ended_at + STEADY_SECONDS
    if run is None and check.outdated is None:
        # Saves in quick succession are no reason to slow down. A growing log that it passes is.
        backoff.interruptions = (
            backoff.interruptions + 1 if recent and check.only_stats(paths) else 0
        )
    elif backoff.restless and not check.pending.previous.union(check.pending.paths) >= set(paths):
        backoff.interruptions = PROMPT_RETRIES  # Not the file that it has been backing off from.

    if chain.from_outside and name not in chain.checks:
        backoff.unexplained = 0
        check.retry = replace(check.retry, confirming=None)
    if chain == OUTSIDE:
        _note_edit(check, paths)
    if run is not None:
        run.interrupted = True
        run.superseded |= chain != UNKNOWN or any(map(check.is_source, paths))
    _add_pending(check, paths, chain)


def _note_edit(check: CheckState, paths: Collection[str]) -> None:
    """Running a check's tool by hand changes its outputs too, which does not make them sources."""
    written = check.record.written if check.record else {}
    edited = {path for path in paths if path not in written}
    check.history.edited = _remember(check.history.edited, edited)
    if not check.retry.suspects.keys().isdisjoint(paths):
        check.retry = RetryState()
    _note_overtaken(check)


def _note_overtaken(check: CheckState) -> None:
    number = check.run.number if check.run else check.last_run
    check.overtaken[number] = check.run is None
    check.overtaken = dict(sorted(check.overtaken.items())[-4:])


def _add_pending(check: CheckState, paths: Iterable[str], chain: Chain) -> None:
    pending = check.pending
    if len(pending.paths) < _MAX_PATHS:
        pending.paths.update(paths)
    pending.chain = shortest([chain, pending.chain or chain])


def _remember(known: set[str], paths: set[str]) -> set[str]:
    """Bounded: what is forgotten only makes us more careful."""
    if not paths:
        return known
    return known | paths if len(known) + len(paths) <= _MAX_PATHS else set(list(paths)[:_MAX_PATHS])


def _suspect(state: EngineState, writers: Iterable[Writer]) -> None:
    for writer in writers:
        check = state.checks.get(writer.check_id)
        if writer.untraced and check is not None and check.run is not None:
            check.run.unexplained = True


def _unlearn_outputs(state: EngineState, paths: Collection[str]) -> None:
    """These changed while no check could have done it, so they count again."""
    for check in state.checks.values():
        if check.record and not check.record.outputs.isdisjoint(paths):
            outputs = check.record.outputs.difference(paths)
            check.record = msgspec.structs.replace(check.record, outputs=outputs)


def _invalidate(state: EngineState, check: CheckState) -> Iterator[Effect]:
    state.dirty.add(check.check.id)
    check.outdated = check.outdated or Cause("changed")
    if check.run is None:
        yield events.LookUp(check.check.id)


def _looked_up(state: EngineState, event: events.LookedUp) -> Iterator[Effect]:
    check, cause = state.checks[event.check_id], event.outdated
    if event.record is not check.record:
        yield events.Store(event.check_id, event.record, check.record)
    if cause == Cause("expired"):
        check.is_due = check.renews
    else:
        check.is_due = event.is_due or (check.follows_all and bool(cause))
    check.record, check.outdated, check.moves = event.record, cause, event.moves
    state.dirty.add(event.check_id)
    check.stopped &= cause is not None
    if cause is None or cause.kind == "expired":
        check.pending = PendingChanges(previous=check.pending.previous)
        check.may_retry = False
        if not check.only_stats(check.pending.previous):
            check.backoff.interruptions = 0
    elif cause.kind == "changed" and check.pending.paths:
        check.outdated = freshness.changed(check.pending.paths, str(state.project.root))


# The cache.


def _cache_hits(state: EngineState, event: events.CacheHits) -> Iterator[Effect]:
    for check_id, record in event.records.items():
        check = state.checks[check_id]
        yield events.Store(check_id, record, check.record)
        check.record, check.cached, check.retry = record, True, RetryState()
        check.locked_until = -math.inf
        yield from _invalidate(state, check)


def _searching(state: EngineState, cases: Mapping[str, bool]) -> None:
    for name in filter(state.checks.__contains__, cases):
        state.checks[name].searching = cases[name]
        state.dirty.add(name)


def _forgotten(state: EngineState, check_ids: Collection[str]) -> Iterator[Effect]:
    """A run in progress is left to give the check its next record."""
    checks = [state.checks[check_id] for check_id in check_ids if check_id in state.checks]
    for check in checks:
        check.record = None
    for check_id in check_ids:
        state.orphans.pop(check_id, None)
        yield events.Store(check_id, None)
    yield events.Track({check.check.id: None for check in checks if not check.run}, state.outputs)
    for check in checks:
        yield from _invalidate(state, check)


# Requests.


def _run_requested(state: EngineState, check_ids: Iterable[str], now: float) -> None:
    for check_id in check_ids:
        check = state.checks[check_id]
        check.requested_after, check.pending.chain = state.runs_started, OUTSIDE
        check.stopped, check.requested_at = False, now
        check.backoff = Backoff(changed_at=check.backoff.changed_at, waived=True)
        if check.run is not None and check.run.replaced_at is None:
            check.run.replaced_at = now
        state.dirty.add(check_id)


def _awaited(state: EngineState, check_ids: Iterable[str]) -> None:
    for check_id in check_ids:
        check = state.checks[check_id]
        if check.run is None and check.outdated is not None and check_id in state.timers:
            check.backoff.waived = True
            state.dirty.add(check_id)


def _answers_request(check: CheckState, run: RunState, report: RunReport, after: int) -> bool:
    record = report.record
    if check.kind.metered:
        # One that was already running when asked is not paid for twice.
        holds = not (record.raced_paths or report.answer_changed) and record.key == check.spec.key
        return run.number > after or holds
    if record.side_effects.servers:
        return run.number > after  # If an input has overtaken it, the next run is unasked.
    retry_is_futile = check.pending.chain == OUTSIDE or check.looping or check.backoff.restless
    return run.number > after and (not record.raced_paths or retry_is_futile)


# Admission.


def _schedule(state: EngineState, now: float) -> Iterator[Effect]:
    admitted: list[str] = []
    while picked := state.queue.take(limits_of(state.project.config), now):
        admitted += (check_id for check_id in picked if _admit(state, state.checks[check_id], now))
    if admitted:
        yield events.Start(admitted)


def _admit(state: EngineState, check: CheckState, now: float) -> bool:
    is_allowed = not check.kind.metered or state.brakes.allows(check)
    per_hour = state.project.config.daemon.max_judge_runs_per_hour
    if is_allowed and budget.charge(state.ledger, check, per_hour, now):
        if check.kind.metered:
            state.brakes.admitted(check.check.id)
        return True
    state.queue.release(check.check.id)
    state.dirty.add(check.check.id)
    return False


# Runs.


def _run_started(state: EngineState, check: CheckState) -> Iterator[Effect]:
    if budget.is_charged(check):
        yield events.SaveLedger()
    state.runs_started += 1
    writes = check.writes != "seen" or bool(check.record and check.record.written)
    check.run = RunState(state.runs_started, check.cause, check.pending.chain or OUTSIDE, writes)
    check.pending = PendingChanges(previous=frozenset(check.pending.paths))
    check.backoff.waived = check.may_retry = False
    check.over_budget_until = check.locked_until = -math.inf
    state.dirty.add(check.check.id)


def _run_averted(state: EngineState, event: events.RunAverted, now: float) -> Iterator[Effect]:
    check = state.checks[event.check_id]
    budget.refund(state.ledger, check)
    state.queue.release(event.check_id)
    state.dirty.add(event.check_id)
    check.locked_until = now + LOCK_RETRY_SECONDS
    if event.record is not None:
        check.requested_after = None
        yield from _cache_hits(state, events.CacheHits({event.check_id: event.record}))
    state.brakes.run_ended(event.check_id, None)


def _run_ended(state: EngineState, event: events.RunEnded, now: float) -> Iterator[Effect]:
    state.queue.release(event.check_id)
    check, report = state.running(event.check_id), event.report
    assert check.run is not None
    run, previous, backoff = check.run, check.record, check.backoff
    yield from _learn(state, check, _side_effects_after(check, event))
    if state.departed.pop(event.check_id, None):
        if report is not None:
            state.orphans[event.check_id] = report.record
            yield events.Store(event.check_id, report.record, previous)
        state.brakes.run_ended(event.check_id, report.record.outcome if report else None)
        yield events.Track({event.check_id: None}, state.outputs)
        return
    if report is None:
        check.retry = RetryState()
        _add_pending(check, check.pending.previous, check.pending.chain or run.chain)
    else:
        _take_report(check, run, report)
    check.run, backoff.ended_at = None, now
    if run.replaced_at is None:
        backoff.interruptions += run.interrupted
        backoff.unexplained = backoff.unexplained + 1 if run.unexplained else 0

    if report is not None:
        after = check.requested_after
        if after is not None and _answers_request(check, run, report, after):
            check.requested_after = None
        yield events.Store(event.check_id, report.record, previous)
    state.brakes.run_ended(event.check_id, report.record.outcome if report else None)
    lookups = list(_invalidate(state, check))
    if report and report.record.outputs != (previous.outputs if previous else frozenset()):
        yield events.Track({}, state.outputs)
    yield from lookups


def _side_effects_after(check: CheckState, event: events.RunEnded) -> SideEffects:
    known, report = check.side_effects, event.report
    if report is None:
        return precautions.after_run(known, event.side_effects, passed=False, script=None)
    passed = report.record.outcome.status == "passed"
    seen = report.record.side_effects
    return precautions.after_run(known, seen, passed=passed, script=report.script)


def _take_report(check: CheckState, run: RunState, report: RunReport) -> None:
    record, history = report.record, check.history
    check.record, check.cached, check.retry, check.last_run = (
        record,
        False,
        report.retry,
        run.number,
    )
    fixer = record.side_effects.fixer
    check.may_retry = bool(fixer and not fixer.rewrote and record.raced_paths)
    history.edited -= report.learned
    history.tracked = _remember(history.tracked, set(report.tracked))
    if run.number in check.overtaken:
        check.overtaken[run.number] = True
    run.unexplained &= check.writes == "unseen"
    for chain, paths in report.raced.items():
        run.interrupted = True
        # With no change that we saw for ourselves, it may be something that the run sets off.
        if chain == UNKNOWN or (chain == OUTSIDE and check.pending.paths.isdisjoint(paths)):
            run.unexplained |= check.writes == "unseen" or check.pending.paths.isdisjoint(paths)
            chain = UNKNOWN
        _add_pending(check, paths, chain)
    if record.raced_paths or not record.side_effects.servers:
        itself = run.chain.then(check.check.id)
        _add_pending(check, record.raced_paths, check.pending.chain or itself)


# Publishing.


def _tick(state: EngineState, now: float) -> Iterator[Effect]:
    dirty = state.dirty | {check_id for check_id, at in state.timers.items() if at <= now}
    dirty |= state.brakes.take_dirty()
    state.dirty = set()
    dirty = _with_dependents(state, dirty)
    problems = [*state.problems, *state.brakes.problems]
    # Bad news first, so that a client never passes through a green that was not.
    if any(problem.severity == "error" for problem in state.problems):
        yield events.ShowProblems(problems)
    present = [state.checks[check_id] for check_id in dirty if check_id in state.checks]
    for check in _upstream_first(state, present):
        yield from _review(state, check, now)
    root = str(state.project.root)
    for check in sorted(present, key=lambda check: check.check.source_path):
        yield events.ShowVerdict(verdict_of(check), warnings_of(check, root, now))
    yield from map(events.ShowRemoved, sorted(dirty - state.checks.keys()))
    yield events.ShowProblems(problems)


def _with_dependents(state: EngineState, dirty: set[str]) -> set[str]:
    found = {
        name: (check.check.definition.needs, check.record) if check else ((), None)
        for name, check in zip(dirty, map(state.checks.get, dirty), strict=True)
    }
    dirty |= state.dependencies.update(found)
    return dirty.union(state.dependencies.below(dirty))


def _upstream_first(state: EngineState, checks: list[CheckState]) -> list[CheckState]:
    return sorted(checks, key=lambda check: len(list(state.dependencies.above([check.check.id]))))


def _note_upstream(state: EngineState, check: CheckState) -> None:
    """A needed check that has no valid file counts as stale."""
    names = state.dependencies.upstream.get(check.check.id, ())
    states = {name: other.state if (other := state.checks.get(name)) else "stale" for name in names}
    check.upstream_stale = tuple(name for name in names if states[name] == "stale")
    check.upstream_pending = tuple(name for name in names if states[name] in ("queued", "running"))


def _review(state: EngineState, check: CheckState, now: float) -> Iterator[Effect]:
    """Act on whatever time has come for the check, and set a timer for the next."""
    name, backoff, record = check.check.id, check.backoff, check.record
    _note_upstream(state, check)
    max_age = check.check.definition.max_age_seconds
    quiet = state.project.config.daemon.judge_quiet_seconds
    start_at = timing.start_at(check, quiet, is_deferred=state.brakes.is_deferred(name))
    if check.outdated is None and record and is_expired(record, max_age, now):
        check.outdated, check.is_due = Cause("expired"), check.renews
    if check.run is None and check.outdated == Cause("expired"):
        _note_overtaken(check)
    long_pause = backoff.pause > LONG_PAUSE_SECONDS and not check.is_metered
    check.held = now < check.over_budget_until or (long_pause and now < start_at)

    timers: list[float | None] = []
    if check.run is not None:
        timers.append(cancel_at := timing.cancel_at(check, check.run))
        if cancel_at is not None and cancel_at <= now:
            check.run.cancelled = True
            yield events.Cancel(name)
    elif check.state != "current":
        timers.append(start_at)
    else:
        assert record is not None
        timers.append(expiry(record, max_age))
        if backoff.restless:
            timers.append(backoff.ended_at + STEADY_SECONDS)
        if now >= backoff.ended_at + STEADY_SECONDS:
            backoff.interruptions = 0
    state.timers.pop(name, None)
    if future := [at for at in timers if at is not None and at > now]:
        state.timers[name] = min(future)

    if check.state == "queued" and not check.is_blocked:
        alone = check.writes == "unseen" and (check.retry.alone or bool(record and record.rewrites))
        rank = urgency(record.outcome if record else None)
        pool, is_new_rule = check.kind.pool, check.kind.pool == "rules" and record is None
        state.queue.put(QueueItem(rank, name, pool, start_at, check.writes, alone, is_new_rule))
    else:
        state.queue.withdraw(name)
