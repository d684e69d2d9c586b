"""Our side of a fork server (`guest/forkserver.py`), and of each child that it forks.

Every process is started through one. The server is the child's parent, so a script that kills its
parent cannot kill the daemon, and it ends all its children when the daemon dies.
"""

import marshal
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio
import anyio.to_thread

from eb_daemon.execution.background import until_done
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.execution.guest.ending import AS_BY_CTRL_C, KILL_AFTER_SECONDS, POLL_SECONDS, Ending
from eb_daemon.execution.pipes import Capture, Pipe, read_some

BOOT = str(Path(__file__).parent / "guest" / "boot.py")
_GRACE_SECONDS = 0.5
_PATIENCE_SECONDS = 10


class ServerLost(OSError):
    def __init__(self) -> None:
        super().__init__("the process that started it was killed")


class Child:
    def __init__(self, server: "ForkServer", notice: Path | None) -> None:
        self._server = server
        # macOS may discard a socket on its way to another process once its sender has closed it.
        # So we keep our copy of the far end until we hear from there.
        self._channel, self.far_end = socket.socketpair()
        self._channel.send(os.fsencode(notice or "") + b"\0")
        self._channel.setblocking(False)
        self._unread = b""
        self._said: dict[bytes, int] = {}

    async def started(self) -> int:
        return await self._await_word(b"pid")

    async def ended(self, program: str) -> int:
        """Its exit code. Raises `OSError` when `program` could not be executed."""
        code = await self._await_word(b"exit")
        if number := self._said.get(b"errno"):
            raise OSError(number, os.strerror(number), program)
        return code

    async def aclose(self) -> None:
        """End it if need be, and wait until its whole group has gone."""
        with anyio.CancelScope(shield=True), self._channel, self.far_end:
            if b"exit" in self._said:
                return
            with suppress(OSError), anyio.move_on_after(KILL_AFTER_SECONDS + 1):
                self._server.wake()
                self._channel.shutdown(socket.SHUT_WR)
                await self._await_word(b"exit")
            if b"exit" not in self._said and b"pid" in self._said:  # The server is lost.
                ending = Ending(self._said[b"pid"], AS_BY_CTRL_C)
                ending.advance()
                while not ending.is_over():
                    await anyio.sleep(POLL_SECONDS)
                    ending.advance()

    async def _await_word(self, word: bytes) -> int:
        while word not in self._said:
            chunk = await self._hear()
            if not chunk:
                raise ServerLost
            *lines, self._unread = (self._unread + chunk).split(b"\n")
            self._said.update((name, int(number)) for name, number in map(bytes.split, lines))
        return self._said[word]

    async def _hear(self) -> bytes:
        while self.far_end.fileno() >= 0:  # Meanwhile, the server's death does not end the stream.
            with anyio.move_on_after(_GRACE_SECONDS / 5) as patience:
                await anyio.wait_readable(self._channel)
            if not (patience.cancelled_caught and self._server.alive):
                self.far_end.close()
        return await read_some(self._channel.fileno())

    def abandon(self) -> None:
        self._channel.close()
        self.far_end.close()


class ForkServer:
    def __init__(
        self,
        interpreter: Sequence[str],
        cwd: Path,
        environment: Mapping[str, str],
        *,
        traced: bool = False,
        preload: Sequence[str] = (),
        adopts_orphans: bool = False,
        lock: int | None = None,
    ) -> None:
        """One that adopts orphans takes them with it when it ends, as does a traced one."""
        self.runs = 0
        """How many runs are using it."""
        self._clean: bool | None = None
        self._starting = anyio.Lock(fast_acquire=True)
        self._control, theirs = socket.socketpair()
        arguments = ["serve", str(theirs.fileno()), "audit" if traced else "none", *preload]
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(self._control)
            if adopts_orphans:
                socket.send_fds(self._control, [b"A"], [] if lock is None else [lock])
            # Its output goes to a pipe, as its children's will: `sys.stdout` remembers whether it
            # can seek.
            self._process = subprocess.Popen(
                [*interpreter, BOOT, *arguments],
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            on_failure.pop_all()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def started_cleanly(self) -> bool:
        """False if it died or printed anything: a forked script would not print that again."""
        async with self._starting:
            if self._clean is None:
                ready = b""
                with anyio.move_on_after(_PATIENCE_SECONDS):
                    ready = await read_some(self._control.fileno())
                assert self._process.stdout is not None
                os.set_blocking(self._process.stdout.fileno(), False)
                self._clean = bool(ready) and not self._process.stdout.read()
        return self._clean

    def fork(
        self,
        spawn_request: Pipe,
        stdin: int,
        stdout: int,
        stderr: int,
        *,
        notice: Path | None = None,
        is_worker: bool = False,
    ) -> Child:
        child = Child(self, notice)
        try:
            descriptors = [child.far_end.fileno(), spawn_request.reader, stdin, stdout, stderr]
            socket.send_fds(self._control, [b"W" if is_worker else b"F"], descriptors)
        except OSError:
            child.abandon()
            raise ServerLost from None
        spawn_request.keep_writer()
        self.wake()
        return child

    async def run(self, command: Command, spawn_request: Mapping[str, object]) -> CompletedProcess:
        """Have a child carry out `spawn_request`, with the input and limits of `command`."""
        self.runs += 1
        try:
            with Pipe() as requests, Pipe() as stdin, Pipe() as stdout, Pipe() as stderr:
                with open(os.devnull, "rb") as nothing:
                    source = stdin.reader if command.stdin else nothing.fileno()
                    child = self.fork(
                        requests, source, stdout.writer, stderr.writer, notice=command.notice
                    )
                stdin.keep_writer()
                stdout.keep_reader()
                stderr.keep_reader()
                captures = [Capture(p.reader, command.capture_limit) for p in (stdout, stderr)]
                code = failure = None
                async with until_done() as tasks:  # It may print as it cleans up.
                    tasks.start_soon(requests.feed, marshal.dumps(dict(spawn_request), 4))
                    if command.stdin:
                        tasks.start_soon(stdin.feed, command.stdin)
                    for capture in captures:
                        tasks.start_soon(capture.follow)
                    try:
                        with command.time_limit or anyio.move_on_after(command.timeout):
                            if command.on_start:
                                command.on_start(await child.started())
                            code = await child.ended(command.argv[0])
                    except OSError as error:
                        failure = error  # Raised below, outside an exception group.
                    finally:
                        await child.aclose()
                if failure is not None:
                    raise failure
                return CompletedProcess(code, captures[0].finish(), captures[1].finish())
        finally:
            self.runs -= 1

    async def aclose(self) -> None:
        self._control.close()
        self.wake()
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._wait)

    def wake(self) -> None:
        """A script may have stopped its parent, which would hold up every run after it."""
        self._process.send_signal(signal.SIGCONT)

    def _wait(self) -> None:
        with self._process:
            try:
                self._process.wait(4 * _GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
