"""Finds the addresses that a run's processes connected to, and those that they listened on."""

import os
import re

from eb_daemon.execution.tracing.connections import Address, Connections
from eb_daemon.execution.tracing.strace.lines import Call, operands, unescape

_UNIX = re.compile(r'sun_path=(@?)"((?:[^"\\]++|\\.)*+)"')
_INTERNET = re.compile(r'sin6?_port=htons\((\d{1,5})\)[^"]{0,200}+"([^"]*+)"')
_CONTAINER_SOCKETS = ("docker.sock", "podman.sock", "containerd.sock")
_LIMIT = 70_000


class Servers(Connections):
    def __init__(self) -> None:
        super().__init__()
        self._addresses: dict[str | None, Address] = {}
        self._listening: set[str | None] = set()

    def note(self, call: Call, cwd: str | None) -> None:
        if call.result is None and call.error != "EINPROGRESS":
            return
        found, rest = operands(call.arguments, 1)
        socket = found[0].text if found else None
        address = _address(rest, cwd or "")
        if call.name == "connect":
            if address and len(self.reached) < _LIMIT:
                self.reached[address] = None
            return
        if len(self._addresses) + len(self._listening) > _LIMIT:
            self._addresses.clear()
            self._listening.clear()
        # A server that binds port 0 learns its port from getsockname, before or after listen.
        if address:
            self._addresses[socket] = address
        if call.name == "listen":
            self._listening.add(socket)
        if socket in self._listening and socket in self._addresses and len(self.own) < _LIMIT:
            self.own.add(self._addresses[socket])

    def container_engines(self) -> list[Address]:
        return [address for address in self.foreign() if address.host.endswith(_CONTAINER_SOCKETS)]


def _address(text: str, cwd: str) -> Address | None:
    if match := _UNIX.search(text):
        name = unescape(match[2])
        return Address(f"@{name}" if match[1] else os.path.normpath(os.path.join(cwd, name)), None)
    if match := _INTERNET.search(text):
        return Address.of(match[2], int(match[1]))
    return None
