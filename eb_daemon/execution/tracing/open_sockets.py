"""Looks at a run's open TCP sockets now and then, for programs that no tracer follows.

A model's answer takes long enough to be seen. A brief request between two looks is missed.
"""

import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import suppress

import anyio
from anyio.to_thread import run_sync

from eb_daemon.execution.guest.process_table import IS_LINUX, descendants
from eb_daemon.execution.tracing.connections import Address, Connections

_LONGEST_GAP_SECONDS = 0.2 if IS_LINUX else 1.0
_LISTENING = "0A"
_Socket = tuple[Address, Address | None]
"""Its own end, and the other unless it listens."""


async def watch_sockets(leader: int, seen: Connections) -> None:
    """Of the process group of `leader`, until cancelled."""
    gap = _LONGEST_GAP_SECONDS / 8
    while True:
        await anyio.sleep(gap := min(2 * gap, _LONGEST_GAP_SECONDS))
        sockets = await run_sync(_sockets_of, leader, abandon_on_cancel=True)
        seen.own.update(near for near, far in sockets if far is None)
        served = {address.port for address in seen.own}
        seen.reached |= {far: None for near, far in sockets if far and near.port not in served}


def _sockets_of(leader: int) -> list[_Socket]:
    try:
        return list(_from_proc(leader) if IS_LINUX else _from_lsof(leader))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []


def _from_proc(leader: int) -> Iterator[_Socket]:
    targets = set()
    for pid in (leader, *descendants(leader)):
        with suppress(OSError):  # It has just ended.
            for name in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    targets.add(os.readlink(f"/proc/{pid}/fd/{name}"))
    for table in ("tcp", "tcp6") if any(t.startswith("socket:") for t in targets) else ():
        with suppress(FileNotFoundError), open(f"/proc/{leader}/net/{table}") as file:
            for _, near, far, state, *rest in map(str.split, file):
                if f"socket:[{rest[5]}]" in targets:
                    yield _from_hex(near), None if state == _LISTENING else _from_hex(far)


def _from_hex(text: str) -> Address:
    host, port = text.split(":")
    words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
    family = socket.AF_INET if len(words) == 1 else socket.AF_INET6
    return Address.of(
        socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words)), int(port, 16)
    )


def _from_lsof(leader: int) -> Iterator[_Socket]:
    listed = subprocess.run(
        ("lsof", "-nP", "-w", "-a", "-iTCP", "-g", str(leader), "-Fn"),
        env={"PATH": "/usr/sbin:/usr/bin"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=10,
    )
    for line in listed.stdout.splitlines():
        if line.startswith("n") and not line.endswith("*"):
            near, _, far = line[1:].partition("->")
            yield _from_text(near), _from_text(far) if far else None


def _from_text(text: str) -> Address:
    host, _, port = text.rpartition(":")
    return Address.of(host.strip("[]*"), int(port))
