"""Turns the log of one strace into events, piece by piece as the log arrives."""

from collections.abc import Collection, Iterable

from eb_daemon.execution.tracing.access import AccessSet
from eb_daemon.execution.tracing.events import EVENT_LIMIT, TraceEvent
from eb_daemon.execution.tracing.strace.agent_filter import AgentFilter
from eb_daemon.execution.tracing.strace.calls import CallDecoder
from eb_daemon.execution.tracing.strace.lines import EXIT, CallReader
from eb_daemon.execution.tracing.strace.process_tree import ProcessTree, WorkingDirectory
from eb_daemon.model.trace import RESISTS_STRACE, Trace
from eb_daemon.text import encodable

DECLARE_INPUTS = "List the files that it depends on under `inputs`."
_REASON_LIMIT = 5


class Recording:
    def __init__(
        self, cwd: str, scratch: str, started_ns: int, own_programs: Collection[str] = ()
    ) -> None:
        self.started = False
        """Whether the command's own program was executed."""
        self.ended = False
        """Whether the command's own process is gone."""
        self._lives_on = False
        self._place = cwd, scratch, started_ns
        self._reader = CallReader()
        self._processes = ProcessTree(cwd, AgentFilter(own_programs, scratch))
        self.decoder = CallDecoder()

    @property
    def events(self) -> list[TraceEvent]:
        return self.decoder.log.events

    @property
    def is_obstructed(self) -> bool:
        """Once strace is gone, the calls that it was filtering fail."""
        return bool(self.decoder.obstructed) or (self.started and self._is_cut_short)

    @property
    def _is_cut_short(self) -> bool:
        return not (self.ended or self._lives_on)

    def feed(self, chunk: bytes) -> None:
        for call in self._reader.feed(chunk):
            for placed, cwd in self._processes.admit(call):
                self.decoder.decode(placed, cwd)
            if call.pid == self._processes.first_pid:
                self.started |= call.name == "execve" and call.error is None
                self.ended |= call.name == EXIT

    def close(self, *, lives_on: bool = False) -> None:
        """No more is coming. With `lives_on`, that is because the command has outlived the run."""
        self._lives_on = lives_on
        for call, cwd in self._processes.release():
            self.decoder.decode(call, cwd)

    def writes_so_far(self) -> set[str]:
        # A watcher can report a write before strace has logged that the call returned.
        imminent = CallDecoder()
        for call in self._reader.in_flight():
            imminent.decode(call, WorkingDirectory(self._processes.directory(call.pid).path))
        return self._accesses([*self.events, *imminent.log.events]).writes()

    def finish(self, *, agent: bool) -> Trace:
        """The trace of a run that no other tracer followed."""
        self.close()
        accesses, reasons = self._accesses(self.events), self.reasons(agent=agent)
        # An agent's server is its model.
        seen = self.decoder.servers
        servers = seen.container_engines() if agent else seen.foreign()
        reasons += (f"it connected to {server}" for server in servers)
        return Trace(
            accesses=accesses.accesses(),
            writes=accesses.writes(),
            variables=set() if agent else {"*"},
            inexact_because=list(map(encodable, reasons[:_REASON_LIMIT])),
            remedy=DECLARE_INPUTS if reasons else None,
            tracer_notes=(RESISTS_STRACE,) if self.is_obstructed else (),
        )

    def reasons(self, *, agent: bool = False, may_go_on: bool = False) -> list[str]:
        """Why the events may not be all that the processes read, servers aside."""
        seen = self.decoder
        reasons = [*seen.obstructed, *seen.blind_spots]
        if (self._is_cut_short and not may_go_on) or self._reader.garbled:
            reasons.append("strace's log was cut short")
        if seen.log.overflowed:
            reasons.append(f"it touched more than {EVENT_LIMIT:,} paths")
        # An agent's sandbox mounts the project where it already is.
        if seen.remounted and not agent:
            reasons.append("it changed its root folder or its mounts")
        return reasons

    def _accesses(self, events: Iterable[TraceEvent]) -> AccessSet:
        accesses = AccessSet(*self._place)
        accesses.add(events)
        return accesses
