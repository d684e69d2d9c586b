"""What each system call means for the inputs and writes of a run."""

import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from eb_daemon.process.strace import programs
from eb_daemon.process.strace.family import FORKS, WorkingDirectory
from eb_daemon.process.strace.ledger import Ledger, real_path
from eb_daemon.process.strace.lines import Call, mode_in, operands, unescape
from eb_daemon.process.strace.servers import Servers

_ABSENT = ("ENOENT", "ENOTDIR")
_PRESENT = ("EEXIST", "EISDIR", "ENOTEMPTY")
_INTERPRETER_DEPTH = 5
_UNREADABLE = "one of its processes keeps tracers out of its memory"


class Use(NamedTuple):
    """A call, with its operands made into absolute paths."""

    call: Call
    paths: list[str]
    flags: str
    cwd: WorkingDirectory

    @property
    def succeeded(self) -> bool:
        return self.call.result is not None

    @property
    def found(self) -> bool | None:
        if self.succeeded or self.call.error in _PRESENT:
            return True
        return False if self.call.error in _ABSENT else None

    @property
    def follows(self) -> bool:
        return "NOFOLLOW" not in self.flags and not self.call.name.startswith("lstat")


class Interpreter:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.servers = Servers()
        self.blind_spots: dict[str, None] = {}
        """Ways in which files may have been read unseen."""
        self.obstructed: dict[str, None] = {}
        """Things that the run tried and that do not work under a tracer."""
        self.remounted = False
        self._programs: set[str] = set()
        self._made_epoll: set[int] = set()

    def interpret(self, call: Call, cwd: WorkingDirectory) -> None:
        if call.name not in CALLS or (call.error or "").startswith("ERESTART"):
            return
        shape, meaning = CALLS[call.name]
        found, flags = operands(call.arguments, len(shape))
        if len(found) < len(shape):
            # strace shows an address for a path that it cannot read. The kernel could, unless the
            # pointer was bad or the process died first.
            if call.error != "EFAULT" and (call.error or call.result is not None):
                self.blind_spots[_UNREADABLE] = None
            return
        paths: list[str] = []
        base = cwd.path
        for role, operand in zip(shape, found, strict=True):
            if role == "d":
                if operand.is_cwd and operand.text:
                    cwd.path = operand.text
                base = cwd.path if operand.is_cwd else operand.text
                continue
            text = operand.text or ""
            if role == "t" or text.startswith("/"):
                paths.append(text)
            elif role == "f" or (not text and meaning in _ALSO_ON_DESCRIPTORS):
                target = text if role == "f" else base
                if not target and call.result is not None:
                    self.blind_spots[_UNREADABLE] = None
                if not (target and target.startswith("/")):
                    return
                paths.append(target)
            elif not text:
                return  # fstat by another name.
            elif base and base.startswith("/"):
                paths.append(f"{base.rstrip('/')}/{text}")
            else:
                if call.error not in ("EBADF", "ENOTDIR"):
                    self.blind_spots["the working directory of a process was not known"] = None
                return
            base = cwd.path
        meaning(self, Use(call, paths, flags, cwd))
        if self._made_epoll and call.name != "epoll_create1":
            self._made_epoll.discard(call.pid)

    def _open(self, use: Use) -> None:
        path, flags = use.paths[0], use.flags
        if use.call.name == "creat":
            flags = "O_WRONLY|O_CREAT|O_TRUNC"
        opened = unescape(use.call.opened or "")
        if not opened.startswith("/"):
            opened = path
        if path.startswith(("/proc/", "/dev/fd/")):
            path = opened  # Such as /proc/self/cwd/name, which means nothing outside the process.
        if "O_DIRECTORY" in flags or "O_TMPFILE" in flags:
            self.ledger.use("presence", path, use.found, follow=use.follows)
        elif "O_PATH" in flags:
            self.ledger.use("glance", path, use.found, follow=use.follows)
        elif not use.succeeded:
            reads = "O_WRONLY" not in flags and "O_EXCL" not in flags
            self.ledger.use("content" if reads else "presence", path, use.found, None, use.follows)
        elif "O_TRUNC" in flags or (
            "O_CREAT" in flags and ("O_EXCL" in flags or self.ledger.was_absent(path))
        ):
            self.ledger.replace(opened)
            self.ledger.replace(path)
        elif "O_WRONLY" in flags:
            self.ledger.change(opened)
        else:
            self.ledger.use("content", path, "O_CREAT" not in flags or None, None, use.follows)
            if "O_RDWR" in flags or "O_CREAT" in flags:
                self.ledger.may_change(opened)

    def _stat(self, use: Use) -> None:
        mode = mode_in(use.flags)
        is_file = use.succeeded and (mode is None or stat.S_ISREG(mode))
        self.ledger.use(
            "glance" if is_file else "presence", use.paths[0], use.found, mode, use.follows
        )

    def _access(self, use: Use) -> None:
        self.ledger.use("presence", use.paths[0], use.found, follow=use.follows)

    def _read_link(self, use: Use) -> None:
        found = use.call.error == "EINVAL" or use.found
        self.ledger.use("presence", use.paths[0], found, follow=False)

    def _list(self, use: Use) -> None:
        if use.succeeded:
            self.ledger.use("listing", use.paths[0], True)

    def _enter(self, use: Use) -> None:
        self.ledger.use("presence", use.paths[0], use.found)
        if use.succeeded:
            use.cwd.path = real_path(use.paths[0])

    def _execute(self, use: Use) -> None:
        path, found = use.paths[0], use.found
        for _ in range(_INTERPRETER_DEPTH):
            if path in self._programs:
                return
            # The error is the same when it is the script's interpreter that is missing.
            found = found or os.path.exists(path)
            self.ledger.use("content", path, found)
            if not found or self.ledger.overflowed:
                return
            self._programs.add(path)
            if programs.is_privileged(path):
                self.obstructed[f"it ran {path}, which needs its privileges"] = None
            interpreter = programs.interpreter_of(path)
            if interpreter is None:
                return
            path, found = os.path.join(use.cwd.path or "/", interpreter), None

    def _refused(self, use: Use) -> bool:
        """A write that fails tells the run what is there."""
        if not use.succeeded:
            found = use.found if len(use.paths) == 1 else None
            for path in use.paths:
                self.ledger.use("presence", path, found, follow=False)
        return not use.succeeded

    def _alter(self, use: Use) -> None:
        if not self._refused(use):
            self.ledger.change(use.paths[0])

    def _truncate(self, use: Use) -> None:
        if not self._refused(use):
            emptied = use.flags.startswith("0")
            (self.ledger.replace if emptied else self.ledger.change)(use.paths[0])

    def _replace(self, use: Use) -> None:
        if not self._refused(use):
            self.ledger.replace(use.paths[0], folder=use.call.name.startswith("mkdir"))

    def _link(self, use: Use) -> None:
        if not self._refused(use):
            source, destination = use.paths
            self.ledger.use("content", source, True, follow=False)
            self.ledger.alias(destination, source)

    def _rename(self, use: Use) -> None:
        if use.succeeded and "RENAME_EXCHANGE" in use.flags:
            self.ledger.use("content", use.paths[1], True, follow=False)
        self._link(use)
        if use.succeeded:
            self.ledger.change(use.paths[0])

    def _symlink(self, use: Use) -> None:
        target, link = use.paths
        if not self._refused(use._replace(paths=[link])):
            self.ledger.alias(link, os.path.join(os.path.dirname(link), target))

    def _socket(self, use: Use) -> None:
        self.servers.note(use.call, use.cwd.path)

    def _fork(self, use: Use) -> None:
        if "CLONE_UNTRACED" in use.flags:  # LeakSanitizer's way to attach to its own process.
            self._debug(use)

    def _debug(self, use: Use) -> None:
        self.obstructed["it ran a debugger or a sanitizer, which needs ptrace itself"] = None

    def _remount(self, use: Use) -> None:
        self.remounted |= use.succeeded

    def _open_by_handle(self, use: Use) -> None:
        if use.succeeded:
            self.blind_spots["it opened a file by handle"] = None

    def _make_epoll(self, use: Use) -> None:
        self._made_epoll.add(use.call.pid)

    def _make_ring(self, use: Use) -> None:
        # Node's event loop follows each epoll with a ring of this size that only ever serves it.
        for_epoll = use.call.pid in self._made_epoll and use.flags.startswith("256,")
        if use.succeeded and not (for_epoll and "SQPOLL" not in use.flags):
            self.blind_spots["it used io_uring, which can read files unseen"] = None

    def _nothing(self, use: Use) -> None:
        pass


_Meaning = Callable[[Interpreter, Use], None]
_ALSO_ON_DESCRIPTORS = (Interpreter._execute, Interpreter._alter)

# The leading operands of each call: p a path, d the folder that the next path starts from,
# f an open file, t a link's target.
_TABLE: list[tuple[_Meaning, dict[str, str]]] = [
    (Interpreter._open, {"p": "open creat", "dp": "openat openat2"}),
    (Interpreter._stat, {"p": "stat lstat stat64 lstat64", "dp": "newfstatat fstatat64 statx"}),
    (Interpreter._access, {"p": "access", "dp": "faccessat faccessat2"}),
    (Interpreter._read_link, {"p": "readlink", "dp": "readlinkat"}),
    (Interpreter._list, {"f": "getdents getdents64"}),
    (Interpreter._enter, {"p": "chdir", "f": "fchdir"}),
    (Interpreter._execute, {"p": "execve", "dp": "execveat"}),
    (Interpreter._alter, {"p": "chmod chown lchown utime utimes", "f": "fchmod"}),
    (Interpreter._alter, {"dp": "fchmodat fchmodat2 fchownat utimensat futimesat"}),
    (Interpreter._truncate, {"p": "truncate truncate64"}),
    (Interpreter._replace, {"p": "mkdir mknod unlink rmdir", "dp": "mkdirat mknodat unlinkat"}),
    (Interpreter._link, {"pp": "link", "dpdp": "linkat"}),
    (Interpreter._rename, {"pp": "rename", "dpdp": "renameat renameat2"}),
    (Interpreter._symlink, {"tp": "symlink", "tdp": "symlinkat"}),
    (Interpreter._socket, {"": "connect bind listen getsockname"}),
    (Interpreter._fork, {"": " ".join(FORKS)}),
    (Interpreter._debug, {"": "ptrace"}),
    (Interpreter._remount, {"": "chroot pivot_root mount move_mount setns"}),
    (Interpreter._open_by_handle, {"": "open_by_handle_at"}),
    (Interpreter._make_epoll, {"": "epoll_create1"}),
    (Interpreter._make_ring, {"": "io_uring_setup"}),
    (Interpreter._nothing, {"": "unshare"}),
]
CALLS: dict[str, tuple[str, _Meaning]] = {
    name: (shape, meaning)
    for meaning, shapes in _TABLE
    for shape, names in shapes.items()
    for name in names.split()
}
"""Every call that strace is asked to report."""
