"""What a run touched, as its tracer saw it."""

from typing import Literal

import msgspec

AccessKind = Literal["content", "presence", "stat", "glance", "listing", "module", "glob"]
"""How a path was used.

`content`: read or executed. `presence`: asked whether it exists, its type or its mode, or read as a
link. `stat`: asked its size or times. `glance`: a `stat` seen from outside the process, where we
cannot tell which fields mattered. `listing`: a folder's names. `module`: `<folder>/<name>` was
searched for as a Python module. `glob`: the path is a pattern, and what it matches was used.
"""


class Access(msgspec.Struct, frozen=True, array_like=True):
    """The first use of a path in one way. Links in `path` are resolved later, hop by hop."""

    kind: AccessKind
    path: str
    """Absolute, and not normalised: `link/..` is not `.`."""
    found: bool | None = None
    """Whether the path existed, when the tracer knows."""
    inode: int | None = None
    mode: int | None = None
    follow: bool = True
    """False when a link in the last place was not followed, as by `lstat`."""


class Trace(msgspec.Struct):
    accesses: list[Access] = []
    """Without those that followed the run's own creation or truncation of the path."""
    writes: set[str] = set()
    """Absolute paths that the run created, changed, renamed or removed."""
    variables: set[str] = set()
    """Environment variables that were read; `PREFIX*` stands for a family, `*` for all."""
    inexact_because: list[str] = []
    """Why `accesses` may be incomplete, such as "it started git". Empty when it is exact."""
    remedy: str | None = None
    """What would make an inexact run exact."""
    needs_system_tracer: bool = False
    """The next run should be traced at the system-call level."""
    resists_system_tracer: bool = False
    """The system-call tracer gets in this check's way, so later runs should go without."""
