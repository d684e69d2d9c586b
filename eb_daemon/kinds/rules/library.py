"""What a worker remembers between questions: compiled rules, logs, and what replaces what."""

import os
import pickle
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from eb_daemon import locate
from eb_daemon.inputs.globs import expand
from eb_daemon.kinds.rules.cpu_limit import CpuLimit
from eb_daemon.kinds.rules.definition import RuleDefinition, Scope
from eb_daemon.kinds.rules.marks import MarkedLog, Patience
from eb_daemon.kinds.rules.messages import Spec
from eb_daemon.kinds.rules.rule import Rule
from eb_daemon.runs import store
from eb_daemon.runs.replacements import REPLACED, Replacements
from eb_daemon.runs.stash import Stash
from eb_daemon.runs.timeline import Column, either

T = TypeVar("T")
Work = Generator[None, None, T]
"""Yields between small steps, at which the worker turns to its other questions."""

_WORTH_SHARING_BYTES = 256 * 1024
_SPARE_VIEWS = 2
_SUBJECT_FIELDS = set(RuleDefinition.__struct_fields__) - {"agent", "select"}


@dataclass
class View:
    """The logs of one scope, in path order."""

    logs: list[MarkedLog] = field(default_factory=list)
    replacements: Replacements = field(default_factory=Replacements)

    def masked(self, log: MarkedLog, column: Column) -> Column:
        """`column`, with every bit set for the rows that have been replaced."""
        mask = self.replacements.mask(log)
        return either(column, mask) if REPLACED in mask else column


class Library:
    def __init__(self, root: str) -> None:
        self.root = root
        self.limit = CpuLimit()
        self.stash = Stash()
        self.logs: dict[tuple[str, str], MarkedLog] = {}
        self.views: dict[Scope, View] = {}
        """The most recently used last."""
        self.claims: list[set[object]] = []
        self._rules: dict[str, Rule] = {}
        self._pickled = b""
        self._specs: Sequence[Spec] = ()
        self._keys: set[str] = set()

    def specs(self, pickled: bytes) -> Sequence[Spec]:
        if pickled != self._pickled:
            self._pickled, self._specs = pickled, pickle.loads(pickled)
            self._keys = set(map(_key, self._specs))
        return self._specs

    def rule(self, spec: Spec) -> Rule:
        key = _key(spec)
        if key not in self._rules or self._rules[key].sources.changed():
            self._rules[key] = Rule(spec)
        return self._rules[key]

    def tidy(self) -> None:
        """Let go of what the project's rules no longer need. Only between questions."""
        self._rules = {key: rule for key, rule in self._rules.items() if key in self._keys}
        needed = {spec.definition.scope for spec in self._specs} | {all_runs(self._specs)}
        spare = [
            s for s in self.views if s not in needed and not s.globs[0].startswith(locate.RUNS)
        ]
        for scope in spare[:-_SPARE_VIEWS]:
            del self.views[scope]
        logs = {log for view in self.views.values() for log in view.logs}
        rules = set(self._rules.values())
        for key, log in list(self.logs.items()):
            if log not in logs:
                self.logs.pop(key).forget()
            elif not rules.issuperset(log.marks):
                log.marks = {rule: marks for rule, marks in log.marks.items() if rule in rules}


class Survey:
    """One question's look at the disk. What it claims is its own until it is closed."""

    def __init__(self, library: Library, specs: Sequence[Spec], since: int) -> None:
        self.library = library
        self.specs = specs
        self._since = since
        self._patience = Patience(library.limit)
        self._paths: dict[Scope, set[str]] = {}
        self._rules: dict[int, Rule] = {}
        self._claimed: set[object] = set()

    def close(self) -> None:
        self._claimed.clear()
        self.library.claims = [claim for claim in self.library.claims if claim]

    def look_again(self, since: int) -> None:
        self._since = since
        self._paths.clear()

    def rule(self, spec: Spec) -> Rule:
        if id(spec) not in self._rules:
            self._rules[id(spec)] = self.library.rule(spec)
        return self._rules[id(spec)]

    def paths(self, scope: Scope) -> set[str]:
        if scope not in self._paths:
            root = self.library.root
            self._paths[scope] = {path for glob in scope.globs for path in expand(root, glob)}
        return self._paths[scope]

    def covering(self, log: MarkedLog, specs: Iterable[Spec]) -> list[Spec]:
        scopes = ((spec, spec.definition.scope) for spec in specs)
        return [
            s for s, scope in scopes if scope.mode == log.mode and log.path in self.paths(scope)
        ]

    def claim(self, wanted: Iterable[object]) -> Iterator[None]:
        """Wait until no other question uses any of them. Claim all at once, or two may deadlock."""
        more = set(wanted) - self._claimed
        while other := next((c for c in self.library.claims if not c.isdisjoint(more)), None):
            while other:
                yield
        if not self._claimed:
            self.library.claims.append(self._claimed)
        self._claimed |= more

    def view(self, scope: Scope, specs: Sequence[Spec]) -> Work[View]:
        """The scope as it is on disk, with the marks of those of `specs` that cover each log."""
        library = self.library
        keys = [(scope.mode, path) for path in sorted(self.paths(scope))]
        yield from self.claim([scope, *keys])
        view = library.views[scope] = library.views.pop(scope, View())
        view.logs = []
        alike = [spec for spec in self.specs if spec.definition.scope == scope]
        for key in keys:
            if key not in library.logs:
                library.logs[key] = MarkedLog(key[1], scope.mode, library.stash)
            view.logs.append(log := library.logs[key])
            rules = list(map(self.rule, self.covering(log, specs)))
            if not len(log) or not all(rule in log.marks for rule in rules):
                # The whole log is about to be parsed, so the other rules on it come along.
                others = self.covering(log, self.specs) if _is_large(log.path) else alike
                rules += map(self.rule, others)
            yield from log.judge(rules, self._since, self._patience)
        yield from view.replacements.update(view.logs)
        return view


def on_runs(specs: Iterable[Spec]) -> list[Spec]:
    return [spec for spec in specs if not spec.definition.files]


def all_runs(specs: Iterable[Spec]) -> Scope:
    globs = {glob for spec in specs for glob in spec.definition.runs}
    return Scope("runs", (*sorted(globs), store.EVERY_FILE))


def _key(spec: Spec) -> str:
    fields = msgspec.structs.asdict(spec.definition)
    own = [(name, value) for name, value in fields.items() if name not in _SUBJECT_FIELDS]
    return repr((spec.definition.type, own, spec.path.parent, spec.barred))


def _is_large(path: str) -> bool:
    try:
        return os.path.getsize(path) > _WORTH_SHARING_BYTES
    except OSError:
        return False
