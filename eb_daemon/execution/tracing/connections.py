"""Which servers a run talked to and did not start, and on which machine each of them is."""

import errno
import os
import socket
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from eb_daemon.execution.guest.sockets import NO_PORT
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.model.side_effects import Server
from eb_daemon.text import encodable

_LOCAL = "localhost"
_THIS_HOST = ("127.", "::ffff:127.")
# The C library asks these about names of hosts and users, and sends them log lines.
_SYSTEM_SOCKETS = (
    *("/var/run/nscd/", "/run/nscd/", "/run/systemd/", "/var/lib/sss/"),
    *("/run/avahi-daemon/", "/var/run/avahi-daemon/", "/dev/log", "/var/run/syslog"),
)
# 53 is DNS. To sort addresses, getaddrinfo connects to the other two and sends nothing.
_SYSTEM_PORTS = (0, 53, 65535)
_MOST_SERVERS = 64
_DYING_SECONDS = 0.05


class Address(NamedTuple):
    """Without a `port`, `host` is the path of a Unix socket, or says in words where it is."""

    host: str
    port: int | None
    spelling: str = ""
    """The loopback address that stood for `localhost`. It plays no part in `key`."""

    @classmethod
    def of(cls, host: str, port: int) -> Self:
        is_local = host.startswith(_THIS_HOST) or host in ("", "0.0.0.0", "::", "::1", _LOCAL)
        return cls(_LOCAL, port, host.removeprefix("::ffff:")) if is_local else cls(host, port)

    @property
    def key(self) -> tuple[str, int | None]:
        return self.host, self.port

    @property
    def is_systems(self) -> bool:
        return self.port in _SYSTEM_PORTS or self.host.startswith(_SYSTEM_SOCKETS)

    def __str__(self) -> str:
        return encodable(self.host if self.port is None else f"{self.host}:{self.port}")


class Connections:
    """What one tracer, or all of a run's together, saw of its sockets."""

    def __init__(self) -> None:
        self.reached: dict[Address, None] = {}
        self.own: set[Address] = set()
        self.datagrams: set[Address] = set()
        """Sent logs or metrics, at most. Nobody pays for those."""

    def add(self, event: TraceEvent) -> None:
        """A `connect` or a `listen` that a Python process has reported."""
        if event.flags == NO_PORT:
            address = Address(os.path.normpath(event.path), None)
        else:
            address = Address.of(event.path, event.flags)
        if event.call == "listen":
            self.own.add(address)
            return
        self.reached[address] = None
        if not event.ok:
            self.datagrams.add(address)

    def update(self, other: "Connections") -> None:
        self.reached |= other.reached
        self.own |= other.own
        self.datagrams |= other.datagrams

    def foreign(self) -> list[Address]:
        own = {address.key for address in list(self.own)}
        return [a for a in list(self.reached) if a.key not in own and not a.is_systems]

    def servers(
        self, environment: Mapping[str, str], started_ns: int, *, had_children: bool
    ) -> tuple[list[Server], list[Address]]:
        """Once the run is over: its servers, and the addresses where nobody serves it. Blocks.

        A server that has gone with the run was its own, or was down all along.
        """
        servers: list[Server] = []
        others, proxies = [], _proxies(environment)
        own_ports = {address.port for address in self.own if address.host == _LOCAL}
        # The run's children have only just been sent KILL.
        deadline = time.monotonic() + (_DYING_SECONDS if had_children else 0)
        for address in self.foreign():
            is_here = _is_on_this_machine(address)
            if is_here and address.port is not None and address.port in own_ports:
                continue
            is_gone = is_here and not _is_served(address, started_ns if had_children else None)
            while is_here and not is_gone and time.monotonic() < deadline:
                time.sleep(0.005)
                is_gone = not _is_served(address, started_ns)
            if is_gone or address in self.datagrams:
                others.append(address)
            elif len(servers) < _MOST_SERVERS:
                servers.append(Server(str(address), is_here, not is_here or address.key in proxies))
        return list(dict.fromkeys(servers)), others


def _proxies(environment: Mapping[str, str]) -> Collection[tuple[str, int | None]]:
    found = set()
    for name, value in environment.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            with suppress(ValueError):
                url = urlsplit(value if "//" in value else f"//{value}")
                found.add(Address.of(url.hostname or "?", url.port or 80).key)
    return found


def _is_on_this_machine(address: Address) -> bool:
    if address.port is None:
        return address.host.startswith(("/", "@"))
    return address.host == _LOCAL or _try_to_bind(address.host, 0) is None


def _is_served(address: Address, own_since_ns: int | None) -> bool:
    """Found without connecting, which a server might count or log."""
    if address.port is None:
        try:
            made = 0 if address.host.startswith("@") else os.stat(address.host).st_ctime_ns
        except OSError:
            return False
        return own_since_ns is None or made < own_since_ns
    # On macOS, a socket that is bound to all addresses conflicts only with another such.
    hosts = {address.spelling or address.host, "0.0.0.0", "::"}
    taken = (errno.EADDRINUSE, errno.EACCES)
    return any(_try_to_bind(host, address.port) in taken for host in hosts)


def _try_to_bind(host: str, port: int) -> int | None:
    """The error's number, if there is one. Nothing listens on the socket."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except (OSError, ValueError, TypeError, OverflowError) as error:
        return getattr(error, "errno", None) or errno.EINVAL
    return None
