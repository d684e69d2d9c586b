"""Finds the program of a command that the daemon starts itself, as the guest does for a child."""

import os
from dataclasses import dataclass

from eb_daemon.execution.guest.journal import Journal
from eb_daemon.execution.guest.programs import Programs, Python
from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.events import TraceEvent


@dataclass(frozen=True)
class Lookup:
    command: Invocation
    program: str | None
    """Absolute. `None` if there is none."""
    python: Python | None
    events: list[TraceEvent]
    """What was looked at on the way."""


class _Notes(Journal):
    def __init__(self) -> None:
        super().__init__()
        self.active = True
        self.events: list[TraceEvent] = []

    def note(
        self,
        call: str,
        path: str,
        found: bool | None = None,
        ok: bool = True,
        flags: int = 0,
        other: str = "",
        info: os.stat_result | None = None,
    ) -> None:
        seen = (info.st_ino, info.st_mode) if info else (None, None)
        self.events.append(TraceEvent(0, call, path, found, ok, flags, other, *seen))


def look_up(command: Invocation) -> Lookup:
    """Blocks."""
    notes = _Notes()
    programs = Programs(notes, command.cwd, dict(command.variables))
    if (program := programs.named(command.argv[0])) is None:
        return Lookup(command, None, None, notes.events)
    python = programs.as_python(program, list(command.argv))
    return Lookup(command, os.path.join(command.cwd, program), python, notes.events)
