"""What one span says about its run, whichever convention its attributes follow."""

from typing import Any, Literal

import msgspec

from eb_daemon.agent_runs.formats.endings import Ending
from eb_daemon.agent_runs.record import ToolCall


class Step(msgspec.Struct, gc=False):
    role: Literal["agent", "model", "tool", "other"]
    calls: list[tuple[str, ToolCall]] = []
    """Each with its id, or an empty one."""
    output: Any = None
    """`None` if the span was recorded without content."""
    ending: Ending = "unstated"
    agent: str | None = None
    cost_usd: float | None = None
    tokens: int | None = None
    reply_id: str | None = None
    unread_fields: tuple[str, ...] = ()
    not_understood: str | None = None
