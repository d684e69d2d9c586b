"""Shows in the editor that checks are running."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.progress import Progress

from eb_daemon.client import wording
from eb_daemon.client.case_progress import CaseProgress

if TYPE_CHECKING:
    from eb_daemon.client.messages import Verdict


class RunProgress:
    """One bar from the first pending check until none is left."""

    def __init__(self, progress: Progress, verdicts: Callable[[], list[Verdict]]) -> None:
        self._progress = progress
        self._verdicts = verdicts
        self._changed, self._cases = asyncio.Event(), CaseProgress()

    def update(self) -> None:
        for verdict in self._verdicts():
            self._cases.observe(verdict)
        self._changed.set()

    async def show(self) -> None:
        while True:
            await self._next_change()
            if self._pending():
                with contextlib.suppress(JsonRpcException):  # The editor wants no bar just now.
                    await self._show_one_bar()

    async def _show_one_bar(self) -> None:
        token = str(uuid.uuid4())
        seen = set(self._pending())
        await self._progress.create_async(token)
        self._progress.begin(token, types.WorkDoneProgressBegin(title="Checks", percentage=0))
        percentage = 0
        while pending := self._pending():
            seen.update(pending)
            # A percentage must not fall, though more checks may join.
            done = len(seen) - len(pending) + sum(map(self._cases.share, pending))
            percentage = max(percentage, int(100 * done / len(seen)))
            message = wording.some([f"{i} {self._cases.phrase(i)}".rstrip() for i in pending], 3)
            self._progress.report(
                token, types.WorkDoneProgressReport(message=message, percentage=percentage)
            )
            await self._next_change()
        self._progress.end(token, types.WorkDoneProgressEnd())

    def _pending(self) -> list[str]:
        verdicts = self._verdicts()
        return [
            verdict["check_id"]
            for state in ("running", "queued")
            for verdict in verdicts
            if verdict["state"] == state
        ]

    async def _next_change(self) -> None:
        await self._changed.wait()
        self._changed.clear()
