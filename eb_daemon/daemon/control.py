"""Starts a detached daemon, and stops a running one. Imports nothing of the daemon itself."""

import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from eb_daemon import paths
from eb_daemon.client.connection import Blocked, Connection, NoAnswer, NoDaemon, Refused
from eb_daemon.daemon.lock import is_locked
from eb_daemon.execution.guest.ending import KILL_AFTER_SECONDS
from eb_daemon.execution.guest.process_table import descendants

EXIT_LOCKED = 75
"""A detached daemon's exit status when another holds the project's lock."""
_START_SECONDS = 30
_STOP_SECONDS = 10
_CLEAN_STOP_SECONDS = _STOP_SECONDS + KILL_AFTER_SECONDS
"""Its checks get their time to clean up."""


class ControlError(Exception):
    pass


def start(root: str) -> tuple[int, bool]:
    """Returns the daemon's process id, and whether it was running already."""
    deadline = time.monotonic() + _START_SECONDS
    started = False
    while (pid := _greet(root)) is None:
        _require_patience(root, deadline)
        if is_locked(root):
            time.sleep(0.02)  # A daemon is on its way up, or down.
        else:
            started = _spawn(root)
    return pid, not started


def stop(root: str) -> bool:
    """Returns whether there was a daemon. No process id is ever taken from the pointer file."""
    connection = _reach(root)
    if connection is None:
        return False
    with connection:
        pid = _listener_pid(connection.socket_path)
        _signal(pid, signal.SIGCONT)  # It may have been suspended, as by Ctrl-Z.
        try:
            connection.call("stop")
        except (NoDaemon, Refused):
            _signal(pid, signal.SIGTERM)

    # It lets go of the lock last of all, but another daemon may take it at once.
    if not _wait_until(lambda: _is_gone(pid) or not is_locked(root), _CLEAN_STOP_SECONDS):
        _kill(root, pid)
    _wait_until(lambda: _is_gone(pid), 1)
    return True


def _kill(root: str, pid: int | None) -> None:
    """Its fork servers then end what it started, which takes them a moment."""
    family = [pid, *descendants(pid)] if pid else [pid]
    _signal(pid, signal.SIGKILL)
    _wait_until(lambda: all(map(_is_gone, family)) and not is_locked(root), _CLEAN_STOP_SECONDS)
    if not _is_gone(pid) and is_locked(root):
        raise ControlError(f"The daemon for {root} does not stop, and could not be killed.")


def _reach(root: str) -> Connection | None:
    """Waits for a daemon that is on its way up or down, or is restoring its socket."""
    deadline = time.monotonic() + _CLEAN_STOP_SECONDS
    while True:
        try:
            return Connection.open(root, timeout=3)
        except NoDaemon as error:
            if not is_locked(root):
                return None
            if isinstance(error, Blocked):
                raise ControlError(str(error)) from None
        _require_patience(root, deadline)
        time.sleep(0.005)


def _require_patience(root: str, deadline: float) -> None:
    """Raise unless it is worth waiting on for whoever holds the lock."""
    with suppress(FileNotFoundError):
        paths.require_private(os.path.dirname(paths.socket_path(root)))
    if time.monotonic() > deadline:
        raise ControlError(
            f"Another process holds the lock on {root}, but no daemon answers. It may be "
            "another user's daemon, one with another EB_DAEMON_SOCKET_DIR, or one whose socket a "
            "sandbox hides from this command."
        )


def _greet(root: str) -> int | None:
    try:
        with Connection.open(root, timeout=_START_SECONDS) as connection:
            return int(connection.call("hello")["pid"])
    except (NoAnswer, Refused) as error:
        raise ControlError(str(error)) from None
    except NoDaemon as error:
        # With no daemon to reach, the one that we start says what keeps it from listening.
        if isinstance(error, Blocked) and is_locked(root):
            raise ControlError(str(error)) from None
        return None


def _spawn(root: str) -> bool:
    """The daemon closes its stderr once it listens, and before that tells it what went wrong."""
    command = [sys.executable, "-P", "-m", "eb_daemon.cli.daemon", "run", "--detached"]
    process = subprocess.Popen(
        [*command, "--cwd", root],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stderr is not None
    with process.stderr:
        said = process.stderr.read().decode(errors="replace")
    if said.endswith("\0"):
        process.returncode = 0  # It is meant to outlive us.
        return True
    if process.wait() == EXIT_LOCKED:
        return False
    raise ControlError(said.strip() or f"The daemon did not start. See {root}/{paths.LOG}.")


def _listener_pid(path: str) -> int | None:
    """From the kernel, so that it is right even for a daemon that no longer answers."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.settimeout(3)
        probe.connect(path)
        if sys.platform == "darwin":
            credentials = probe.getsockopt(0, 2, 4)  # SOL_LOCAL, LOCAL_PEERPID
        else:
            credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack_from("i", credentials)[0]) or None
    return None


def _signal(pid: int | None, number: int) -> bool:
    if pid is None:
        return True  # In another namespace. The lock tells when it is gone.
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _is_gone(pid: int | None) -> bool:
    """A zombie counts: only its parent can make it vanish."""
    if not _signal(pid, 0):
        return True
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] == b"Z"
    except (OSError, IndexError):
        return False


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)
    return True
