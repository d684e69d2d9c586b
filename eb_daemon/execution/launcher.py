"""Starts programs, all of which end when we do."""

import marshal
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import Any, Self

import anyio
from anyio.abc import ObjectReceiveStream

from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.pipes import Pipe, read_some, write_all
from eb_daemon.execution.server import Child, ForkServer


class Worker(ObjectReceiveStream[bytes]):
    """A long-lived process that we talk to through its standard input and output."""

    def __init__(self, child: Child, pid: int, stdin: Pipe, stdout: Pipe) -> None:
        self.pid = pid
        self._child, self._stdin, self._stdout = child, stdin, stdout

    async def send(self, data: bytes) -> None:
        try:
            await write_all(self._stdin.writer, data)
        except OSError as error:
            raise anyio.BrokenResourceError from error

    async def receive(self) -> bytes:
        if self._stdout.reader >= 0 and (chunk := await read_some(self._stdout.reader)):
            return chunk
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        if self._stdout.reader >= 0:
            anyio.notify_closing(self._stdout.reader)
            anyio.notify_closing(self._stdin.writer)
            self._stdout.close_reader()
            self._stdin.close_writer()
            await self._child.aclose()


class Launcher:
    def __init__(self, *, adopts_orphans: bool = False, lock: int | None = None) -> None:
        """With `adopts_orphans`, even a program's descendants that detached end when we do.

        The descriptor `lock` then stays open until they all have, even if we are killed.
        """
        self.adopts_orphans, self.lock = adopts_orphans, lock
        self._server: ForkServer | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._server is not None:
            await self._server.aclose()

    async def run(self, command: Command) -> CompletedProcess:
        """Run a program to its end, then end its group. Raises `OSError` if it cannot start."""
        spawn_request = _spawn_request(command.argv, command.cwd, command.environment)
        return await (await self._live_server()).run(command, spawn_request)

    async def open_worker(
        self, argv: Sequence[str], cwd: Path | str, environment: Mapping[str, str]
    ) -> Worker:
        server = await self._live_server()
        async with AsyncExitStack() as on_failure:
            stdin, stdout = on_failure.enter_context(Pipe()), on_failure.enter_context(Pipe())
            with ExitStack() as stack:
                requests = stack.enter_context(Pipe())
                child = server.fork(requests, stdin.reader, stdout.writer, 2, is_worker=True)
                on_failure.push_async_callback(child.aclose)
                await requests.feed(marshal.dumps(_spawn_request(argv, cwd, environment)))
            stdin.keep_writer()
            stdout.keep_reader()
            worker = Worker(child, await child.started(), stdin, stdout)
            on_failure.pop_all()
        return worker

    async def _live_server(self) -> ForkServer:
        dead, server = None, self._server
        if server is None or not server.alive:
            dead = server
            server = self._server = ForkServer(
                # -I also hides PYTHONDONTWRITEBYTECODE.
                [sys.executable, "-I", "-S", *(["-B"] if sys.dont_write_bytecode else [])],
                Path("/"),
                os.environ,
                adopts_orphans=self.adopts_orphans,
                lock=self.lock,
            )
        if dead is not None:
            await dead.aclose()
        return server


def _spawn_request(
    argv: Sequence[str], cwd: Path | str, environment: Mapping[str, str]
) -> dict[str, Any]:
    return {"argv": list(map(str, argv)), "cwd": str(cwd), "environment": dict(environment)}
