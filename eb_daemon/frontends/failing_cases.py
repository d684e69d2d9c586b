"""The failing cases behind verdicts, which do not say which of their places are current."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from eb_daemon.client import wording
from eb_daemon.client.cases import first_failures
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.frontends.async_client import ask

if TYPE_CHECKING:
    from collections.abc import Mapping

    from eb_daemon.client.messages import CaseList, Verdict

_PATIENCE_SECONDS = 2
"""A rule may first have to read its logs, and nothing is drawn meanwhile."""


class FailingCases:
    """Asked for, and not subscribed to: of 50,000 cases' events only a few would be of use."""

    def __init__(self, root: str, limit: int) -> None:
        self._root, self._limit = root, limit
        self._known: dict[str, tuple[Verdict, CaseList]] = {}

    def of(self, verdict: Verdict) -> CaseList | None:
        """`None` unless a case fails now. The verdict's own places then say all there is."""
        known = self._known.get(verdict["check_id"])
        return known[1] if known and known[0] is verdict else None

    async def refresh(self, verdicts: Mapping[str, Verdict]) -> None:
        self._known = {i: each for i, each in self._known.items() if i in verdicts}
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                for verdict in list(verdicts.values()):
                    if wording.failing_cases(verdict) and not self.of(verdict):
                        await self._ask(verdict)

    async def _ask(self, verdict: Verdict) -> None:
        name = verdict["check_id"]
        request = first_failures(name, self._limit)
        with suppress(NoDaemon, Refused):  # The event that says why is on its way.
            self._known[name] = verdict, await ask(self._root, "cases", **request)
