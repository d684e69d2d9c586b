"""Builds the trace of one run from its log, piece by piece as the log arrives."""

import re
from collections.abc import Collection

from eb_daemon.model.trace import Trace
from eb_daemon.process.strace.calls import Interpreter
from eb_daemon.process.strace.errands import Errands
from eb_daemon.process.strace.family import Family, WorkingDirectory
from eb_daemon.process.strace.ledger import PATH_LIMIT, Ledger
from eb_daemon.process.strace.lines import EXIT, CallReader

_DECLARE = "List the files that it depends on under `inputs`."
_REASON_LIMIT = 5
_SURROGATE = re.compile("[\ud800-\udfff]")


class Recording:
    def __init__(
        self, cwd: str, scratch: str, started_ns: int, own_programs: Collection[str] = ()
    ) -> None:
        self.started = False
        """Whether the command's own program was executed."""
        self.ended = False
        """Whether the command's own process is gone."""
        self._place = cwd, scratch, started_ns
        self._reader = CallReader()
        self._family = Family(cwd, Errands(own_programs))
        self.ledger = Ledger(*self._place)
        self._interpreter = Interpreter(self.ledger)

    def feed(self, chunk: bytes) -> None:
        for call in self._reader.feed(chunk):
            for placed, cwd in self._family.admit(call):
                self._interpreter.interpret(placed, cwd)
            if call.pid == self._family.first_pid:
                self.started |= call.name == "execve" and call.error is None
                self.ended |= call.name == EXIT

    def writes_so_far(self) -> set[str]:
        # A watcher can report a write before strace has logged that the call returned.
        imminent = Interpreter(Ledger(*self._place))
        for call in self._reader.in_flight():
            imminent.interpret(call, WorkingDirectory(self._family.directory(call.pid).path))
        return self.ledger.writes() | imminent.ledger.writes()

    def finish(self, *, agent: bool) -> Trace:
        for call, cwd in self._family.release():
            self._interpreter.interpret(call, cwd)
        reasons = self._reasons(agent)[:_REASON_LIMIT]
        return Trace(
            accesses=self.ledger.accesses(),
            writes=self.ledger.writes(),
            variables=set() if agent else {"*"},
            inexact_because=[_SURROGATE.sub("\ufffd", reason) for reason in reasons],
            remedy=_DECLARE if reasons else None,
            # Once strace is gone, the calls that it was filtering fail.
            resists_system_tracer=bool(self._interpreter.obstructed) or not self.ended,
        )

    def _reasons(self, agent: bool) -> list[str]:
        seen = self._interpreter
        reasons = [*seen.obstructed, *seen.blind_spots]
        if not self.ended or self._reader.garbled:
            reasons.append("strace's log was cut short")
        if self.ledger.overflowed:
            reasons.append(f"it touched more than {PATH_LIMIT:,} paths")
        # An agent's sandbox mounts the project where it already is, and its server is its model.
        if seen.remounted and not agent:
            reasons.append("it changed its root folder or its mounts")
        servers = seen.servers.container_engines() if agent else seen.servers.foreign()
        return reasons + [f"it connected to {server}" for server in servers]
