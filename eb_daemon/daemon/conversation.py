"""One client's connection: lines in, replies and events out."""

import difflib
import re
import typing
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import anyio
import msgspec
import structlog
from anyio.abc import SocketAttribute, SocketStream, TaskGroup, TaskStatus

from eb_daemon.daemon.operations import Handler
from eb_daemon.engine.board import Feed, encode_line
from eb_daemon.engine.engine import Engine
from eb_daemon.model.refusal import Refusal

log = structlog.get_logger()

MAX_LINE = 16 * 1024 * 1024
MAX_WAITING = 64
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)
# Pairs and other escapes are matched too, so that only a real lone half is replaced.
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.")


class _Envelope(msgspec.Struct):
    id: Any = None
    op: Any = None
    wait: Any = None


class Conversation:
    def __init__(
        self,
        stream: SocketStream,
        engine: Engine,
        handlers: Mapping[str, Handler],
        stop: Callable[[], None],
    ) -> None:
        self._stream, self._engine, self._handlers, self._stop = stream, engine, handlers, stop
        self._sending = anyio.Lock(fast_acquire=True)
        self._waiting = 0
        self._feed: Feed | None = None

    async def carry_on(self) -> None:
        with anyio.CancelScope() as self._scope:
            async with anyio.create_task_group() as departure:
                async with anyio.create_task_group() as tasks:
                    try:
                        async for line in self._lines():
                            await self._dispatch(line, tasks)
                    except Refusal as refusal:
                        await self._hang_up(refusal)
                    # The client has closed its sending side, but may still be listening.
                    departure.start_soon(self._notice_departure)
                self._scope.cancel()

    async def turn_away(self, refusal: Refusal) -> None:
        with anyio.CancelScope() as self._scope:
            await self._hang_up(refusal)

    async def _refuse(self, id_: object, refusal: Refusal) -> None:
        error = {"code": refusal.code, "message": refusal.message}
        await self._send(encode_line({"id": id_, "ok": False, "error": error}))

    async def _lines(self) -> AsyncIterator[bytes]:
        buffer = bytearray()
        with suppress(anyio.EndOfStream, *_GONE):
            while True:
                searched = len(buffer)
                buffer += await self._stream.receive(1 << 18)
                while 0 <= (end := buffer.find(b"\n", searched)) <= MAX_LINE:
                    line, searched = bytes(buffer[:end]), 0
                    del buffer[: end + 1]
                    yield line
                if len(buffer) > MAX_LINE:
                    raise Refusal("too_large", f"A line may be at most {MAX_LINE >> 20} MiB.")
        yield bytes(buffer)

    async def _hang_up(self, refusal: Refusal) -> None:
        """Input is read on for a moment: a client that fails to send may never read our reply."""
        await self._refuse(None, refusal)
        with suppress(anyio.EndOfStream, *_GONE), anyio.move_on_after(1):
            async with self._sending:
                await self._stream.send_eof()
                while True:
                    await self._stream.receive(1 << 18)
        self._scope.cancel()

    async def _notice_departure(self) -> None:
        """Sending nothing fails once the client has closed both sides, and not before."""
        with suppress(OSError):
            while True:
                with suppress(BlockingIOError):
                    self._stream.extra(SocketAttribute.raw_socket).send(b"")
                await anyio.sleep(1)
        self._scope.cancel()

    async def _dispatch(self, line: bytes, tasks: TaskGroup) -> None:
        """Requests are answered in order, except those that wait for runs."""
        if not line.strip():
            return
        id_ = None
        try:
            line, envelope = _open_envelope(line)
            if isinstance(envelope.id, dict | list):
                raise Refusal("bad_request", "`id` must be a string, a number, a boolean or null.")
            id_, op = envelope.id, envelope.op
            if not isinstance(op, str):
                raise Refusal("bad_request", 'A request needs an `op`, as in {"op": "status"}.')
            if op == "stop":
                self._stop()  # First, since the reply waits for a client that does not read.
                await self._reply(id_, {})
            elif op == "subscribe":
                await self._engine.catch_up()
                await tasks.start(self._subscribe, id_)
            elif op not in self._handlers:
                close = difflib.get_close_matches(op[:100], [*self._handlers, "subscribe"], n=1)
                hint = f"Did you mean '{close[0]}'?" if close else "`hello` lists them."
                raise Refusal("unknown_op", f"No operation {op[:100]!r}. {hint}")
            elif op in ("run", "try_rule") or envelope.wait:
                if self._waiting >= MAX_WAITING:
                    message = f"At most {MAX_WAITING} requests may wait on one connection."
                    raise Refusal("bad_request", message)
                self._waiting += 1
                tasks.start_soon(self._answer_in_time, id_, op, line)
                await anyio.lowlevel.checkpoint()
            else:
                await self._answer(id_, op, line)
        except Refusal as refusal:
            await self._refuse(id_, refusal)

    async def _answer_in_time(self, id_: object, op: str, line: bytes) -> None:
        try:
            await self._answer(id_, op, line)
        finally:
            self._waiting -= 1

    async def _answer(self, id_: object, op: str, line: bytes) -> None:
        handler = self._handlers[op]
        try:
            try:
                request = _decoder(handler).decode(line)
            except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                raise Refusal("bad_request", f"Bad arguments for `{op}`: {error}.") from None
            await self._reply(id_, await handler(request))
        except Refusal as refusal:
            await self._refuse(id_, refusal)
        except Exception as error:  # One request's fault must not take the daemon down.
            log.exception("request crashed", op=op)
            await self._refuse(id_, Refusal("internal", f"{error!r}. The daemon's log has more."))

    async def _subscribe(self, id_: object, *, task_status: TaskStatus[None]) -> None:
        board = self._engine.board
        if self._feed is not None:
            self._feed.clear()  # What is older than the new status must not follow it.
            await self._reply(id_, board.status())
            task_status.started()
            return
        with board.feed() as self._feed:
            await self._reply(id_, board.status())
            task_status.started()
            while True:
                await self._send(await self._feed.take())

    async def _reply(self, id_: object, result: object) -> None:
        await self._send(encode_line({"id": id_, "ok": True, "result": result}))

    async def _send(self, data: bytes) -> None:
        try:
            async with self._sending:
                await self._stream.send(data)
        except _GONE:
            self._scope.cancel()


def _open_envelope(line: bytes) -> tuple[bytes, _Envelope]:
    line = line.removeprefix(b"\xef\xbb\xbf")
    try:
        try:
            return line, msgspec.json.decode(line, type=_Envelope)
        except msgspec.DecodeError:
            # Python's `json` writes an undecodable byte as half a surrogate pair.
            line = _ESCAPE.sub(lambda match: b"\\ufffd" if match[1] else match[0], line)
            return line, msgspec.json.decode(line, type=_Envelope)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Refusal(
            "bad_request", f"A request must be one JSON object a line: {error}."
        ) from None


@cache
def _decoder(handler: Handler) -> msgspec.json.Decoder[Any]:
    hints = typing.get_type_hints(handler, include_extras=True)
    return msgspec.json.Decoder(next(hint for name, hint in hints.items() if name != "return"))
