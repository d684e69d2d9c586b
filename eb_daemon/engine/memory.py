"""Remembers the results of runs, and recalls one whose inputs are as it saw them.

A judge's go to the stores, which every checkout reads. A script's stay in this checkout, and so do
a judge's that no store would take. Like the runner, it shares the input index, and blocks.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from eb_daemon.engine.earlier_results import EarlierResults
from eb_daemon.engine.entries import inputs_of, outcome_of
from eb_daemon.engine.shared_results import Candidate, SharedResults
from eb_daemon.engine.state import freshness
from eb_daemon.engine.state.events import CheckSpec
from eb_daemon.engine.state.freshness import is_result
from eb_daemon.fs.git import is_index
from eb_daemon.inputs.causes import listings_to_keep
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.probe import Probe
from eb_daemon.model.record import Record
from eb_daemon.model.verdict import Cause
from eb_daemon.results.stores.entry import Entry
from eb_daemon.results.stores.stores import Stores

_OWNER = "earlier results of "
_AHEAD = "results about to be tried"
_GIT_OR_ANYTHING = frozenset({"git", "sh", "bash", "dash", "zsh", "env", "make", "just", "npm"})


def check_behind(owner: str) -> str | None:
    """For an owner in the input index that is the memory's: the check that it has witnesses for."""
    return owner.removeprefix(_OWNER) if owner.startswith(_OWNER) else None


class Memory:
    def __init__(self, index: InputIndex, stores: Stores, earlier: EarlierResults | None) -> None:
        self.index, self._earlier = index, earlier
        self.shared = SharedResults(stores, index)
        self.own_entries: set[str] = set()
        """The names of entries that are known to be of runs in this checkout."""
        self._overruled: dict[str, set[float]] = {}
        """When the runs began that held when a check errored. The error is news, so it is shown."""

    def use(self, stores: Stores) -> None:
        self.shared = SharedResults(stores, self.index)

    def remember(self, spec: CheckSpec, record: Record, has_artifacts: bool) -> Record:
        """For a run that has just been recorded. Returns the record, with its entry's name."""
        check_id, status = spec.check.id, record.outcome.status
        self._overruled.pop(check_id, None)
        with self._probe(check_id) as probe:
            if not is_result(record):
                holding = self._holding(spec, probe, record)
                self._overruled[check_id] = {each.outcome.started for each in holding}
                return record
            if record.raced_paths:
                return record
            if self._earlier and self._earlier.may_hold(check_id, spec.key, self.index):
                for other in self._earlier.holding(
                    check_id, spec.key, probe, lambda other: other.outcome.status != status
                ):
                    self._earlier.retire(check_id, other)
            if spec.shared_key and (name := self.shared.add(spec, record, probe)):
                if self._earlier and status == "passed":  # An entry does not say where it ran.
                    self._earlier.add(check_id, replace(record, reusable=False))
                return replace(record, entry=name)
        # What a run wrote would not come back with its result.
        writes = spec.kind.may_write and bool(record.written or record.rewrites or has_artifacts)
        is_repeatable = not (writes or record.volatile or _may_have_asked_git(record))
        reusable = spec.kind.recalls and is_repeatable
        if self._earlier and (reusable or status == "passed"):
            self._earlier.add(check_id, replace(record, reusable=reusable))
        return record

    def may_recall(self, spec: CheckSpec, last: Record | None, outdated: bool) -> bool:
        """Whether `recall` has anything to do. Does no I/O."""
        check_id = spec.check.id
        if spec.shared_key or self.index.tracked_for(_OWNER + check_id):
            return True
        if not (spec.kind.recalls and self._earlier and _lacks_result(last, outdated)):
            return False
        waits = spec.check.definition.manual or not outdated
        return waits or self._earlier.may_hold(check_id, spec.key, self.index)

    @contextmanager
    def looking_ahead(self, specs: Sequence[CheckSpec]) -> Iterator[None]:
        """Around `recall` for many judges: one pass over the files serves all their searches."""
        judges = [spec for spec in specs if spec.shared_key]
        inputs = map(self.shared.likeliest_inputs, judges if len(judges) > 1 else ())
        self.index.track(_AHEAD, {input_ for some in inputs for input_ in some if input_.call})
        try:
            yield
        finally:
            self.index.track(_AHEAD, ())

    def recall(
        self,
        spec: CheckSpec,
        last: Record | None,
        outdated: Cause | None,
        now: float,
        ended_after: float = -math.inf,
    ) -> Record | None:
        """A record to take the place of `last`. The index then tracks its inputs for the check."""
        check_id, max_age = spec.check.id, spec.check.definition.max_age_seconds
        if last and last.entry and last.outcome.origin == "run":
            self.own_entries.add(last.entry)
        if outdated:
            self._overruled.pop(check_id, None)
        overruled = self._overruled.get(check_id, ())
        lacking = _lacks_result(last, bool(outdated)) or self.is_withdrawn(spec, last)
        probe = Probe(self.index, _OWNER + check_id)
        found = next(
            (
                record
                for record in self._holding(spec, probe, last, anything=lacking)
                if record.outcome.started not in overruled
                and not freshness.is_expired(record, max_age, now)
                and record.outcome.ended > ended_after
            ),
            None,
        )
        if found is not None:
            self.index.track(check_id, found.inputs.keys())
            if not found.entry and self._earlier:
                self._earlier.add(check_id, found)
            found = replace(
                found,
                cause=outdated or found.cause,
                recalled=True,
                outputs=last.outputs if last else frozenset(),
                tracer_notes=last.tracer_notes if last else (),
            )
        # A script that starts by itself has a new result before a witness could be of use.
        waits = spec.check.definition.manual or spec.kind.metered or not outdated
        probe.close(keep_witnesses=lacking and waits and found is None)
        standing = found or (None if lacking else last)
        if standing and standing.entry and spec.shared_key:
            self.shared.stores.note_use(spec.shared_key, standing.entry)
        return found

    def is_withdrawn(self, spec: CheckSpec, record: Record | None) -> bool:
        """Whether it came from the team's store, which has since been seen without it."""
        team, key = self.shared.stores.team, spec.shared_key
        if not (team and key and record and record.key == spec.key):
            return False
        return record.outcome.origin == "team" and team.has_withdrawn(key, record.entry)

    def let_go(self, check_id: str, for_good: bool) -> None:
        self.index.track(_OWNER + check_id, ())
        self.shared.forget(check_id)
        self._overruled.pop(check_id, None)
        if for_good and self._earlier:
            self._earlier.forget(check_id)

    def _holding(
        self, spec: CheckSpec, probe: Probe, last: Record | None, anything: bool = True
    ) -> Iterator[Record]:
        """Without `anything`, only what a later run has put in the place of `last`."""
        if anything and spec.kind.recalls and self._earlier:
            yield from self._earlier.holding(spec.check.id, spec.key, probe, lambda _: True)
        replacing = None if anything or last is None else last.entry
        if spec.shared_key and replacing != "":
            for candidate, entry in self.shared.holding(spec, probe, replacing):
                yield self._record_of(spec, candidate, entry)

    def _record_of(self, spec: CheckSpec, candidate: Candidate, entry: Entry) -> Record:
        inputs = inputs_of(entry, self.index.ignore.root, spec.check)
        origin = "run" if candidate.name in self.own_entries else candidate.origin
        return Record(
            key=spec.key,
            outcome=outcome_of(entry, origin),
            cause=Cause("new"),
            inputs={input_: self.index.fingerprint(input_) for input_ in inputs},
            listings=listings_to_keep(self.index, inputs),
            inexact_because=entry.inexact_because,
            remedy=entry.remedy,
            entry=candidate.name,
        )

    @contextmanager
    def _probe(self, check_id: str) -> Iterator[Probe]:
        probe = Probe(self.index, _OWNER + check_id)
        try:
            yield probe
        finally:
            probe.close(keep_witnesses=False)


def _may_have_asked_git(record: Record) -> bool:
    """Unseen, that is. An undo restores no file's time, and `git diff-index` answers from those."""
    if not (
        record.inexact_because and any(i.kind == "stat" and is_index(i.path) for i in record.inputs)
    ):
        return False
    return any(os.path.basename(program) in _GIT_OR_ANYTHING for program in record.programs)


def _lacks_result(last: Record | None, outdated: bool) -> bool:
    return outdated or last is None or not is_result(last)
