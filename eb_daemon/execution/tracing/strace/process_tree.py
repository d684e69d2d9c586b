"""Knows each traced process's working directory, which it inherits from its parent."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from eb_daemon.execution.tracing.strace.agent_filter import AgentFilter
from eb_daemon.execution.tracing.strace.lines import EXIT, Call

FORKS = ("clone", "clone3", "fork", "vfork")
_HOLD_LIMIT = 20_000


@dataclass
class WorkingDirectory:
    """Shared by the threads of a process."""

    path: str | None


class ProcessTree:
    """A child's first calls can be logged before the call that says whose child it is.

    All calls wait until that is known, since it matters whether a read came before a write.
    """

    def __init__(self, cwd: str, agent_filter: AgentFilter) -> None:
        self._agent_filter = agent_filter
        self.first_pid: int | None = None
        self._first_cwd = cwd
        self._directories: dict[int, WorkingDirectory] = {}
        self._births: dict[int, Call] = {}
        self._held: deque[Call] = deque()

    def directory(self, pid: int) -> WorkingDirectory:
        return self._directories.get(pid) or WorkingDirectory(None)

    def admit(self, call: Call) -> Iterator[tuple[Call, WorkingDirectory]]:
        """The calls that can be placed now. Deal with each before asking for the next."""
        if self.first_pid is None:
            self.first_pid = call.pid
            self._directories[call.pid] = WorkingDirectory(self._first_cwd)
            self._agent_filter.begin(call.pid)
        if call.name in FORKS and call.result:
            self._births[call.result] = call
        self._held.append(call)
        return self.release(keep=_HOLD_LIMIT)

    def release(self, keep: int = 0) -> Iterator[tuple[Call, WorkingDirectory]]:
        """Place held calls, giving up on unknown parents while more than `keep` are waiting."""
        while self._held:
            pid = self._held[0].pid
            if pid not in self._directories:
                if pid not in self._births and len(self._held) <= keep:
                    return
                self._directories[pid] = WorkingDirectory(None)
                self._inherit(pid)
            call = self._held.popleft()
            if call.name in FORKS and call.result:
                self._inherit(call.result)
            elif call.name == "unshare" and call.result == 0:
                self._directories[pid] = WorkingDirectory(self._directories[pid].path)
            if not self._agent_filter.includes(call):
                yield call, self._directories[pid]
            if call.name == EXIT:
                del self._directories[pid]

    def _inherit(self, child: int) -> None:
        if birth := self._births.pop(child, None):
            self._agent_filter.inherit(birth.pid, child)
            parents = self.directory(birth.pid)
            shared = "CLONE_FS" in birth.arguments
            self._directories[child] = parents if shared else WorkingDirectory(parents.path)
