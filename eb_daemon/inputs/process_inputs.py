"""Turns the traces of one process into inputs, with each scope worked out once. Blocks.

A process goes on with the code that it has loaded. So a file's functions are fingerprinted as they
were then, and a save during the run outdates only the cases that it would have anyway.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol

import msgspec

from eb_daemon.fs import globs
from eb_daemon.fs.symlinks import PathResolver
from eb_daemon.inputs.baseline import Declared, take_baseline
from eb_daemon.inputs.environment import variable_fingerprint
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.path_state import ABSENT
from eb_daemon.inputs.races import Races, find_races, written_since
from eb_daemon.inputs.resolve import resolve
from eb_daemon.inputs.source import ALL, TOP, Source
from eb_daemon.inputs.uses import code_input
from eb_daemon.model.interned import TABLE, InternedMap, Part
from eb_daemon.model.record import Input, Record
from eb_daemon.model.trace import Access, Restamps, Scope, Trace
from eb_daemon.paths import display_path

Item = tuple[Input, str]
_CACHES = (".pytest_cache", "__pycache__")


@dataclass(slots=True)
class Found:
    """For a trace or a scope."""

    part: Part[Input]
    races: Races = field(default_factory=Races)
    inexact_because: tuple[str, ...] = ()
    clock: str = ""


class Process(Protocol):
    """A `Job` is one."""

    restamps: Restamps

    @property
    def writes_so_far(self) -> Callable[[], Collection[str]]: ...


class ProcessInputs:
    def __init__(
        self,
        index: InputIndex,
        scratch: str,
        declared: Declared,
        earlier: Sequence[Record],
        process: Process,
        changes: Changes,
        *,
        is_paid: bool = False,
    ) -> None:
        """Call before the process starts, with the records whose inputs it may pass on."""
        self._index, self._scratch, self._changes = index, os.path.dirname(scratch), changes
        self._process = process
        self._owner, self._owners = scratch, [scratch]
        self._is_ignored = globs.matcher(index.ignore.root, declared.ignore)
        self.writes: set[str] = set()
        """What the process has written in the project."""
        self.mentioned = frozenset[str]()
        self.too_large: set[str] = set()
        """Folders that its untraced commands may have read, and that nothing stands in for."""
        self.overtaken: set[str] = set()
        """Python files that were saved too early to tell which text the process has."""
        self._rewritten: set[str] = set()
        """Those that were saved then too, and are as they were before."""
        self._sources: dict[str, Source | None] = {}
        self._real: dict[str, tuple[str, list[Input]]] = {}
        self._code: dict[tuple[str, str], tuple[Item | None, str]] = {}
        self._variables: dict[str, Item] = {}
        self._same_paths = lru_cache(maxsize=256)(self._only_read)
        self._found: dict[Scope, Found] = {}
        self._of_traces: dict[int, tuple[Trace, Found]] = {}

        parts = {part for record in earlier for part in InternedMap.of(record.inputs).parts}
        inputs = {_whole(i.path) if i.kind == "code" else i for part in parts for i in part}
        taken = take_baseline(index, self._owner, declared, _as_one(earlier, inputs), changes)
        if is_paid and taken.declared.fallback:
            # It may turn out inexact. With no listing from before, it would have to run again.
            index.track(self._new_owner(), [Input("project", index.ignore.root)])
            index.refresh(None, changes)
            taken = replace(taken, moment=time.time_ns())
        self._declared = taken.declared
        self.baseline = replace(
            taken,
            declared=replace(taken.declared, globs=()),
            process_writes=self.writes,
            restamps=process.restamps,
        )
        self._fingerprints = dict(taken.fingerprints)
        """Of each input but code, as the process first had it."""
        for path in (input_.path for input_ in inputs if input_.kind == "code"):
            self._sources[path] = index.path_states(_whole(path))[0].source()

    def note_changes_in(self, changes: Changes) -> None:
        self._changes = changes

    def began_at(self, moment: int) -> None:
        """For a process that was under way before its cases were asked for."""
        if moment < self.baseline.moment:
            self.baseline = replace(self.baseline, moment=moment, fingerprints={}, names={})

    def close(self) -> None:
        for owner in self._owners:
            self._index.track(owner, ())
        del self._same_paths  # It leads back here, so all this would wait for the collector.

    def note_writes(self, paths: Iterable[str]) -> None:
        """Other places are temporary, but for a `__pycache__` among the installed packages."""
        inside = self._index.ignore.root + "/"
        self.writes.update(p for p in paths if p.startswith(inside) or p.endswith("/__pycache__"))

    def declared(self) -> Found:
        """What the check's `inputs` match, which count for each of its cases."""
        races = Races()
        return Found(self._part(self._paths(Trace(), races, self._declared)), races)

    def of_scope(self, scope: Scope) -> Found:
        if (found := self._found.get(scope)) is None:
            each, races = list(map(self._of_scopes_trace, scope.traces)), Races()
            items = dict(item for found in each for item in found.part.items)
            for other in each:
                races |= other.races
            reasons = dict.fromkeys(why for found in each for why in found.inexact_because)
            clock = next((found.clock for found in each if found.clock), "")
            found = self._found[scope] = Found(self._part(items), races, tuple(reasons), clock)
        return found

    def of_trace(self, trace: Trace, paths: dict[Input, str] | None = None) -> Found:
        """`paths` are its inputs other than code, if they have been worked out."""
        races, clock = Races(), trace.clock
        if paths is not None:
            items = dict(paths)
            self._remember(paths)
        elif trace.inexact_because or trace.writes or any(a.kind == "stat" for a in trace.accesses):
            items = self._paths(trace, races, self.baseline.declared)
        else:
            items = dict(map(self._variable, trace.variables))
            if accesses := tuple(trace.accesses):
                paths, found = self._same_paths(accesses)
                items |= paths
                races |= found
        words = defaultdict[str, list[str]](list)
        for path, text in trace.code:
            words[path].append(text)
        for spelled, texts in words.items():
            path, links = self._real.get(spelled) or self._resolve(spelled)
            text = " ".join(texts)
            if "v" in text or path not in self._sources:
                self._pin(path)
                items |= self._measured(links)
            if path in self.overtaken:
                races.changed.add(path)
            elif path in self._rewritten:
                races.rewritten.add(path)
            item, said = self._code.get((path, text)) or self._code_item(path, text)
            if item is not None:
                items[item[0]], clock = item[1], clock or said
        return Found(self._part(items), races, tuple(trace.inexact_because), clock)

    def part_of(self, inputs: Iterable[Input]) -> Part[Input]:
        """Earlier inputs, or this process's, as it has them. Functions that are gone drop out."""
        items = {}
        for input_ in inputs:
            if input_.kind != "code":
                items[input_] = self._fingerprints[input_]
            elif source := self._sources.get(input_.path):
                input_ = code_input(input_.path, {TOP, *filter(source.has, input_.pieces)})
                items[input_] = source.fingerprint(input_.pieces)
        return self._part(items)

    def _of_scopes_trace(self, trace: Trace) -> Found:
        if id(trace) not in self._of_traces:
            self._of_traces[id(trace)] = trace, self.of_trace(trace)
        return self._of_traces[id(trace)][1]

    def _paths(self, trace: Trace, races: Races, declared: Declared) -> dict[Input, str]:
        index, baseline = self._index, replace(self.baseline, declared=declared)
        if trace.inexact_because:
            index.refresh(None, self._changes)
        owner, exact = self._new_owner(), not trace.inexact_because
        for _ in range(2):
            found = resolve(index, owner, trace, baseline, self._scratch, self._changes)
            raced = find_races(index, baseline, found, found.fingerprints, exact=exact)
            known = len(self.writes)
            if raced.changed or raced.rewritten:  # The process is ahead of what it has reported.
                self.note_writes(self._process.writes_so_far())
                # One that was ended to make way for it makes these as it goes.
                caches = (f"{folder}/{name}" for folder in raced.rewritten for name in _CACHES)
                self.note_writes(path for path in caches if written_since(path, baseline.moment))
            if len(self.writes) == known:
                break
        races |= raced
        self.too_large |= found.named.too_large
        self._remember(found.fingerprints)
        return found.fingerprints

    def _only_read(self, accesses: tuple[Access, ...]) -> tuple[dict[Input, str], Races]:
        """Many cases look at the same files, and an access says what it found there."""
        return self._paths(Trace(list(accesses)), races := Races(), self.baseline.declared), races

    def _remember(self, fingerprints: dict[Input, str]) -> None:
        for input_, fingerprint in fingerprints.items():
            self._fingerprints.setdefault(input_, fingerprint)

    def _variable(self, name: str) -> Item:
        if (item := self._variables.get(name)) is None:
            item = Input("environment", name), variable_fingerprint(name, self._index.variables)
            self._variables[name], self._fingerprints[item[0]] = item, item[1]
        return item

    def _resolve(self, spelled: str) -> tuple[str, list[Input]]:
        resolved = PathResolver(self.baseline.moment, lambda _: True).resolve(spelled)
        links = [Input("presence", link) for link in resolved.links]
        known = self._real[spelled] = resolved.path, links
        return known

    def _measured(self, inputs: list[Input]) -> dict[Input, str]:
        if inputs:
            self._index.refresh_inputs(inputs, self._changes)
            self._index.track(self._new_owner(), inputs)
        found = {input_: self._index.fingerprint(input_) for input_ in inputs}
        self._remember(found)
        return found

    def _pin(self, path: str) -> None:
        """It has been loaded, at some time since the process began."""
        if self._is_ignored(path):
            self._sources[path] = None
            return
        self._measured([whole := _whole(path)])
        (state,) = self._index.path_states(whole)
        if not (is_same := self._sources.get(path) is (source := state.source())):
            self._code = {key: item for key, item in self._code.items() if key[0] != path}
        was_there = not self.baseline.fingerprints.get(whole, ABSENT).startswith(ABSENT)
        if state.changed_at > self.baseline.moment and path not in self.writes:
            saved = self._rewritten if is_same and source else self.overtaken
            saved.update([path] if source or was_there else ())
        self._sources[path] = source
        if source and (named := source.variables - self.mentioned):
            self.mentioned |= named

    def _code_item(self, path: str, text: str) -> tuple[Item | None, str]:
        known: tuple[Item | None, str] = None, ""
        if source := self._sources[path]:
            input_ = code_input(path, pieces := source.pieces(text.split()))
            clocks = (use for name, use in source.clocks.items() if {name, ALL} & pieces)
            clock = next(clocks, "")
            said = clock and f"{display_path(path, self._index.ignore.root)} uses `{clock}`"
            known = (input_, source.fingerprint(input_.pieces)), said
        elif self._index.tracks(whole := _whole(path)):
            known = (whole, self._index.fingerprint(whole)), ""
        self._code[path, text] = known
        return known

    def _new_owner(self) -> str:
        self._owners.append(f"{self._owner} {len(self._owners)}")
        return self._owners[-1]

    @staticmethod
    def _part(items: dict[Input, str]) -> Part[Input]:
        return TABLE.part(sorted(items.items(), key=_order))


def _whole(path: str) -> Input:
    return Input("code", path, (), None, (ALL,))


def _order(item: Item) -> tuple[str, str, tuple[str, ...], tuple[str, ...]]:
    input_ = item[0]
    return input_.kind, input_.path, input_.ignore, input_.pieces


def _as_one(earlier: Sequence[Record], inputs: set[Input]) -> Record | None:
    if not earlier:
        return None
    return msgspec.structs.replace(
        earlier[0],
        inputs=InternedMap((Part(tuple((input_, "") for input_ in inputs)),), b""),
        inexact_because=next((r.inexact_because for r in earlier if r.inexact_because), ()),
        raced_paths=next((r.raced_paths for r in earlier if r.raced_paths), frozenset()),
        outputs=frozenset[str]().union(*{record.outputs for record in earlier}),
    )
