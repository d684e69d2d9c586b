"""Keeps what a dataset's calls gave, and finds an answer whose inputs are as its call saw them.

An answer is graded anew as it is found, so an edit to what is expected costs no call. Its inputs
are sets that rows share, so each set is stored once, and compared once after a change. Blocks.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from eb_daemon.fs import globs
from eb_daemon.fs.read import digest
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.kinds.paths import portable_content
from eb_daemon.inputs.probe import Probe, Witness
from eb_daemon.model.cause import Cause
from eb_daemon.model.interned import TABLE, InternedMap, Part
from eb_daemon.model.record import Input, InputKind, Record
from eb_daemon.results.action import Action
from eb_daemon.results.stores.answers import AnswerStore, StoredAnswer

_Item = tuple[InputKind, str, tuple[str, ...], tuple[str, ...], str]
"""An input's kind, path, `ignore` and `pieces`, and its portable fingerprint."""
_NO_PATHS = ("environment", "glob")
_FROM_THE_ROOT = "//"
_NEW = Cause("new")
_SETS_IN_MEMORY = 256


@dataclass(eq=False, slots=True)
class _Set:
    portable: dict[Input, str]
    local: Part[Input] | None = None
    """With this checkout's fingerprints, as they were when it last held."""
    witness: Witness | None = None


class AnswerCache:
    def __init__(self, store: AnswerStore, index: InputIndex) -> None:
        self._store, self._index, self._root = store, index, index.ignore.root.rstrip("/")
        self._packed: WeakKeyDictionary[Part[Input], tuple[str, str]] = WeakKeyDictionary()
        """The id and the items of each set. It is made at once, before any file changes again."""
        self._set = lru_cache(maxsize=_SETS_IN_MEMORY)(self._read_set)

    def add(self, action: Action, record: Record) -> bool:
        """For a run that has just been recorded. Returns whether the store took it."""
        sets = list(map(self._pack, InternedMap.of(record.inputs).parts))
        if None in sets or record.unfollowed or not record.outcome.answers:
            return False
        by_id, outcome = dict(filter(None, sets)), record.outcome
        answer = StoredAnswer(
            sorted(by_id),
            outcome.answers,
            record.inexact_because,
            outcome.started,
            outcome.duration_ms,
        )
        return self._store.add(*_keys(action), answer, by_id)

    def holding(self, action: Action, probe: Probe) -> Iterator[Record]:
        """Newest first. `probe` tracks the inputs of each."""
        for answer in self._store.find(*_keys(action)):
            parts = self._parts_of(answer, probe)
            if parts is not None and (outcome := action.kind.graded(action.check, answer.answers)):
                times = {"started": answer.started, "duration_ms": answer.duration_ms}
                yield Record(
                    key=action.key,
                    outcome=replace(outcome, **times, origin="machine"),
                    cause=_NEW,
                    inputs=InternedMap(parts, b""),
                    inexact_because=tuple(answer.inexact_because),
                    roles=("scope",) * len(parts),
                )

    def _parts_of(self, answer: StoredAnswer, probe: Probe) -> tuple[Part[Input], ...] | None:
        try:
            sets = sorted(map(self._set, answer.uses), key=lambda each: len(each.portable))
        except LookupError:
            return None
        if any(probe.still_differs(each.witness) for each in sets):
            return None
        index, parts = self._index, []
        for each in sets:
            part = each.local
            if part is None or not index.tracks_all_of(part) or index.differing_in(part):
                each.witness = probe.difference(each.portable, portable=True)
                if each.witness is not None:
                    return None
                part = each.local = TABLE.part((i, index.fingerprint(i)) for i in each.portable)
            parts.append(part)
        return tuple(dict.fromkeys(parts))

    def _read_set(self, set_id: str) -> _Set:
        """Raises `LookupError` for one that is gone or damaged."""
        text = self._store.items_of(set_id)
        if text is None or digest(text.encode()) != set_id:
            raise LookupError(set_id)
        try:
            items = msgspec.convert(json.loads(text), list[_Item])
        except ValueError:  # As for a kind of input that only a later release knows.
            raise LookupError(set_id) from None
        return _Set(
            {
                Input(kind, self._here(kind, path), ignore, None, pieces): fingerprint
                for kind, path, ignore, pieces, fingerprint in items
            }
        )

    def _pack(self, part: Part[Input]) -> tuple[str, str] | None:
        if (known := self._packed.get(part)) is None:
            items = []
            for input_, then in part.items:
                if (fingerprint := self._portable(input_, then)) is None:
                    return None
                path = self._anywhere(input_.kind, input_.path)
                items.append((input_.kind, path, input_.ignore, input_.pieces, fingerprint))
            text = json.dumps(sorted(items), separators=(",", ":"))
            known = self._packed[part] = digest(text.encode()), text
        return known

    def _portable(self, input_: Input, then: str) -> str | None:
        """`None` if it has changed since, and its own fingerprint does not say enough."""
        if input_.kind in ("code", "environment", "module"):
            return then
        if self._index.fingerprint(input_) == then:
            return self._index.portable_fingerprint(input_)
        is_of_a_file = input_.kind == "content" and " " not in then
        return portable_content(then) if is_of_a_file else None

    def _anywhere(self, kind: InputKind, path: str) -> str:
        if kind == "glob" and path.startswith(top := f"{globs.escape(self._root)}/"):
            return _FROM_THE_ROOT + path.removeprefix(top)
        is_inside = kind not in _NO_PATHS and f"{path}/".startswith(f"{self._root}/")
        return os.path.relpath(path, self._root) if is_inside else path

    def _here(self, kind: InputKind, path: str) -> str:
        if kind == "glob" and path.startswith(_FROM_THE_ROOT):
            return f"{globs.escape(self._root)}/{path.removeprefix(_FROM_THE_ROOT)}"
        return path if kind in _NO_PATHS else os.path.normpath(os.path.join(self._root, path))


def _keys(action: Action) -> tuple[str, str]:
    case = action.check.case
    assert action.answer_key and case and case.example
    return action.answer_key, case.example.key
