"""What a built-in agent has to provide: its command lines, and a reader for its events."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from eb_daemon.kinds.judge.agents.command_line import CommandLine
from eb_daemon.model.calls import InstructionFiles

Event = dict[str, Any]


@dataclass
class Reply:
    """What an agent's output amounts to. A stream of events is folded into one."""

    text: str = ""
    is_final: bool = True
    """Whether `text` is the final message. Otherwise it is all of the output."""
    failure: str | None = None
    """The error that the stream ended on. Some agents exit with 0 all the same."""
    tokens: int | None = None
    cost_usd: float | None = None
    other_tools: set[str] = field(default_factory=set)
    """Tools that the model called and that are not ours."""
    is_stream: bool = False
    lost_events: bool = False
    """Some could not be read, so `other_tools` may be incomplete."""

    def add_usage(self, tokens: int | None, cost_usd: float | None = None) -> None:
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens
        if cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + cost_usd


class BuiltInAgent:
    base: ClassVar[CommandLine]
    """As eval-banana 0.5.0 calls it. With full access, a table's `shared_flags` go on this."""
    widening: ClassVar[tuple[str, ...]] = ()
    """Its flags that can undo what `read_only` and `recorded` set."""
    event_types: ClassVar[frozenset[str]] = frozenset()
    """The values of `type` that show an output to be this agent's stream."""
    instruction_files: ClassVar[InstructionFiles | None] = None
    """None where we do not know them."""

    def full(self) -> CommandLine:
        """It may write files and run commands."""
        return self.base

    def read_only(self) -> CommandLine | None:
        """It reads the project with tools of its own. None if it cannot be held to reading."""
        return None

    def recorded(self) -> CommandLine | None:
        """It sees the project through our tools alone. None if it cannot be held to them."""
        return None

    def read(self, event: Event, reply: Reply) -> bool:
        """Fold `event` into `reply`. False if it is not one of this agent's."""
        return False

    def line(self, flags: str, **fields: Any) -> CommandLine:
        """Our own lines get the prompt on standard input."""
        return replace(self.base, shared_flags=tuple(flags.split()), prompt_on_stdin=True, **fields)


def at(value: object, *keys: str) -> object:
    """Events come from another program, so any part of one may have any shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    return found if isinstance(found := at(value, *keys), str) else ""


def amount_at(value: object, *keys: str) -> float | None:
    found = at(value, *keys)
    if isinstance(found, int | float) and not isinstance(found, bool) and 0 <= found < 1e15:
        return found
    return None


def token_sum(counts: object, *names: str) -> int | None:
    """Of those of the dotted `names` that `counts` has. None if it has none."""
    found = [n for name in names if (n := amount_at(counts, *name.split("."))) is not None]
    return int(sum(found)) if found else None


def complaint(event: Event) -> str:
    places = (("error", "data", "message"), ("error", "message"), ("message",), ("error",))
    return next(filter(None, (text_at(event, *place) for place in places)), "")
