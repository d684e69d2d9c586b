"""For `explain`: how the project differs from what a case's stored results saw.

It blocks, and measures with an index of its own, so it can run beside the engine.
"""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.inputs.tree import content_part
from eb_daemon.model.calls import Comparison
from eb_daemon.model.record import Input, Record
from eb_daemon.model.verdict import origin_of
from eb_daemon.paths import display_path
from eb_daemon.protocol.responses import Difference, OtherResult
from eb_daemon.results.action import Action
from eb_daemon.results.conversion import SharedResult
from eb_daemon.results.manifest import Result, manifest
from eb_daemon.results.stores.shared import shared_stores
from eb_daemon.results.stores.sqlite import CacheUnavailable, SqliteCache
from eb_daemon.results.stores.stores import Stores

MAX_COMPARED = 8
MAX_DIFFERENCES = 100
_CALL_WORDS = {
    "instructions": "was edited",
    "spacing": "the lines seen have moved by different amounts",
}


class _Seen(NamedTuple):
    fingerprint: str
    comparison: Comparison


class OtherResults:
    def __init__(
        self,
        action: Action,
        last: Record | None,
        is_outdated: bool,
        index: InputIndex,
        environment: Mapping[str, str],
    ) -> None:
        """Takes what the engine knows at this moment, and does no I/O."""
        self._action, self._record, self._root = action, last, index.ignore.root
        self._is_outdated = is_outdated
        self._known = {
            input_: _Seen(fingerprint, index.comparison(input_))
            for input_ in (last.inputs if last else ())
            if (fingerprint := index.fingerprint_if_tracked(input_)) is not None
        }
        self._index = InputIndex(index.ignore, environment)
        self._index.outputs = index.outputs

    @property
    def are_wanted(self) -> bool:
        return self._is_outdated or self._is_failing

    @property
    def _is_failing(self) -> bool:
        return self._record is not None and self._record.outcome.status != "passed"

    def compare(
        self, database: SqliteCache, stores: Stores, own_entries: Container[str]
    ) -> tuple[OtherResult | None, OtherResult | None]:
        """The nearest result, if none holds; and the last pass, if the check is failing."""
        found = {r.outcome.started: r for r in self._results(database, stores, own_entries)}
        results = [found[started] for started in sorted(found, reverse=True)]
        nearest = last_pass = None
        if self._is_outdated:
            alike = [each for each in results if each.key == self._action.key]
            some = [r for n, r in enumerate(alike) if n < MAX_COMPARED or r is self._record]
            differing = (other for other in map(self._compared, some) if other.count)
            nearest = min(differing, key=lambda other: other.count, default=None)
        passes = (each for each in results if each.outcome.status == "passed")
        if self._is_failing and (passed := next(passes, None)):
            last_pass = self._compared(passed)
        return nearest, last_pass

    def _results(
        self, database: SqliteCache, stores: Stores, own_entries: Container[str]
    ) -> Iterator[Result]:
        """Of two for one run, the later knows better where it came from."""
        # Stores of its own, since the engine's belong to another thread.
        for each in reversed(manifest(self._action, shared_stores(stores, self._root))):
            if isinstance(result := each.read(self._action), SharedResult):
                origin = "run" if each.entry in own_entries else result.outcome.origin
                yield result._replace(outcome=replace(result.outcome, origin=origin))
        records: list[Record] = []
        with suppress(CacheUnavailable):
            records = database.earlier(self._action.check.name)
        for record in filter(None, [*records, self._record]):
            if record.outcome.status != "error":
                yield record

    def _compared(self, result: Result) -> OtherResult:
        portable = not isinstance(result, Record)

        def is_known(input_: Input) -> bool:
            as_it_is = not portable or input_.kind in ("call", "project")
            return as_it_is and input_ in self._known

        unknown = [input_ for input_ in result.inputs if not is_known(input_)]
        self._index.track(str(result.outcome.started), unknown)
        found: dict[str, Difference] = {}
        if result.key != (key := self._action.key):
            how = "runs with other settings"
            if result.key.definition != key.definition:
                how = "defines the check otherwise"
            elif result.key.settings == key.settings:
                how = "has something else to judge"
            found[""] = Difference(self._action.check.source_path, how)
        for input_, then in result.inputs.items():
            if is_known(input_):
                now, comparison = self._known[input_].fingerprint, self._known[input_].comparison
                now = content_part(now) if portable and not input_.call else now
            else:
                measure = InputIndex.portable_fingerprint if portable else InputIndex.fingerprint
                now, comparison = measure(self._index, input_), self._index.comparison(input_)
            if now != then:
                for difference in self._differences(input_, then, now, comparison):
                    found.setdefault(difference.path, difference)
        differences = sorted(found.values(), key=lambda each: (each.path[:1] in "/$", each.path))
        return OtherResult(
            result.outcome.status,
            origin_of(result.outcome),
            differences[:MAX_DIFFERENCES],
            len(differences),
        )

    def _differences(
        self, input_: Input, then: str, now: str, comparison: Comparison
    ) -> Iterator[Difference]:
        path = display_path(input_.path, self._root)
        if input_.call and (tool := input_.call.call.tool) != "read_file" and comparison.paths:
            how = _CALL_WORDS.get(tool, f"changes an answer of {tool}")
            yield from (Difference(path, how) for path in comparison.paths)
        elif input_.call:
            yield Difference(path, comparison.difference or "differs")
        elif then.startswith("absent") != now.startswith("absent"):
            yield Difference(path, "is new" if then.startswith("absent") else "is gone")
        else:
            name = f"${path}" if input_.kind == "environment" else path
            yield Difference(name, KINDS[input_.kind].change)
