"""Turns the interpreter's audit events into journal entries."""

from __future__ import annotations

import os
import sys

from .journal import Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_access = os.access

# Extension modules that compute on what they are given and open no files themselves.
_HARMLESS = {
    *("_yaml", "charset_normalizer", "jiter", "markupsafe", "msgspec", "orjson"),
    *("pydantic_core", "regex", "rpds", "simplejson", "tomli", "ujson", "yaml"),
}


class Auditor:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.folder_listed_by_descriptor: str | None = None
        self.handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "import": self._import,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.chdir": lambda path: journal.use("presence", journal.absolute(path)),
            "os.mkdir": lambda path, mode, dir_fd: self._create(path, dir_fd),
            "os.symlink": lambda target, path, dir_fd: self._link(path, dir_fd),
            "os.link": self._hard_link,
            "os.rename": self._rename,
            "os.remove": self._change,
            "os.rmdir": self._change,
            "os.truncate": lambda path, length: self._change(path, None),
            "os.chmod": lambda path, *rest: self._change(path, rest[-1]),
            "os.chown": lambda path, *rest: self._change(path, rest[-1]),
            "os.utime": lambda path, *rest: self._change(path, rest[-1]),
            "subprocess.Popen": self._spawn,
            "os.exec": self._spawn,
            "os.posix_spawn": self._spawn,
            "os.system": lambda command: journal.inexact("it started a shell"),
            "os.fork": lambda: journal.inexact("it forked"),
            "os.forkpty": lambda: journal.inexact("it forked"),
            "ctypes.dlopen": lambda name: journal.inexact("it used ctypes"),
            "sqlite3.connect": lambda name: journal.inexact("it used sqlite"),
            "socket.bind": self._socket,
            "socket.connect": self._socket,
            "socket.sendto": self._socket,
        }

    def opened(self, path: str | None, flags: int) -> None:
        journal = self._journal
        if path is None:
            return
        access = flags & os.O_ACCMODE
        if access == os.O_RDONLY and not flags & os.O_CREAT:
            journal.use("content", path)
            return
        exists = _access(path, os.F_OK)
        if not flags & os.O_CREAT or (exists and flags & os.O_EXCL):
            journal.use("presence", path)
        if not exists:
            journal.use("presence", os.path.dirname(path))
        anew = bool(flags & os.O_TRUNC or (not exists and flags & os.O_EXCL))
        if access != os.O_WRONLY and not anew:
            journal.use("content", path)
        journal.write(path, anew=anew)

    def _open(self, path: Any, mode: str | None, flags: int) -> None:
        # Without a mode it is `os.open`, whose probe also knows the `dir_fd`.
        if mode is not None and not isinstance(path, int):
            self.opened(self._journal.absolute(path), flags)

    def _import(self, module: str, extension: str | None, *rest: object) -> None:
        if extension is not None and not self._journal.is_standard(extension):
            self._journal.use("stat", extension)
            if module.partition(".")[0] not in _HARMLESS:
                self._journal.inexact(f"it loaded the extension module {module}")

    def _list(self, path: Any) -> None:
        # An import depends on one name in a folder, not on all of them.
        if sys._getframe(2).f_code.co_name == "_fill_cache":
            return
        folder = self._journal.absolute(path)
        if folder is None:
            self._journal.inexact("it listed a folder's descriptor of unknown origin")
        if isinstance(path, int):
            self.folder_listed_by_descriptor = folder
        self._journal.use("listing", folder)

    def _create(self, path: Any, dir_fd: int | None) -> None:
        target = self._journal.absolute(path, dir_fd)
        if target is not None and _access(target, os.F_OK):
            self._journal.use("presence", target)
        else:
            self._journal.write(target, anew=True)

    def _link(self, path: Any, dir_fd: int | None) -> None:
        # Links are resolved after the run, and by then this one may be gone.
        self._journal.inexact("it made a symbolic link")
        self._journal.write(self._journal.absolute(path, dir_fd))

    def _hard_link(self, source: Any, path: Any, source_fd: int, dir_fd: int) -> None:
        self._journal.use("content", self._journal.absolute(source, source_fd))
        self._create(path, dir_fd)

    def _rename(self, source: Any, path: Any, source_fd: int, dir_fd: int) -> None:
        moved = self._journal.absolute(source, source_fd)
        self._journal.use("content", moved)
        self._journal.write(moved)
        if moved and _access(moved + os.sep, os.F_OK) and not self._journal.is_own(moved):
            self._journal.inexact("it moved a folder")
        self._journal.write(self._journal.absolute(path, dir_fd), anew=True)

    def _change(self, path: Any, dir_fd: int | None) -> None:
        target = self._journal.absolute(path, dir_fd)
        self._journal.use("presence", target, follow=False)
        self._journal.write(target)

    def _spawn(self, program: Any, *rest: object) -> None:
        self._journal.inexact(f"it started {os.path.basename(os.fsdecode(program))}")

    def _socket(self, *arguments: object) -> None:
        self._journal.inexact("it opened a socket", traceable=False)
