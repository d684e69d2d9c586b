"""The cache of results: it is told of each run, and finds one whose inputs are as it saw them.

A result with a shared key goes to the stores that every checkout reads. A dataset's answers have a
store of their own. The others stay in this checkout, as do those that no store takes.
All this uses the input index, and blocks.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from eb_daemon.fs.git import is_index
from eb_daemon.inputs.causes import listings_to_keep
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.probe import Probe
from eb_daemon.model.cause import Cause
from eb_daemon.model.expiry import is_expired, is_result
from eb_daemon.model.record import Input, Record
from eb_daemon.results.action import Action, waits
from eb_daemon.results.answers import AnswerCache
from eb_daemon.results.conversion import entry_of
from eb_daemon.results.entry import BadEntry, encode, is_repeat
from eb_daemon.results.manifest import Candidate, Result, Store, holding, manifest
from eb_daemon.results.stores.checkout import CheckoutStore
from eb_daemon.results.stores.shared import shared_stores
from eb_daemon.results.stores.stores import Stores

_WITNESSES = "witnesses of "
_PREFETCH = "results about to be tried"
_GIT_OR_ANYTHING = frozenset({"git", "sh", "bash", "dash", "zsh", "env", "make", "just", "npm"})


def case_behind(owner: str) -> str | None:
    """For an owner in the input index that is the cache's: the case that it has witnesses for."""
    return owner.removeprefix(_WITNESSES) if owner.startswith(_WITNESSES) else None


class ResultCache:
    """`last` is a case's latest record. The caller keeps and saves that, and no other."""

    def __init__(self, index: InputIndex, stores: Stores, checkout: CheckoutStore | None) -> None:
        self.index, self._checkout = index, checkout
        self.use(stores)
        self.own_entries: set[str] = set()
        """The names of displaced entries that are known to be of runs in this checkout."""
        self._overruled: dict[str, set[float]] = {}
        """When the runs began that held when a case errored. The error is news, so it is shown."""

    def use(self, stores: Stores) -> None:
        self.stores, self._shared = stores, shared_stores(stores, self.index.ignore.root)
        self._answers = AnswerCache(stores.answers, self.index)

    def add(
        self, action: Action, record: Record, last: Record | None, has_artifacts: bool
    ) -> Record:
        """For a run that has just been recorded. Returns the record to take the place of `last`."""
        name, status = action.check.name, record.outcome.status
        self._overruled.pop(name, None)
        probe = Probe(self.index, _WITNESSES + name)

        def disagrees(candidate: Candidate) -> bool:
            return candidate.status != status

        try:
            if not is_result(record):
                self._displace(name, last, record)
                held = self._holding(action, probe)
                if overruled := {other.outcome.started for _, other in held}:
                    self._overruled[name] = overruled
                return record
            if record.raced_paths:
                self._displace(name, last, record)
                return record
            if action.answer_key and self._answers.add(action, record):
                self._displace(name, last, record)
                return record
            entry = ""
            if key := action.shared_key:
                entries = manifest(action, self._shared)
                wrong = holding(action, entries, probe, disagrees, superseded_too=True)
                entry = self._share(key, record, [each for each, _ in wrong], entries)
            record = replace(record, entry=entry)
            if not entry and _is_repeatable(action, record, has_artifacts):
                record = replace(record, retention="reuse")
            elif status == "passed":  # Even with an entry, which does not say where it ran.
                record = replace(record, retention="explain")
            self._displace(name, last, record)
            if (checkout := self._checkout) and checkout.may_hold(action, self.index):
                for other, _ in holding(action, checkout.candidates(action), probe, disagrees):
                    checkout.retire(name, other)
            return record
        finally:
            probe.close(keep_witnesses=False)

    def may_hit(self, action: Action, last: Record | None, outdated: bool) -> bool:
        """Whether `look_up` has anything to do. Does no I/O."""
        if action.shared_key or self.index.tracked_for(_WITNESSES + action.check.name):
            return True
        if action.answer_key:
            return _lacks_result(last, outdated)
        if not (self._checkout and _lacks_result(last, outdated)):
            return False
        is_waiting = waits(action) or not outdated
        return self._checkout.may_hold(action, None if is_waiting else self.index)

    @contextmanager
    def prefetching(self, actions: Sequence[Action]) -> Iterator[None]:
        """Around many look-ups: one pass over the files serves their newest entries' searches."""
        calls: set[Input] = set()
        for action in actions if len(actions) > 1 else ():
            for newest in manifest(action, self._shared)[:1]:
                if newest.status is None and (record := newest.read(action)):
                    calls.update(input_ for input_ in record.inputs if input_.call)
        self.index.track(_PREFETCH, calls)
        try:
            yield
        finally:
            self.index.track(_PREFETCH, ())

    def look_up(
        self,
        action: Action,
        last: Record | None,
        outdated: Cause | None,
        now: float,
        ended_after: float = -math.inf,
    ) -> Record | None:
        """A hit, which must take the place of `last`. The index tracks its inputs for the case."""
        name, max_age = action.check.name, action.max_age
        if outdated:
            self._overruled.pop(name, None)
        lacking = _lacks_result(last, bool(outdated)) or self.is_withdrawn(action, last)
        probe = Probe(self.index, _WITNESSES + name)
        if lacking or last is None:
            held = self._holding(action, probe)
        else:
            held = self._corrections(action, last.entry, probe)
        hit = None
        for candidate, result in held:
            record = self._as_record(result, candidate.entry)
            is_overruled = record.outcome.started in self._overruled.get(name, ())
            is_old = is_expired(record, max_age, now) or record.outcome.ended <= ended_after
            if not (is_overruled or is_old):
                hit = self._adopt(name, record, last, outdated)
                break
        # A script that starts by itself has a new result before a witness could be of use.
        is_waiting = waits(action) or not outdated
        probe.close(keep_witnesses=lacking and is_waiting and hit is None)
        standing = hit or (None if lacking else last)
        if standing and standing.entry and action.shared_key:
            self.stores.note_use(action.shared_key, standing.entry)
            for store in self._shared:
                store.release(name, if_only=standing.entry)
        return hit

    def is_withdrawn(self, action: Action, record: Record | None) -> bool:
        """Whether it came from the team's store, which has since been seen without it."""
        team, key = self.stores.team, action.shared_key
        if not (team and key and record and record.key == action.key):
            return False
        return record.outcome.origin == "team" and team.has_withdrawn(key, record.entry)

    def release(self, name: str) -> None:
        """For a case that has gone, and may come back."""
        self.index.track(_WITNESSES + name, ())
        self._overruled.pop(name, None)
        for store in self._shared:
            store.release(name)

    def forget(self, name: str) -> None:
        """Drop this checkout's earlier results of a case, or of a check and all its cases."""
        self.release(name)
        if self._checkout:
            self._checkout.forget(name)

    def _holding(self, action: Action, probe: Probe) -> Iterator[tuple[Candidate, Result]]:
        if action.answer_key:
            yield from ((Candidate(), record) for record in self._answers.holding(action, probe))
        stores: list[Store] = [store for store in (self._checkout, *self._shared) if store]
        yield from holding(action, manifest(action, stores), probe)

    def _corrections(
        self, action: Action, entry: str, probe: Probe
    ) -> Iterator[tuple[Candidate, Result]]:
        """What later runs have put in the place of an entry that still holds."""
        newer = [each for each in manifest(action, self._shared) if each.entry < entry]
        return holding(
            action, newer, probe, lambda new: entry in new.replaces or is_repeat(new.entry, entry)
        )

    def _as_record(self, result: Result, entry: str) -> Record:
        """For one that holds, while its inputs are tracked."""
        if isinstance(result, Record):
            return result
        inputs = {input_: self.index.fingerprint(input_) for input_ in result.inputs}
        fields = result._replace(inputs=inputs)._asdict()
        listings = listings_to_keep(self.index, inputs)
        return Record(**fields, cause=Cause("new"), listings=listings, entry=entry)

    def _adopt(self, name: str, record: Record, last: Record | None, cause: Cause | None) -> Record:
        self.index.track(name, record.inputs.keys())
        self._displace(name, last, record)
        if record.entry in self.own_entries:
            record = replace(record, outcome=replace(record.outcome, origin="run"))
        return replace(
            record,
            cause=cause or record.cause,
            is_hit=True,
            outputs=last.outputs if last else frozenset(),
            tracer_notes=last.tracer_notes if last else (),
        )

    def _displace(self, name: str, last: Record | None, record: Record) -> None:
        if last and last.entry and last.outcome.origin == "run":
            self.own_entries.add(last.entry)
        if self._checkout:
            self._checkout.displace(name, last, record)

    def _share(
        self, key: str, record: Record, wrong: list[Candidate], others: list[Candidate]
    ) -> str:
        """Returns the new entry's name, unless this machine's store has not got it."""
        replaces = tuple(dict.fromkeys(each.entry for each in wrong))
        try:
            entry = entry_of(record, key, replaces, self.index)
            name, content = encode(entry, tuple(each.entry for each in others))
        except BadEntry:
            return ""
        return name if self.stores.add(key, name, content, replaces) else ""


def _is_repeatable(action: Action, record: Record, has_artifacts: bool) -> bool:
    policy = action.traits
    # What a run wrote would not come back with its result.
    writes = policy.may_write and bool(record.written or record.rewrites or has_artifacts)
    return policy.reuses_earlier and not (writes or record.volatile or _may_have_asked_git(record))


def _may_have_asked_git(record: Record) -> bool:
    """Unseen, that is. An undo restores no file's time, and `git diff-index` answers from those."""
    if not (
        record.inexact_because and any(i.kind == "stat" and is_index(i.path) for i in record.inputs)
    ):
        return False
    return any(os.path.basename(program) in _GIT_OR_ANYTHING for program in record.programs)


def _lacks_result(last: Record | None, outdated: bool) -> bool:
    return outdated or last is None or not is_result(last)
