"""What a change to its inputs does to one task: to its run, its delays and what is pending."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice

from eb_daemon.engine.state.attribution import OUTSIDE, UNKNOWN, Chain, shortest
from eb_daemon.engine.state.retry import NO_RETRY, PROMPT_RETRIES
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.interned import shared

STEADY_SECONDS = 5.0
"""A verdict that has held this long was not overtaken."""
MAX_PATHS = 1000


def note_change(task: TaskState, paths: Collection[str], chain: Chain, now: float) -> None:
    run, backoff, name = task.run, task.backoff, task.name
    backoff.changed_at = now
    if run is not None and chain.tasks[-1:] == (
        task.check.id if task.spec.shares_process else name,
    ):
        return  # Its own write, which the run's report will deal with.

    task.stopped = False
    recent = now < backoff.ended_at + STEADY_SECONDS
    if run is None and task.outdated is None:
        # Saves in quick succession are no reason to slow down. A growing log that it passes is.
        backoff.interruptions = (
            backoff.interruptions + 1 if recent and task.only_stats(paths) else 0
        )
    elif backoff.restless and not task.pending.previous.union(task.pending.paths) >= set(paths):
        backoff.interruptions = PROMPT_RETRIES  # Not the file that it has been backing off from.

    if chain.from_outside and name not in chain.tasks:
        backoff.unexplained = 0
        task.retry = replace(task.retry, confirming=None) if task.retry.confirming else task.retry
    if chain == OUTSIDE:
        _note_edit(task, paths)
    if run is not None:
        run.interrupted = True
        run.superseded |= chain != UNKNOWN or any(map(task.is_source, paths))
    add_pending(task, paths, chain)


def _note_edit(task: TaskState, paths: Collection[str]) -> None:
    """Running a check's tool by hand changes its outputs too, which does not make them sources."""
    written = task.record.written if task.record else {}
    edited = {path for path in paths if path not in written}
    task.history.edited = remember(task.history.edited, edited)
    if not task.retry.suspects.keys().isdisjoint(paths):
        task.retry = NO_RETRY
    note_overtaken(task)


def note_overtaken(task: TaskState) -> None:
    number = task.run.number if task.run else task.last_run
    task.overtaken = tuple(sorted((dict(task.overtaken) | {number: task.run is None}).items())[-4:])


def add_pending(task: TaskState, paths: Iterable[str], chain: Chain) -> None:
    pending = task.pending
    if len(pending.paths) < MAX_PATHS:
        pending.paths = shared(pending.paths.union(paths))
    pending.chain = shortest([chain, pending.chain or chain])


def remember(known: frozenset[str], paths: Collection[str]) -> frozenset[str]:
    """Bounded: what is forgotten only makes us more careful."""
    if not paths:
        return known
    if len(known) + len(paths) <= MAX_PATHS:
        return shared(known.union(paths))
    return frozenset(islice(paths, MAX_PATHS))
