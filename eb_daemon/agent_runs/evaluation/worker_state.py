"""What a worker keeps between requests: compiled rules, logs, and what replaces what."""

import os
import pickle
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from eb_daemon import paths
from eb_daemon.agent_runs import store
from eb_daemon.agent_runs.evaluation.cpu_limit import CpuLimit
from eb_daemon.agent_runs.evaluation.definition import (
    FileSet,
    RuleDefinition,
    RuleScope,
    is_on_runs,
)
from eb_daemon.agent_runs.evaluation.messages import RuleSpec
from eb_daemon.agent_runs.evaluation.results import EvaluatedLog, TimeBudget
from eb_daemon.agent_runs.evaluation.rule import CompiledRule
from eb_daemon.agent_runs.logs.replacements import REPLACED, Replacements
from eb_daemon.agent_runs.logs.source import LogSource
from eb_daemon.agent_runs.logs.spill import SpillStore
from eb_daemon.agent_runs.logs.timeline import Column, either, without
from eb_daemon.fs.globs import expand

T = TypeVar("T")
Task = Generator[None, None, T]
"""Yields between small steps, at which the worker turns to its other requests."""

_WORTH_SHARING_BYTES = 256 * 1024
_SPARE_VIEWS = 2
_SUBJECT_FIELDS = set(RuleDefinition.__struct_fields__) - {"agent", "extract", "select"}


@dataclass
class ScopeView:
    """The logs of one scope, in path order."""

    logs: list[EvaluatedLog] = field(default_factory=list)
    replacements: Replacements = field(default_factory=Replacements)
    keeping_duplicates: set[EvaluatedLog] = field(default_factory=set)

    def masked(self, log: EvaluatedLog, column: Column) -> Column:
        """`column`, with every bit set for the rows that have been replaced."""
        mask = self.replacements.mask(log)
        if log in self.keeping_duplicates and REPLACED in mask:
            mask = without(mask, self.replacements.duplicates(log))
        return either(column, mask) if REPLACED in mask else column


class WorkerState:
    def __init__(self, root: str) -> None:
        self.root = root
        self.limit = CpuLimit()
        self.spill = SpillStore()
        self.logs: dict[LogSource, EvaluatedLog] = {}
        self.views: dict[RuleScope, ScopeView] = {}
        """The most recently used last."""
        self.locks: list[set[object]] = []
        self._rules: dict[str, CompiledRule] = {}
        self._pickled = b""
        self._specs: Sequence[RuleSpec] = ()
        self._keys: set[str] = set()

    def specs(self, pickled: bytes) -> Sequence[RuleSpec]:
        if pickled != self._pickled:
            self._pickled, self._specs = pickled, pickle.loads(pickled)
            self._keys = set(map(_key, self._specs))
        return self._specs

    def rule(self, spec: RuleSpec) -> CompiledRule:
        key = _key(spec)
        if key not in self._rules or self._rules[key].rule_files.changed():
            self._rules[key] = CompiledRule(spec)
        return self._rules[key]

    def evict_unused(self) -> None:
        """Drop what the project's rules no longer need. Only between requests."""
        self._rules = {key: rule for key, rule in self._rules.items() if key in self._keys}
        needed = {spec.definition.scope for spec in self._specs} | {all_runs(self._specs)}
        spare = [s for s in self.views if s not in needed and not s[0].glob.startswith(paths.RUNS)]
        for scope in spare[:-_SPARE_VIEWS]:
            del self.views[scope]
        logs = {log for view in self.views.values() for log in view.logs}
        rules = set(self._rules.values())
        for key, log in list(self.logs.items()):
            if log not in logs:
                self.logs.pop(key).reset()
            elif not rules.issuperset(log.results):
                log.results = {
                    rule: results for rule, results in log.results.items() if rule in rules
                }


class RequestContext:
    """One request's view of the disk. It holds its locks until it is closed."""

    def __init__(self, worker: WorkerState, specs: Sequence[RuleSpec], since: int) -> None:
        self.worker = worker
        self.specs = specs
        self._since = since
        self._budget = TimeBudget(worker.limit)
        self._sources: dict[RuleScope, set[LogSource]] = {}
        self._rules: dict[int, CompiledRule] = {}
        self._locked: set[object] = set()

    def close(self) -> None:
        self._locked.clear()
        self.worker.locks = [lock for lock in self.worker.locks if lock]

    def invalidate(self, since: int) -> None:
        self._since = since
        self._sources.clear()

    def rule(self, spec: RuleSpec) -> CompiledRule:
        if id(spec) not in self._rules:
            self._rules[id(spec)] = self.worker.rule(spec)
        return self._rules[id(spec)]

    def sources(self, scope: RuleScope) -> set[LogSource]:
        if scope not in self._sources:
            self._sources[scope] = {
                LogSource(path, files.mode, files.run_at)
                for files in scope
                for path in expand(self.worker.root, files.glob)
            }
        return self._sources[scope]

    def covering(self, log: EvaluatedLog, specs: Iterable[RuleSpec]) -> list[RuleSpec]:
        return [spec for spec in specs if log.source in self.sources(spec.definition.scope)]

    def lock(self, wanted: Iterable[object]) -> Iterator[None]:
        """Wait until no other request uses any of them. Lock all at once, or two may deadlock."""
        more = set(wanted) - self._locked
        while other := next((c for c in self.worker.locks if not c.isdisjoint(more)), None):
            while other:
                yield
        if not self._locked:
            self.worker.locks.append(self._locked)
        self._locked |= more

    def view(self, scope: RuleScope, specs: Sequence[RuleSpec]) -> Task[ScopeView]:
        """The scope as it is on disk, with the results of those of `specs` that cover each log."""
        worker = self.worker
        keys = sorted(self.sources(scope), key=lambda source: (source.path, source.run_at or ""))
        yield from self.lock([scope, *keys])
        view = worker.views[scope] = worker.views.pop(scope, ScopeView())
        view.logs = []
        alike = [spec for spec in self.specs if spec.definition.scope == scope]
        for key in keys:
            if key not in worker.logs:
                worker.logs[key] = EvaluatedLog(key, worker.spill)
            view.logs.append(log := worker.logs[key])
            rules = list(map(self.rule, self.covering(log, specs)))
            if not len(log) or not all(rule in log.results for rule in rules):
                # The whole log is about to be parsed, so the other rules on it come along.
                others = self.covering(log, self.specs) if _is_large(log.path) else alike
                rules += map(self.rule, others)
            yield from log.evaluate(rules, self._since, self._budget)
        keeping = self.sources(tuple(files for files in scope if files.keep_duplicates))
        view.keeping_duplicates = {log for log in view.logs if log.source in keeping}
        yield from view.replacements.update(view.logs)
        return view


def on_runs(specs: Iterable[RuleSpec]) -> list[RuleSpec]:
    return [spec for spec in specs if is_on_runs(spec.definition)]


def all_runs(specs: Iterable[RuleSpec]) -> RuleScope:
    named = {files for spec in specs if spec.definition.runs for files in spec.definition.scope}
    return (*sorted(named, key=repr), FileSet(store.EVERY_FILE))


def _key(spec: RuleSpec) -> str:
    fields = msgspec.structs.asdict(spec.definition)
    own = [(name, value) for name, value in fields.items() if name not in _SUBJECT_FIELDS]
    return repr((spec.definition.type, own, spec.path.parent, spec.quarantined))


def _is_large(path: str) -> bool:
    try:
        return os.path.getsize(path) > _WORTH_SHARING_BYTES
    except OSError:
        return False
