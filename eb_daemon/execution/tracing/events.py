"""What both tracers report: a process's calls on paths, before anyone has judged them."""

import os
from typing import NamedTuple

EVENT_LIMIT = 200_000


class TraceEvent(NamedTuple):
    """One call.

    | `call` | The process | `other` |
    | --- | --- | --- |
    | `open` | opened `path` with `flags` | where it led, or for a read its mtime, if known |
    | `update` | opened it to read and write, in code that writes | |
    | `exists` | asked whether `path` is there, what it is, or where it leads | |
    | `stat` | asked for its size or times | |
    | `glance` | took a `stat` of a file, and we cannot tell what for | |
    | `list` | listed it | the names that it saw, each before a `/`, if known |
    | `site` | looked there for `.pth` and `.start` files | |
    | `distributions` | looked there for installed packages' metadata | |
    | `import` | looked for a module of this name in this folder | |
    | `mkdir`, `rmdir`, `remove` | did so | |
    | `alter` | changed its size, mode, owner or times | |
    | `link`, `rename`, `symlink` | made `path` another name for `other` | the origin |
    | `named`, `searched`, `matched` | gave it to a command: see `NamedKind` | |
    | `output` | gave it to a command to write; with `O_TRUNC`, from its start | |
    | `program` | started it; `ok` if it is a Python that reports for itself | its folder |

    The interpreter's report also has entries that name no file: see `audit.Report`.
    """

    at: int
    """Microseconds since the epoch, which order the events of several tracers."""
    call: str
    path: str
    """Absolute, and not normalised."""
    found: bool | None = None
    """Whether something was at `path` before the call, if the tracer knows."""
    ok: bool = True
    flags: int = 0
    """`O_NOFOLLOW` for any call that does not follow a link in the last place."""
    other: str = ""
    inode: int | None = None
    mode: int | None = None


class EventLog:
    """Events in their order, without the repeats that can tell nothing new."""

    def __init__(self) -> None:
        self.events: list[TraceEvent] = []
        self.overflowed = False
        self._seen: set[tuple[object, ...]] = set()
        self._aliases: set[str] = set()

    def add(self, event: TraceEvent) -> None:
        key = event[1:7]
        if key in self._seen and not self._leads_elsewhere(event.path):
            return
        if len(self.events) >= EVENT_LIMIT:
            self.overflowed = True
            return
        if event.call in ("link", "rename", "symlink"):
            self._aliases.add(os.path.normpath(event.path))
        self._seen.add(key)
        self.events.append(event)

    def _leads_elsewhere(self, path: str) -> bool:
        return bool(self._aliases) and not self._aliases.isdisjoint(lineage(os.path.normpath(path)))


def lineage(path: str) -> list[str]:
    """`path` and the folders above it, without the root."""
    found = []
    while path:
        found.append(path)
        path = path.rpartition("/")[0]
    return found
