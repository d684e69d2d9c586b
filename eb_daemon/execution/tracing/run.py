"""Follows one run of a script through all its processes, and makes one trace of them."""

import heapq
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Protocol, Self

import anyio
import anyio.to_thread

from eb_daemon.execution.background import Background, until_done
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.guest.journal import SHOWN_COMMAND
from eb_daemon.execution.pipes import NamedPipe, read_some
from eb_daemon.execution.tracing.access import AccessSet
from eb_daemon.execution.tracing.audit import Report
from eb_daemon.execution.tracing.commands.expand import expand
from eb_daemon.execution.tracing.commands.git_use import GitUse
from eb_daemon.execution.tracing.commands.lookup import Lookup
from eb_daemon.execution.tracing.commands.named import NamedPaths
from eb_daemon.execution.tracing.commands.questions import answer
from eb_daemon.execution.tracing.commands.review import CommandReview
from eb_daemon.execution.tracing.commands.shell import SHELLS
from eb_daemon.execution.tracing.connections import Address, Connections
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.open_sockets import watch_sockets
from eb_daemon.execution.tracing.own_code import Mentions, mentions_in, names_files
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.execution.tracing.startup import Startup, Startups
from eb_daemon.execution.tracing.strace.log import Log
from eb_daemon.execution.tracing.strace.tracer import SystemTracer
from eb_daemon.execution.tracing.unchanged import Observations
from eb_daemon.model.side_effects import Server
from eb_daemon.model.trace import Trace
from eb_daemon.text import encodable

REASON_LIMIT = 5
_LINGER_SECONDS = 0.5
_WORTH_A_THREAD = 5000


@dataclass(frozen=True)
class Findings:
    trace: Trace
    """Its `inexact_because` says nothing of sockets."""
    unserved: tuple[str, ...]
    """Addresses that it tried or sent datagrams to, and that are not among `trace.servers`."""
    blind: bool
    """It did what only an strace around all of it can follow."""
    obstructed: bool
    """strace got in its way."""
    gave_up: bool
    """It ended itself on being blind, before it had done anything."""
    imported: Collection[str]
    """The files of modules that it is seen to have imported."""


class Traceable(Protocol):
    """What a tracer needs to know of a `Launch`."""

    @property
    def root(self) -> Path: ...
    @property
    def tracer(self) -> Tracer: ...
    @property
    def startup(self) -> Startup: ...
    @property
    def is_python(self) -> bool: ...


class RunTracer:
    def __init__(
        self,
        strace: SystemTracer,
        startups: Startups,
        folder: Path,
        command: Command,
        launch: Traceable,
    ) -> None:
        """`folder` is the run's own."""
        self.folder, self._project, tracer = folder, str(launch.root), launch.tracer
        self.commands = CommandReview(self._project)
        self.when_cancelled: Trace | None = None
        """What a cancelled run did, up to the end of its cleaning up."""
        self._paused = anyio.Event()
        self._pauses: list[TraceEvent] = []
        self._command, self._tracer, self._is_python = command, tracer, launch.is_python
        self._strace, self._startups = strace, startups
        self._report = Report(folder)
        self._started_ns = self._report.create()
        self._accesses = self._new_accesses()
        self._pending = list(launch.startup.events) if tracer != "none" and launch.is_python else []
        """Events of Python processes that are not in `_accesses` yet."""
        self._logs: dict[Log, int] = {}
        """With the number of its events that are."""
        self._variables: set[str] = set()
        self._code: set[str] = set()
        self._looked_up: dict[str, None] = {}
        self._blind: dict[str, None] = {}
        self._named = NamedPaths()
        self._git_use = GitUse()
        self._connections = Connections()
        self._backups: list[tuple[str, bytes]] = []
        self._watched: set[int] = set()
        self._has_children = self._gave_up = False
        self._unheard_children = 0
        self._break_off = anyio.CancelScope()
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    async def admit(self, found: Lookup) -> bool:
        """Do for a check's command what a Python does for its child. False if it must not run."""
        command, is_python = found.command, self._is_python
        commands, question = expand(command), TraceEvent(0, "command", "")
        self._pending.append(
            TraceEvent(0, "program", str(found.program), ok=False, other=command.cwd)
        )
        fixes = self.commands.fixes_in(commands)
        if self._tracer == "none":
            return True
        self._pending += found.events
        if self._tracer != "strace":
            self._named.add(question, commands)
            self._pending.append(question)
        if not is_python:
            self.commands.prepare_for_unfollowed(commands)
            name = "a shell" if command.name in SHELLS else command.name
            self._pending.append(TraceEvent(0, "blind", f"it started {name}", other=SHOWN_COMMAND))
        return not fixes or await anyio.to_thread.run_sync(self.commands.permits, fixes)

    async def follow(
        self, start: Callable[[Command], Awaitable[CompletedProcess]], command: Command
    ) -> CompletedProcess | None:
        """`start(command)`, traced. `None` if the run had to be broken off for `strace`."""
        if self._tracer == "prefix":
            (self.folder / "strace").write_bytes(os.fsencode("\0".join(self._strace.argv)))
        ended: CompletedProcess | OSError | None = None
        try:
            with NamedPipe(self.folder / "bell") as bell:
                async with until_done() as tasks:
                    tasks.start_soon(self._answer, bell, tasks)
                    if self._tracer == "strace":
                        log = self._open_log(self.folder / "strace.pipe", str(command.cwd))
                        command = self._strace.around(command, log)
                        tasks.start_soon(log.follow)
                    elif not self._is_python:
                        command = self._watched_from_outside(command, tasks)
                    try:
                        with self._break_off:
                            ended = await start(command)
                    except OSError as error:
                        ended = error  # Raised below, outside an exception group.
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                self.when_cancelled = (await self.findings()).trace
            raise
        if isinstance(ended, OSError):
            raise ended
        return ended and self._strace.without_own_messages(ended) if self._logs else ended

    async def pause(self) -> TraceEvent:
        """Wait for the `paused` entry of an early start."""
        await self._paused.wait()
        return self._pauses[0]

    async def observed(self) -> Observations | None:
        """What a paused early start has seen. `None` if it has also changed something."""
        for log in self._logs:
            await log.read()
        await self._absorb()
        if any("/__pycache__" not in path for path in self._accesses.writes()):
            return None
        return Observations(self._accesses.accesses(), self._started_ns)

    def writes_so_far(self) -> set[str]:
        """Any thread may ask."""
        if self.when_cancelled is not None:
            return self.when_cancelled.writes
        accesses = self._new_accesses()
        accesses.add(Report(self.folder).read())
        return accesses.writes().union(*(log.writes_so_far() for log in list(self._logs)))

    def has_connected(self) -> bool:
        """To a server that it did not start, as far as is known yet. Any thread may ask."""
        seen = self._all_connections()
        return not seen.datagrams.issuperset(seen.foreign())

    async def findings(self) -> Findings:
        """Call once the script's own process has ended."""
        self._read_report(None)
        for log in self._logs:
            await log.read_to_end(may_live_on=self._tracer == "prefix")
        await self._absorb()
        if self._report.is_lost:
            self._blind["it could not report all that it read"] = None
        if self._unheard_children > 0:
            self._blind["a Python that it started did not report"] = None

        recordings = [log.recording for log in self._logs]
        obstructed = any(recording.is_obstructed for recording in recordings)
        if not all(recording.started for recording in recordings):
            self._blind["strace could not start one of its programs"] = None
            obstructed |= self._tracer == "strace"
        reasons = [reason for recording in recordings for reason in recording.reasons()]
        if self._tracer != "strace":
            reasons += self._blind
        servers, unserved = await self._servers()
        refused = [str(each) for each in unserved if each not in self._connections.datagrams]
        trace = Trace(
            accesses=self._accesses.accesses(),
            writes=self._accesses.writes(),
            appends=self._accesses.appends(),
            rewrites=self._accesses.rewrites(),
            named_outputs=self._accesses.named_outputs,
            backups=self._backups,
            variables=self._variables | ({"*"} if recordings or self._blind else set()),
            inexact_because=list(dict.fromkeys(map(encodable, reasons)))[:REASON_LIMIT],
            programs=list(self._accesses.programs),
            servers=servers,
            unanswered=[*refused, *self._looked_up][:REASON_LIMIT],
            fixer=self.commands.fixer,
            was_refused=self.commands.has_refused,
            may_read_git=self._tracer != "audit"
            or self._report.is_lost
            or self._unheard_children > 0
            or self._git_use.is_possible(self.commands.unfollowed),
        )
        tried = tuple(dict.fromkeys(map(str, unserved)))[:REASON_LIMIT]
        imported = self._code | self._accesses.imported
        return Findings(trace, tried, bool(self._blind), obstructed, self._gave_up, imported)

    async def mentions(self, script: bytes, path: Path) -> Mentions:
        """Call after `findings`, with the script's text and its file."""
        commands, files = list(self.commands.seen), self._code - {str(path)}
        find = partial(mentions_in, script, files, commands, self._project)
        return await anyio.to_thread.run_sync(find) if files or names_files(commands) else find()

    def _watched_from_outside(self, command: Command, tasks: Background) -> Command:
        def on_start(group: int) -> None:
            tasks.start_soon(watch_sockets, group, self._connections)

        report, unfollowed = str(self.folder / "report"), self.commands.unfollowed
        environment = self._git_use.environment(command.environment, unfollowed, report)
        return replace(command, environment=environment, on_start=on_start)

    async def _servers(self) -> tuple[list[Server], list[Address]]:
        seen = self._all_connections()
        if not seen.foreign():
            return [], []
        find = partial(seen.servers, had_children=self._has_children)
        return await anyio.to_thread.run_sync(find, self._command.environment, self._started_ns)

    def _all_connections(self) -> Connections:
        seen = Connections()
        seen.update(self._connections)
        for log in list(self._logs):
            seen.update(log.recording.decoder.servers)
        if self._tracer == "audit":
            seen.reached |= dict.fromkeys(list(self.commands.servers))
        return seen

    def _new_accesses(self) -> AccessSet:
        return AccessSet(self._project, str(self.folder), self._started_ns)

    async def _answer(self, bell: NamedPipe, tasks: Background) -> None:
        while await read_some(bell.reader):
            self._read_report(tasks)

    def _read_report(self, tasks: Background | None) -> None:
        for event in self._report.read():
            self._pending.append(event)
            if event.call == "paused":
                self._pauses.append(event)
                self._paused.set()
            elif event.call == "strace":
                with suppress(FileNotFoundError):  # The script has removed it.
                    log = self._open_log(Path(event.path), event.other)
                    if tasks is not None:
                        tasks.start_soon(self._follow_child, log, event.ok)
            elif event.call == "command":
                answer(event, self.commands, self._named, tasks)
            elif event.call == "watch":
                if tasks is not None and event.flags not in self._watched:
                    self._watched.add(event.flags)
                    tasks.start_soon(watch_sockets, event.flags, self._connections)
            elif event.call in ("connect", "listen"):
                self._connections.add(event)

    def _open_log(self, path: Path, cwd: str) -> Log:
        log = self._exits.enter_context(Log(path, cwd, self.folder, self._started_ns))
        self._logs[log] = 0
        return log

    async def _follow_child(self, log: Log, shares_our_stderr: bool) -> None:
        if await log.follow(None if shares_our_stderr else _LINGER_SECONDS):
            log.close()
        else:
            # strace lives as long as any descendant does, and keeps the child's standard error
            # open. A script that reads that to its end would wait for ever.
            self._blind["one of its programs left a process running"] = None
            self._break_off.cancel()

    async def _absorb(self) -> None:
        events: list[TraceEvent] = []
        pending, self._pending = self._pending, []
        is_blind = self._tracer != "strace" and any(event.call == "blind" for event in pending)
        for event in pending:
            events.append(event)
            if event.call == "interpreter":
                events += await self._startup_of(event)
            elif event.call == "command" and is_blind:
                events += self._named.events(event, self._started_ns)
        for event in events:
            match event.call:
                case "variable":
                    self._variables.add(event.path)
                case "code" if not event.path.startswith(f"{self.folder}/"):
                    self._code.add(event.path)
                case "lookup":
                    self._looked_up[encodable(event.path)] = None
                case "blind":
                    self._blind[event.path] = None
                    self._git_use.note_blindness(event.other)
                case "node":
                    self._git_use.note_node(event.path)
                case "backup":
                    self._take_backup(event)
                case "gave up":
                    self._gave_up = True
                case "program":
                    self._has_children = True
                    self._unheard_children += event.ok
                case "interpreter":
                    self._unheard_children -= 1
        sources = [events]
        for log, taken in self._logs.items():
            sources.append(log.recording.events[taken:])
            self._logs[log] += len(sources[-1])
        merged = heapq.merge(*sources, key=attrgetter("at")) if self._logs else events
        if sum(map(len, sources)) < _WORTH_A_THREAD:
            self._accesses.add(merged)
        else:
            await anyio.to_thread.run_sync(self._accesses.add, merged)

    def _take_backup(self, event: TraceEvent) -> None:
        path = os.path.realpath(event.path)
        if self.commands.is_unasked and path.startswith(f"{self._project}/"):
            with suppress(OSError):  # The script has removed it.
                self._backups.append((path, Path(event.other).read_bytes()))

    async def _startup_of(self, child: TraceEvent) -> list[TraceEvent]:
        command = replace(self._command, argv=[child.path])
        try:
            startup = await self._startups.of(command, self.folder, child.other)
        except OSError:  # An environment that the run made, and removed again.
            return []
        return startup.events
