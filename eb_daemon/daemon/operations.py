"""What each `op` of the protocol does. A handler's argument type is its request's schema."""

import json
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any

import anyio.to_thread
import msgspec
from msgspec import Meta

from eb_daemon import __version__, locate
from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine import inquiry
from eb_daemon.engine.board import Selection
from eb_daemon.engine.engine import Engine
from eb_daemon.engine.entry import Entry
from eb_daemon.engine.requests import Rerun
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.refusal import Refusal
from eb_daemon.model.verdict import Explanation, Status

Handler = Callable[[Any], Awaitable[object]]
MAX_AFFECTED_PATHS = 10_000


class Empty(msgspec.Struct):
    pass


class Choice(msgspec.Struct):
    checks: list[str] | None = None
    tags: list[str] | None = None
    timeout_seconds: Annotated[float, Meta(ge=0)] | None = None
    environment: msgspec.Raw = msgspec.Raw()


class StatusRequest(Choice):
    wait: bool | None = False
    look: bool = True


class RunRequest(Choice):
    stale: bool | None = False
    failed: bool | None = False


class CheckRequest(msgspec.Struct):
    check: str


class AffectedRequest(msgspec.Struct):
    paths: Annotated[
        list[Annotated[str, Meta(pattern=r"^[^\x00]{1,4096}$")]],
        Meta(max_length=MAX_AFFECTED_PATHS),
    ]


class Operations:
    """`subscribe` and `stop` concern a connection, and are the server's."""

    def __init__(self, engine: Engine, watcher: Watcher) -> None:
        self._engine, self._watcher = engine, watcher
        self._instance, self._started = os.urandom(8).hex(), time.time()
        self.handlers: dict[str, Handler] = {
            "hello": self.hello,
            "status": self.status,
            "run": self.run,
            "explain": self.explain,
            "output": self.output,
            "history": self.history,
            "affected": self.affected,
            "doctor": self.doctor,
        }

    async def hello(self, request: Empty) -> object:
        return {
            "protocol": locate.PROTOCOL,
            "version": __version__,
            "instance": self._instance,
            "pid": os.getpid(),
            "project_root": locate.display_path(str(self._engine.project.root), "\0"),
            "started_at": timestamp(self._started),
            "ops": sorted([*self.handlers, "subscribe", "stop"]),
        }

    async def status(self, request: StatusRequest) -> object:
        engine, checks, tags = self._engine, request.checks or (), request.tags or ()
        environment = _environment_of(request)
        if request.look or request.wait or engine.board.blank:
            status = await engine.status(checks, tags, bool(request.wait), request.timeout_seconds)
        else:
            engine.board.require(checks)
            status = engine.board.status(Selection(frozenset(checks), frozenset(tags)))
        return self._with_environment(status, environment)

    async def run(self, request: RunRequest) -> object:
        rerun = Rerun(bool(request.stale), bool(request.failed))
        checks, tags = request.checks or (), request.tags or ()
        environment = _environment_of(request)
        status = await self._engine.status(checks, tags, True, request.timeout_seconds, rerun)
        return self._with_environment(status, environment)

    async def explain(self, request: CheckRequest) -> Explanation:
        return inquiry.explain(await self._entry(request.check), str(self._engine.project.root))

    async def output(self, request: CheckRequest) -> object:
        entry = await self._entry(request.check)
        outcome = entry.record.outcome if entry.record else None
        return {
            "check_id": request.check,
            "state": entry.state,
            "stdout": outcome.stdout if outcome else "",
            "stderr": outcome.stderr if outcome else "",
            "prompt": outcome.prompt if outcome else None,
        }

    async def history(self, request: CheckRequest) -> object:
        await self._entry(request.check)
        entries = await self._engine.archive.history(request.check)
        return {"check_id": request.check, "entries": entries}

    async def affected(self, request: AffectedRequest) -> object:
        await self._engine.catch_up()
        ledger, entries = self._engine.ledger, list(self._engine.checks.entries.values())
        checks = await anyio.to_thread.run_sync(
            inquiry.affected, entries, request.paths, ledger.ignore, ledger.outputs
        )
        return {"checks": checks}

    async def doctor(self, request: Empty) -> object:
        from eb_daemon.daemon.diagnosis import diagnose

        await self._engine.catch_up()
        return await diagnose(self._engine, self._watcher)

    async def _entry(self, check_id: str) -> Entry:
        await self._engine.catch_up()
        self._engine.board.require([check_id])
        if entry := self._engine.checks.entries.get(check_id):
            return entry
        raise Refusal("unknown_check", f"The check '{check_id}' has just been removed.")

    def _with_environment(self, status: Status, theirs: dict[str, str] | None) -> object:
        if theirs is None:
            return status
        known = self._engine.checks.entries
        entries = (known[v.check_id] for v in status.checks if v.check_id in known)
        names = inquiry.environment_differences(entries, self._engine.site.environment, theirs)
        return {**msgspec.structs.asdict(status), "environment_differs": names}


def _environment_of(request: Choice) -> dict[str, str] | None:
    """Read by `json`, which keeps a value that is not Unicode as `os.environ` has it."""
    with suppress(ValueError, RecursionError):
        found: dict[str, str] | None = json.loads(bytes(request.environment) or b"null")
        if found is None or (isinstance(found, dict) and {*map(type, found.values())} <= {str}):
            return found
    raise Refusal("bad_request", "`environment` must be an object whose values are strings.")
