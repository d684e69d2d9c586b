"""The daemon's side of the rule workers.

One shared worker holds every log and evaluates all rules in one parse. It outlives a cancelled
request, so that an edit costs no work already done. A rule that is too slow for it gets a worker
of its own, which is killed as soon as nobody waits for it.
"""

import os
import pickle
import sys
import time
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from eb_daemon.agent_runs.evaluation.definition import RuleDefinition, definition_of
from eb_daemon.agent_runs.evaluation.messages import (
    HEADER,
    Evaluate,
    Evaluation,
    Ping,
    RequestEnvelope,
    RuleSpec,
    WorkerRequest,
    frame,
)
from eb_daemon.execution.launcher import Launcher, Worker
from eb_daemon.model.case_query import CaseQuery
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import error_outcome
from eb_daemon.model.project import Project

R = TypeVar("R")
SUBJECT_SECONDS = 5.0
_NO_SPECS = pickle.dumps(())


class _WorkerDied(Exception):
    """The worker ended before it answered."""


class _WorkerWasDead(_WorkerDied):
    """It had ended before it was called, so the request did not cause it."""


class _Channel:
    """Several requests at once. Whichever caller is waiting reads replies for all of them."""

    def __init__(self, worker: Worker) -> None:
        self.alive = True
        self.has_answered = False
        self.waiting: set[int] = set()
        self._worker = worker
        self._numbers = count()
        self._sending = anyio.Lock(fast_acquire=True)
        self._reading: anyio.Event | None = None
        self._stream = BufferedByteReceiveStream(worker)
        self._size = 0
        """Of the reply whose header has been read, perhaps by a caller since cancelled."""
        self._replies: dict[int, tuple[Any, Any]] = {}

    async def call(self, specs: bytes, request: WorkerRequest[R], since: int) -> R:
        number = next(self._numbers)
        self.waiting.add(number)
        try:
            async with self._sending:
                with anyio.CancelScope(shield=True):  # Half a message would garble all later ones.
                    if not self.alive:
                        raise _WorkerWasDead
                    await self._worker.send(frame(RequestEnvelope(number, since, specs, request)))
            while number not in self._replies:
                if not self.alive:
                    raise _WorkerDied
                await self._read()
            answer: R
            answer, error = self._replies[number]
        except (anyio.IncompleteRead, anyio.ClosedResourceError, anyio.BrokenResourceError) as end:
            await self.aclose()
            raise (
                _WorkerWasDead if isinstance(end, anyio.BrokenResourceError) else _WorkerDied
            ) from None
        finally:
            self.waiting.discard(number)
            self._replies.pop(number, None)
        if error:
            raise RequestError(*error)
        return answer

    async def aclose(self) -> None:
        self.alive = False
        await self._worker.aclose()

    async def _read(self) -> None:
        if self._reading:
            await self._reading.wait()
            return
        reading = self._reading = anyio.Event()
        try:
            if not self._size:
                (self._size,) = HEADER.unpack(await self._stream.receive_exactly(HEADER.size))
            reply, self._size = await self._stream.receive_exactly(self._size), 0
        finally:
            self._reading = None
            reading.set()
        number, answer, error = pickle.loads(reply)
        self.has_answered = True
        if number in self.waiting:
            self._replies[number] = answer, error


class RulePool:
    """For one project. `open_rule_pool` gives it a scope."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._shared: _Channel | None = None
        self._starting = anyio.Lock(fast_acquire=True)
        self._quarantined: set[tuple[Path, bytes]] = set()
        self._specs: tuple[tuple[Check, ...] | None, bytes] = None, b""

    def spec(self, check: Check) -> RuleSpec:
        return RuleSpec(
            definition_of(check), check.path, (check.path, check.content) in self._quarantined
        )

    async def call(self, project: Project, request: WorkerRequest[R]) -> R:
        """Raises `RequestError`. Requests are safe to repeat, so they survive a worker's death."""
        for _ in range(2):
            try:
                return await self._call_shared(project, request)
            except _WorkerDied:
                continue
        raise RequestError("internal", "The rule worker ended unexpectedly. See the daemon's log.")

    async def warm_up(self, project: Project) -> None:
        """Wait for the shared worker's start, which no rule's time limit should pay for."""
        if not (self._shared and self._shared.alive and self._shared.has_answered):
            await self.call(project, Ping())

    async def evaluate(
        self, project: Project, check: Check, is_watched: bool, query: CaseQuery | None = None
    ) -> Evaluation:
        spec = self.spec(check)
        try:
            if not spec.quarantined:
                evaluation = await self._call_shared(
                    project, Evaluate(spec, is_watched, None, query)
                )
                if evaluation.outcome is not None:
                    return evaluation
        except _WorkerDied:
            # Any rule may have done it. This one stays out until it has done well alone.
            self._quarantine(check, True)
        seconds = check.definition.timeout_seconds or SUBJECT_SECONDS
        request = Evaluate(RuleSpec(spec.definition, spec.path), is_watched, seconds, query)
        channel = await self._open(project.root)
        try:
            evaluation = await channel.call(_NO_SPECS, request, time.monotonic_ns())
        except _WorkerDied:
            error = f"The rule crashed, or took more than {seconds:g} s over one subject."
            return Evaluation(error_outcome(error))
        finally:
            await channel.aclose()
        self._quarantine(check, False)
        return evaluation

    async def stop_if_idle(self) -> None:
        """End work that nobody waits for any more, at the price of the worker's state."""
        if self._shared and not self._shared.waiting:
            await self._shared.aclose()

    async def aclose(self) -> None:
        if self._shared:
            await self._shared.aclose()

    def _quarantine(self, check: Check, quarantined: bool) -> None:
        (self._quarantined.add if quarantined else self._quarantined.discard)(
            (check.path, check.content)
        )
        self._specs = None, b""

    async def _call_shared(self, project: Project, request: WorkerRequest[R]) -> R:
        try:
            return await self._call_once(project, request)
        except _WorkerWasDead:
            return await self._call_once(project, request)

    async def _call_once(self, project: Project, request: WorkerRequest[R]) -> R:
        since = time.monotonic_ns()
        async with self._starting:
            if self._shared is None or not self._shared.alive:
                self._shared = await self._open(project.root)
        if self._specs[0] is not project.checks:
            rules = (c for c in project.checks if isinstance(c.definition, RuleDefinition))
            self._specs = project.checks, pickle.dumps(tuple(map(self.spec, rules)))
        return await self._shared.call(self._specs[1], request, since)

    async def _open(self, root: Path) -> _Channel:
        # -P, so that a module of the project cannot stand in for one of ours.
        argv = [sys.executable, "-P", "-m", "eb_daemon.agent_runs.evaluation.worker", str(root)]
        try:
            return _Channel(await self._launcher.open_worker(argv, "/", os.environ))
        except OSError as error:
            raise RequestError("internal", f"The rule worker could not start: {error}.") from None
