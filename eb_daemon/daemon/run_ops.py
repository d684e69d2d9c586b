"""The socket's operations on agents' runs.

What they need is imported on first use, so that a project without rules pays nothing for them.
"""

import os
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import anyio
import msgspec
from msgspec import Meta, Raw

from eb_daemon import locate
from eb_daemon.engine.engine import Engine
from eb_daemon.kinds import kind_of
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.refusal import Refusal

if TYPE_CHECKING:
    from eb_daemon.daemon.incidents import Incidents
    from eb_daemon.kinds.rules.pool import RulePool

Name = Annotated[str, Meta(min_length=1)]
Limit = Annotated[int, Meta(ge=0, le=10_000)]


class SubmitRequest(msgspec.Struct):
    # Raw, so that runs are parsed off the loop, by the reader that parses them in files.
    run: Raw = Raw()
    runs: list[Raw] | None = None
    text: str | None = None
    agent: Name | None = None
    source: str | None = None
    first_line: Annotated[int, Meta(ge=1)] = 1
    only_one: bool = False


class RunsRequest(msgspec.Struct):
    agent: str | None = None
    badge: Literal["passed", "failed", "unchecked"] | None = None
    offset: Annotated[int, Meta(ge=0, le=2**32)] = 0
    limit: Limit = 50


class IncidentsRequest(msgspec.Struct):
    agent: str | None = None
    state: Literal["open", "resolved"] | None = None


class StatsRequest(msgspec.Struct):
    agent: str | None = None


class TryRuleRequest(msgspec.Struct):
    yaml: str
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50


class RunOperations:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._submitting = anyio.Lock()
        self.operations: dict[str, Callable[[Any], Awaitable[object]]] = {
            "submit": self.submit,
            "runs": self.runs,
            "incidents": self.incidents,
            "stats": self.stats,
            "try_rule": self.try_rule,
        }

    async def serve(self) -> None:
        """Follow incidents and send their alerts, from the moment that the project has a rule."""
        project = None
        while True:
            if project is not self._engine.project:
                project = self._engine.project
                if any(kind_of(check).pool == "rules" for check in project.checks):
                    break
            await self._engine.next_change()
        await self._incidents.serve()

    async def submit(self, request: SubmitRequest) -> object:
        from eb_daemon.kinds.rules.messages import Submit
        from eb_daemon.runs.submission import Submission

        text = _text_of(request)
        # In order of arrival, since a later record replaces an earlier one; and with incidents
        # brought up to date in between, so that none opens and resolves unseen.
        async with self._submitting:
            submission = Submission(
                text=text,
                unit="Run" if request.text is None else "Line",
                first_line=request.first_line,
                agent=request.agent,
                source=request.source,
                only_one=request.only_one,
                nonce=os.urandom(16).hex(),
                submitted_at=timestamp(time.time()),
            )
            await self._engine.catch_up()
            stored = await self._pool.ask(self._engine.project, Submit(submission))
            self._engine.hint({str(self._engine.project.root / run.path) for run in stored})
            await self._incidents.update_for_submitted({run.agent for run in stored})
        return {"runs": stored}

    async def runs(self, request: RunsRequest) -> object:
        from eb_daemon.kinds.rules.messages import ListRuns

        await self._engine.catch_up()
        if not self._any_runs:
            return {"runs": [], "total": 0}
        question = ListRuns(request.agent, request.badge, request.offset, request.limit)
        return await self._pool.ask(self._engine.project, question)

    async def incidents(self, request: IncidentsRequest) -> object:
        await self._engine.catch_up()
        incidents = [
            incident
            for incident in await self._incidents.current()
            if request.agent in (None, incident.agent) and request.state in (None, incident.state)
        ]
        incidents.sort(key=lambda found: (found.state == "open", found.last_seen), reverse=True)
        return {"incidents": incidents}

    async def stats(self, request: StatsRequest) -> object:
        from eb_daemon.kinds.rules.messages import Count

        await self._engine.catch_up()
        if not self._any_runs:
            return {"agents": []}
        return await self._pool.ask(self._engine.project, Count(request.agent))

    async def try_rule(self, request: TryRuleRequest) -> object:
        from eb_daemon.daemon.trial import try_rule

        await self._engine.catch_up()
        return await try_rule(self._pool, self._engine.project, request.yaml, request.limit)

    @property
    def _any_runs(self) -> bool:
        """A dashboard asks in every project, and most should not get a worker for it."""
        stored = os.path.isdir(self._engine.project.root / locate.RUNS)
        return stored or bool(self._incidents.rules())

    @property
    def _pool(self) -> "RulePool":
        from eb_daemon.kinds.rules.pool import RulePool

        return self._engine.launcher.shared(RulePool)

    @cached_property
    def _incidents(self) -> "Incidents":
        from eb_daemon.daemon.incidents import Incidents

        return Incidents(self._engine)


def _text_of(request: SubmitRequest) -> str:
    """One line for each run of a list."""
    run = None if bytes(request.run) in (b"", b"null") else request.run
    if sum(given is not None for given in (run, request.runs, request.text)) != 1:
        raise Refusal("bad_request", "`submit` takes exactly one of `run`, `runs` and `text`.")
    if request.text is not None:
        return request.text
    try:
        return b"\n".join(request.runs or ([] if run is None else [run])).decode()
    except UnicodeDecodeError:
        raise Refusal("bad_request", "The run is not UTF-8 text. Nothing was stored.") from None
