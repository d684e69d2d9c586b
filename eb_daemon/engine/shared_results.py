"""The entries that the stores hold for each judge, and which of them hold in this checkout."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from eb_daemon.engine.entries import entry_of, inputs_of, unrecorded
from eb_daemon.engine.state.events import CheckSpec
from eb_daemon.fs.stat import UNTRUSTED, Signature, trusted_signature_at
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.probe import Probe, Witness
from eb_daemon.model.outcome import OriginKind
from eb_daemon.model.record import Input, Record
from eb_daemon.results.stores.entry import (
    MAX_PER_KEY,
    BadEntry,
    Entry,
    Name,
    decode,
    encode,
    is_repeat,
)
from eb_daemon.results.stores.stores import Stores


@dataclass(eq=False, slots=True)
class Candidate:
    """What is kept in memory of an entry, which is read again if it may hold."""

    name: str
    origin: OriginKind
    status: str | None = None
    """`None` until it has been read."""
    replaces: tuple[str, ...] = ()
    witness: Witness | None = None


@dataclass
class _Listing:
    key: str
    signatures: list[Signature] = field(default_factory=lambda: [UNTRUSTED])
    candidates: list[Candidate] = field(default_factory=list)
    """Newest first."""


class SharedResults:
    """Each method blocks, and takes only checks that have a `shared_key`."""

    def __init__(self, stores: Stores, index: InputIndex) -> None:
        self.stores, self._index = stores, index
        self._listings: dict[str, _Listing] = {}

    def refresh(self, spec: CheckSpec) -> bool:
        """Returns whether entries have come or gone."""
        assert spec.shared_key is not None
        listing, key, folders = (
            self._listings.get(spec.check.id),
            spec.shared_key,
            self.stores.folders,
        )
        if listing is None or listing.key != key:
            listing = self._listings[spec.check.id] = _Listing(key)
        signatures = [trusted_signature_at(folder.folder_of(key)) for folder in folders.values()]
        if signatures == listing.signatures and UNTRUSTED not in signatures:
            return False
        origins: dict[str, OriginKind] = {}
        for origin, folder in folders.items():
            with suppress(OSError):  # Storing there fails too, and says why.
                origins = dict.fromkeys(folder.names(key)[:MAX_PER_KEY], origin) | origins
        known = {(each.name, each.origin): each for each in listing.candidates}
        listing.signatures = signatures
        listing.candidates = [
            known.get(pair) or Candidate(*pair) for pair in sorted(origins.items())
        ]
        return known.keys() != origins.items()

    def likeliest_inputs(self, spec: CheckSpec) -> list[Input]:
        """Those of the newest entry, unless it has been tried before."""
        self.refresh(spec)
        listing = self._listings[spec.check.id]
        for newest in listing.candidates[:1]:
            if newest.status is None and (entry := self._read(listing, newest)):
                return list(inputs_of(entry, self._index.ignore.root, spec.check))
        return []

    def holding(
        self, spec: CheckSpec, probe: Probe, replacing: str | None = None
    ) -> Iterator[tuple[Candidate, Entry]]:
        """Newest first. With `replacing`, only those that take the place of that entry."""
        self.refresh(spec)
        listing = self._listings[spec.check.id]
        replaced, seen_inputs = set[str](), set[str]()
        for candidate in listing.candidates:
            name, entry = candidate.name, None
            if replacing is not None and name >= replacing:
                return
            if name in replaced or (inputs := Name.of(name).inputs) in seen_inputs:
                continue
            if candidate.status is None and not (entry := self._read(listing, candidate)):
                continue
            replaced.update(candidate.replaces)
            seen_inputs.add(inputs)
            if replacing and not (replacing in candidate.replaces or is_repeat(name, replacing)):
                continue
            if entry := self._if_it_holds(spec, candidate, probe, entry):
                yield candidate, entry

    def add(self, spec: CheckSpec, record: Record, probe: Probe) -> str | None:
        """Returns the new entry's name, unless this machine's store has not got it."""
        self.refresh(spec)
        listing, status = self._listings[spec.check.id], record.outcome.status
        replaces = tuple(
            candidate.name
            for candidate in listing.candidates
            if (candidate.status or self._read(listing, candidate))
            and candidate.status != status
            and self._if_it_holds(spec, candidate, probe)
        )
        others = tuple(candidate.name for candidate in listing.candidates)
        try:
            name, content = encode(entry_of(record, listing.key, replaces, self._index), others)
        except BadEntry:
            return None
        return name if self.stores.add(listing.key, name, content, replaces) else None

    def forget(self, check_id: str) -> None:
        self._listings.pop(check_id, None)

    def _if_it_holds(
        self, spec: CheckSpec, candidate: Candidate, probe: Probe, entry: Entry | None = None
    ) -> Entry | None:
        if probe.still_differs(candidate.witness):
            return None
        if entry := entry or self._read(self._listings[spec.check.id], candidate):
            inputs = inputs_of(entry, self._index.ignore.root, spec.check)
            candidate.witness = probe.difference(inputs, portable=True)
            if candidate.witness is None and spec.command:
                lacking = unrecorded(inputs, self._index.ignore, spec)
                candidate.witness = probe.difference(lacking, portable=True)
        return None if candidate.witness else entry

    def _read(self, listing: _Listing, candidate: Candidate) -> Entry | None:
        folder, key, name = self.stores.folders[candidate.origin], listing.key, candidate.name
        try:
            entry = decode(key, name, folder.read(key, name))
        except FileNotFoundError:
            return None
        except (OSError, BadEntry) as fault:
            why = f"cannot be read ({fault.strerror})" if isinstance(fault, OSError) else str(fault)
            self.stores.note_damage(f"{folder.folder_of(key)}/{name}", why)
            if isinstance(fault, BadEntry):
                with suppress(OSError):
                    folder.remove(key, name)
            return None
        candidate.status, candidate.replaces = entry.status, entry.replaces
        return entry
