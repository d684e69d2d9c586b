"""How a value breaks a rule, and how that is reported."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from eb_daemon.agent_runs.jsontext import Steps


class Violation(msgspec.Struct, gc=False):
    """Cheap to make: most are only counted, so the sentence is put together later."""

    kind: str
    """With the place, this makes the signature. It never holds the offending value."""
    expected: Any
    got: Any
    template: str = "expected {expected}, got {got}"
    steps: Steps = ()
    place: str = "$"
    """`steps` as a path, with `*` for the indexes and keys that vary from run to run."""
    line: int | None = None
    """Within an output that is text."""
    also: str = ""
    """What else is wrong with the same subject."""
    unparsed: str | None = None
    """Text that failed where JSON was wanted, and that `extract: json` might find some in."""
    pattern: re.Pattern[str] | None = None
    """What is forbidden, if `got` is its match."""


Predicate = Callable[[Any], Violation | None]


class Undecidable(Exception):
    """The rule can neither pass nor fail this value, so the check is an error."""


def no_output() -> Violation:
    return Violation("no output", "an output", None, "there is no output: got {got}")


def literal(text: str) -> str:
    """`text` as part of a template."""
    return text.replace("{", "{{").replace("}", "}}")


def range_text(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"<= {high}" if low is None else f">= {low}"
    return f"{low} to {high}" if low < 0 else f"{low}-{high}"
