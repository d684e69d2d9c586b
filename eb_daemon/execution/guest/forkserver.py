"""Forks a child for each request, reports how it ends, and leaves no process behind.

A request is the byte `F` (a run) or `W` (a worker) on the control socket, with five descriptors:
the child's channel, a pipe that holds its marshalled spawn request, and its standard input, output
and error. On the channel the child says `pid N` and perhaps `errno N`, and the server `exit N`. The
other way, it holds the path of a notice to create before the child's `Ending`, which the end of the
stream asks for. So however the daemon dies, every child goes too, and has the time to clean up.

A run's process group ends with the run. A descendant that has made itself a daemon, such as a build
server, may serve later runs. After the byte `A` on the control socket, on Linux, it becomes our
child and ends when we do. A descriptor that comes with that byte is held until then.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import marshal
import os
import select
import sys

from .ending import AS_BY_CTRL_C, POLL_SECONDS, PROMPTLY, Ending, send
from .process_table import adopt_orphans, descendants

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DESCRIPTORS = 5


class _Child:
    def __init__(self, pid: int, channel: int, notice: bytes, is_worker: bool) -> None:
        self.pid, self.channel = pid, channel
        self.ending: Ending | None = None
        self._notice = notice
        self._steps = PROMPTLY if is_worker else AS_BY_CTRL_C
        self.exit_code: int | None = None

    def end(self) -> None:
        self.ending = self.ending or Ending(self.pid, self._steps)
        try:  # noqa: SIM105 - importing contextlib would show in the script's `sys.modules`
            os.close(os.open(self._notice, os.O_WRONLY | os.O_CREAT, 0o600))
        except OSError:
            pass  # It wants none, or has removed its folder.

    def advance(self) -> bool:
        """Returns whether it is over. One that is being ended waits for its whole group."""
        if self.ending is not None and (self.exit_code is not None or self._leads_its_group()):
            self.ending.advance()
        return self.exit_code is not None and (self.ending is None or self.ending.is_over())

    def _leads_its_group(self) -> bool:
        try:
            return os.getpgid(self.pid) == self.pid
        except OSError:  # As macOS answers for a zombie.
            return False


def _end_everything() -> None:
    """Repeated, since a process can fork as we look. Bounded, since one may be setuid."""
    for _ in range(500):
        for pid in descendants(os.getpid()):
            send(pid, _signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        select.select([], [], [], 0.002)


def _tell(channel: int, word: str, number: int) -> None:
    try:  # noqa: SIM105
        os.write(channel, f"{word} {number}\n".encode())
    except OSError:
        pass


def _hear(channel: int) -> bytes:
    try:
        return os.read(channel, 4096)
    except OSError:
        return b""


def _receive(control: _socket.socket) -> tuple[bytes, list[int]]:
    try:
        byte, ancillary, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(4 * _DESCRIPTORS))
    except OSError:
        return b"", []
    return byte, [number for _, _, data in ancillary for number in memoryview(data).cast("i")]


def serve(control_fd: int, preload: list[str]) -> dict[str, Any]:
    """Return only in a child that is to run a script, with its spawn request."""
    for name in preload:
        __import__(name)
    compile("", "", "exec")  # The first call builds the `ast` types, which takes milliseconds.
    gc.freeze()  # Or the children's collections would copy every page.
    control = _socket.socket(fileno=control_fd)
    wake_read, wake_write = os.pipe()
    os.set_blocking(wake_write, False)
    _signal.signal(_signal.SIGCHLD, lambda number, frame: None)
    _signal.set_wakeup_fd(wake_write, warn_on_full_buffer=False)
    sys.stdout.flush()
    sys.stderr.flush()
    threading = sys.modules.get("threading")
    if threading is not None and threading.active_count() > 1:
        os._exit(0)  # A start-up hook began a thread, which no child would have.
    _tell(control_fd, "ready", os.getpid())

    children: dict[int, _Child] = {}
    listening: dict[int, _Child] = {}
    poll = select.poll()
    poll.register(control_fd, select.POLLIN)
    poll.register(wake_read, select.POLLIN)
    held = [wake_read, wake_write]
    is_orphaned = False
    while children or not is_orphaned:
        is_ending = any(child.ending for child in children.values())
        timeout = 1000 * POLL_SECONDS if is_ending else None
        ready = {descriptor for descriptor, _ in poll.poll(timeout)}
        for descriptor in ready & listening.keys():
            poll.unregister(descriptor)
            listening.pop(descriptor).end()
        if wake_read in ready:
            os.read(wake_read, 4096)
            _reap(children)
        for child in [child for child in children.values() if child.advance()]:
            send(-child.pid, _signal.SIGKILL)
            _tell(child.channel, "exit", child.exit_code or 0)
            del children[child.pid]
            if listening.pop(child.channel, None):
                poll.unregister(child.channel)
            os.close(child.channel)
        if control_fd not in ready:
            continue

        byte, descriptors = _receive(control)
        if byte == b"A":
            adopt_orphans()
            held += descriptors
            continue
        if len(descriptors) != _DESCRIPTORS:
            is_orphaned = True
            poll.unregister(control_fd)
            for child in children.values():
                child.end()
            continue
        channel = descriptors[0]
        notice = _hear(channel).rstrip(b"\0")
        try:
            pid = os.fork()
        except OSError as error:  # Out of processes or memory, which may pass.
            _tell(channel, "errno", error.errno or 0)
            _tell(channel, "exit", 127)
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        if pid == 0:
            _signal.set_wakeup_fd(-1)
            _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
            control.close()
            for descriptor in (*held, *(c.channel for c in children.values())):
                os.close(descriptor)
            return _become_child(*descriptors)
        for descriptor in descriptors[1:]:
            os.close(descriptor)
        children[pid] = listening[channel] = _Child(pid, channel, notice, is_worker=byte == b"W")
        poll.register(channel, select.POLLIN)
    _end_everything()
    os._exit(0)


def _reap(children: dict[int, _Child]) -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if pid == 0:
            return
        if pid in children:
            children[pid].exit_code = os.waitstatus_to_exitcode(status)


def _become_child(channel: int, request_fd: int, *streams: int) -> dict[str, Any]:
    # `&` in a shell script, and `nohup`, leave these ignored, and every descendant inherits that.
    for number in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    os.setsid()
    _tell(channel, "pid", os.getpid())
    for target, descriptor in enumerate(streams):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.set_inheritable(channel, False)
    try:
        with open(request_fd, "rb") as file:
            request: dict[str, Any] = marshal.loads(file.read())
        os.chdir(request["cwd"])
        if "environment" in request:
            _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
            _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
            os.execvpe(request["argv"][0], request["argv"], request["environment"])
    except (OSError, EOFError, ValueError) as error:
        _tell(channel, "errno", getattr(error, "errno", None) or 22)
        os._exit(127)
    os.close(channel)
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)
    return request
