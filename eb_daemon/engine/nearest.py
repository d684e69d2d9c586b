"""For `explain`: how the project differs from what a check's stored results saw.

It blocks, and measures with an index of its own, so it can run beside the engine.
"""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from eb_daemon.engine.entries import inputs_of, outcome_of
from eb_daemon.engine.state.case import CheckState
from eb_daemon.inputs.index import InputIndex
from eb_daemon.inputs.portable import portable_fingerprint
from eb_daemon.inputs.tree import content_part
from eb_daemon.model.calls import Comparison
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.model.verdict import origin_of
from eb_daemon.paths import display_path
from eb_daemon.protocol.responses import Difference, OtherResult
from eb_daemon.results.stores.entry import MAX_PER_KEY, BadEntry, decode
from eb_daemon.results.stores.results import CacheUnavailable, ResultCache
from eb_daemon.results.stores.stores import Stores

MAX_COMPARED = 8
MAX_DIFFERENCES = 100
_WORDS = {
    "listing": "has other entries",
    "module": "leads to another module",
    "glob": "matches other files",
    "project": "some file in the project differs",
    "environment": "has another value",
    "stat": "has another size or time",
}
_CALL_WORDS = {
    "instructions": "was edited",
    "spacing": "the lines seen have moved by different amounts",
}


class _Result(NamedTuple):
    key: ActionKey
    outcome: Outcome
    inputs: Mapping[Input, str]
    portable: bool


@dataclass(frozen=True)
class _Seen:
    fingerprint: str
    comparison: Comparison


class OtherResults:
    def __init__(
        self, check: CheckState, index: InputIndex, environment: Mapping[str, str]
    ) -> None:
        """Takes what the engine knows at this moment, and does no I/O."""
        self._spec, self._record, self._root = check.spec, check.record, index.ignore.root
        self._is_outdated = check.outdated is not None
        self._known = {
            input_: _Seen(fingerprint, index.comparison(input_))
            for input_ in (check.record.inputs if check.record else ())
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
        self, cache: ResultCache, stores: Stores, own_entries: Container[str]
    ) -> tuple[OtherResult | None, OtherResult | None]:
        """The nearest result, if none holds; and the last pass, if the check is failing."""
        found = {each.outcome.started: each for each in self._results(cache, stores, own_entries)}
        results = [found[started] for started in sorted(found, reverse=True)]
        nearest = last_pass = None
        if self._is_outdated:
            own = self._record.outcome.started if self._record else None
            alike = [each for each in results if each.key == self._spec.key]
            some = [r for n, r in enumerate(alike) if n < MAX_COMPARED or r.outcome.started == own]
            differing = (other for other in map(self._compared, some) if other.count)
            nearest = min(differing, key=lambda other: other.count, default=None)
        passes = (each for each in results if each.outcome.status == "passed")
        if self._is_failing and (passed := next(passes, None)):
            last_pass = self._compared(passed)
        return nearest, last_pass

    def _results(
        self, cache: ResultCache, stores: Stores, own_entries: Container[str]
    ) -> Iterator[_Result]:
        """Of two for one run, the later knows better where it came from."""
        key = self._spec.shared_key
        for origin, folder in reversed(stores.folders.items()) if key else ():
            assert key is not None
            names = []
            with suppress(OSError):
                names = folder.names(key)[:MAX_PER_KEY]
            for name in names:
                with suppress(OSError, BadEntry):
                    entry = decode(key, name, folder.read(key, name))
                    inputs = inputs_of(entry, self._root, self._spec.check)
                    outcome = outcome_of(entry, "run" if name in own_entries else origin)
                    yield _Result(self._spec.key, outcome, inputs, True)
        records: list[Record] = []
        with suppress(CacheUnavailable):
            records = cache.earlier(self._spec.check.id)
        for record in filter(None, [*records, self._record]):
            if record.outcome.status != "error":
                yield _Result(record.key, record.outcome, record.inputs, False)

    def _compared(self, result: _Result) -> OtherResult:
        def is_known(input_: Input) -> bool:
            as_it_is = not result.portable or input_.kind in ("call", "project")
            return as_it_is and input_ in self._known

        unknown = [input_ for input_ in result.inputs if not is_known(input_)]
        self._index.track(str(result.outcome.started), unknown)
        found: dict[str, Difference] = {}
        if result.key != self._spec.key:
            same_file = result.key.definition == self._spec.key.definition
            how = "runs with other settings" if same_file else "defines the check otherwise"
            found[""] = Difference(self._spec.check.source_path, how)
        for input_, then in result.inputs.items():
            if is_known(input_):
                now, comparison = self._known[input_].fingerprint, self._known[input_].comparison
                now = content_part(now) if result.portable and not input_.call else now
            else:
                measure = portable_fingerprint if result.portable else InputIndex.fingerprint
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
            yield Difference(name, _WORDS.get(input_.kind, "differs"))
