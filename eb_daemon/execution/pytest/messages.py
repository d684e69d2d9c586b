"""What the daemon and `guest/pytest_plugin.py` say to each other."""

import json
from typing import Literal

import msgspec

from eb_daemon.execution.tracing.events import TraceEvent


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """Files go by their absolute paths."""

    only: frozenset[str] | None = None
    skip: frozenset[str] = frozenset()
    is_in_background: bool = False
    counts_calls: bool = False
    keeps_coverage: bool = False


class Ready(msgspec.Struct, tag="ready"):
    """It has read its config and loaded its plugins, and waits for a plan."""


class Unfit(msgspec.Struct, tag="unfit"):
    version: str
    """Of pytest. `0` if there is none."""


class Result(msgspec.Struct, kw_only=True):
    status: Literal["passed", "failed", "skipped"]
    seconds: float
    reason: str | None = None
    places: list[tuple[str, int]] = []
    output: str = ""


class Uncollected(Result, kw_only=True):
    """A file or a folder that failed, or skipped itself, as it was collected."""

    id: str
    file: str


class Collected(msgspec.Struct, tag="collected"):
    """It waits for the numbers of the tests to run, in their order."""

    files: list[tuple[str, bool]]
    """Each that it came across, and whether the plan had it collected."""
    tests: list[tuple[str, int]]
    """Node ids, each with the number of its file."""
    problems: list[Uncollected]
    conftests: list[str]
    patterns: list[str] | None
    """Of the names of files that could hold tests. `None` if a plugin has a say in that."""
    has_threshold: bool


class Began(msgspec.Struct, tag="began"):
    number: int


class Ended(Result, kw_only=True, tag="ended"):
    number: int


Message = Ready | Unfit | Collected | Began | Ended


def decode(event: TraceEvent) -> Message:
    """Through `json`, which keeps the lone surrogates of a file's name."""
    message: Message = msgspec.convert({**json.loads(event.other), "type": event.path}, Message)
    return message


def encode(value: Plan | list[int]) -> bytes:
    plain = msgspec.structs.asdict(value) if isinstance(value, Plan) else value
    return json.dumps(plain, default=sorted).encode() + b"\n"
