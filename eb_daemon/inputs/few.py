"""Sets that mostly have one member. An empty `set` takes 216 bytes, and a tuple of one 48."""

from typing import TypeVar

T = TypeVar("T")
Few = tuple[T, ...] | set[T]

_LONGEST_TUPLE = 8


def added(few: Few[T], member: T) -> Few[T]:
    """May change `few`."""
    if isinstance(few, set):
        few.add(member)
    elif member not in few:
        return (*few, member) if len(few) < _LONGEST_TUPLE else {*few, member}
    return few


def removed(few: Few[T], member: T) -> Few[T]:
    """May change `few`."""
    if isinstance(few, set):
        few.remove(member)
        return few
    return tuple(each for each in few if each != member)
