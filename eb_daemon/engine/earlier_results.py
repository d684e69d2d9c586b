"""The earlier records of each check in this checkout, for when its inputs go back to theirs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.probe import Probe, Witness, known_difference
from eb_daemon.model.record import ActionKey, Record
from eb_daemon.results.stores.results import CacheUnavailable, EarlierChange, ResultCache

MAX_PER_CHECK = 32
MAX_OUTPUT_CHARACTERS = 4_000_000
"""Of all of a check's records together."""


@dataclass(eq=False, slots=True)
class _Kept:
    record: Record
    witness: Witness | None = None


class EarlierResults:
    """A record that is not `reusable` is only kept as the last pass, to explain a failure by."""

    def __init__(self, cache: ResultCache, save: Callable[[EarlierChange], object]) -> None:
        self._cache, self._save = cache, save
        self._kept: dict[str, list[_Kept]] = {}
        """The most recently used come first."""
        self._unread: set[str] = set()

    def open(self) -> None:
        """Blocks. A check's records are read when they are first needed."""
        with suppress(CacheUnavailable):
            self._unread = self._cache.checks_with_earlier()

    def may_hold(self, check_id: str, key: ActionKey, index: InputIndex) -> bool:
        """Does no I/O. After a save of new content, it says no with one comparison for each."""
        if check_id in self._unread:
            return True
        for kept in self._usable(check_id, key):
            witness = kept.witness
            if not (witness and index.tracks(witness.input) and witness.differs(index)):
                if (witness := known_difference(index, kept.record.inputs)) is None:
                    return True
                kept.witness = witness
        return False

    def holding(
        self, check_id: str, key: ActionKey, probe: Probe, wanted: Callable[[Record], bool]
    ) -> Iterator[Record]:
        """Blocks."""
        for kept in self._usable(check_id, key):
            if wanted(kept.record) and not probe.still_differs(kept.witness):
                kept.witness = probe.difference(kept.record.inputs, portable=False)
                if kept.witness is None:
                    yield kept.record

    def add(self, check_id: str, record: Record) -> None:
        """Blocks. A record that is there already counts as used."""
        others = self._of(check_id)
        if others:  # Most inputs are as before, and need not take up memory again.
            shared = {input_: input_ for input_ in others[0].record.inputs}
            record = replace(record, inputs={shared.get(i, i): v for i, v in record.inputs.items()})
        self._kept[check_id] = kept = [_Kept(record)]
        room, has_pass = MAX_OUTPUT_CHARACTERS - _size(record), record.outcome.status == "passed"
        for other in others:
            old = other.record
            is_last_pass = not has_pass and old.outcome.status == "passed"
            fits = old.reusable and len(kept) < MAX_PER_CHECK and _size(old) <= room
            is_repeat = old.key == record.key and old.inputs == record.inputs
            if is_last_pass or (fits and not is_repeat):
                kept.append(other)
                room, has_pass = room - _size(old), has_pass or is_last_pass
            else:
                self._save(EarlierChange(check_id, old.outcome.started, None))
        self._save(EarlierChange(check_id, record.outcome.started, record))

    def retire(self, check_id: str, record: Record) -> None:
        """It is never to be reused."""
        for kept in self._of(check_id):
            if kept.record is record:
                kept.record = replace(record, reusable=False)
                self._save(EarlierChange(check_id, record.outcome.started, kept.record))

    def forget(self, check_id: str) -> None:
        self._save(EarlierChange(check_id, None, None))
        self._kept.pop(check_id, None)
        self._unread.discard(check_id)

    def _usable(self, check_id: str, key: ActionKey) -> list[_Kept]:
        return [
            kept for kept in self._of(check_id) if kept.record.reusable and kept.record.key == key
        ]

    def _of(self, check_id: str) -> list[_Kept]:
        if check_id in self._unread:
            self._unread.remove(check_id)
            with suppress(CacheUnavailable):
                self._kept[check_id] = list(map(_Kept, self._cache.earlier(check_id)))
        return self._kept.get(check_id, [])


def _size(record: Record) -> int:
    return len(record.outcome.stdout) + len(record.outcome.stderr)
