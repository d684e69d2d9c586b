"""Which checks come before which: those that a check `needs`, and those whose files it reads. Pure.

The second kind is learnt from records. Such links can form a circle, and are then left out, since
no order would be right. The loader has refused circles of `needs`. Records are by task, and links
between checks: the cases of one check have no order.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from eb_daemon.model.case import check_id_of
from eb_daemon.model.record import InputKind, Record

_Value = TypeVar("_Value")
READING: tuple[InputKind, ...] = ("content", "code", "call")


class Dependencies:
    def __init__(self) -> None:
        self.upstream: dict[str, tuple[str, ...]] = {}
        self.downstream: dict[str, tuple[str, ...]] = {}
        """Both only have the checks that have any."""
        self._needs: dict[str, Collection[str]] = {}
        self._records: dict[str, dict[str, Record]] = defaultdict(dict)
        """By check, and then by task."""
        self._products: dict[str, frozenset[str]] = {}
        self._makers: dict[str, set[str]] = defaultdict(set)
        self._reads: dict[str, set[str]] = {}
        """By task, the products of any task among its inputs."""

    def update(self, tasks: Mapping[str, tuple[Collection[str], Record | None]]) -> set[str]:
        """Take in these tasks' `needs` and records. Returns the checks with another `upstream`."""
        is_changed, readers, makers = False, set[str](), set[str]()
        for name, (needs, record) in tasks.items():
            records = self._records[check_id := check_id_of(name)]
            is_changed |= name == check_id and _put(self._needs, name, needs)
            if record is records.get(name):
                continue
            readers.add(name)
            records.pop(name, None)
            if record is not None:
                records[name] = record
            before = self._products.get(name, frozenset())
            if _put(self._products, name, products := _products_of(record)):
                self._note_maker(name, before, products)
                makers.add(check_id)
        for check_id, records in self._records.items() if makers else ():
            readers.update(records if makers != {check_id} else ())
        for name in readers:
            is_changed |= _put(self._reads, name, self._products_read_by(name))
        return self._link() if is_changed or makers else set()

    def below(self, check_ids: Iterable[str]) -> Iterator[str]:
        """All that depend on these, directly or not."""
        return _reach(check_ids, lambda name: self.downstream.get(name, ()))

    def above(self, check_ids: Iterable[str]) -> Iterator[str]:
        return _reach(check_ids, lambda name: self.upstream.get(name, ()))

    def _note_maker(self, name: str, before: frozenset[str], products: frozenset[str]) -> None:
        for path in products - before:
            self._makers[path].add(name)
        for path in before - products:
            self._makers[path].remove(name)
            if not self._makers[path]:
                del self._makers[path]

    def _products_read_by(self, name: str) -> set[str]:
        """A tool takes a `stat` of all that it passes, and of what it has read and cached."""
        if (record := self._records[check_id_of(name)].get(name)) is None:
            return set()
        cached = paths_used(record, self._reads.get(name, ()), ["stat"])
        return cached | paths_used(record, self._makers, READING)

    def _link(self) -> set[str]:
        links: dict[str, set[str]] = defaultdict(set)
        for name, paths in self._reads.items():
            found = {check_id_of(maker) for path in paths for maker in self._makers.get(path, ())}
            links[check_id_of(name)] |= found - {check_id_of(name)}

        def sources(name: str) -> Iterable[str]:
            return *self._needs.get(name, ()), *links.get(name, ())

        upstream, downstream = {}, defaultdict(list)
        for name in sorted(self._needs.keys() | links.keys()):
            kept = (maker for maker in links.get(name, ()) if name not in _reach([maker], sources))
            if makers := tuple(sorted({*self._needs.get(name, ()), *kept})):
                upstream[name] = makers
            for maker in makers:
                downstream[maker].append(name)
        changed = {name for name, _ in upstream.items() ^ self.upstream.items()}
        self.upstream = upstream
        self.downstream = {name: tuple(readers) for name, readers in downstream.items()}
        return changed


def paths_used(record: Record, paths: Collection[str], kinds: Collection[InputKind]) -> set[str]:
    if not paths:
        return set()
    return {each.path for each in record.inputs if each.path in paths and each.kind in kinds}


def _products_of(record: Record | None) -> frozenset[str]:
    """The sources that a fixer rewrites are its user's work, and not its own."""
    if record is None or record.side_effects.fixer:
        return frozenset()
    return record.generated | record.appended


def _put(table: dict[str, _Value], name: str, value: _Value) -> bool:
    """Keeps no empty value. Returns whether the table has changed."""
    before = table.pop(name, None)
    if value:
        table[name] = value
    return (before or None) != (value or None)


def _reach(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> Iterator[str]:
    todo, seen = list(starts), set[str]()
    for name in todo:
        for other in following(name):
            if other not in seen:
                seen.add(other)
                todo.append(other)
                yield other
