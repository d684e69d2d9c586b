"""Tells the git that an agent runs for its own records from a git that its model asked for."""

from collections.abc import Collection

from eb_daemon.process.strace.lines import EXIT, Call, operands


class Errands:
    """What a model runs goes through a sandbox or a shell. An errand is started directly.

    A process of unknown descent is never an errand, so a mistake here only adds inputs.
    """

    def __init__(self, own_programs: Collection[str]) -> None:
        self._own_programs = own_programs
        self._agents: set[int] = set()
        self._errands: set[int] = set()

    def begin(self, pid: int) -> None:
        if self._own_programs:
            self._agents.add(pid)

    def inherit(self, parent: int, child: int) -> None:
        for group in (self._agents, self._errands):
            if parent in group:
                group.add(child)

    def includes(self, call: Call) -> bool:
        """Whether `call` is part of an errand. Every call has to pass through here, in order."""
        if call.name == EXIT:
            self._agents.discard(call.pid)
            self._errands.discard(call.pid)
        elif call.pid in self._agents and call.name.startswith("execve") and call.result == 0:
            found, _ = operands(call.arguments, 1)
            program = (found[0].text or "").rpartition("/")[2] if found else ""
            if program not in self._own_programs:
                self._agents.remove(call.pid)
                if program == "git":
                    self._errands.add(call.pid)
        return call.pid in self._errands
