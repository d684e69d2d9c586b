"""An ordered, immutable mapping that shares its memory with others that have many of its items.

A map is a few *parts*. Items that tend to come together, such as the libraries that every case of a
check reads, form one part, which exists once however many maps have it. The rest form another.

Like `sys.intern`, the table serves the whole process, and nothing but memory depends on its state.
"""

import threading
from collections import Counter
from collections.abc import Hashable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from functools import lru_cache
from itertools import chain, count, repeat
from operator import itemgetter
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

K = TypeVar("K", bound=Hashable)
T = TypeVar("T", bound=Hashable)

SMALLEST_SHARED = 8
"""A part with fewer items costs less than its entry in a table would."""
_MOST_PARTS = 8
_LONGEST_SCAN = 256
_SPARE_ITEMS = 4096
_key, _value = itemgetter(0), itemgetter(1)


class Part(Generic[K]):
    """Compared and hashed by identity."""

    __slots__ = ("__weakref__", "_checksum", "_finder", "items")

    def __init__(self, items: tuple[tuple[K, str], ...]) -> None:
        self.items = items
        self._finder: bytes | dict[K, str] | None = None
        self._checksum: int | None = None

    def __iter__(self) -> Iterator[K]:
        return map(_key, self.items)

    def checksum(self) -> int:
        """The sum of these is the same for equal maps, however they are split and ordered."""
        if self._checksum is None:
            self._checksum = sum(map(hash, self.items))
        return self._checksum

    def get(self, key: K) -> str | None:
        """A dict takes 47 bytes an item, so a short part keeps one byte of each key's hash."""
        if (finder := self._finder) is None:
            is_long = len(self.items) > _LONGEST_SCAN
            finder = dict(self.items) if is_long else bytes(hash(each) & 255 for each in self)
            self._finder = finder
        if isinstance(finder, dict):
            return finder.get(key)
        mark, at = hash(key) & 255, -1
        while (at := finder.find(mark, at + 1)) >= 0:
            if self.items[at][0] == key:
                return self.items[at][1]
        return None


class InternedMap(Mapping[K, str]):
    __slots__ = ("order", "parts")

    def __init__(self, parts: tuple[Part[K], ...], order: bytes) -> None:
        self.parts = parts
        self.order = shared(order)
        """For each item, the number of its part. Empty if there is only one."""

    @staticmethod
    def of(mapping: Mapping[K, str]) -> "InternedMap[K]":
        if isinstance(mapping, InternedMap):
            return mapping
        return TABLE.split(mapping) if mapping else _EMPTY

    def __getitem__(self, key: K) -> str:
        for part in self.parts:
            if (value := part.get(key)) is not None:
                return value
        raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        return any(part.get(key) is not None for part in self.parts)

    def __len__(self) -> int:
        return len(self.order) or sum(len(part.items) for part in self.parts)

    def __iter__(self) -> Iterator[K]:
        return map(_key, self.in_order())

    def __eq__(self, other: object) -> bool:
        """Each new record is compared with many earlier ones, and hardly ever equals one."""
        if isinstance(other, InternedMap) and self._checksum() != other._checksum():
            return False
        return super().__eq__(other)

    def _checksum(self) -> int:
        return sum(map(Part.checksum, self.parts))

    def __repr__(self) -> str:
        return f"InternedMap({dict(self.in_order())})"

    def in_order(self) -> Iterator[tuple[K, str]]:
        each = [iter(part.items) for part in self.parts]
        return map(next, map(each.__getitem__, self.order)) if self.order else chain(*each)

    def keys(self) -> "Keys[K]":
        return Keys(self)

    def items(self) -> ItemsView[K, str]:
        return _Items(self)

    def values(self) -> ValuesView[str]:
        return _Values(self)


class Keys(KeysView[K]):
    _mapping: InternedMap[K]

    def __iter__(self) -> Iterator[K]:
        return iter(self._mapping)

    @property
    def parts(self) -> tuple[Part[K], ...]:
        return self._mapping.parts


class _Items(ItemsView[K, str]):
    _mapping: InternedMap[K]

    def __iter__(self) -> Iterator[tuple[K, str]]:
        return self._mapping.in_order()


class _Values(ValuesView[str]):
    _mapping: InternedMap[Any]

    def __iter__(self) -> Iterator[str]:
        return map(_value, self._mapping.in_order())


class Table:
    """Safe in any thread."""

    def __init__(self) -> None:
        self._items: dict[tuple[Any, str], tuple[Any, str]] = {}
        self._parts: WeakValueDictionary[tuple[Any, ...], Part[Any]] = WeakValueDictionary()
        self._labels: dict[Any, int] = {}
        """Keys have the same label if the newest part with one of them has the others too."""
        self._new_labels = count()
        self._limit = _SPARE_ITEMS
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._items)

    def split(self, mapping: Mapping[K, str]) -> InternedMap[K]:
        """Keys that came together before make a part. So parts shrink to what is common."""
        labels = list(map(self._labels.get, mapping))
        common = {
            label
            for label, size in Counter(labels).most_common(_MOST_PARTS - 1)
            if size >= SMALLEST_SHARED
        }
        numbers: dict[int | None, int] = {}
        number_of = {
            label: numbers.setdefault(label if label in common else None, len(numbers))
            for label in dict.fromkeys(labels)
        }
        order = bytes(map(number_of.__getitem__, labels))
        members: list[list[tuple[K, str]]] = [[] for _ in numbers]
        for number, item in zip(order, mapping.items(), strict=True):
            members[number].append(item)
        return InternedMap(tuple(map(self.part, members)), order if len(members) > 1 else b"")

    def part(self, items: Iterable[tuple[K, str]]) -> Part[K]:
        items = tuple(items)
        with self._lock:
            if len(items) >= SMALLEST_SHARED and (known := self._parts.get(items)):
                return known
            if len(self._items) > self._limit:
                self._drop_unused()
            part = Part(tuple(map(self._items.setdefault, items, items)))
            if len(items) >= SMALLEST_SHARED:
                self._parts[part.items] = part
                self._labels.update(zip(part, repeat(next(self._new_labels))))
            return part

    def _drop_unused(self) -> None:
        """Each time that the table has doubled, so at a constant cost for each item."""
        self._items = {item: item for part in self._parts.values() for item in part.items}
        self._labels = {key: self._labels[key] for key, _ in self._items}
        self._limit = 2 * len(self._items) + _SPARE_ITEMS


TABLE = Table()


def shared(value: T) -> T:
    """An equal value that was passed lately, if there was one."""
    first: T = _first_seen(value)
    return first


@lru_cache(maxsize=256, typed=True)
def _first_seen(value: Any) -> Any:
    return value


_EMPTY: InternedMap[Any] = InternedMap((), b"")
