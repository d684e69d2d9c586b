"""The dashboard's routes: its files, the event stream, and what a page may ask of the daemon."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.frontends.feed import ask
from eb_daemon.frontends.web.guard import Guard
from eb_daemon.frontends.web.relay import Relay
from eb_daemon.frontends.web.rule_draft import FOLDER, BadRule, Draft, Fault, field_at
from eb_daemon.frontends.web.rule_folder import save_rule
from eb_daemon.frontends.web.rule_source import run_globs

STATIC = Path(__file__).parent / "static"
QUESTIONS = frozenset({"explain", "output", "history", "runs", "incidents", "stats"})
MAX_BODY_BYTES = 256 * 1024
TRIAL_RUNS = 100

Body = TypeVar("Body")


class _AgentName(msgspec.Struct):
    agent: str | None


def create_app(root: str, token: str, relay: Relay) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(relay.follow_daemon)
            yield
            tasks.cancel_scope.cancel()

    api = _Api(root, relay)
    routes = [
        Route("/", lambda request: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/api/events", api.events),
        Route("/api/daemon/{op}", api.question, methods=["POST"]),
        Route("/api/run", api.run, methods=["POST"]),
        Route("/api/rules/source", api.rule_source, methods=["POST"]),
        Route("/api/rules/preview", api.preview_rule, methods=["POST"]),
        Route("/api/rules/try", api.try_rule, methods=["POST"]),
        Route("/api/rules/save", api.save_rule, methods=["POST"]),
    ]
    expected = (HTTPException, ClientDisconnect, NoDaemon, Refused, BadRule)
    handlers = dict.fromkeys(expected, _refusal)
    return Guard(Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan), token)


class _Api:
    def __init__(self, root: str, relay: Relay) -> None:
        self._root = root
        self._relay = relay

    async def events(self, request: Request) -> Response:
        lines = (json.dumps(message) + "\n" async for message in self._relay.messages())
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def question(self, request: Request) -> Response:
        op = request.path_params["op"]
        if op not in QUESTIONS:
            raise HTTPException(404, f"The dashboard does not pass on {op!r}.")
        return _json(await ask(self._root, op, **await _body(request, dict[str, Any])))

    async def run(self, request: Request) -> Response:
        choice = await _body(request, dict[str, Any])
        # Long enough to hear a refusal. Waiting for a slow check would tie up one of the browser's
        # six connections, and its verdict arrives as an event anyway.
        with anyio.move_on_after(0.5):
            await ask(self._root, "run", **choice)
        return _json({}, 202)

    async def rule_source(self, request: Request) -> Response:
        named = await _body(request, _AgentName)
        return _json({"runs": await run_globs(self._root, named.agent)})

    async def preview_rule(self, request: Request) -> Response:
        draft = await _body(request, Draft)
        path = draft.file_name and f"{FOLDER}/{draft.file_name}"
        return _json({"path": path, "yaml": draft.to_yaml()})

    async def try_rule(self, request: Request) -> Response:
        draft = await _body(request, Draft)
        draft.require_complete()
        return _json(await self._trial(draft.to_yaml()))

    async def save_rule(self, request: Request) -> Response:
        draft = await _body(request, Draft)
        file_name, text = draft.require_complete(), draft.to_yaml()
        trial = await self._trial(text)
        save_rule(self._root, file_name, text)
        return _json({"check_id": trial["check_id"], "path": f"{FOLDER}/{file_name}"}, 201)

    async def _trial(self, text: str) -> dict[str, Any]:
        """How the rule fares on recent runs. Raises `BadRule` if the daemon would not load it."""
        trial = await ask(self._root, "try_rule", yaml=text, limit=TRIAL_RUNS)
        problems = trial.pop("problems")
        if errors := [problem for problem in problems if problem["severity"] == "error"]:
            raise BadRule(*(Fault(e["message"], field_at(text, e.get("line"))) for e in errors))
        return {**trial, "warnings": [problem["message"] for problem in problems]}


async def _body(request: Request, shape: type[Body]) -> Body:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request may be at most {MAX_BODY_BYTES // 1024} KiB.")
    try:
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(400, f"Cannot read the request: {error}") from None


async def _refusal(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return _json({"message": error.detail}, error.status_code)
        case BadRule():
            return _json({"message": str(error), "faults": msgspec.to_builtins(error.faults)}, 422)
        case _:
            return _json({"message": str(error)}, 503 if isinstance(error, NoDaemon) else 400)


def _json(content: object, status: int = 200) -> Response:
    # Escaped to ASCII, unlike Starlette's own: a path that is not UTF-8 holds lone surrogates.
    return Response(json.dumps(content), status, media_type="application/json")
