"""Moves bytes through pipes without blocking the loop and without unbounded memory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import anyio

_CHUNK = 256 * 1024
_LARGEST_PIPE = 1024 * 1024


async def read_some(descriptor: int) -> bytes:
    """The next bytes of a non-blocking descriptor; empty at its end."""
    while True:
        await anyio.wait_readable(descriptor)
        try:
            return os.read(descriptor, _CHUNK)
        except BlockingIOError:
            continue
        except ConnectionResetError:
            return b""


async def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            await anyio.wait_writable(descriptor)


class Pipe:
    """A pipe whose ends can be closed one by one, and more than once."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close_reader()
        self.close_writer()

    def close_reader(self) -> None:
        if self.reader >= 0:
            os.close(self.reader)
            self.reader = -1

    def close_writer(self) -> None:
        if self.writer >= 0:
            os.close(self.writer)
            self.writer = -1

    def keep_reader(self) -> None:
        """Call once the other end has been handed over."""
        self.close_writer()
        os.set_blocking(self.reader, False)

    def keep_writer(self) -> None:
        self.close_reader()
        os.set_blocking(self.writer, False)

    async def feed(self, data: bytes) -> None:
        """Write `data` and close. The reader is free to leave early."""
        with suppress(BrokenPipeError):
            await write_all(self.writer, data)
        self.close_writer()


class NamedPipe(Pipe):
    """We hold both ends, so another process can open either without waiting."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path, 0o600)
        self.reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.writer = os.open(path, os.O_WRONLY | os.O_NONBLOCK)


class Capture:
    """The head and the tail of a stream."""

    def __init__(self, descriptor: int, limit: int) -> None:
        self._descriptor = descriptor
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._cut = 0

    async def follow(self) -> None:
        while chunk := await read_some(self._descriptor):
            self._add(chunk)

    def finish(self) -> str:
        """Take what is in the pipe now. Its end may never come: a stray child can hold it open."""
        with suppress(BlockingIOError):
            self._add(os.read(self._descriptor, _LARGEST_PIPE))
        mark = f"\n[... {self._cut} bytes left out ...]\n".encode() if self._cut else b""
        return (self._head + mark + self._tail).decode("utf-8", "replace")

    def _add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        excess = len(self._tail) - self._half
        if excess > 0:
            del self._tail[:excess]
            self._cut += excess
