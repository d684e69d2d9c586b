"""The daemon's side of the rule workers.

One shared worker holds every log and judges all rules in one parse. It outlives a cancelled
question, so that an edit costs no work already done. A rule that is too slow for it gets a worker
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

from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.kinds.rules.messages import (
    HEADER,
    Envelope,
    Greet,
    Judge,
    Judgement,
    Question,
    Spec,
    frame,
)
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.refusal import Refusal
from eb_daemon.process.launcher import Launcher, Worker

R = TypeVar("R")
SUBJECT_SECONDS = 5.0
_NO_SPECS = pickle.dumps(())


class _Died(Exception):
    """The worker ended before it answered."""


class _WasDead(_Died):
    """It had ended before it was asked, so the question is not to blame."""


class _Channel:
    """Several questions at once. Whichever asker is waiting reads replies for all of them."""

    def __init__(self, worker: Worker) -> None:
        self.alive = True
        self.has_answered = False
        self.waiting: set[int] = set()
        self._worker = worker
        self._numbers = count()
        self._sending = anyio.Lock(fast_acquire=True)
        self._reading: anyio.Event | None = None
        self._received = bytearray()
        self._replies: dict[int, tuple[Any, Any]] = {}

    async def ask(self, specs: bytes, question: Question[R], since: int) -> R:
        number = next(self._numbers)
        self.waiting.add(number)
        try:
            async with self._sending:
                with anyio.CancelScope(shield=True):  # Half a message would garble all later ones.
                    if not self.alive:
                        raise _WasDead
                    await self._worker.send(frame(Envelope(number, since, specs, question)))
            while number not in self._replies:
                if not self.alive:
                    raise _Died
                await self._read()
            answer: R
            answer, refusal = self._replies[number]
        except (anyio.EndOfStream, anyio.ClosedResourceError, anyio.BrokenResourceError) as end:
            await self.aclose()
            raise (_WasDead if isinstance(end, anyio.BrokenResourceError) else _Died) from None
        finally:
            self.waiting.discard(number)
            self._replies.pop(number, None)
        if refusal:
            raise Refusal(*refusal)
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
            self._received += await self._worker.receive()
        finally:
            self._reading = None
            reading.set()
        while len(self._received) >= HEADER.size:
            end = HEADER.size + HEADER.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            number, answer, refusal = pickle.loads(self._received[HEADER.size : end])
            del self._received[:end]
            self.has_answered = True
            if number in self.waiting:
                self._replies[number] = answer, refusal


class RulePool:
    """For one project. Get it with `launcher.shared(RulePool)`."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._shared: _Channel | None = None
        self._starting = anyio.Lock(fast_acquire=True)
        self._barred: set[tuple[Path, bytes]] = set()
        self._specs: tuple[tuple[Check, ...] | None, bytes] = None, b""

    def spec(self, check: Check) -> Spec:
        assert isinstance(check.definition, RuleDefinition)
        return Spec(check.definition, check.path, (check.path, check.content) in self._barred)

    async def ask(self, project: Project, question: Question[R]) -> R:
        """Raises `Refusal`. Every question is safe to repeat, so it survives a worker's death."""
        for _ in range(2):
            try:
                return await self._ask_shared(project, question)
            except _Died:
                continue
        raise Refusal("internal", "The rule worker ended unexpectedly. See the daemon's log.")

    async def warm_up(self, project: Project) -> None:
        """Wait for the shared worker's start, which no rule's time limit should pay for."""
        if not (self._shared and self._shared.alive and self._shared.has_answered):
            await self.ask(project, Greet())

    async def judge(self, project: Project, check: Check, last: int | None) -> Judgement:
        spec = self.spec(check)
        try:
            if not spec.barred:
                judgement = await self._ask_shared(project, Judge(spec, last))
                if judgement.outcome is not None:
                    return judgement
        except _Died:
            # Any rule may have done it. This one stays out until it has done well alone.
            self._bar(check, True)
        seconds = check.definition.timeout_seconds or SUBJECT_SECONDS
        question = Judge(Spec(spec.definition, spec.path), last, seconds)
        channel = await self._open(project.root)
        try:
            judgement = await channel.ask(_NO_SPECS, question, time.monotonic_ns())
        except _Died:
            fault = f"The rule crashed, or took more than {seconds:g} s over one subject."
            return Judgement(error_outcome(fault))
        finally:
            await channel.aclose()
        self._bar(check, False)
        return judgement

    async def stop_if_idle(self) -> None:
        """End work that nobody waits for any more, at the price of what the worker remembers."""
        if self._shared and not self._shared.waiting:
            await self._shared.aclose()

    async def aclose(self) -> None:
        if self._shared:
            await self._shared.aclose()

    def _bar(self, check: Check, barred: bool) -> None:
        (self._barred.add if barred else self._barred.discard)((check.path, check.content))
        self._specs = None, b""

    async def _ask_shared(self, project: Project, question: Question[R]) -> R:
        try:
            return await self._ask_once(project, question)
        except _WasDead:
            return await self._ask_once(project, question)

    async def _ask_once(self, project: Project, question: Question[R]) -> R:
        since = time.monotonic_ns()
        async with self._starting:
            if self._shared is None or not self._shared.alive:
                self._shared = await self._open(project.root)
        if self._specs[0] is not project.checks:
            rules = (c for c in project.checks if isinstance(c.definition, RuleDefinition))
            self._specs = project.checks, pickle.dumps(tuple(map(self.spec, rules)))
        return await self._shared.ask(self._specs[1], question, since)

    async def _open(self, root: Path) -> _Channel:
        # -P, so that a module of the project cannot stand in for one of ours.
        argv = [sys.executable, "-P", "-m", "eb_daemon.kinds.rules.worker", str(root)]
        try:
            return _Channel(await self._launcher.open_worker(argv, "/", os.environ))
        except OSError as error:
            raise Refusal("internal", f"The rule worker could not start: {error}.") from None
