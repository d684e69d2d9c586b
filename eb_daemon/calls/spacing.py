"""The rule for line numbers: all the lines that a judge saw in a file must move together.

A judge can tell from the numbers which of two lines comes first, and how far apart they are, even
if two calls showed them. So no call can be held to this rule on its own.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from eb_daemon.calls.answer import text_digest
from eb_daemon.calls.compare import some_paths
from eb_daemon.model.calls import Comparison, RecordedCall, Spacing


def spacing_of(calls: Sequence[RecordedCall]) -> RecordedCall | None:
    numbered = tuple(each for each in calls if each.span or (each.files and each.files[0].lines))
    return RecordedCall(Spacing(numbered), "", "") if numbered else None


def compare_spacing(
    comparisons: Mapping[RecordedCall, Comparison], is_ignored: Callable[[str], bool]
) -> Comparison:
    """A call whose answer has changed says so itself, and is left out."""
    holding = {recorded: each for recorded, each in comparisons.items() if not each.difference}
    shifts: dict[str, set[int]] = defaultdict(set)
    if any(each.moves for each in holding.values()):
        for recorded, comparison in holding.items():
            for path, by in _shifts(recorded, comparison):
                shifts[path].add(by)
    paths = sorted(
        path for path, found in shifts.items() if len(found) > 1 and not is_ignored(path)
    )
    if not paths:
        return Comparison()
    digest = text_digest(repr([(path, sorted(shifts[path])) for path in paths]))
    words = f"the lines seen in {some_paths(paths)} have moved by different amounts"
    return Comparison(words, tuple(paths), digest=digest)


def _shifts(recorded: RecordedCall, comparison: Comparison) -> Iterable[tuple[str, int]]:
    if recorded.span:  # Its moves may name a link, or the file that the link leads to now.
        by = next((move.by for move in comparison.moves), 0)
        return [(part.path, by) for part in recorded.files]
    moved = {move.path for move in comparison.moves}
    unmoved = ((part.path, 0) for part in recorded.files if part.path not in moved)
    return [*unmoved, *((move.path, move.by) for move in comparison.moves)]
