"""Turns system calls into events."""

import os
import stat
from collections.abc import Callable
from typing import Any, NamedTuple

from eb_daemon.execution.guest.journal import MARK
from eb_daemon.execution.tracing.events import EventLog, TraceEvent
from eb_daemon.execution.tracing.strace import programs
from eb_daemon.execution.tracing.strace.lines import Call, mode_in, operands, unescape
from eb_daemon.execution.tracing.strace.process_tree import FORKS, WorkingDirectory
from eb_daemon.execution.tracing.strace.servers import Servers
from eb_daemon.fs.symlinks import real_path

_ABSENT = ("ENOENT", "ENOTDIR")
_PRESENT = ("EEXIST", "EISDIR", "ENOTEMPTY")
_NO_FOLLOW = ("lstat", "lstat64", "lchown", "readlink", "readlinkat")
_OPEN_FLAGS = ("O_WRONLY", "O_RDWR", "O_CREAT", "O_EXCL", "O_TRUNC", "O_DIRECTORY", "O_NOFOLLOW")
_INTERPRETER_DEPTH = 5
_KERNEL_VERSION = "/proc/version_signature"
"""Node's event loop may read it between making its epoll and its ring."""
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
    def no_follow(self) -> int:
        return os.O_NOFOLLOW if "NOFOLLOW" in self.flags or self.call.name in _NO_FOLLOW else 0


class CallDecoder:
    def __init__(self) -> None:
        self.log = EventLog()
        self.servers = Servers()
        self.blind_spots: dict[str, None] = {}
        """Ways in which files may have been read unseen."""
        self.obstructed: dict[str, None] = {}
        """Things that the run tried and that do not work under a tracer."""
        self.remounted = False
        self._programs: set[str] = set()
        self._made_epoll: set[int] = set()
        self._listing_for_itself: set[int] = set()
        """Threads whose last open was of a folder that the interpreter has accounted for."""

    def decode(self, call: Call, cwd: WorkingDirectory) -> None:
        if call.name not in CALLS or (call.error or "").startswith("ERESTART"):
            return
        shape, meaning = CALLS[call.name]
        if MARK in call.arguments and meaning in _MARKABLE:
            if "O_DIRECTORY" in call.arguments and call.result is not None:
                self._listing_for_itself.add(call.pid)
            return
        if meaning is not CallDecoder._list and "AT_EMPTY_PATH" not in call.arguments:
            self._listing_for_itself.discard(call.pid)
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
        if self._made_epoll and call.name != "epoll_create1" and paths != [_KERNEL_VERSION]:
            self._made_epoll.discard(call.pid)

    def _emit(
        self, call: str, use: Use, path: str = "", flags: int = 0, other: str = "", **known: Any
    ) -> None:
        known.setdefault("found", use.found)
        path, flags = path or use.paths[0], flags | use.no_follow
        self.log.add(
            TraceEvent(use.call.at, call, path, ok=use.succeeded, flags=flags, other=other, **known)
        )

    def _emit_creation(self, call: str, use: Use, path: str = "", **details: Any) -> None:
        """A call that makes a path does not say whether it was there, unless it fails."""
        self._emit(call, use, path, found=use.call.error in _PRESENT or None, **details)

    def _open(self, use: Use) -> None:
        path, names = use.paths[0], use.flags
        if use.call.name == "creat":
            names = "O_WRONLY|O_CREAT|O_TRUNC"
        opened = unescape(use.call.opened or "")
        if not opened.startswith("/"):
            opened = path
        if path.startswith(("/proc/", "/dev/fd/")):
            path = opened  # Such as /proc/self/cwd/name, which means nothing outside the process.
        flags = sum(getattr(os, name) for name in _OPEN_FLAGS if name in names)
        if "O_TMPFILE" in names:
            self._emit("exists", use, path)
        elif "O_PATH" in names and not flags & os.O_DIRECTORY:
            self._emit("glance", use, path)
        elif flags & os.O_CREAT:
            self._emit_creation("open", use, path, flags=flags, other=opened)
        else:
            self._emit("open", use, path, flags, opened if flags & os.O_ACCMODE else "")

    def _stat(self, use: Use) -> None:
        mode = mode_in(use.flags)
        is_file = use.succeeded and (mode is None or stat.S_ISREG(mode))
        self._emit("glance" if is_file else "exists", use, mode=mode)

    def _access(self, use: Use) -> None:
        self._emit("exists", use)

    def _read_link(self, use: Use) -> None:
        self._emit("exists", use, found=use.call.error == "EINVAL" or use.found)

    def _list(self, use: Use) -> None:
        if use.succeeded and use.call.pid not in self._listing_for_itself:
            self._emit("list", use)

    def _enter(self, use: Use) -> None:
        self._emit("exists", use)
        if use.succeeded:
            use.cwd.path = real_path(use.paths[0])

    def _execute(self, use: Use) -> None:
        path, found = use.paths[0], use.found
        for _ in range(_INTERPRETER_DEPTH):
            if path in self._programs:
                return
            # The error is the same when it is the script's interpreter that is missing.
            found = found or os.path.exists(path)
            self._emit("open", use, path, found=found)
            if not found or self.log.overflowed:
                return
            self._programs.add(path)
            if programs.is_privileged(path):
                self.obstructed[f"it ran {path}, which needs its privileges"] = None
            interpreter = programs.interpreter_of(path)
            if interpreter is None:
                return
            path, found = os.path.join(use.cwd.path or "/", interpreter), None

    def _alter(self, use: Use) -> None:
        self._emit("alter", use)

    def _truncate(self, use: Use) -> None:
        emptied = use.flags.startswith("0")
        self._emit("open", use, flags=os.O_WRONLY | (os.O_TRUNC if emptied else 0))

    def _make_folder(self, use: Use) -> None:
        self._emit_creation("mkdir", use)

    def _make_node(self, use: Use) -> None:
        self._emit_creation("open", use, flags=os.O_WRONLY | os.O_CREAT | os.O_EXCL)

    def _remove(self, use: Use) -> None:
        of_folder = use.call.name == "rmdir" or "AT_REMOVEDIR" in use.flags
        self._emit("rmdir" if of_folder else "remove", use, flags=os.O_NOFOLLOW)

    def _link(self, use: Use) -> None:
        self._emit_creation("link", use, use.paths[1], other=use.paths[0])

    def _rename(self, use: Use) -> None:
        if "RENAME_EXCHANGE" in use.flags:
            self._emit("open", use, use.paths[1], os.O_NOFOLLOW, found=None)
        self._emit_creation("rename", use, use.paths[1], other=use.paths[0])

    def _symlink(self, use: Use) -> None:
        self._emit_creation("symlink", use, use.paths[1], other=use.paths[0])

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
        if use.succeeded and not (for_epoll and "IORING_SETUP_SQPOLL" not in use.flags):
            self.blind_spots["it used io_uring, which can read files unseen"] = None

    def _nothing(self, use: Use) -> None:
        pass


_Meaning = Callable[[CallDecoder, Use], None]
_MARKABLE = (CallDecoder._open, CallDecoder._stat, CallDecoder._access, CallDecoder._read_link)
_ALSO_ON_DESCRIPTORS = (CallDecoder._execute, CallDecoder._alter)

# The leading operands of each call: p a path, d the folder that the next path starts from,
# f an open file, t a link's target.
_TABLE: list[tuple[_Meaning, dict[str, str]]] = [
    (CallDecoder._open, {"p": "open creat", "dp": "openat openat2"}),
    (CallDecoder._stat, {"p": "stat lstat stat64 lstat64", "dp": "newfstatat fstatat64 statx"}),
    (CallDecoder._access, {"p": "access", "dp": "faccessat faccessat2"}),
    (CallDecoder._read_link, {"p": "readlink", "dp": "readlinkat"}),
    (CallDecoder._list, {"f": "getdents getdents64"}),
    (CallDecoder._enter, {"p": "chdir", "f": "fchdir"}),
    (CallDecoder._execute, {"p": "execve", "dp": "execveat"}),
    (CallDecoder._alter, {"p": "chmod chown lchown utime utimes", "f": "fchmod"}),
    (CallDecoder._alter, {"dp": "fchmodat fchmodat2 fchownat utimensat futimesat"}),
    (CallDecoder._truncate, {"p": "truncate truncate64"}),
    (CallDecoder._make_folder, {"p": "mkdir", "dp": "mkdirat"}),
    (CallDecoder._make_node, {"p": "mknod", "dp": "mknodat"}),
    (CallDecoder._remove, {"p": "unlink rmdir", "dp": "unlinkat"}),
    (CallDecoder._link, {"pp": "link", "dpdp": "linkat"}),
    (CallDecoder._rename, {"pp": "rename", "dpdp": "renameat renameat2"}),
    (CallDecoder._symlink, {"tp": "symlink", "tdp": "symlinkat"}),
    (CallDecoder._socket, {"": "connect bind listen getsockname"}),
    (CallDecoder._fork, {"": " ".join(FORKS)}),
    (CallDecoder._debug, {"": "ptrace"}),
    (CallDecoder._remount, {"": "chroot pivot_root mount move_mount setns"}),
    (CallDecoder._open_by_handle, {"": "open_by_handle_at"}),
    (CallDecoder._make_epoll, {"": "epoll_create1"}),
    (CallDecoder._make_ring, {"": "io_uring_setup"}),
    (CallDecoder._nothing, {"": "unshare"}),
]
CALLS: dict[str, tuple[str, _Meaning]] = {
    name: (shape, meaning)
    for meaning, shapes in _TABLE
    for shape, names in shapes.items()
    for name in names.split()
}
"""Every call that strace is asked to report."""
