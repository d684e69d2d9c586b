"""How each recorded tool call's answer compares with the one that it would get now.

It is part of `InputIndex`, which keeps the states of the paths that it asks for and reports when
they were refreshed. Like the index, it blocks and is not thread-safe.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from eb_daemon.calls.search import Content, load
from eb_daemon.fs.stat import Signature
from eb_daemon.inputs.call_groups import Group, GroupKey, Surroundings, group_key
from eb_daemon.inputs.observer import Observer
from eb_daemon.inputs.path_state import PathState
from eb_daemon.model.calls import Call, Comparison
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
        self._hold, self._release = hold, release
        self._surroundings = Surroundings(
            lambda: Observer(root, results, self._watch, self._unwatch), self._load, environment
        )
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
        for input_ in inputs:
            assert input_.call is not None
            call = input_.call.call
            if (group := self._groups.get(key := group_key(input_.call))) is None:
                group = self._groups[key] = key[0](self._surroundings, input_.call.named)
                self._group_of |= {group.view: group, group.contents: group}
            group.inputs.setdefault(call, set()).add(input_)
            added[group].add(call)
        return {i: c for group, calls in added.items() for i, c in group.update(False, (), calls)}

    def remove(self, input_: Input) -> None:
        assert input_.call is not None
        call = input_.call.call
        group = self._groups[key := group_key(input_.call)]
        group.inputs[call].remove(input_)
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
        return {
            input_: comparison
            for group in {*restart, *edited}
            for input_, comparison in group.update(group in restart, edited[group], ())
        }

    def drop_cache(self) -> None:
        self._contents, self._cached_bytes = {}, 0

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
