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
from eb_daemon.frontends.async_client import ask, ask_untyped
from eb_daemon.frontends.web.guard import Guard
from eb_daemon.frontends.web.relay import Relay
from eb_daemon.frontends.web.rule_draft import FOLDER, BadRule, Draft
from eb_daemon.frontends.web.rule_folder import save_rule
from eb_daemon.frontends.web.rule_trial import require_loadable, review, trial
from eb_daemon.frontends.web.schema_draft import draft_schema

STATIC = Path(__file__).parent / "static"
PASSED_ON = frozenset(
    {
        *("explain", "output", "history", "plan", "cancel", "cases", "baseline", "baselines"),
        *("runs", "get_run", "incidents", "stats"),
    }
)
MAX_BODY_BYTES = 256 * 1024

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
        Route("/api/daemon/{op}", api.pass_on, methods=["POST"]),
        Route("/api/run", api.run, methods=["POST"]),
        Route("/api/rules/schema", api.draft_schema, methods=["POST"]),
        Route("/api/rules/preview", api.preview_rule, methods=["POST"]),
        Route("/api/rules/review", api.review_rule, methods=["POST"]),
        Route("/api/rules/try", api.try_rule, methods=["POST"]),
        Route("/api/rules/save", api.save_rule, methods=["POST"]),
    ]
    expected = (HTTPException, ClientDisconnect, NoDaemon, Refused, BadRule)
    handlers = dict.fromkeys(expected, _error_response)
    return Guard(Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan), token)


class _Api:
    def __init__(self, root: str, relay: Relay) -> None:
        self._root = root
        self._relay = relay

    async def events(self, request: Request) -> Response:
        lines = (json.dumps(message) + "\n" async for message in self._relay.messages())
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def pass_on(self, request: Request) -> Response:
        op = request.path_params["op"]
        if op not in PASSED_ON:
            raise HTTPException(404, f"The dashboard does not pass on {op!r}.")
        return _json(await ask_untyped(self._root, op, **await _body(request, dict[str, Any])))

    async def run(self, request: Request) -> Response:
        choice = await _body(request, dict[str, Any])
        # Long enough to get an error. Waiting for a slow check would tie up one of the browser's
        # six connections, and its verdict arrives as an event anyway.
        with anyio.move_on_after(0.5):
            await ask(self._root, "run", **choice)
        return _json({}, 202)

    async def draft_schema(self, request: Request) -> Response:
        named = await _body(request, _AgentName)
        return _json(await draft_schema(self._root, named.agent))

    async def preview_rule(self, request: Request) -> Response:
        draft = await _body(request, Draft)
        path = draft.file_name and f"{FOLDER}/{draft.file_name}"
        return _json({"path": path, "yaml": draft.to_yaml()})

    async def review_rule(self, request: Request) -> Response:
        return _json(msgspec.to_builtins(await review(self._root, await _body(request, Draft))))

    async def try_rule(self, request: Request) -> Response:
        return _json(msgspec.to_builtins(await trial(self._root, await _body(request, Draft))))

    async def save_rule(self, request: Request) -> Response:
        draft = await _body(request, Draft)
        report, file_name = await require_loadable(self._root, draft), draft.require_complete()
        save_rule(self._root, file_name, draft.to_yaml())
        return _json({"check_id": report["check_id"], "path": f"{FOLDER}/{file_name}"}, 201)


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


async def _error_response(request: Request, error: Exception) -> Response:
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
