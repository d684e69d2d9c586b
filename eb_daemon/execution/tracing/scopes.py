"""Follows a process that runs many cases, and makes traces of its scopes as it goes.

Events go by their time to the scope that `guest/scopes.py` last named, those of children too.
"""

import heapq
import os
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from eb_daemon.execution.background import Background
from eb_daemon.execution.pipes import NamedPipe
from eb_daemon.execution.tracing.access import AccessSet
from eb_daemon.execution.tracing.audit import Report
from eb_daemon.execution.tracing.connections import Connections
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.own_code import mentions_in
from eb_daemon.execution.tracing.run import REASON_LIMIT, RunTracer
from eb_daemon.execution.tracing.strace.log import Log
from eb_daemon.execution.tracing.unchanged import Observations
from eb_daemon.model.trace import Access, AccessKind, Restamps, Scope, Trace
from eb_daemon.text import encodable

CUT_SHORT = "its process was cut short before it had told all that it used"
_NATIVE = ("it loaded the extension module", "it used ctypes", "it used sqlite")
_OF_THE_WALK: dict[str, AccessKind] = {"walked": "listing", "passed": "presence"}
_OF_NO_PATH = {
    *("variable", "ran", "counted", "code", "blind"),
    *("lookup", "connect", "listen", "strace", "watch"),
}


class _Gathered:
    """What a scope has done since its last trace was made."""

    def __init__(self) -> None:
        self.accesses: AccessSet | None = None
        self.events: defaultdict[str, list[TraceEvent]] = defaultdict(list)
        """By call, those that name no path, and those on programs."""


class ScopedTracer(RunTracer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.walked: list[Access] = []
        """What pytest looked at to find test files."""
        self.loaded: dict[str, str] = {}
        """The project's modules, each with the scope in which it was loaded."""
        self.writes: set[str] = set()
        """In the project, and among the installed packages."""
        self.restamps: Restamps = {}
        self.follows_servers = True
        self._read: set[str] = set()
        self._is_made = cache(self._accesses.has_made)
        self._root = self._project.rstrip("/") + "/"
        self._news = anyio.Event()
        self._tasks: Background | None = None
        self._queue: deque[TraceEvent] = deque()
        self._scope = ""
        self._gathered: dict[str, _Gathered] = {}
        self._traces: defaultdict[str, list[Trace]] = defaultdict(list)
        self._needs: defaultdict[str, set[str]] = defaultdict(set)
        self._closures: dict[tuple[frozenset[str], ...], tuple[frozenset[str], Scope]] = {}
        self._scopes: dict[tuple[int, ...], Scope] = {}
        self._attributed = Connections()
        self._taken_up_to = 0
        self._commands_seen = 0
        self._has_told_all = False

    async def news(self) -> None:
        await self._news.wait()

    def wake(self) -> None:
        self._news.set()

    async def next_message(self) -> TraceEvent | None:
        """Takes in the events up to the guest's next message, if that has come."""
        if not self._queue:
            self._news = anyio.Event()
            await self._fill_queue()
        batch: list[TraceEvent] = []
        while self._queue:
            event = self._queue.popleft()
            if event.call in ("message", "scope"):
                self._gather(batch)
                batch = []
                if event.call == "message":
                    return event
                self._scope = event.path
            elif event.call == "interpreter":
                batch += [event, *await self._startup_of(event)]
            else:
                batch.append(event)
        self._gather(batch)
        return None

    def end_in(self, name: str) -> None:
        """The process is over. If it crashed or hangs, what it held back is lost to this scope."""
        if not self._has_told_all:
            gathered = self._gathered.setdefault(name, _Gathered())
            gathered.events["blind"].append(TraceEvent(0, "blind", CUT_SHORT))
            self._closures.clear()

    def take(self, name: str) -> tuple[Trace, set[str]]:
        """The trace of a scope that is over, and the scopes that it needs."""
        trace = self._trace_of(self._gathered.pop(name, _Gathered()))
        needs = self._needs.pop(name, set())
        needs.update(filter(None, (self.loaded.get(path) for path, _ in trace.code)))
        return trace, needs - {name}

    def scope(self, names: Iterable[str], *besides: frozenset[str]) -> tuple[frozenset[str], Scope]:
        """These with all that they need, and their names. The same object while nothing is new."""
        if (known := self._closures.get(key := (frozenset(names), *besides))) is None:
            todo, seen = list(key[0]), set(key[0])
            for name in todo:
                todo += (new := self._needs.get(name, set()) - seen)
                seen |= new
            members = frozenset(seen.difference(*besides))
            for name in members.intersection(self._gathered):
                self._traces[name].append(self._trace_of(self._gathered.pop(name)))
            traces = tuple(t for name in sorted(members) for t in self._traces.get(name, ()))
            scope = self._scopes.setdefault(tuple(map(id, traces)), Scope(traces))
            known = self._closures[key] = members, scope
        return known

    def everything(self) -> Scope:
        return self.scope([*self._traces, *self._gathered])[1]

    def seen_so_far(self) -> Observations:
        accesses = list(self.walked)
        for trace in self.everything().traces:
            accesses += trace.accesses
        accesses += (Access("content", path, found=True) for path in self.loaded)
        return Observations(accesses, self._started_ns)

    def unattributed(self) -> Connections:
        """Those found among the open sockets of processes that nobody could follow."""
        found = Connections()
        known = {address.key for address in self._attributed.reached}
        found.reached = {a: None for a in list(self._connections.reached) if a.key not in known}
        return found

    def add_servers(self, trace: Trace, seen: Connections) -> None:
        seen.own |= self._all_connections().own
        if not seen.foreign():
            return
        servers, others = seen.servers(
            self._command.environment, self._started_ns, had_children=False
        )
        trace.servers += servers
        trace.unanswered += (str(each) for each in others if each not in seen.datagrams)

    def writes_so_far(self) -> set[str]:
        accesses = self._new_accesses()
        accesses.add([*self._queue.copy(), *Report(self.folder, self._taken_up_to).read()])
        written = accesses.writes().union(*(log.writes_so_far() for log in list(self._logs)))
        return self.writes.union(filter(self._lasts, written))

    def _lasts(self, written: str) -> bool:
        """What tests write elsewhere is temporary, and there may be a lot of it."""
        return written.startswith(self._root) or written.endswith("/__pycache__")

    @property
    def has_more(self) -> bool:
        return bool(self._pending)

    @property
    def is_obstructed(self) -> bool:
        return self._break_off.cancel_called or any(
            log.recording.decoder.obstructed for log in self._logs
        )

    @property
    def has_lost_its_report(self) -> bool:
        return self._report.is_lost

    def _read_report(self, tasks: Background | None) -> None:
        known = len(self._pending)
        super()._read_report(tasks)
        for event in self._pending[known:]:
            if event.call == "restamp":
                stamps = self.restamps.setdefault(os.path.realpath(event.path), [])
                stamps.append((event.flags, event.at * 1000))
        self._news.set()

    def read_on(self) -> None:
        self._read_report(self._tasks)

    async def _answer(self, bell: NamedPipe, tasks: Background) -> None:
        self._tasks = tasks
        try:
            await super()._answer(bell, tasks)
        finally:
            self._tasks = None

    async def _fill_queue(self) -> None:
        """strace has logged a call before its process goes on, so before the test can end."""
        events, self._pending = self._pending, []
        if not events:
            return
        sources, offset = [events], self._report.offset
        for log, taken in list(self._logs.items()):
            await log.read()
            due = [each for each in log.recording.events[taken:] if each.at <= events[-1].at]
            self._logs[log] += len(due)
            sources += [due] if due else []
        self._queue += heapq.merge(*sources, key=attrgetter("at")) if sources[1:] else events
        self._taken_up_to = offset

    def _gather(self, events: list[TraceEvent]) -> None:
        if not events:
            return
        name, on_paths = self._scope, []
        gathered = self._gathered.get(name) or _Gathered()
        for event in events:
            if (call := event.call) == "needs":
                self._needs[name].add(event.path)
            elif call == "told":
                self._has_told_all = True
            elif call in _OF_THE_WALK:
                kind = _OF_THE_WALK[call]
                seen = Access(kind, event.path, event.found, mode=event.mode, names=event.other)
                self.walked.append(seen)
            elif call in ("connect", "lookup") and not self.follows_servers:
                continue
            elif call in _OF_NO_PATH:
                gathered.events[call].append(event)
                if call == "ran" and "v" in event.other:
                    self.loaded.setdefault(event.path, name)
            else:
                on_paths.append(event)
                if call in ("program", "interpreter", "command", "backup"):
                    gathered.events[call].append(event)
        if on_paths:
            gathered.accesses = gathered.accesses or self._accesses.branch()
            gathered.accesses.add(on_paths)
            self.writes |= set(filter(self._lasts, gathered.accesses.writes()))
        if gathered.events or gathered.accesses:
            self._gathered[name] = gathered
        if not name.startswith("test "):
            self._closures.clear()

    def _trace_of(self, gathered: _Gathered) -> Trace:
        events = gathered.events
        ran, counted = events.pop("ran", ()), events.pop("counted", ())
        trace = Trace(
            code=[(each.path, each.other) for each in ran if not self._is_made(each.path)],
            counts=[(each.path, each.other) for each in counted if not self._is_made(each.path)],
            variables={event.path for event in events.pop("variable", ())},
        )
        events.pop("code", None)
        if events:
            self._add_the_unusual(trace, gathered)
        if accesses := gathered.accesses:
            trace.accesses, trace.writes = accesses.accesses(), accesses.writes()
            self._read.update(each.path for each in trace.accesses if each.kind == "content")
            trace.accesses = list(map(self._by_content, trace.accesses))
            trace.appends, trace.rewrites = accesses.appends(), accesses.rewrites()
            trace.named_outputs, trace.programs = accesses.named_outputs, list(accesses.programs)
        return trace

    def _by_content(self, access: Access) -> Access:
        """Whoever reads a file and asks for its time keeps a cache, as a template loader does."""
        is_for_a_cache = access.kind == "stat" and access.path in self._read
        return replace(access, kind="content") if is_for_a_cache else access

    def _add_the_unusual(self, trace: Trace, gathered: _Gathered) -> None:
        """Programs, native code and connections."""
        events, seen = gathered.events, Connections()
        reasons = [event.path for event in events["blind"]]
        trace.only_native = bool(reasons) and all(each.startswith(_NATIVE) for each in reasons)
        if reasons and gathered.accesses:
            for command in events["command"]:
                gathered.accesses.add(self._named.events(command, self._started_ns))
        for log in self._logs_of(events["strace"]):
            seen.update(log.recording.decoder.servers)
            if unseen := log.recording.reasons(may_go_on=True):
                reasons, trace.only_native = [*reasons, *unseen], False
        if events["strace"] or (reasons and not trace.only_native):
            trace.variables.add("*")
        for event in events["connect"]:
            seen.add(event)
        self._attributed.update(seen)
        if events["command"]:
            commands = list(self.commands.seen)[self._commands_seen :]
            self._commands_seen += len(commands)
            trace.clock, trace.mentioned = mentions_in(b"", (), commands, self._root[:-1])
        self.add_servers(trace, seen)
        trace.unanswered += (encodable(event.path) for event in events["lookup"])
        trace.inexact_because = list(dict.fromkeys(map(encodable, reasons)))[:REASON_LIMIT]
        for event in events["backup"]:
            self._take_backup(event)
        trace.backups, self._backups = self._backups, []

    def _logs_of(self, events: list[TraceEvent]) -> list[Log]:
        paths = {Path(event.path) for event in events}
        return [log for log in self._logs if log.path in paths] if paths else []
