"""How each recorded tool call's answer compares with the one that it would get now.

It is part of `InputIndex`, which keeps the states of the paths that it asks for and reports when
they were refreshed. Like the index, it blocks and is not thread-safe.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain

from eb_daemon.calls.search import Content, load
from eb_daemon.calls.spacing import compare_spacing
from eb_daemon.fs.stat import Signature
from eb_daemon.inputs.call_groups import Group, GroupKey, Surroundings, group_key, ignored_by
from eb_daemon.inputs.call_inputs import call_input
from eb_daemon.inputs.observer import Observer
from eb_daemon.inputs.path_state import PathState
from eb_daemon.model.calls import Call, Comparison, RecordedCall, Spacing
from eb_daemon.model.record import Input

_CACHE_BYTES = 64 * 1024 * 1024


class CallIndex:
    def __init__(
        self,
        root: str,
        results: str,
        environment: Mapping[str, str],
        hold: Callable[[str], PathState],
        release: Callable[[str], None],
    ) -> None:
        self._root, self._hold, self._release = root, hold, release
        self._surroundings = Surroundings(
            lambda: Observer(root, results, self._watch, self._unwatch), self._load, environment
        )
        self._users: dict[Input, set[Input]] = {}
        """For each call that is asked again: itself if it is tracked, and any `Spacing` of it."""
        self._asked: dict[Input, dict[RecordedCall, Input]] = {}
        """The other way round."""
        self._comparisons: dict[Input, Comparison] = {}
        self._groups: dict[GroupKey, Group] = {}
        self._group_of: dict[Observer, Group] = {}
        self._watched: dict[str, tuple[PathState, set[Observer]]] = {}
        self._contents: dict[str, tuple[Signature | int | None, Content]] = {}
        """Spares reading the whole project once for each judge, as after a restart."""
        self._cached_bytes = 0

    @property
    def paths(self) -> Collection[str]:
        return self._watched.keys()

    def add(self, inputs: Iterable[Input]) -> dict[Input, Comparison]:
        added: dict[Group, set[Call]] = defaultdict(set)
        due = set(inputs := list(inputs))
        for input_ in inputs:
            self._asked[input_] = _asked_for(input_, self._root)
            for recorded, asked in self._asked[input_].items():
                if asked not in self._users:
                    group = self._group_for(recorded)
                    group.inputs.setdefault(recorded.call, set()).add(asked)
                    added[group].add(recorded.call)
                self._users.setdefault(asked, set()).add(input_)
        updates = (group.update(False, (), calls) for group, calls in added.items())
        return self._results(chain.from_iterable(updates), due)

    def remove(self, input_: Input) -> None:
        for recorded, asked in self._asked.pop(input_).items():
            self._users[asked].remove(input_)
            if not self._users[asked]:
                del self._users[asked]
                self._comparisons.pop(asked, None)
                self._stop_asking(recorded, asked)

    def _group_for(self, recorded: RecordedCall) -> Group:
        if (group := self._groups.get(key := group_key(recorded))) is None:
            group = self._groups[key] = key[0](self._surroundings, recorded.named)
            self._group_of |= {group.view: group, group.contents: group}
        return group

    def _stop_asking(self, recorded: RecordedCall, asked: Input) -> None:
        call, group = recorded.call, self._groups[key := group_key(recorded)]
        group.inputs[call].remove(asked)
        if not group.inputs[call]:
            group.discard(call)
        if not group.inputs:
            for observer in (group.view, group.contents):
                observer.forget(observer.paths())
                del self._group_of[observer]
            del self._groups[key]

    def refresh(self, states: Iterable[PathState]) -> dict[Input, Comparison]:
        """New results for the calls that looked at these paths, which were just refreshed."""
        restart: set[Group] = set()
        edited: dict[Group, set[str]] = defaultdict(set)
        for state in states:
            self._contents.pop(state.path, None)
            for observer in self._watched.get(state.path, (state, ()))[1]:
                if observer.outdated(state):
                    group = self._group_of[observer]
                    if observer is group.view:
                        restart.add(group)
                    else:
                        edited[group].add(state.path)
        updates = (g.update(g in restart, edited[g], ()) for g in {*restart, *edited})
        return self._results(chain.from_iterable(updates), set())

    def drop_cache(self) -> None:
        self._contents, self._cached_bytes = {}, 0

    def _results(
        self, news: Iterable[tuple[Input, Comparison]], due: set[Input]
    ) -> dict[Input, Comparison]:
        for asked, comparison in news:
            if self._comparisons.get(asked) != comparison:
                self._comparisons[asked] = comparison
                due |= self._users[asked]
        return {input_: self._comparisons.get(input_) or self._spacing(input_) for input_ in due}

    def _spacing(self, input_: Input) -> Comparison:
        parts = self._asked[input_].items()
        comparisons = {recorded: self._comparisons[asked] for recorded, asked in parts}
        return compare_spacing(comparisons, ignored_by(input_, self._root))

    def _load(self, observer: Observer, path: str) -> Content:
        absolute = observer.absolute(path)
        observer.depend_on(absolute)
        signature = self._watched[absolute][0].signature
        if (cached := self._contents.get(absolute)) and cached[0] == signature:
            return cached[1]
        content = load(observer, path)
        if self._cached_bytes < _CACHE_BYTES:
            self._contents[absolute] = signature, content
            self._cached_bytes += len(content) if isinstance(content, bytes) else 0
        return content

    def _watch(self, observer: Observer, path: str) -> PathState:
        if path not in self._watched:
            self._watched[path] = self._hold(path), set()
        state, observers = self._watched[path]
        observers.add(observer)
        return state

    def _unwatch(self, observer: Observer, path: str) -> None:
        if watched := self._watched.get(path):
            watched[1].discard(observer)
            if not watched[1]:
                del self._watched[path]
                self._contents.pop(path, None)
                self._release(path)


def _asked_for(input_: Input, root: str) -> dict[RecordedCall, Input]:
    """The calls that have to be asked again to tell whether `input_` holds."""
    assert input_.call is not None
    if isinstance(call := input_.call.call, Spacing):
        return {each: call_input(each, root, input_.ignore) for each in call.calls}
    return {input_.call: input_}
