"""The blocking client, wrapped for front ends that run an event loop."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from eb_daemon.client.connection import Connection
from eb_daemon.client.mirror import follow

if TYPE_CHECKING:
    from eb_daemon.client.messages import AsyncCall
    from eb_daemon.client.mirror import StreamEvent

_SHORTEST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.3


async def batches(root: str) -> AsyncIterator[list[StreamEvent]]:
    """The events of `follow`, with those of a burst together, so that it costs few redraws."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[StreamEvent] = asyncio.Queue()
    stop = threading.Event()

    def read() -> None:
        for event in follow(root, stop):
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(queue.put_nowait, event)

    threading.Thread(target=read, daemon=True).start()
    pause = _SHORTEST_PAUSE_SECONDS
    try:
        while True:
            first = await queue.get()
            yield [first, *(queue.get_nowait() for _ in range(queue.qsize()))]
            await asyncio.sleep(pause)
            # In a long burst, the checks need the processor more than the redraws do.
            longer = min(pause * 1.3, _LONGEST_PAUSE_SECONDS)
            pause = _SHORTEST_PAUSE_SECONDS if queue.empty() else longer
    finally:
        stop.set()


async def ask_untyped(root: str, op: str, /, **arguments: object) -> Any:
    """One request on a connection of its own. Raises `NoDaemon` or `Refused`."""
    answer: Future[Any] = Future()
    answer.set_running_or_notify_cancel()

    def call() -> None:
        try:
            with Connection.open(root) as connection:
                answer.set_result(connection.call_untyped(op, **arguments))
        except Exception as error:
            answer.set_exception(error)

    # Not an executor's thread: Python waits for those at exit, and a judge may take minutes.
    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(answer)


ask: AsyncCall = ask_untyped
"""For an `op` that is written out, so that mypy knows its arguments and its result."""
