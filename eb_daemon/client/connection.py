"""A blocking connection to a project's daemon.

Importing is most of what `eb-client status` costs. Hence `_socket`, which spares the enums and
selectors that `socket` builds, and no `typing` at run time.
"""

from __future__ import annotations

import _socket
import json
import os
from collections import deque

from eb_daemon import __version__, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from eb_daemon.client.messages import Call, Event, Hello

OUTDATED = "outdated_daemon"
"""The code of the refusal that a client makes for a daemon that must be restarted."""


class NoDaemon(Exception):
    """There is no daemon to answer. The message says what to do about it."""


class NoAnswer(NoDaemon):
    """The daemon is there, but said nothing within the connection's time limit."""


class Blocked(NoDaemon):
    """This process may not use the socket, as in a sandbox. A daemon may well be running."""


class Refused(Exception):
    """The daemon answered with an error, or is too old to be asked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Connection:
    """One request at a time, from one thread. Connections are cheap: open one for each job."""

    def __init__(self, root: str, socket_path: str, timeout: float | None, *, fits: bool):
        self.root = root
        self.socket_path = socket_path
        self._fits = fits
        self._timeout = timeout
        self._received = bytearray()
        self._events: deque[Event] = deque()
        self.on_event: Callable[[Event], object] = self._events.append
        """Gets the events that arrive while a reply is awaited. By default `events` has them."""
        self._last_id = 0
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(socket_path)
        except BaseException:
            self._socket.close()
            raise

    @classmethod
    def open(cls, root: str, timeout: float | None = None) -> Connection:
        """Connect to the daemon of `root`. `timeout` limits each wait for a reply, in seconds."""
        fault: NoDaemon | None = None
        for path, fits in _candidates(root):
            try:
                paths.require_private(os.path.dirname(path))
                return cls(root, path, timeout, fits=fits)
            except (FileNotFoundError, ConnectionRefusedError):
                continue
            except paths.UnsafeSocketFolder as error:
                fault = fault or NoDaemon(str(error))
            except OSError as error:
                fault = fault or _failure(path, error)
        start = daemon_command("start", root)
        raise fault or NoDaemon(f"No daemon is running for {root}. Start one with: {start}")

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    @property
    def call(self) -> Call:
        """`call(op, **arguments)` sends one request and returns its `result`."""
        return self.call_untyped

    def call_untyped(self, op: str, /, **arguments: object) -> Any:
        """`call`, for an `op` that is only known at run time."""
        if op not in ("hello", "stop"):  # `eb-daemon restart` needs these of any daemon.
            self.refuse_outdated()
        self._last_id += 1
        request = json.dumps({**arguments, "id": self._last_id, "op": op})
        try:
            self._socket.settimeout(self._timeout)
            self._socket.sendall(request.encode() + b"\n")
        except TimeoutError:
            raise self._no_answer() from None
        except OSError:
            pass  # A daemon that hangs up on a request, as on one too large, first says why.
        return self.reply(op)

    def reply(self, op: str) -> Any:
        """The `result` of the last request. After `NoAnswer`, this goes on waiting for it."""
        while True:
            reply = self._receive(self._timeout)
            if reply is None:
                raise self._no_answer()
            if "event" in reply:
                self.on_event(reply)
            elif reply.get("id") in (self._last_id, None):
                break
        if reply["ok"]:
            return reply["result"]
        raise Refused(reply["error"]["code"], reply["error"]["message"])

    def events(self) -> Iterator[Event]:
        """The events after `call("subscribe")`, until the daemon goes away."""
        try:
            while event := self.next_event():
                yield event
        except NoDaemon:
            return

    def next_event(self, timeout: float | None = None) -> Event | None:
        """The next event, or None after `timeout` seconds of silence."""
        return self._events.popleft() if self._events else self._receive(timeout)

    def refuse_outdated(self) -> None:
        """Raise `Refused` if the daemon is older than we are, or has another protocol."""
        if not self._fits and not _fits(hello := self.call("hello")):
            raise Refused(
                OUTDATED,
                f"The daemon is version {hello['version']} (protocol {hello['protocol']}), and "
                f"this client is {__version__} (protocol {paths.PROTOCOL}). "
                f"Replace it with: {daemon_command('restart', self.root)}",
            )
        self._fits = True

    def _receive(self, timeout: float | None) -> Any:
        """The next message, or None after `timeout` seconds of silence."""
        searched = 0
        self._socket.settimeout(timeout)
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            try:
                chunk = self._socket.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError:
                chunk = b""
            if not chunk:
                start = daemon_command("start", self.root)
                raise NoDaemon(f"The daemon for {self.root} has stopped. Start one with: {start}")
            self._received += chunk
        line = self._received[:end]
        del self._received[: end + 1]
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            raise NoDaemon(f"What listens on {self.socket_path} does not speak our protocol.")
        return message

    def _no_answer(self) -> NoAnswer:
        return NoAnswer(
            f"The daemon for {self.root} did not answer within {self._timeout:g} s. "
            f"If it is stuck, run: {daemon_command('restart', self.root)}"
        )


def has_daemon(root: str) -> bool:
    try:
        Connection.open(root, 1).close()
    except NoDaemon:
        return False
    return True


def daemon_command(action: str, root: str) -> str:
    """An `eb-daemon` command line for `root` that can be pasted into any shell."""
    import shlex

    return f"eb-daemon {action} --cwd {shlex.quote(root)}"


def _failure(path: str, error: OSError) -> NoDaemon:
    import errno

    from eb_daemon.client.sandbox import cannot_connect

    # With a file's name, EACCES is about a folder on the way, such as another user's.
    if error.errno == errno.EPERM or (error.errno == errno.EACCES and not error.filename):
        return Blocked(cannot_connect(path, error))
    return NoDaemon(f"Cannot connect to {path}: {error.strerror or error}.")


def _candidates(root: str) -> Iterator[tuple[str, bool]]:
    """Sockets that the daemon of `root` may listen on, and whether it is known to fit us."""
    try:
        with open(os.path.join(root, paths.POINTER), "rb") as file:
            pointer = json.loads(file.read(1 << 16))
        # A copy of a project carries the original's pointer, and must not get its verdicts.
        if pointer["root"] == root and os.path.isabs(pointer["socket"]):
            yield pointer["socket"], _fits(pointer)
    except (OSError, ValueError, KeyError, TypeError):
        pass  # The state folder may be deleted at any time.
    yield paths.socket_path(root), False


def _fits(daemon: Hello) -> bool:
    """The pointer file has these two fields too."""
    version = str(daemon["version"])
    is_recent = version == __version__ or _release(version) >= _release(__version__)
    return is_recent and daemon["protocol"] == paths.PROTOCOL


def _release(version: str) -> list[int]:
    import re

    numbers = re.split(r"[^\d.]", version)[0]
    return [int(number) for number in numbers.split(".") if number]
