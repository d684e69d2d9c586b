"""The format in which a paid verdict is stored for other checkouts and machines.

docs/stores.md describes it. Any change to what an entry means needs a new `FORMAT`, and that
includes the structs of `model/calls.py` and the way in which digests are made. A new kind of call
does not, since a reader passes over an entry that has one that it does not know.
"""

import os
import re
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from eb_daemon.fs.read import digest
from eb_daemon.model.calls import Call, Instructions, RecordedCall, Spacing
from eb_daemon.model.outcome import Location
from eb_daemon.model.patterns import glob_fault

FORMAT = 1
MAX_BYTES = 8 * 1024 * 1024
MAX_PER_KEY = 32

_LAST_MILLISECOND = 10**13 - 1
_NAME = re.compile(r"(\d{13})-([0-9a-f]{16})-([0-9a-f]{32})\.json", re.ASCII)

_Scalar = str | int | float | bool | None
Details = dict[str, _Scalar | list[dict[str, _Scalar]]]
FileKind = Literal["content", "presence", "listing", "glob", "project"]


class BadEntry(Exception):
    """Its text continues "it ..."."""


class FileInput(msgspec.Struct, frozen=True, array_like=True):
    kind: FileKind
    path: str
    fingerprint: str


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    key: str
    replaces: tuple[str, ...] = ()
    """The names of entries that held for the same files, and said otherwise."""
    files: tuple[FileInput, ...] = ()
    calls: tuple[RecordedCall, ...] = ()
    inexact_because: tuple[str, ...] = ()
    remedy: str | None = None
    status: Literal["passed", "failed"]
    reason: str | None = None
    locations: tuple[Location, ...] = ()
    details: Details = {}
    warnings: tuple[str, ...] = ()
    prompt: str | None = None
    stdout: str = ""
    stderr: str = ""
    final_only: bool = False
    """`stdout` is the agent's final message. Otherwise it and `stderr` are all that it printed."""
    started: Annotated[float, Meta(ge=0, le=9e9)]
    duration_ms: Annotated[int, Meta(ge=0, le=10**11)]


class Name(NamedTuple):
    """The parts of an entry's name. As text, names sort newest first."""

    millisecond: int
    inputs: str
    content: str

    def __str__(self) -> str:
        return f"{_LAST_MILLISECOND - self.millisecond:013}-{self.inputs}-{self.content}.json"

    @classmethod
    def of(cls, name: str) -> "Name":
        countdown, inputs, content = name.removesuffix(".json").split("-")
        return cls(_LAST_MILLISECOND - int(countdown), inputs, content)


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_repeat(newer: str, older: str) -> bool:
    """Whether `newer` is of a later run that had the very same inputs."""
    return newer < older and Name.of(newer).inputs == Name.of(older).inputs


def encode(entry: Entry, others: tuple[str, ...] = ()) -> tuple[str, bytes]:
    """A name and content. Raises `BadEntry` for what no reader would take.

    Whatever the clocks say, it sorts before those of `others` that it repeats or replaces.
    """
    try:
        content = msgspec.json.encode(entry)
    except UnicodeEncodeError:
        raise BadEntry("names a path that is not UTF-8") from None
    parts = sorted(map(msgspec.json.encode, (*entry.files, *entry.calls)))
    inputs = digest(b"\n".join(parts))[:16]
    older = [Name.of(n) for n in others if n in entry.replaces or Name.of(n).inputs == inputs]
    ended = int(entry.started * 1000) + entry.duration_ms
    moment = min(max([ended, *(name.millisecond + 1 for name in older)]), _LAST_MILLISECOND)
    name = str(Name(moment, inputs, digest(content)))
    decode(entry.key, name, content)
    return name, content


def decode(key: str, name: str, content: bytes) -> Entry:
    """Raises `BadEntry`. An entry is data from elsewhere, so nothing in it is taken on trust."""
    if len(content) > MAX_BYTES:
        raise BadEntry(f"is larger than {MAX_BYTES >> 20} MiB")
    if digest(content) != Name.of(name).content:
        raise BadEntry("does not match the digest in its name")
    try:
        entry = msgspec.json.decode(content, type=Entry)
    except (ValueError, RecursionError):
        raise BadEntry(f"is not of format {FORMAT}") from None
    if entry.format != FORMAT:
        raise BadEntry(f"is not of format {FORMAT}")
    if entry.key != key:
        raise BadEntry("is about another check")
    if not (all(map(_is_valid_file, entry.files)) and all(map(is_portable, entry.locations))):
        raise BadEntry("names a place outside the project")
    if not all(map(_is_valid_call, entry.calls)):
        raise BadEntry("holds a call that our tools would refuse")
    if not all(_is_amount(entry.details.get(name)) for name in ("tokens", "cost_usd")):
        raise BadEntry("has a cost that is no amount")
    return entry


def is_portable(location: Location) -> bool:
    numbers = (location.line, location.column)
    return _is_inside(location.path) and all(0 <= (number or 0) < 2**31 for number in numbers)


def _is_inside(path: str) -> bool:
    names = path.split("/")
    return 0 < len(path) <= 4096 and "\0" not in path and bool(names[0]) and ".." not in names


def _is_valid_file(file: FileInput) -> bool:
    if file.kind == "glob":
        return glob_fault(file.path) is None and _is_inside(file.path)
    if file.kind == "project":
        return file.path == "."
    return _is_inside(file.path) and os.path.normpath(file.path) == file.path


def _is_valid_call(recorded: RecordedCall) -> bool:
    span = recorded.span
    if span and not (1 <= span.first < 2**31 and 0 <= span.count < 2**31):
        return False
    return all("\0" not in part.path for part in recorded.files) and _is_allowed(recorded.call)


@lru_cache(maxsize=256)  # The entries of one judge share most of their calls.
def _is_allowed(call: Call) -> bool:
    # Here, so that a project without judges never imports the tools.
    from eb_daemon.calls.answer import BadArguments
    from eb_daemon.calls.session import normalised
    from eb_daemon.calls.view import View

    if isinstance(call, Instructions):
        return call.read is None and all(map(_is_inside, call.mentions))
    if isinstance(call, Spacing):
        return False
    try:
        return normalised(View("/\n", ""), call) == call
    except BadArguments:
        return False


def _is_amount(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value < 1e15)
