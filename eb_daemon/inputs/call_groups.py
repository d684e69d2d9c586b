"""Asks recorded calls again. Calls that look at the same files form a group, which looks once."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from eb_daemon.calls import git
from eb_daemon.calls.answer import Answer, ToolError, error_answer
from eb_daemon.calls.compare import compare, compare_read
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.instructions import InstructionSearch
from eb_daemon.calls.list_files import list_files
from eb_daemon.calls.read_file import open_lines
from eb_daemon.calls.search import Content, Searcher, may_match, update_all
from eb_daemon.calls.spans import Lines
from eb_daemon.calls.walk import Scope, walk
from eb_daemon.fs import globs
from eb_daemon.inputs.observer import Observer
from eb_daemon.model.calls import (
    Call,
    Comparison,
    Git,
    Instructions,
    ListFiles,
    ListFolder,
    ReadFile,
    RecordedCall,
    Search,
    Spacing,
    Walk,
)
from eb_daemon.model.record import Input

Results = Iterator[tuple[Input, Comparison]]


@dataclass(frozen=True)
class Surroundings:
    new_observer: Callable[[], Observer]
    load: Callable[[Observer, str], Content]
    """A file's content for a search, which several groups may want in a row."""
    environment: Mapping[str, str]


class Group:
    def __init__(self, surroundings: Surroundings, named: tuple[str, ...]) -> None:
        self.inputs: dict[Call, set[Input]] = {}
        self.view = surroundings.new_observer()
        """Sees what makes the group start over."""
        self.contents = surroundings.new_observer()
        """Sees the files that it can take in one by one."""
        self._surroundings, self._named = surroundings, named

    def update(self, restart: bool, edited: Collection[str], added: Collection[Call]) -> Results:
        """Results for at least the calls that were `added` and those whose answer has changed.

        `restart` is whether anything that `view` saw has changed, and `edited` the absolute paths
        that have among those that `contents` saw.
        """
        raise NotImplementedError

    def discard(self, call: Call) -> None:
        del self.inputs[call]

    def _gate(self) -> Gate:
        return Gate(self.view, self._surroundings.environment, self._named)

    def _asked(self, call: Call, ask: Callable[[], Answer]) -> Results:
        try:
            answer = ask()
        except ToolError as error:
            answer = error_answer(call, error)
        for input_ in self.inputs[call]:
            assert input_.call is not None
            yield input_, compare(input_.call, answer.record, ignored_by(input_, self.view.root))


class _Reads(Group):
    """Of one path."""

    def update(self, restart: bool, edited: Collection[str], added: Collection[Call]) -> Results:
        first = next(iter(self.inputs))
        assert isinstance(first, ReadFile)
        opened: tuple[str, Lines] | ToolError
        with self.view.afresh():
            try:
                opened = open_lines(self._gate(), first.path)
            except ToolError as error:
                opened = error
        for inputs in self.inputs.values():
            yield from ((i, compare_read(i.call, opened)) for i in inputs if i.call)


class _Walks(Group):
    """The searches and listings of one path and glob. Only changed files are searched again."""

    def __init__(self, surroundings: Surroundings, named: tuple[str, ...]) -> None:
        super().__init__(surroundings, named)
        self._scope: Scope | ToolError | None = None
        self._searchers: dict[Call, Searcher] = {}

    def update(self, restart: bool, edited: Collection[str], added: Collection[Call]) -> Results:
        before = self._scope
        if restart or before is None:
            self._scope = self._walk()
        scope = self._scope
        assert scope is not None
        old, files = (s.files if isinstance(s, Scope) else frozenset() for s in (before, scope))
        moved = scope is not before and scope != before
        changed = self._search(files, old ^ files if moved else (), edited, added)
        for call in self.inputs if moved else {*changed, *added}:
            yield from self._asked(call, partial(self._answer, call, scope))

    def discard(self, call: Call) -> None:
        super().discard(call)
        if self._searchers.pop(call, None) and not self._searchers:
            self.contents.forget(self.contents.paths())

    def _walk(self) -> Scope | ToolError:
        first = next(iter(self.inputs))
        assert isinstance(first, Walk)
        with self.view.afresh():
            try:
                return walk(self._gate(), first.path, first.glob)
            except ToolError as error:
                return error

    def _search(
        self,
        files: frozenset[str],
        came_or_went: Iterable[str],
        edited: Collection[str],
        added: Collection[Call],
    ) -> set[Call]:
        """Returns the earlier searches whose answers may have changed."""
        known, new = list(self._searchers.values()), []
        for call in added:
            if isinstance(call, Search) and call not in self._searchers:
                with suppress(ToolError):  # `_answer` meets the same error.
                    new.append(self._searchers.setdefault(call, Searcher(call)))
        root = self.view.root
        again = {*came_or_went, *(os.path.relpath(path, root) for path in edited)} if known else ()
        changed: set[Call] = set()
        for path in sorted({*again, *files} if new else again):
            content = self._load(path) if path in files else None
            if content is None:
                self.contents.forget([self.view.absolute(path)])
            if path in again:
                changed.update(each.call for each in update_all(known, path, content))
            for searcher in may_match(new, content):
                searcher.update(path, content)
        return changed

    def _load(self, path: str) -> Content:
        return self._surroundings.load(self.contents, path)

    def _answer(self, call: Call, scope: Scope | ToolError) -> Answer:
        if isinstance(scope, ToolError):
            raise scope.with_traceback(None)
        if isinstance(call, ListFiles | ListFolder):
            return list_files(self.view, call, scope)
        assert isinstance(call, Search)
        return (self._searchers.get(call) or Searcher(call)).answer(self.view, scope, self._load)


class _History(Group):
    """The git commands that read only the repository."""

    def update(self, restart: bool, edited: Collection[str], added: Collection[Call]) -> Results:
        if restart:
            with self.view.afresh():
                self._observe()
        elif added:  # What the earlier calls looked at still counts.
            self._observe()
        # Its output is not told apart by file, so name those that made us ask again.
        paths = tuple(sorted(os.path.relpath(path, self.view.root) for path in edited))
        for call in self.inputs if restart or edited else added:
            assert isinstance(call, Git)
            ask = partial(git.run_git, self._gate(), call)
            for input_, comparison in self._asked(call, ask):
                yield input_, replace(comparison, paths=paths if comparison.difference else ())

    def _observe(self) -> None:
        git.depend_on_repository(self.view, self._surroundings.environment)


class _WorkTree(_History):
    """The git commands that also read the work tree."""

    def _observe(self) -> None:
        files = git.work_tree_files(self.view, self._surroundings.environment)
        self.contents.forget(self.contents.paths() - files)
        for path in files:
            self.contents.depend_on(path)


class _Instructions(Group):
    def update(self, restart: bool, edited: Collection[str], added: Collection[Call]) -> Results:
        (call,) = self.inputs
        assert isinstance(call, Instructions)
        with self.view.afresh():
            search = InstructionSearch(self.view, call)
            earlier = {i: search.narrowed(i.call) for i in self.inputs[call] if i.call}
        for input_, then in earlier.items():
            yield input_, compare(then, search.record, ignored_by(input_, self.view.root))


GroupKey = tuple[type[Group], object, tuple[str, ...]]


def group_key(recorded: RecordedCall) -> GroupKey:
    return *_shared_by(recorded.call), recorded.named


def _shared_by(call: Call) -> tuple[type[Group], object]:
    match call:
        case ReadFile():
            return _Reads, call.path
        case Search() | ListFiles() | ListFolder():
            return _Walks, (call.path, call.glob)
        case Git():
            return (_WorkTree if git.reads_work_tree(call) else _History), None
        case Instructions():
            return _Instructions, call
        case Spacing():
            raise AssertionError("Only its calls are asked again.")


def ignored_by(input_: Input, root: str) -> Callable[[str], bool]:
    """Picks out the paths from the root that the input's check says are never its inputs."""
    is_ignored = globs.matcher(root, input_.ignore)
    return lambda path: is_ignored(os.path.join(root, path))
