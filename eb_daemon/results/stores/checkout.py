"""This checkout's store: the records that others have displaced, for when their inputs come back.

A case's latest record is the engine's. So a case that has had just one costs nothing here.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.probe import known_difference
from eb_daemon.model.case import check_id_of
from eb_daemon.model.interned import InternedMap
from eb_daemon.model.record import Record
from eb_daemon.results.action import Action
from eb_daemon.results.manifest import Candidate
from eb_daemon.results.stores.sqlite import CacheUnavailable, EarlierChange, SqliteCache

MAX_PER_CASE = 32
"""With the latest."""
MAX_PER_CHECK = 5_000
MAX_OUTPUT_CHARACTERS = 4_000_000
"""Of all of a check's records together."""


class Kept(Candidate):
    __slots__ = ("record", "size", "started")

    def __init__(self, record: Record) -> None:
        super().__init__(status=record.outcome.status)
        self.record, self.started = record, record.outcome.started
        self.size = len(record.outcome.stdout) + len(record.outcome.stderr)

    def read(self, action: Action) -> Record:
        return self.record

    def is_ruled_out(self, index: InputIndex) -> bool:
        if not (self.witness and index.tracks(self.witness.input) and self.witness.differs(index)):
            self.witness = known_difference(index, self.record.inputs)
        return self.witness is not None


@dataclass
class _OfCheck:
    cases: OrderedDict[str, list[Kept]] = field(default_factory=OrderedDict)
    """The case that changed last comes last. Of its records, the one used last comes first."""
    count: int = 0
    characters: int = 0


def _have_same_inputs(one: Record, other: Record) -> bool:
    if not one.roles:
        return one.inputs == other.inputs
    ours, theirs = ([part.items for part in InternedMap.of(r.inputs).parts] for r in (one, other))
    return ours == theirs


class CheckoutStore:
    def __init__(self, database: SqliteCache, save: Callable[[EarlierChange], object]) -> None:
        self._database, self._save = database, save
        self._checks: dict[str, _OfCheck] = defaultdict(_OfCheck)
        self._unread: dict[str, set[str]] = {}
        """By check, the cases that have records in the database."""

    def open(self) -> None:
        """Blocks. A check's records are read when the first of them is needed."""
        with suppress(CacheUnavailable):
            for name in self._database.checks_with_earlier():
                self._unread.setdefault(check_id_of(name), set()).add(name)

    def candidates(self, action: Action) -> list[Kept]:
        kept = self._of(action.check.name)
        return [k for k in kept if k.record.retention == "reuse" and k.record.key == action.key]

    def may_hold(self, action: Action, index: InputIndex | None) -> bool:
        """By what `index` tracks anyway, if given: one comparison for each record, and no I/O."""
        if action.check.name in self._unread.get(action.check.id, ()):
            return True
        return any(not (index and each.is_ruled_out(index)) for each in self.candidates(action))

    def displace(self, name: str, previous: Record | None, latest: Record) -> None:
        """Blocks. `latest` is new, or one of the case's records here."""
        offered = self._of(name)
        if previous and previous.retention != "none":
            self._read(check_id_of(name))  # The bounds are for all of its cases.
            if previous.raced_paths:  # What it wrote has been undone since.
                previous = replace(previous, retention="explain")
            new = Kept(previous)
            offered = [new, *(each for each in offered if each.started != new.started)]
        kept: list[Kept] = []
        counts = latest.retention != "none"
        room, has_pass = MAX_OUTPUT_CHARACTERS, counts and latest.outcome.status == "passed"
        for each in offered:
            old = each.record
            is_last_pass = not has_pass and old.outcome.status == "passed"
            fits = old.retention == "reuse" and len(kept) + 1 < MAX_PER_CASE and each.size <= room
            is_repeat = fits and counts and old.key == latest.key and _have_same_inputs(old, latest)
            if is_last_pass or (fits and not is_repeat):
                kept.append(each)
                room, has_pass = room - each.size, has_pass or is_last_pass
        self._change(name, kept)
        check = self._checks[check_id_of(name)]
        while len(check.cases) > 1 and (
            check.count > MAX_PER_CHECK or check.characters > MAX_OUTPUT_CHARACTERS
        ):
            self._change(next(iter(check.cases)), [])

    def retire(self, name: str, kept: Kept) -> None:
        """It is never to be reused."""
        kept.record = replace(kept.record, retention="explain")
        self._save(EarlierChange(name, kept.started, kept.record))

    def forget(self, name: str) -> None:
        """A check's id stands for all its cases too. Does no I/O."""
        check_id = check_id_of(name)
        unread, names = self._unread.get(check_id, set()), {name}
        if name == check_id:
            names.update(unread, self._checks[check_id].cases)
        for each in names:
            unread.discard(each)
            self._put(each, [])
            self._save(EarlierChange(each, None, None))

    def _change(self, name: str, kept: list[Kept]) -> None:
        before = self._put(name, kept)
        for each in set(before).difference(kept):
            self._save(EarlierChange(name, each.started, None))
        for each in set(kept).difference(before):
            self._save(EarlierChange(name, each.started, each.record))

    def _put(self, name: str, kept: list[Kept]) -> list[Kept]:
        """Returns what was there."""
        check = self._checks[check_id_of(name)]
        before = check.cases.pop(name, [])
        if kept:
            check.cases[name] = kept
        check.count += len(kept) - len(before)
        check.characters += sum(k.size for k in kept) - sum(k.size for k in before)
        return before

    def _of(self, name: str) -> list[Kept]:
        if name in self._unread.get(check_id := check_id_of(name), ()):
            self._read(check_id)
        return self._checks[check_id].cases.get(name, [])

    def _read(self, check_id: str) -> None:
        if names := self._unread.pop(check_id, None):
            with suppress(CacheUnavailable):
                for name, record in self._database.earlier_of_check(check_id):
                    if name in names:  # The others are forgotten, which may not be saved yet.
                        self._put(name, [Kept(record), *self._of(name)])
