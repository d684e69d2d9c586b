"""What a run touched, as its tracer saw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.check import Volatile
from eb_daemon.model.side_effects import Fixer, Server

NamedKind = Literal["named", "searched", "matched"]
"""How a path was given to a command that no tracer followed.

`named`: a file, or a folder for its files. `searched`: the same, to a tool that leaves no file out.
`matched`: the path is a pattern.
"""

AccessKind = Literal["content", "presence", "stat", "glance", "listing", "module", "glob", "names"]
"""How a path was used.

`content`: read or executed. `presence`: asked whether it exists, its type or its mode, or read as a
link. `stat`: asked its size or times. `glance`: a `stat` seen from outside the process, where we
cannot tell which fields mattered. `listing`: a folder's names. `module`: `<folder>/<name>` was
searched for as a Python module. `glob`: the path is a pattern, and what it matches was used.
`names`: the same, but only the matches' names were.
"""

Restamps = dict[str, list[tuple[int, int]]]
"""By file, each time that a run set its times: its ctime until then, and when that was."""

RESISTS_STRACE = "resists strace"
"""A tracer's note: strace gets in this check's way, so later runs go without it."""

TOOL_SERVER_MARK = "tool-server-started"
"""Our MCP server creates this in the run's scratch folder. Its calls stand for what it reads."""


class Access(msgspec.Struct, frozen=True, array_like=True):
    """The first use of a path in one way. Links in `path` are resolved later, hop by hop."""

    kind: AccessKind | NamedKind
    path: str
    """Absolute, and not normalised: `link/..` is not `.`."""
    found: bool | None = None
    """Whether the path existed, when the tracer knows."""
    inode: int | None = None
    mode: int | None = None
    follow: bool = True
    """False when a link in the last place was not followed, as by `lstat`."""
    names: str | None = None
    """What a listing held, each name followed by `/`, when the tracer knows."""
    modified_at: int | None = None
    """The mtime of a file as it was read, when the tracer knows."""


class Program(msgspec.Struct, frozen=True, array_like=True):
    path: str
    cwd: str
    """The folder in which it started."""


class Trace(msgspec.Struct):
    accesses: list[Access] = []
    """Without those that followed the run's own creation or truncation of the path."""
    writes: set[str] = set()
    """Absolute paths that the run created, changed, renamed or removed."""
    appends: set[str] = set()
    """Those of them that it only added to."""
    rewrites: set[str] = set()
    """Those of `writes` that it had read first, and that it is certain to have changed."""
    named_outputs: set[str] = set()
    """Files that changed, and that a command which no tracer followed was told to write."""
    backups: list[tuple[str, bytes]] = []
    """Project files as they were just before a Python process overwrote them."""
    variables: set[str] = set()
    """Environment variables that were read; `PREFIX*` stands for a family, `*` for all."""
    mentioned: frozenset[str] = frozenset()
    """What its own code names that may be variables."""
    clock: str = ""
    """In words: where its own code reads the clock."""
    volatile: dict[Volatile, str] = {}
    """What its outcome rests on that cannot be watched, each with the evidence."""
    inexact_because: list[str] = []
    """Why `accesses` may be incomplete, such as "it started git". Empty when it is exact."""
    only_for_servers: bool = False
    """It is inexact for no other reason than that a server may have read the project's files."""
    may_read_git: bool = True
    """Whether git's index or refs may be among what an inexact run read unseen."""
    ignored: tuple[str, ...] = ()
    """Globs from the root that are no inputs of this run: reports that its tools come across."""
    reads_reports: bool = False
    """Its tools take the HTML and JavaScript of coverage reports for sources."""
    editables: tuple[str, ...] = ()
    """The folders of editable installs, if it started a type checker that reads them unseen."""
    only_lints: bool = False
    """It ran only known tools, to which a listed name means nothing unless they open the file."""
    remedy: str | None = None
    """What would make an inexact run exact."""
    programs: list[Program] = []
    """What the run started, in order and without repeats."""
    tracer_notes: tuple[str, ...] = ()
    """What the tracer wants to be told before the check's next run. Opaque to everyone else."""
    calls: list[RecordedCall] = []
    """A judge's tool calls, with what they were answered."""
    servers: list[Server] = []
    unanswered: list[str] = []
    """Addresses at which nobody was listening, and names of hosts that it looked up."""
    fixer: Fixer | None = None
    """If it started a command that rewrites files, or was about to."""
    was_refused: bool = False
    """It was stopped before that command, so its outcome means nothing."""
    script: str = ""
    """A digest of the code that was run."""
    code: list[tuple[str, str]] = []
    """Python files, each with the words of `guest/functions.py` for what was used of it."""
    counts: list[tuple[str, str]] = []
    """Likewise, with how often each function was called, if that was counted."""
    varying: list[tuple[str, str]] = []
    """Like `code`: the functions whose calls vary with the order, as those behind a cache do."""
    only_native: bool = False
    """It is inexact only for native code in its own process, which does not run Python source."""
    sharing: "Sharing | None" = None


@dataclass(eq=False, frozen=True, slots=True)
class Scope:
    """What several cases build on. Its traces are worked out once, for all that have the object."""

    traces: tuple[Trace, ...]


@dataclass(frozen=True, slots=True)
class Sharing:
    """What a case's trace leaves out, because others in its process did it first."""

    scopes: Sequence[Scope] = ()
    collection: Scope | None = None
    """All that the process used to collect."""
    unreported: Sequence[Scope] = ()
    """What ran since the last case that was reported."""
    files: Mapping[str, Scope | None] = field(default_factory=dict)
    """For a collection, by file: what collecting it used. `None` if it was not collected again."""
    is_whole: bool = False
    """The process has all the check's cases."""
    needs_all: bool = False
    """The run as a whole can fail, whatever the cases do."""
