"""Logs of API responses. One that stops to call a tool continues in a later one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat
from eb_daemon.agent_runs.formats.pending import PendingRuns, cut_short
from eb_daemon.agent_runs.formats.responses import openai, reader_for
from eb_daemon.agent_runs.formats.usage import total, total_cost
from eb_daemon.agent_runs.record import AgentRun, LogEntry, seconds, time_of

_TOOL_SECONDS = 600
"""Chains of the Responses API run side by side in one log, so there a tool gets this long."""


class ResponseLog(TranscriptFormat):
    def __init__(self) -> None:
        self._waiting: dict[object, PendingRuns] = defaultdict(PendingRuns)
        """For each API, the runs that stopped to call a tool, by their latest response's id."""
        self._chained = False
        """A response has named the one before it, so one that names none begins a run."""
        self._guessed: list[LogEntry] = []
        """Until then, the responses that were taken for the run that waits, each on its own."""
        self._in_progress: dict[str | None, LogEntry] = {}
        self._latest: dict[object, AgentRun] = {}
        """For each API, its latest response on its own."""

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        reader = reader_for(value)
        if reader is None:
            return None
        run, continues, previous = reader(value)
        if run.status == "running":
            self._in_progress[run.id] = LogEntry(run, line)
            return ()
        self._in_progress.pop(run.id, None)
        waiting, continues = self._waiting[reader], continues and run.status == "success"
        if previous:
            self._stop_guessing(previous)
            before = waiting.take(previous)
        elif reader is openai.read and self._chained:
            before = None
        else:
            before = waiting.take_latest()
            if reader is openai.read:
                self._guessed = [*self._guessed, LogEntry(run, line)] if continues else []
        latest, self._latest[reader] = self._latest.get(reader), run
        if before:
            run = _joined(before.run, run, is_repeat=run == latest)
        entry = LogEntry(run, line, before.key if before else 0)
        if not continues:
            return [entry]
        namesake = waiting.take(run.id)
        waiting.put(run.id, entry)
        return [cut_short(namesake)] if namesake else ()

    def overtaken(self, by: AgentRun) -> Iterable[LogEntry]:
        for reader, waiting in self._waiting.items():
            now = seconds(time_of(by)) if reader is openai.read else 0
            yield from waiting.overtaken(now - _TOOL_SECONDS if now else math.inf)

    def unfinished(self) -> Iterable[LogEntry]:
        stopped = (entry for waiting in self._waiting.values() for entry in waiting.unfinished())
        return [*stopped, *self._in_progress.values()]

    def _stop_guessing(self, previous: str) -> None:
        """The log has chains after all, so the responses that were joined each began a run."""
        waiting, guessed = self._waiting[openai.read], self._guessed
        self._chained, self._guessed = True, []
        if any(entry.run.id == previous for entry in guessed):
            joined = waiting.take_latest()
            for entry in (*guessed[:-1], guessed[-1]._replace(key=joined.key if joined else 0)):
                waiting.put(entry.run.id, entry)


def _joined(before: AgentRun, response: AgentRun, is_repeat: bool) -> AgentRun:
    run = msgspec.structs.replace(
        response,
        tool_calls=before.tool_calls + response.tool_calls,
        tool_calls_ordered=before.tool_calls_ordered and response.tool_calls_ordered,
        started_at=before.started_at,
        seconds=None,  # The responses' latencies leave out the time that the tools took.
        tokens=total((before.tokens, response.tokens)),
        cost_usd=total_cost(before.cost_usd, response.cost_usd),
    )
    if run.id and run.id == before.id:
        # Two that differ may be pieces of one reply, or replies of a server that has one id.
        run.tokens, run.cost_usd = (before.tokens, before.cost_usd) if is_repeat else (None, None)
    if before.not_understood:
        run.miss_calls(before.not_understood)
    return run
