"""Whether a recorded answer still holds, how it differs if not, and where its lines are now."""

from collections.abc import Callable, Iterator, Sequence

from eb_daemon.calls.answer import ToolError, error_answer
from eb_daemon.calls.read_file import read_file
from eb_daemon.calls.spans import Lines
from eb_daemon.model.calls import (
    Comparison,
    Instructions,
    ListFiles,
    ListFolder,
    Move,
    ReadFile,
    RecordedCall,
    Search,
)
from eb_daemon.text import first_few

_WORDS: dict[type, tuple[str, str, str]] = {
    Search: ("now matches in", "no longer matches in", "gives other lines of"),
    ListFiles: ("now lists", "no longer lists", ""),
    ListFolder: ("now lists", "no longer lists", ""),
    Instructions: ("new:", "removed:", "edited:"),
}


def compare(
    then: RecordedCall, now: RecordedCall, is_ignored: Callable[[str], bool] = lambda _: False
) -> Comparison:
    """`is_ignored` picks out the files that the check says are never its inputs."""
    old, new = ({part.path: part for part in record.files} for record in (then, now))
    same = {path for path in old.keys() & new.keys() if old[path].digest == new[path].digest}
    moves = tuple(
        Move(path, before, 1, after - before)
        for path in sorted(same)
        if old[path].lines != new[path].lines
        for before, after in zip(old[path].lines, new[path].lines, strict=False)
    )
    differing = (old.keys() | new.keys()) - same
    paths = sorted(path for path in differing if not is_ignored(path))
    if then.digest == now.digest or (differing and not paths and then.rest == now.rest):
        return Comparison(moves=moves)
    if then.is_error or now.is_error:
        words = f"it gave {then.summary}, and now gives {now.summary}"
    elif not paths:
        what = "what its answer leaves out" if then.files or now.files else "its output"
        size = f": {then.summary}, now {now.summary}" if then.summary != now.summary else ""
        words = f"{what} is different{size}"
    else:
        groups = (
            [path for path in paths if path not in old],
            [path for path in paths if path not in new],
            [path for path in paths if path in old and path in new],
        )
        words = "; ".join(_phrases(_WORDS[type(then.call)], groups))
    return Comparison(words, tuple(paths), moves, now.digest)


def compare_read(then: RecordedCall, opened: tuple[str, Lines] | ToolError) -> Comparison:
    call, span = then.call, then.span
    assert isinstance(call, ReadFile)
    if isinstance(opened, ToolError):
        return compare(then, error_answer(call, opened).record)
    name, lines = opened
    if span is None:
        try:
            return compare(then, read_file(call, name, lines).record)
        except ToolError as error:
            return compare(then, error_answer(call, error).record)
    if (first := lines.find(span)) is None:
        return Comparison(_how_span_differs(then, lines), (name,), digest=lines.digest())
    names = sorted({name, call.path}) if first != span.first else ()
    by = first - span.first
    return Comparison(moves=tuple(Move(path, span.first, span.count, by) for path in names))


def _how_span_differs(then: RecordedCall, lines: Lines) -> str:
    span = then.span
    assert span is not None
    if not span.count:
        return "the file is no longer empty"
    seen = f"lines {span.first}-{span.first + span.count - 1}"
    if lines.holds(span):
        if span.first == 1 or span.at_end:
            return f"lines were added around {seen}, which were at an end of the file"
        return f"{seen} were edited, or a copy of them was"
    return f"{seen} were edited"


def _phrases(words: Sequence[str], groups: Sequence[list[str]]) -> Iterator[str]:
    pairs = zip(words, groups, strict=True)
    return (f"{word} {first_few(paths)}" for word, paths in pairs if paths)
