"""Runs a job's calls in the project's Python. After a crash or a hang, another process goes on."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import anyio
from msgspec.structs import replace

from eb_daemon.execution.background import until_done
from eb_daemon.execution.command import CAPTURE_LIMIT
from eb_daemon.execution.scoped_process import ScopedProcess
from eb_daemon.execution.tracing.scopes import CUT_SHORT
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.calling import messages
from eb_daemon.kinds.calling.messages import Began, Ended, Loaded, Message, Result, Target
from eb_daemon.kinds.calling.traces import CallTraces
from eb_daemon.kinds.scoped_session import ScopedSession
from eb_daemon.kinds.tool_output import last_line
from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import Trace
from eb_daemon.text import encodable, shorten

MAX_CRASHES = 5
DEFAULT_TIMEOUT = 600.0
_LONGEST_REASON = 500
_SENT_AHEAD = 64
"""Of calls that cost nothing, so that the process need not wait for each."""
_EXIT_SECONDS = 5.0
"""For a process to flush its logs and traces after the last call."""
_KEYS = (
    *("API_KEY", "API_TOKEN", "ACCESS_KEY", "ACCESS_KEY_ID", "ACCESS_TOKEN", "AUTH_TOKEN"),
    *("CLIENT_SECRET", "SESSION_TOKEN", "GITHUB_TOKEN", "HF_TOKEN"),
)
"""Such a variable only says who is calling. `PROMPT_KEY` or `STOP_TOKEN` may decide an answer."""

Finish = Callable[[Case, Sequence[Result], Trace], None]


@dataclass(eq=False, slots=True)
class _Row:
    case: Case
    argument: bytes
    results: list[Result] = field(default_factory=list)
    unsent: int = 0
    under_way: int = 0
    first: int | None = None
    """The stretch of the report with which its first call began."""


class Caller:
    def __init__(
        self, job: Job, target: Target, name: str, finish: Finish, repeat: int = 1
    ) -> None:
        """`name` is what messages call the function."""
        self._job, self._target, self._name, self._finish = job, target, name, finish
        self._repeat, self._session = repeat, ScopedSession(job)
        self._is_paid = kind_of(job.check).traits.metered
        definition = job.check.definition
        self._timeout = definition.timeout_seconds or job.default_timeout or DEFAULT_TIMEOUT
        self._keys = [name for name in job.environment if self._is_paid and name.endswith(_KEYS)]
        self._waiting: deque[tuple[Case, bytes]] = deque()
        self._admitted: deque[_Row] = deque()
        """Those with calls that are still to be sent."""
        self._sent: dict[int, _Row] = {}
        self._deadlines: dict[int, float] = {}
        """Of the calls that have begun, the oldest first."""
        self._numbers, self._news, self._crashes = count(), anyio.Event(), 0

    async def call_each(self, arguments: Iterable[tuple[Case, bytes]]) -> None:
        """Each argument is JSON. A case is finished once, unless the job does not admit it."""
        self._waiting.extend(arguments)
        while self._waiting or self._admitted:
            self._traces = CallTraces(self._session.surroundings, self._keys)
            try:
                process = await self._new_process()
            except OSError as error:
                self._give_up(Result(error=self._session.why_not_started(error, "Python")))
                return
            async with until_done() as background:
                background.start_soon(process.live, self._job.executor.launcher)
                try:
                    await self._use(process)
                finally:
                    await self._session.end(process)

    async def _new_process(self) -> ScopedProcess:
        job, launch = self._job, await self._session.launch()
        folder, executor = job.scratch.parent / f"calls-{os.urandom(6).hex()}", job.executor
        process = ScopedProcess(launch, folder, executor.strace, executor.startups, ["calls"])
        process.tracer.follows_servers = not self._is_paid
        self._session.watch(process)
        self._process, self._is_hung = process, False
        return process

    async def _use(self, process: ScopedProcess) -> None:
        if failure := await self._load(process):
            if not self._gives_up_strace():
                self._give_up(failure)
            return
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._receive_all, tasks.cancel_scope)
            tasks.start_soon(self._time_out_calls, tasks.cancel_scope)
            await self._send_all()
            while self._sent:
                await self._wait()
            process.send_line(messages.END)
            tasks.cancel_scope.deadline = anyio.current_time() + _EXIT_SECONDS
        if self._sent or self._waiting or self._admitted:
            self._recover()

    async def _load(self, process: ScopedProcess) -> Result | None:
        process.send_line(messages.target_line(self._target))
        message = None
        with anyio.move_on_after(self._timeout) as limit:
            message = await self._receive()
        if process.fault:
            return Result(error=self._session.why_not_started(process.fault, "Python"))
        if isinstance(message, Loaded):
            complaint = self._session.complaint(process)
            return Result(error=complaint) if complaint else None
        if isinstance(message, Result):
            error = f"Could not load {self._name}: {message.error}"
            return Result(error=error, traceback=message.traceback)
        self._lose_sight()
        if limit.cancelled_caught:
            return Result(error=f"Loading {self._name} timed out after {self._timeout:g} s")
        return self._crash(f"as it loaded {self._name}")

    async def _send_all(self) -> None:
        at_once = self._target.at_once
        while (self._admitted or self._waiting) and not self._is_hung:
            if len(self._sent) >= (at_once if self._is_paid else _SENT_AHEAD):
                await self._wait()
            elif self._admitted:
                row, number = self._admitted[0], next(self._numbers)
                self._sent[number], row.unsent, row.under_way = (
                    row,
                    row.unsent - 1,
                    row.under_way + 1,
                )
                self._process.send_line(messages.call_line(number, row.argument))
                if not row.unsent:
                    self._admitted.popleft()
            else:
                rows = math.ceil(at_once / self._repeat)
                is_admitted = await self._job.admit(self._waiting[0][0], rows)
                row = _Row(*self._waiting.popleft(), unsent=self._repeat)
                self._admitted += [row] if is_admitted else []

    async def _receive_all(self, scope: anyio.CancelScope) -> None:
        while (message := await self._receive()) and not self._process.tracer.has_lost_its_report:
            if isinstance(message, Began):
                row = self._sent[message.number]
                row.first = self._traces.now if row.first is None else row.first
                self._deadlines[message.number] = anyio.current_time() + self._timeout
            elif isinstance(message, Ended) and message.number in self._sent:
                self._end(message.number, message)
        scope.cancel()

    async def _receive(self) -> Message | None:
        if (event := await self._process.next_message()) is None:
            return None
        message = messages.decode(event)
        self._take_stretch(message.own_reads, message.left_state)
        return message

    def _take_stretch(self, own_reads: list[str], left_state: bool) -> None:
        firsts = (row.first for row in self._sent.values() if row.first is not None)
        seen, _ = self._process.tracer.take("")
        self._traces.add(seen, own_reads, left_state, min(firsts, default=None))

    async def _time_out_calls(self, scope: anyio.CancelScope) -> None:
        """A thread cannot be ended. So the other calls may finish, and then the process goes."""
        while self._deadlines or not self._is_hung:
            now = anyio.current_time()
            number, deadline = next(iter(self._deadlines.items()), (0, now + self._timeout))
            if deadline > now:
                with anyio.CancelScope(deadline=deadline):
                    await (self._wait() if self._is_hung else anyio.sleep_forever())
            else:
                self._is_hung = True
                self._end(number, Result(error=f"Timed out after {self._timeout:g} s"), CUT_SHORT)
        scope.cancel()

    def _end(self, number: int, result: Result, *unseen: str) -> None:
        row = self._sent.pop(number)
        self._deadlines.pop(number, None)
        row.results.append(result)
        row.under_way -= 1
        if result.error and row.unsent:  # The row is an error, whatever its other calls give.
            row.unsent = 0
            self._admitted.remove(row)
        if not (row.unsent or row.under_way):
            self._report(row, *unseen)
        self._news.set()

    def _report(self, row: _Row, *unseen: str) -> None:
        traces, commands = self._traces, self._process.tracer.commands
        trace = traces.of_case(traces.now if row.first is None else row.first)
        trace.inexact_because += unseen
        trace.fixer, trace.was_refused = commands.fixer, commands.has_refused
        self._complete(row.case, row.results, trace)

    def _complete(self, case: Case, results: Sequence[Result], trace: Trace) -> None:
        session, traces = self._session, self._traces
        trace.tracer_notes, trace.script = session.notes, self._job.scratch.name
        if traces.inexact_because.keys() - {CUT_SHORT}:
            trace.remedy = session.remedy(only_native=traces.only_native)
        if not self._is_paid and (trace.servers or trace.unanswered or trace.clock):
            session.add_servers(trace, case, passed=not any(each.error for each in results))
        self._finish(case, results, trace)

    def _recover(self) -> None:
        """The process is over. The calls that had begun are errors, and the others go again."""
        is_blameless = self._gives_up_strace()
        self._crashes += not (is_blameless or (self._is_hung and self._is_paid))
        self._lose_sight()
        failure = self._crash("during this call")
        for number in [] if is_blameless else list(self._deadlines):
            self._end(number, failure)
        for row in dict.fromkeys([*self._sent.values(), *self._admitted]):
            if row in self._admitted:
                self._admitted.remove(row)
            if any(result.error for result in row.results):
                self._report(row)
            else:  # What its earlier calls used is known only of the process that has gone.
                self._admitted.append(_Row(row.case, row.argument, unsent=self._repeat))
        self._sent, self._deadlines = {}, {}
        if self._crashes >= MAX_CRASHES:
            why = f"It was not run: {self._name} had hung or crashed {MAX_CRASHES} times."
            self._give_up(Result(error=why))

    def _gives_up_strace(self) -> bool:
        process = self._process
        if is_to_blame := process.tracer.is_obstructed and process.ended is None:
            self._session.give_up_strace()
        return is_to_blame and process.launch.tracer != "audit"

    def _lose_sight(self) -> None:
        self._process.tracer.end_in("")
        self._take_stretch([], True)

    def _crash(self, when: str) -> Result:
        process = self._process
        if process.tracer.has_lost_its_report:
            return Result(error="Python could not report to us. Is the temporary folder full?")
        stderr = process.ended.stderr if process.ended else ""
        said = f": {line}" if (line := last_line(stderr)) else ""
        return Result(error=f"Python {process.how_it_ended} {when}{said}", traceback=stderr)

    def _give_up(self, failure: Result) -> None:
        cases = [*(row.case for row in self._admitted), *(case for case, _ in self._waiting)]
        self._admitted.clear()
        self._waiting.clear()
        for case in cases:
            self._complete(case, [failure], self._traces.of_case(self._traces.now))

    async def _wait(self) -> None:
        self._news = anyio.Event() if self._news.is_set() else self._news
        await self._news.wait()


def error_of(result: Result) -> Outcome:
    outcome = error_outcome(shorten(" ".join((result.error or "").splitlines()), _LONGEST_REASON))
    return replace(outcome, stderr=encodable(result.traceback[-CAPTURE_LIMIT:]))
