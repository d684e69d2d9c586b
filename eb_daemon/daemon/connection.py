"""One client's connection: request lines in, replies and events out."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress

import anyio
import structlog
from anyio.abc import SocketAttribute, SocketStream, TaskGroup, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Subscription
from eb_daemon.model.errors import RequestError
from eb_daemon.protocol import codec
from eb_daemon.protocol.codec import MAX_LINE, Envelope, RequestId
from eb_daemon.protocol.operations import OPERATIONS, RUN, STOP, SUBSCRIBE, TRY_RULE, Handler
from eb_daemon.protocol.responses import Acknowledgement
from eb_daemon.text import did_you_mean

log = structlog.get_logger()

MAX_WAITING = 64
_DISCONNECTED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class ClientConnection:
    def __init__(
        self,
        stream: SocketStream,
        engine: Engine,
        handlers: Mapping[str, Handler],
        stop: Callable[[], None],
    ) -> None:
        self._stream, self._engine, self._handlers, self._stop = stream, engine, handlers, stop
        self._scope = anyio.CancelScope()
        self._sending = anyio.Lock(fast_acquire=True)
        self._waiting = 0
        self._subscription: Subscription | None = None

    async def serve(self) -> None:
        with self._scope:
            async with anyio.create_task_group() as monitor:
                async with anyio.create_task_group() as tasks:
                    try:
                        async for line in self._lines():
                            await self._dispatch(line, tasks)
                    except RequestError as error:
                        await self._close_with(error)
                    # The client has closed its sending side, but may still be listening.
                    monitor.start_soon(self._cancel_on_disconnect)
                self._scope.cancel()

    async def reject(self, error: RequestError) -> None:
        with self._scope:
            await self._close_with(error)

    async def _lines(self) -> AsyncIterator[bytes]:
        """The last line needs no newline."""
        reader = BufferedByteReceiveStream(self._stream)
        try:
            # The stream checks the limit only between reads, so a line may come back too long.
            while len(line := await reader.receive_until(b"\n", MAX_LINE + 1)) <= MAX_LINE:
                yield line
        except (anyio.IncompleteRead, *_DISCONNECTED):
            yield reader.buffer
            return
        except anyio.DelimiterNotFound:
            pass
        raise RequestError("too_large", f"A line may be at most {MAX_LINE >> 20} MiB.")

    async def _close_with(self, error: RequestError) -> None:
        """Input is read on for a moment: a client that fails to send may never read our reply."""
        await self._send(codec.encode_error(None, error))
        with suppress(anyio.EndOfStream, *_DISCONNECTED), anyio.move_on_after(1):
            async with self._sending:
                await self._stream.send_eof()
                while True:
                    await self._stream.receive(1 << 18)
        self._scope.cancel()

    async def _cancel_on_disconnect(self) -> None:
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
            envelope = codec.decode_envelope(line)
            id_, op = envelope.id, envelope.op
            if op == STOP.name:
                self._stop()  # First, since the reply waits for a client that does not read.
                await self._send(codec.encode_reply(id_, Acknowledgement()))
            elif op == SUBSCRIBE.name:
                wants_cases = bool(codec.decode_request(envelope, SUBSCRIBE).cases)
                await self._engine.sync()
                await tasks.start(self._subscribe, id_, wants_cases)
            elif op is None or op not in self._handlers:
                raise _no_such_operation(op)
            elif op in (RUN.name, TRY_RULE.name) or envelope.wait:
                if self._waiting >= MAX_WAITING:
                    message = f"At most {MAX_WAITING} requests may wait on one connection."
                    raise RequestError("bad_request", message)
                self._waiting += 1
                tasks.start_soon(self._handle_waiting, envelope, self._handlers[op])
                await anyio.lowlevel.checkpoint()
            else:
                await self._handle(envelope, self._handlers[op])
        except RequestError as error:
            await self._send(codec.encode_error(id_, error))

    async def _handle_waiting(self, envelope: Envelope, handler: Handler) -> None:
        try:
            await self._handle(envelope, handler)
        finally:
            self._waiting -= 1

    async def _handle(self, envelope: Envelope, handler: Handler) -> None:
        try:
            result = await handler.function(codec.decode_request(envelope, handler.operation))
            reply = codec.encode_reply(envelope.id, result)
        except RequestError as error:
            reply = codec.encode_error(envelope.id, error)
        except Exception as error:  # One request's fault must not take the daemon down.
            log.exception("request crashed", op=envelope.op)
            message = f"{error!r}. The daemon's log has more."
            reply = codec.encode_error(envelope.id, RequestError("internal", message))
        await self._send(reply)

    async def _subscribe(
        self, id_: RequestId, wants_cases: bool, *, task_status: TaskStatus[None]
    ) -> None:
        publisher = self._engine.publisher
        if self._subscription is not None:
            self._subscription.wants_cases = wants_cases
            self._subscription.clear()  # What is older than the new status must not follow it.
            await self._send(codec.encode_reply(id_, publisher.status()))
            task_status.started()
            return
        with publisher.subscribe() as self._subscription:
            self._subscription.wants_cases = wants_cases
            await self._send(codec.encode_reply(id_, publisher.status()))
            task_status.started()
            while True:
                await self._send(await self._subscription.receive())

    async def _send(self, data: bytes) -> None:
        try:
            async with self._sending:
                await self._stream.send(data)
        except _DISCONNECTED:
            self._scope.cancel()


def _no_such_operation(op: str | None) -> RequestError:
    if op is None:
        return RequestError("bad_request", 'A request needs an `op`, as in {"op": "status"}.')
    # Whoever mistypes `stats` must not be advised to stop the daemon.
    advice = did_you_mean(op, OPERATIONS.keys() - {STOP.name}) or "`hello` lists them."
    return RequestError("unknown_op", f"No operation {op[:100]!r}. {advice}")
