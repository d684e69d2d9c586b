"""How a value breaks a rule, and how that is reported."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from eb_daemon.runs.jsontext import Steps, cut, encode

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Violation(msgspec.Struct, gc=False):
    """Cheap to make: most are only counted, so the sentence is put together later."""

    kind: str
    """With the place, this makes the signature. It never holds the offending value."""
    expected: Any
    got: Any
    says: str = "expected {expected}, got {got}"
    steps: Steps = ()
    place: str = "$"
    """`steps` as a path, with `*` for the indexes and keys that vary from run to run."""
    line: int | None = None
    """Within an output that is text."""
    also: str = ""
    """What else is wrong with the same subject."""


Test = Callable[[Any], Violation | None]


class Undecided(Exception):
    """The rule can neither pass nor fail this value, so the check is an error."""


def path_of(steps: Steps) -> str:
    return "$" + "".join(map(step_text, steps))


def step_text(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{cut(step, 80)}" if _NAME.fullmatch(step) else f"[{encode(cut(step, 80)).decode()}]"


def range_text(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"<= {high}" if low is None else f">= {low}"
    return f"{low} to {high}" if low < 0 else f"{low}-{high}"
