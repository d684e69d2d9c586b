"""A judge's tool calls, and what is kept of their answers.

Everything here is relative to the project's root and derived from content alone, so a recorded
call means the same in any checkout. The docstrings of the four tools are what the model reads.
"""

from typing import Annotated

import msgspec
from msgspec import Meta

_Path = Annotated[str, Meta(max_length=4096, description="From the project's root.")]
_Glob = Annotated[
    str,
    Meta(
        max_length=4096,
        description="Only the files that match, such as `*.py`, `src/**/*.{ts,tsx}` or `!*.md`.",
    ),
]


class _Call(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="tool"
):
    @property
    def tool(self) -> str:
        return str(self.__struct_config__.tag)


class ReadFile(_Call, frozen=True, tag="read_file"):
    """Read a text file of the project, with line numbers. A long file comes a page at a time."""

    path: _Path
    offset: Annotated[int, Meta(ge=1, le=10**9, description="The first line, from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, le=10**9, description="How many lines at most.")] = 2000


class Search(_Call, frozen=True, tag="search"):
    """Find the lines that match a regular expression, as `path:line:text`.

    It searches one file, or the text files at any depth that `list_files` does not leave out.
    """

    pattern: Annotated[
        str,
        Meta(
            min_length=1,
            max_length=4096,
            description="RE2 syntax, as in ripgrep: one line at a time, with no lookaround.",
        ),
    ]
    path: _Path = "."
    glob: _Glob = ""
    ignore_case: bool = False
    context: Annotated[int, Meta(ge=0, le=50, description="Lines to show around each match.")] = 0


class ListFiles(_Call, frozen=True, tag="list_files"):
    """List the files and folders directly in a folder. With `glob`, the files at any depth.

    Folders end in a slash. It leaves out what git ignores, untracked .env files, and folders of
    tools such as .venv and node_modules, unless `path` leads into them.
    """

    path: _Path = "."
    glob: _Glob = ""


class ListFolder(_Call, frozen=True, tag="list_folder"):
    """How `list_files` without a glob is recorded. A recorded `ListFiles` is of any depth."""

    path: str = "."

    @property
    def tool(self) -> str:
        return "list_files"

    @property
    def glob(self) -> str:
        return ""


class Git(_Call, frozen=True, tag="git"):
    """Run git diff, log, show, status or ls-files, with options that only read."""

    args: Annotated[
        tuple[str, ...],
        Meta(min_length=1, max_length=200, description='Such as ["diff", "main", "--", "src"].'),
    ]


class InstructionFiles(msgspec.Struct, frozen=True):
    """What one agent loads unasked, from the project's root and each folder above it."""

    always: tuple[str, ...] = ()
    first_of: tuple[str, ...] = ()
    """Of these, it takes only the first in each folder."""
    folders: tuple[str, ...] = ()
    """It takes all that is in these, at the root."""
    imports: bool = False
    """Whether it follows `@path` in those files."""
    attaches: bool = False
    """Whether it follows `@path` in the prompt."""
    skills: bool = False
    """Whether it follows `$skill` in the prompt."""


class Instructions(_Call, frozen=True, tag="instructions"):
    """No tool: it stands for the files that agents load unasked, such as `AGENTS.md`."""

    mentions: tuple[str, ...] = ()
    """Paths that the prompt names in a way that makes an agent attach them."""
    read: InstructionFiles | None = None
    """None for an agent that we do not know. Not in entries, whose key names the agent."""


class Spacing(_Call, frozen=True, tag="spacing"):
    """No tool: it stands for the distances between the lines that `calls` showed of each file.

    It follows from those calls, so entries do not hold it.
    """

    calls: "tuple[RecordedCall, ...]"


ToolCall = ReadFile | Search | ListFiles | Git
Call = ToolCall | ListFolder | Instructions | Spacing
Walk = Search | ListFiles | ListFolder


class LineSpan(msgspec.Struct, frozen=True, array_like=True):
    """Consecutive lines of a file, in a form that finds them again after they have moved."""

    first: int
    count: int
    digest: str
    first_line_crc: int
    """Tells where the lines can start, so that few candidates have to be hashed."""
    at_end: bool
    copies: int
    """How often the file held these lines. A copy must not stand in for lines that were edited."""


class FilePart(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """What an answer said about one file."""

    path: str
    digest: str = ""
    lines: tuple[int, ...] = ()
    """The numbers of the lines that a search showed."""


class RecordedCall(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True):
    call: Call
    digest: str
    """Of the answer, less its line numbers."""
    summary: str
    """The answer in a few words, such as "3 lines in 2 files"."""
    files: tuple[FilePart, ...] = ()
    span: LineSpan | None = None
    """For `read_file`: its lines, with those of earlier reads that they adjoin."""
    rest: str = ""
    """A digest of what the answer said besides `files`: an error, or notes on what it left out."""
    is_error: bool = False
    named: tuple[str, ...] = ()
    """The paths that its check names, which are served though git ignores them. Not in entries."""


class Move(msgspec.Struct, frozen=True):
    """Lines that a judge saw and that now have other numbers."""

    path: str
    first: int
    count: int
    by: int


class Comparison(msgspec.Struct, frozen=True):
    """A recorded answer against the one that its call would get now."""

    difference: str | None = None
    """In words. None while the answer holds."""
    paths: tuple[str, ...] = ()
    """The files behind the difference, where they are known."""
    moves: tuple[Move, ...] = ()
    digest: str = ""
    """With a difference: tells one changed answer from the next, which may be worded alike."""
