"""Leaves out of an agent's trace our tool server, and the git that it runs for its own records.

Its model never sees what that git prints, so no verdict can rest on it.
"""

from collections.abc import Collection

from eb_daemon.execution.tracing.strace.lines import EXIT, Call, operands
from eb_daemon.model.trace import TOOL_SERVER_MARK


class AgentFilter:
    """What a model runs goes through a sandbox or a shell. Its own git is started directly.

    A process of unknown descent is never left out, so a mistake here only adds inputs.
    """

    def __init__(self, own_programs: Collection[str], scratch: str) -> None:
        self._mark = f"{scratch}/{TOOL_SERVER_MARK}"
        self._own_programs = own_programs
        self._agents: set[int] = set()
        self._left_out: set[int] = set()

    def begin(self, pid: int) -> None:
        if self._own_programs:
            self._agents.add(pid)

    def inherit(self, parent: int, child: int) -> None:
        for group in (self._agents, self._left_out):
            if parent in group:
                group.add(child)

    def includes(self, call: Call) -> bool:
        """Whether `call` is by such a process. Every call has to pass through here, in order."""
        if call.name == EXIT:
            self._agents.discard(call.pid)
            self._left_out.discard(call.pid)
        elif TOOL_SERVER_MARK in call.arguments and "O_CREAT" in call.arguments:
            if any(operand.text == self._mark for operand in operands(call.arguments, 2)[0]):
                self._left_out.add(call.pid)
        elif call.pid in self._agents and call.name.startswith("execve") and call.result == 0:
            found, _ = operands(call.arguments, 1)
            program = (found[0].text or "").rpartition("/")[2] if found else ""
            if program not in self._own_programs:
                self._agents.remove(call.pid)
                if program == "git":
                    self._left_out.add(call.pid)
        return call.pid in self._left_out
