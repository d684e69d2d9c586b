"""One pytest process, which may be started before anyone needs it."""

import time
from pathlib import Path

from eb_daemon.execution.pytest import messages
from eb_daemon.execution.pytest.messages import Collected, Message, Plan
from eb_daemon.execution.scoped_process import ScopedLaunch, ScopedProcess
from eb_daemon.execution.tracing.startup import Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer


class PytestProcess(ScopedProcess):
    def __init__(
        self,
        launch: ScopedLaunch,
        folder: Path,
        strace: SystemTracer,
        startups: Startups,
        *,
        is_early: bool,
    ) -> None:
        """Raises `OSError`. One that `is_early` ends itself rather than leave a mark."""
        mode = "pytest", "early" if is_early else "now"
        super().__init__(launch, folder, strace, startups, mode)
        self.is_early = is_early
        self.plan: Plan | None = None
        self.collected: Collected | None = None
        self.ahead_since_ns: int | None = None
        """If it has gone on to run all its tests before any was asked for: when it started."""
        self._day = time.localtime()[:3]

    def send(self, value: Plan | list[int]) -> None:
        self.plan = value if isinstance(value, Plan) else self.plan
        self.send_line(messages.encode(value))

    async def receive(self) -> Message | None:
        """`None` once it has ended."""
        event = await self.next_message()
        return event and messages.decode(event)

    def is_up_to_date(self) -> bool:
        """For one that waits: whether a process started now would have found what it has."""
        is_there = (self.folder / "report").exists()  # Temporary folders get cleaned.
        is_fit = is_there and not self.is_over.is_set() and self._day == time.localtime()[:3]
        return is_fit and self.tracer.seen_so_far().is_unchanged()
