"""Notes what a process touches, in the report that all Python processes of a run share.

An entry is nine fields, each ended by a zero byte: those of `TraceEvent`, in its order.
Each is written at once, so a process that is killed has lost none. Only a process with many cases
holds some back, at most until the next begins. The report is open only while it is written, so the
script meets no descriptor of ours.

Test suites replace `os.stat`, `os.getcwd` and `os.path.join` with mocks. So code that runs beside
the script binds what it needs when it is imported, and handles paths as plain strings.
"""

from __future__ import annotations

import os
import sys
from os import (
    O_NOFOLLOW,
    O_NONBLOCK,
    O_WRONLY,
    close,
    fspath,
    fstat,
    getcwd,
    getpgrp,
    getpid,
    listdir,
    unlink,
    write,
)
from os import _exit as exit_now
from os import access as can_access
from os import open as open_descriptor
from os import stat as real_stat
from stat import S_ISDIR
from sys import _getframe
from time import time_ns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

GUEST_FILE = "<eb-daemon>"
"""What our frames give as their file."""
MARK = ".//.///.////"
"""Under strace, this begins a path that the journal has accounted for. It changes no meaning."""
ENTRY_LIMIT = 200_000
BY_FUNCTION = "by-function"
"""Where a run's folder has this file, its Pythons report which of the project's functions run."""
ROOT_ON_PATH = "root-on-path"
"""Where it has this one, the script can import from the folder in which it starts."""
SHOWN_COMMAND = "a command"
GAVE_UP = 125
"""The exit status of a process that leaves the script to another. Never that of a pass."""

_ENCODING = sys.getfilesystemencoding()
_STANDARD = os.path.dirname(os.__file__) + "/"
_LISTINGS = ("list", "distributions", "walked")
_CAN_WAIT = frozenset(
    ("variable", "exists", "stat", "import", "scope", "needs", "ran", "counted", "passed", "walked")
)
_APPEND = O_WRONLY | os.O_APPEND


def to_text(path: Any) -> str:
    name = fspath(path)
    return name if isinstance(name, str) else str(name.decode(_ENCODING, "surrogateescape"))


def to_bytes(text: str) -> bytes:
    return text.encode(_ENCODING, "surrogateescape")


def is_standard(path: str) -> bool:
    """The standard library is no input of its own: it changes only with the interpreter."""
    return (path + "/").startswith(_STANDARD) and "-packages" not in path


def is_standard_code(file: str) -> bool:
    """For a code object's file. The modules that are frozen into the interpreter have no path."""
    return file.startswith("<frozen ") or is_standard(file)


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def asks_about_the_machine() -> bool:
    """`platform` starts `uname` and `file`, and most clients of an API ask it what they run on."""
    frame: Any = _getframe()
    while frame is not None and frame.f_globals.get("__name__") != "platform":
        file = frame.f_code.co_filename
        frame = frame.f_back if file == GUEST_FILE or is_standard_code(file) else None
    return frame is not None and is_standard(frame.f_code.co_filename)


def folder_of(path: str) -> str:
    return path.rstrip("/").rpartition("/")[0] or "/"


class Journal:
    def __init__(self) -> None:
        self.active = False
        self.folder = ""
        self.tracer = "audit"
        """As `tracing.select` names them."""
        self.is_early = False
        """Imports are being done ahead of a run, which must leave no mark on the world."""
        self.has_had_effects = False
        self.files_read: set[int] = set()
        """The inodes of those that it did not create."""
        self.scope = ""
        self.reclassify: Callable[[str, str], str] | None = None
        """Given a read and its path, the call to note in its place, if any."""
        self.holds_back = False
        """Whether entries that change nothing wait for the next that does, to save writes."""
        self._held: list[bytes] = []
        self._created: set[tuple[str, str]] = set()
        self._script_pid = 0
        self._is_watched = False
        self._entries = 0
        self._noted: set[tuple[Any, ...]] = set()
        self._paths_by_inode: dict[tuple[int, int], str] = {}

    def start(self, folder: str, tracer: str, *, is_script: bool) -> None:
        self.folder, self.tracer, self.active = folder, tracer, True
        self._script_pid = getpid() if is_script else 0

    @property
    def is_script(self) -> bool:
        """Whether this is the check's own process, and none of its descendants."""
        return self._script_pid == getpid()

    def switch_to(self, scope: str) -> None:
        """What follows is another scope's, which has noted nothing yet."""
        self.scope, self._entries = scope, 0
        self.note("scope", scope)
        self._noted = set()

    def absolute(self, path: Any, dir_fd: int | None = None) -> str | None:
        """The path that an argument of an `os` function names, if we know it."""
        if isinstance(path, int):
            info = fstat(path)
            return self._paths_by_inode.get((info.st_dev, info.st_ino))
        name = "." if path is None else to_text(path)
        if name.startswith("/"):
            return name
        folder = getcwd() if dir_fd is None or dir_fd < 0 else self.absolute(dir_fd)
        if folder is None:
            self.blind("it used a folder's descriptor of unknown origin")
            return None
        return f"{folder.rstrip('/')}/{name}"

    def name_descriptor(self, descriptor: int, path: str | None) -> None:
        """A look at `path` may not find the folder just opened by it: its parent can have moved."""
        info = fstat(descriptor)
        if path is not None and S_ISDIR(info.st_mode):
            self._paths_by_inode[info.st_dev, info.st_ino] = path

    def marked(self, path: str) -> str:
        if self.tracer != "strace" or not path:
            return path
        return f"/{MARK}{path}" if path[0] == "/" else MARK + path

    def stat(self, path: str, follow: bool = True) -> os.stat_result | None:
        try:
            info = real_stat(self.marked(path), follow_symlinks=follow)
        except OSError:
            return None
        self._paths_by_inode[info.st_dev, info.st_ino] = path
        return info

    def may(self, path: str, mode: int) -> bool:
        return can_access(self.marked(path), mode)

    def names_in(self, folder: str) -> str:
        """Each before a `/`. They show later that a folder has gained only the run's caches."""
        try:
            return "/".join(listdir(self.marked(folder))) + "/"
        except OSError:
            return ""

    def read(self, call: str, path: str | None, flags: int = 0) -> None:
        """Note a call that changes nothing, the first time that it is made."""
        noted = self._noted  # Another thread may switch to a scope that will not get this entry.
        if not self.active or self.tracer == "none" or path is None or (call, path, flags) in noted:
            return
        if self.is_early and call in ("open", "stat") and path.startswith(self.folder + "/"):
            exit_now(GAVE_UP)  # The context and an inline script are written when the run begins.
        if self.reclassify and (meant := self.reclassify(call, path)) != call:
            self.read(meant, path if meant else None, flags & O_NOFOLLOW)
            return
        if call == "import":
            if not is_standard(path):
                self.note(call, path)
        else:
            info = self.stat(path, not flags & O_NOFOLLOW)
            if not is_standard(path):
                seen = self.names_in(path) if call in _LISTINGS else ""
                if call == "open" and info is not None:
                    seen = str(info.st_mtime_ns)
                    if (call, path) not in self._created:
                        self.files_read.add(info.st_ino)
                self.note(call, path, info is not None, info is not None, flags, seen, info)
        noted.add((call, path, flags))

    def change(
        self, call: str, path: str, found: bool, ok: bool, flags: int = 0, other: str = ""
    ) -> None:
        """Note a call that is about to change something, or to fail to."""
        if ok and not path.endswith("/dev/null"):
            self.effect()
        if not found:
            self._created.add((call, path))
        if other:  # A path that was noted may lead somewhere else from now on.
            self._noted.clear()
        elif call == "open":
            if (call, path, flags, found) in self._noted:
                return
            self._noted.add((call, path, flags, found))
        self.note(call, path, found, ok, flags, other)

    def variable(self, name: str) -> None:
        if self.active and not (name in ("PATH", "*") and asks_about_the_machine()):
            self.note_once("variable", name)

    def effect(self) -> None:
        """The process is about to do something that others could notice."""
        if self.is_early:
            exit_now(GAVE_UP)
        self.has_had_effects = True

    def blind(self, reason: str, by: str = "") -> None:
        """The process is about to do what only strace could follow.

        `by` is the package with the native code, or `SHOWN_COMMAND` if the daemon has seen it.
        """
        self.note_once("blind", reason, by)
        if self.active and self.tracer == "prefix" and self.is_script and not self.has_had_effects:
            self.note("gave up", "")  # It has done nothing yet, so it can start again under strace.
            exit_now(GAVE_UP)
        if self.active and self.tracer in ("audit", "prefix") and not self._is_watched:
            self._is_watched = True
            self.note("watch", "", flags=getpgrp())
            self.ring()

    def note(
        self,
        call: str,
        path: str,
        found: bool | None = None,
        ok: bool = True,
        flags: int = 0,
        other: str = "",
        info: os.stat_result | None = None,
    ) -> None:
        if not self.active or "\0" in path or "\0" in other:
            return
        seen = f"{info.st_ino}\0{info.st_mode}" if info else "\0"
        known = "" if found is None else int(found)
        at = time_ns() // 1000
        entry = to_bytes(f"{at}\0{call}\0{path}\0{known}\0{ok:d}\0{flags}\0{other}\0{seen}\0")
        self._entries += 1
        self._held.append(entry)
        if not (self.holds_back and call in _CAN_WAIT):
            self.flush()

    def flush(self) -> None:
        if not (self.active and self._held):
            return
        taken = []
        try:  # One by one, since other threads add to them and take from them too.
            while True:
                taken.append(self._held.pop(0))
        except IndexError:
            entries = b"".join(taken)
        if self._entries > ENTRY_LIMIT or not self._append("report", entries):
            # A report that is gone makes the run inexact. Removing it takes no room or descriptor.
            self.active = False
            try:  # noqa: SIM105 - importing contextlib would show in the script's `sys.modules`
                unlink(f"{self.folder}/report")
            except OSError:
                pass

    def ring(self) -> bool:
        """Have the daemon read the report now. False once the run is over."""
        return self.active and self._append("bell", b".")

    def note_once(self, call: str, text: str, other: str = "") -> None:
        if (call, text, other) not in self._noted:
            self.note(call, text, other=other)
            self._noted.add((call, text, other))

    def is_new(self, *what: object) -> bool:
        """True once in each scope."""
        is_new = what not in self._noted
        self._noted.add(what)
        return is_new

    def _append(self, name: str, data: bytes) -> bool:
        try:
            descriptor = open_descriptor(f"{self.folder}/{name}", _APPEND | O_NONBLOCK)
            try:
                return write(descriptor, data) == len(data)
            finally:
                close(descriptor)
        except OSError:
            return False
