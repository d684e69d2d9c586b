"""Notes the servers that a process connects to, and those that it is itself."""

from __future__ import annotations

from _weakref import ref
from os import O_CREAT, O_EXCL, O_WRONLY, uname
from sys import modules

from . import probe
from .journal import Journal, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NO_PORT = -1
_THIS_HOST = ("127.", "localhost", "::1", "0.0.0.0")
_STREAM = 1


class Sockets:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._bound: set[Any] = set()
        self._senders: set[type] = set()
        self._ports: set[int] = set()
        """Of the servers that it has connected to, whose names a socket does not remember."""
        self._patched: set[type] = set()
        self.handlers: dict[str, Callable[..., None]] = {
            "socket.bind": self._bind,
            "socket.connect": self._connect,
            "socket.sendto": self._connect,
            "socket.sendmsg": self._connect,
            "socket.getaddrinfo": self._look_up,
            "socket.gethostbyname": self._look_up,
        }

    def _look_up(self, host: Any, *rest: object) -> None:
        name = to_text(host or "")
        is_address = ":" in name or name.replace(".", "").isdigit()
        if name and not (is_address or name.startswith(_THIS_HOST) or name == uname().nodename):
            self._journal.note_once("lookup", name)

    def _bind(self, socket: Any, address: Any) -> None:
        if not isinstance(address, tuple):
            if path := self._journal.absolute(address):
                found = self._journal.stat(path) is not None
                self._journal.change("open", path, found, not found, O_WRONLY | O_CREAT | O_EXCL)
        elif address[1]:  # urllib3 binds any free port as it is imported, to see if IPv6 works.
            self._journal.effect()
        self._bound.add(ref(socket, self._bound.discard))
        self._patch_listen(type(socket))

    def _patch_listen(self, kind: Any) -> None:
        """It raises no audit event, and only then is a port known that the system has chosen."""
        if kind in self._patched:
            return
        self._patched.add(kind)
        original, journal = kind.listen, self._journal

        def note(socket: Any) -> None:
            host, port = self._place(socket.getsockname())
            journal.note("listen", host, flags=port)

        def listen(socket: Any, /, *arguments: Any) -> None:
            original(socket, *arguments)
            probe.safely(journal, note, (socket,), {})

        kind.listen = listen

    def _connect(self, socket: Any, address: Any) -> None:
        if address is None or self._is_own(address):
            return
        self._journal.effect()
        if self._journal.reclassify:
            self._patch_senders(type(socket))
        if self._journal.is_new("connect", place := self._place(address)):
            self._ports.add(place[1])
            self._journal.note("connect", place[0], ok=socket.type == _STREAM, flags=place[1])
            self._journal.ring()

    def _patch_senders(self, kind: Any) -> None:
        """A test may send on a connection that an earlier one has opened."""

        def noting(original: Any) -> Any:
            def send(socket: Any, /, *arguments: Any, **options: Any) -> Any:
                probe.safely(self._journal, note, (socket,), {})
                return original(socket, *arguments, **options)

            return send

        def note(socket: Any) -> None:
            if (peer := socket.getpeername()) and self._place(peer)[1] in self._ports:
                self._connect(socket, peer)

        for each in (kind, getattr(modules.get("ssl"), "SSLSocket", kind)):
            if each not in self._senders and each.__module__ != "_socket":
                self._senders.add(each)
                each.send, each.sendall = noting(each.send), noting(each.sendall)

    def _place(self, address: Any) -> tuple[str, int]:
        if isinstance(address, tuple):
            host = address[0]
            return to_text(host) if isinstance(host, (str, bytes)) else "", int(address[1])
        name = to_text(address)
        if name.startswith("\0"):
            return name.replace("\0", "@"), NO_PORT
        return self._journal.absolute(name) or name, NO_PORT

    def _is_own(self, address: Any) -> bool:
        for reference in list(self._bound):
            try:
                own = reference().getsockname()
            except (AttributeError, OSError):  # Closed.
                continue
            if isinstance(address, tuple):
                local = to_text(address[0]).startswith(_THIS_HOST)
                if local and isinstance(own, tuple) and own[1] == address[1]:
                    return True
            elif own == address:
                return True
        return False
