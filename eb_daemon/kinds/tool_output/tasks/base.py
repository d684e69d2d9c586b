"""One tool's share of the output of a program that ran several."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from eb_daemon.kinds.tool_output.formats.base import ToolFinding


class Task(NamedTuple):
    name: str
    indexes: Sequence[int]
    """Of its lines in the stream, in order, with those that the runner printed about it."""
    lines: list[str]
    """As the tool printed them."""
    failed: bool | None
    """`None` if the runner does not say. The lines are then a task only if a known tool's."""
    package: str = ""
    remarks: Sequence[ToolFinding] = ()
    """The runner's own findings, which count if the tool has none."""


Splitter = Callable[[Sequence[str]], Iterable[Task]]
