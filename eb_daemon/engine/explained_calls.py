"""A judge's recorded calls, as `explain` shows them. No I/O."""

from collections.abc import Callable, Iterable

import msgspec

from eb_daemon.model.calls import Comparison, Instructions, RecordedCall, Spacing
from eb_daemon.model.record import Input
from eb_daemon.protocol.responses import ExplainedCall


def explain_calls(
    inputs: Iterable[Input], comparison: Callable[[Input], Comparison]
) -> list[ExplainedCall]:
    """In the order in which they were made. Lines that moved apart count against their calls."""
    differences: dict[RecordedCall, str | None] = {}
    for input_ in inputs:
        if (recorded := input_.call) is None:
            continue
        found = comparison(input_)
        if not isinstance(recorded.call, Spacing):
            differences[recorded] = found.difference
            continue
        for each in recorded.call.calls:
            if any(part.path in found.paths for part in each.files):
                differences[each] = differences.get(each) or found.difference
    return [_explained(*pair) for pair in differences.items()]


def _explained(recorded: RecordedCall, difference: str | None) -> ExplainedCall:
    arguments, answer = msgspec.to_builtins(recorded.call), recorded.summary
    del arguments["tool"]
    if isinstance(recorded.call, Instructions):
        arguments, answer = {}, ", ".join(part.path for part in recorded.files) or "none"
    return ExplainedCall(recorded.call.tool, arguments, answer, difference)
