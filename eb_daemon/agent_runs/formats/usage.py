"""Counts tokens in any maker's words. A count that is missing or malformed is unknown: `None`."""

from collections.abc import Iterable, Sequence
from typing import Any

from eb_daemon.agent_runs.formats.base import Fields
from eb_daemon.agent_runs.record import MAX_AMOUNT, MAX_COST, read_amount, read_count

_ANTHROPIC = ("input_tokens", "output_tokens")
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
_CAMEL_CASE_CACHE = ("cacheReadInputTokens", "cacheWriteInputTokens", "cacheCreationInputTokens")
# A total comes before its parts, since some servers leave reasoning out of the output.
_SHAPES = (
    (("inputTokens", "outputTokens"), _CAMEL_CASE_CACHE),
    (("total_tokens",), ()),
    (("totalTokenCount",), ()),
    (("total_token_count",), ()),
    (_ANTHROPIC, _ANTHROPIC_CACHE),
    (("prompt_tokens", "completion_tokens"), ()),
)
"""The counts that must be there, and those that come on top if they are."""


def nested(value: Any, *path: str) -> Fields:
    """The object at `path`, or else an empty one: a bad figure leaves its run readable."""
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is dict else {}


def total(counts: Iterable[int | None]) -> int | None:
    """Unknown if any count is. So is zero, which is what a source writes that does not count."""
    found = 0
    for count in counts:
        if count is None:
            return None
        found += count
    return found if 0 < found <= MAX_AMOUNT else None


def total_cost(one: float | None, other: float | None) -> float | None:
    if one is None or other is None or one + other > MAX_COST:
        return None
    return round(one + other, 12)


def sum_of(usage: Fields, *required: str, optional: Sequence[str] = ()) -> int | None:
    present = (key for key in optional if usage.get(key) is not None)
    return total(read_count(usage, key) for key in (*required, *present))


def tokens_in(usage: Any) -> int | None:
    if type(usage) is not dict:
        return None
    if type(passes := usage.get("iterations")) is list and passes:
        # Anthropic's own sums leave out some of these, such as compaction.
        return total(
            sum_of(nested(each), *_ANTHROPIC, optional=_ANTHROPIC_CACHE) for each in passes
        )
    for required, optional in _SHAPES:
        if usage.get(required[0]) is not None:
            return sum_of(usage, *required, optional=optional)
    return None


def reply_tokens(reply: Fields) -> int | None:
    """Of a response, or of a message that has kept its usage."""
    usage = reply.get("usage") or reply.get("usage_metadata") or reply.get("usageMetadata")
    return tokens_in(usage or nested(reply, "response_metadata", "token_usage"))


def duration(fields: Fields, key: str) -> float | None:
    """Seconds, from milliseconds. Agents that fail early write zero without having measured."""
    return milliseconds / 1000 if (milliseconds := read_amount(fields, key)) else None


class Replies:
    """The tokens of a run's replies, of which one may come several times, or in pieces."""

    def __init__(self) -> None:
        self._counts: dict[str | int, int | None] = {}

    def add(self, name: Any, tokens: int | None) -> None:
        """The latest count for an id holds. A reply without an id is a new one."""
        key = name if name and type(name) is str else len(self._counts)
        self._counts[key] = tokens or self._counts.get(key)

    @property
    def tokens(self) -> int | None:
        return total(self._counts.values())
