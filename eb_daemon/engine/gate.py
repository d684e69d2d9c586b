"""Lets the paid cases of one run begin one by one, each when an earlier one has been saved.

So a kill loses only the calls in flight, and the budget knows what all the others have cost.
"""

from collections.abc import Callable
from functools import partial

import anyio

from eb_daemon.engine.state.precautions import Admission
from eb_daemon.kinds.base import Job
from eb_daemon.model.case import Case, case_name

Decide = Callable[[str, int], Admission]
"""Is given a task's name, and how many of its job's cases are under way."""


class Gate:
    def __init__(self) -> None:
        self._under_way: dict[Job, set[str]] = {}
        self._news = anyio.Event()

    def guard(self, job: Job, decide: Decide) -> None:
        self._under_way[job] = set()
        job.admit = partial(self._admit, job, decide)

    def leave(self, job: Job, name: str, *, ends_job: bool) -> None:
        """For any run, once its outcome has been saved and counted."""
        self._under_way.get(job, set()).discard(name)
        if ends_job and self._under_way.pop(job, None) is not None:
            del job.admit  # It leads back to the job, which would wait for the collector.
        self._news.set()

    async def _admit(self, job: Job, decide: Decide, case: Case, at_once: int) -> bool:
        under_way, name = self._under_way[job], case_name(job.check.id, case.id)
        while len(under_way) >= at_once or (answer := decide(name, len(under_way))) == "later":
            self._news = anyio.Event() if self._news.is_set() else self._news
            await self._news.wait()
        if answer:
            under_way.add(name)
        else:
            job.withheld.add(case)
        return answer
