"""The `list_files` tool."""

from collections import Counter

from eb_daemon.calls.answer import MAX_CHARACTERS, Answer, counted, text_digest
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import Scope
from eb_daemon.model.calls import FilePart, ListFiles, ListFolder, RecordedCall

_MAX_PLACES = 100


def listed_as(call: ListFiles | ListFolder, scope: Scope, path: str) -> str:
    """The name that stands for a file of `scope` in the answer.

    So a folder shows only if it holds a file: git does not carry others to the next checkout.
    """
    end = path.find("/", len(scope.top) + 1) if isinstance(call, ListFolder) else -1
    return path if end < 0 else path[: end + 1]


def list_files(view: View, call: ListFiles | ListFolder, scope: Scope) -> Answer:
    listed = {listed_as(call, scope, path) for path in scope.files | scope.links}
    names = sorted(view.shown(path.rstrip("/")) + "/" * path.endswith("/") for path in listed)
    room, shown = MAX_CHARACTERS * 4 // 5, []
    for name in names:
        if (room := room - len(name) - 1) < 0:
            break
        shown.append(name)
    lines = list(shown) or ["No files."]
    if rest := names[len(shown) :]:
        depth = scope.top.count("/") + 1 if scope.top else 0
        places = Counter("/".join(name.split("/")[:-1][: depth + 1]) or "." for name in rest)
        lines.append(
            f"[{counted(len(rest), 'more file')}. List one folder with `path`, or narrow with "
            "`glob`. They are in:]"
        )
        lines += (f"{place}/ ({count})" for place, count in places.most_common(_MAX_PLACES))
    text = "\n".join(lines)
    files = tuple(map(FilePart, shown))
    summary = counted(len(names), "name" if isinstance(call, ListFolder) else "file")
    notes = text_digest("\n".join(lines[len(shown) or 1 :]))
    return Answer(text, RecordedCall(call, text_digest(text), summary, files, rest=notes))
