"""What the daemon and `guest/calls.py` say to each other."""

import json

import msgspec

from eb_daemon.execution.tracing.events import TraceEvent

END = b"null\n"
"""No more calls will come."""


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """The first line that the process is sent. Each later one is a call."""

    module: str
    name: str
    file: str = ""
    """Where the module is, if it is not to be imported by its name."""
    source: str | None = None
    """Its code, if `file` only gives that a place in tracebacks."""
    at_once: int = 1


class _Message(msgspec.Struct, kw_only=True):
    own_reads: list[str] = []
    """The paths that the project's own code has looked at since the last message."""
    left_state: bool = False
    """Something has changed that a later call could find."""


class Result(_Message, kw_only=True):
    seconds: float = 0.0
    value: str | None = None
    """As JSON."""
    error: str | None = None
    is_assertion: bool = False
    traceback: str = ""


class Loaded(_Message, tag="loaded"):
    pass


class Unloaded(Result, tag="unloaded"):
    pass


class Began(_Message, kw_only=True, tag="began"):
    number: int


class Ended(Result, kw_only=True, tag="ended"):
    number: int


Message = Loaded | Unloaded | Began | Ended


def decode(event: TraceEvent) -> Message:
    """Through `json`, which keeps the lone surrogates of a file's name."""
    message: Message = msgspec.convert({**json.loads(event.other), "type": event.path}, Message)
    return message


def target_line(target: Target) -> bytes:
    return json.dumps(msgspec.structs.asdict(target)).encode() + b"\n"


def call_line(number: int, argument: bytes) -> bytes:
    return b"[%d,%s]\n" % (number, argument)
