"""The rule for line numbers: all the lines that a judge saw in a file must move together.

A judge can tell from the numbers which of two lines comes first, and how far apart they are, even
if two calls showed them. So no call can be held to this rule on its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from eb_daemon.calls.answer import text_digest
from eb_daemon.model.calls import Comparison, Move, RecordedCall, Spacing
from eb_daemon.text import first_few


def spacing_of(calls: Sequence[RecordedCall]) -> RecordedCall | None:
    numbered = tuple(each for each in calls if each.files and (each.span or each.files[0].lines))
    return RecordedCall(Spacing(numbered), "", "") if numbered else None


def compare_spacing(
    comparisons: Mapping[RecordedCall, Comparison], is_ignored: Callable[[str], bool]
) -> Comparison:
    """A call whose answer has changed says so itself, and is left out."""
    holding = {recorded: each for recorded, each in comparisons.items() if not each.difference}
    shifts: dict[str, set[int]] = defaultdict(set)
    for recorded, comparison in holding.items():
        for move in comparison.moves:
            shifts[_path_of(move, recorded)].add(move.by)
    for recorded, comparison in holding.items() if shifts else ():
        moved = {_path_of(move, recorded) for move in comparison.moves}
        for part in recorded.files:
            if part.path in shifts and part.path not in moved:
                shifts[part.path].add(0)
    paths = sorted(
        path for path, found in shifts.items() if len(found) > 1 and not is_ignored(path)
    )
    if not paths:
        return Comparison()
    digest = text_digest(repr([(path, sorted(shifts[path])) for path in paths]))
    words = f"the lines seen in {first_few(paths)} have moved by different amounts"
    return Comparison(words, tuple(paths), digest=digest)


def _path_of(move: Move, recorded: RecordedCall) -> str:
    """The moves of a read may name a link, or the file that the link leads to now."""
    return recorded.files[0].path if recorded.span else move.path
