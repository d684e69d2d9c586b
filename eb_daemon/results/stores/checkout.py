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
from eb_daemon.model.record import Record
from eb_daemon.results.action import Action
from eb_daemon.results.manifest import Candidate
from eb_daemon.results.stores.results import CacheUnavailable, EarlierChange
from eb_daemon.results.stores.sqlite import SqliteCache

MAX_PER_CASE = 32
"""With the latest."""
MAX_PER_CHECK = 5_000
MAX_OUTPUT_CHARACTERS = 4_000_000
"""Of all of a check's records together."""


@dataclass
class _OfCheck:
    cases: OrderedDict[str, list[Candidate]] = field(default_factory=OrderedDict)
    """The case that changed last comes last. Of its records, the one used last comes first."""
    count: int = 0
    characters: int = 0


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

    def candidates(self, action: Action) -> list[Candidate]:
        return [
            each
            for each in self._of(action.check.name)
            if each.record and each.record.retention == "reuse" and each.record.key == action.key
        ]

    def read(self, action: Action, candidate: Candidate) -> Record | None:
        return candidate.record

    def may_hold(self, action: Action, index: InputIndex | None) -> bool:
        """By what `index` tracks anyway, if given: one comparison for each record, and no I/O."""
        if action.check.name in self._unread.get(action.check.id, ()):
            return True
        for each in self.candidates(action):
            assert each.record is not None
            if index is None:
                return True
            witness = each.witness
            if not (witness and index.tracks(witness.input) and witness.differs(index)):
                each.witness = known_difference(index, each.record.inputs)
                if each.witness is None:
                    return True
        return False

    def displace(self, name: str, previous: Record | None, latest: Record) -> None:
        """Blocks. `latest` is new, or one of the case's records here."""
        before = self._of(name)
        offered = before
        if previous and previous.retention != "none":
            self._read(check_id_of(name))  # The bounds are for all of its cases.
            others = (each for each in before if _started(each) != previous.outcome.started)
            offered = [self._candidate(previous), *others]
        kept: list[Candidate] = []
        counts = latest.retention != "none"
        room, has_pass = MAX_OUTPUT_CHARACTERS, counts and latest.outcome.status == "passed"
        for each in offered:
            old = each.record
            assert old is not None
            is_last_pass = not has_pass and old.outcome.status == "passed"
            fits = old.retention == "reuse" and len(kept) + 1 < MAX_PER_CASE and _size(each) <= room
            is_repeat = counts and old.key == latest.key and old.inputs == latest.inputs
            if is_last_pass or (fits and not is_repeat):
                kept.append(each)
                room, has_pass = room - _size(each), has_pass or is_last_pass
        self._change(name, kept)
        check = self._checks[check_id_of(name)]
        while len(check.cases) > 1 and (
            check.count > MAX_PER_CHECK or check.characters > MAX_OUTPUT_CHARACTERS
        ):
            self._change(next(iter(check.cases)), [])

    def retire(self, name: str, candidate: Candidate) -> None:
        """It is never to be reused."""
        assert candidate.record is not None
        candidate.record = replace(candidate.record, retention="explain")
        self._save(EarlierChange(name, _started(candidate), candidate.record))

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

    def _candidate(self, record: Record) -> Candidate:
        if record.raced_paths:  # What it wrote has been undone since.
            record = replace(record, retention="explain")
        return Candidate(self, record=record, status=record.outcome.status)

    def _change(self, name: str, kept: list[Candidate]) -> None:
        before = self._put(name, kept)
        for each in set(before).difference(kept):
            self._save(EarlierChange(name, _started(each), None))
        for each in set(kept).difference(before):
            self._save(EarlierChange(name, _started(each), each.record))

    def _put(self, name: str, kept: list[Candidate]) -> list[Candidate]:
        """Returns what was there."""
        check = self._checks[check_id_of(name)]
        before = check.cases.pop(name, [])
        if kept:
            check.cases[name] = kept
        check.count += len(kept) - len(before)
        check.characters += sum(map(_size, kept)) - sum(map(_size, before))
        return before

    def _of(self, name: str) -> list[Candidate]:
        if name in self._unread.get(check_id := check_id_of(name), ()):
            self._read(check_id)
        return self._checks[check_id].cases.get(name, [])

    def _read(self, check_id: str) -> None:
        with suppress(CacheUnavailable):
            for name in self._unread.pop(check_id, ()):
                self._put(name, list(map(self._candidate, self._database.earlier(name))))


def _started(candidate: Candidate) -> float:
    assert candidate.record is not None
    return candidate.record.outcome.started


def _size(candidate: Candidate) -> int:
    assert candidate.record is not None
    return len(candidate.record.outcome.stdout) + len(candidate.record.outcome.stderr)
