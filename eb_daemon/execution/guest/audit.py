"""Turns the interpreter's audit events into journal entries.

An audit event comes before its call, so we look at the disk to tell whether the call will succeed.
"""

from __future__ import annotations

from os import O_ACCMODE, O_CLOEXEC, O_CREAT, O_EXCL, O_NOFOLLOW, O_TRUNC, R_OK, W_OK
from stat import S_ISDIR
from sys import _getframe

from . import bytecode
from .backups import Backups
from .journal import GUEST_FILE, Journal, folder_of, is_installed, is_standard, to_text
from .native import NativeCode
from .sockets import Sockets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_WRITING = frozenset({"write", "writelines", "truncate", "dump", "safe_dump"})


class Auditor:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._backups = Backups(journal)
        self.folder_listed_by_descriptor: str | None = None
        self.handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "exec": self._execute,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.chdir": lambda path: journal.read("exists", journal.absolute(path)),
            "os.mkdir": lambda path, mode, dir_fd: self._create("mkdir", path, dir_fd),
            "os.symlink": lambda target, path, fd: self._create("symlink", path, fd, target),
            "os.link": self._link,
            "os.rename": self._rename,
            "os.remove": lambda path, dir_fd: self._change("remove", path, dir_fd),
            "os.rmdir": lambda path, dir_fd: self._change("rmdir", path, dir_fd),
            "os.truncate": lambda path, length: self._change("alter", path, None),
            "os.chmod": lambda path, *rest: self._change("alter", path, rest[-1]),
            "os.chown": lambda path, *rest: self._change("alter", path, rest[-1]),
            "os.utime": lambda path, *rest: self._restamp(path, rest[-1]),
            "os.exec": self._start,
            "os.posix_spawn": self._start,
            "os.system": self._start,
            "os.fork": journal.effect,
            "os.forkpty": journal.effect,
            "os.kill": lambda pid, number: journal.effect(),
            "os.killpg": lambda group, number: journal.effect(),
            **Sockets(journal).handlers,
            **NativeCode(journal, self.opened).handlers,
        }

    def hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers, journal = self.handlers, self._journal

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and journal.active:
                try:
                    handlers[event](*arguments)
                except bytecode.Outdated:
                    raise
                except (TypeError, ValueError, OSError):
                    pass  # As in `probe.safely`, which would cost a frame on every event.
                except Exception as error:
                    journal.blind(f"tracing it raised {type(error).__name__}")

        return on_event

    def opened(self, path: str | None, flags: int) -> None:
        journal = self._journal
        if path is None:
            return
        if not flags & (O_ACCMODE | O_CREAT | O_TRUNC):
            journal.read("open", path, flags & ~O_CLOEXEC)
        elif not bytecode.is_upkeep(journal, path):
            if info := journal.stat(path):
                needed = W_OK if flags & O_ACCMODE else R_OK
                ok = not (flags & O_EXCL or S_ISDIR(info.st_mode)) and journal.may(path, needed)
            else:
                ok = bool(flags & O_CREAT) and self._may_create(path)
            journal.change("open", path, info is not None, ok, flags)
            if info and ok and flags & O_TRUNC:
                self._backups.make(path)

    def _open(self, path: Any, mode: str | None, flags: int) -> None:
        # Without a mode it is `os.open`, whose probe also knows the `dir_fd`.
        if mode is None or isinstance(path, int):
            return
        name = self._journal.absolute(path)
        if name is not None and (source := bytecode.source_of(self._journal, name)):
            caller = _getframe(2).f_code.co_name
            if caller == "_read_pyc":  # pytest's own cache.
                bytecode.require_fresh(self._journal, name, source)
            if caller in ("_read_pyc", "get_data"):
                return
        self.opened(name, flags)
        if name is not None and "+" in mode and "r" in mode and _goes_on_to_write(_getframe(2)):
            self._journal.note("update", name)
            self._journal.read("open", name)
            self._backups.make(name)

    def _execute(self, code: Any) -> None:
        file = getattr(code, "co_filename", "<")
        if not (file.startswith("<") or is_installed(file) or is_standard(file)):
            self._journal.note_once("code", self._journal.absolute(file) or file)

    def _list(self, path: Any) -> None:
        frame = _getframe(2)
        if frame.f_code.co_filename == GUEST_FILE:  # An import's listing: see `patches`.
            return
        folder = self._journal.absolute(path)
        if folder is None:
            self._journal.blind("it listed a folder's descriptor of unknown origin")
        if isinstance(path, int):
            self.folder_listed_by_descriptor = folder
        self._journal.read("site" if frame.f_code.co_name == "addsitedir" else "list", folder)

    def _may_create(self, path: str) -> bool:
        return self._journal.may(folder_of(path) + "/", W_OK)

    def _create(self, call: str, path: Any, dir_fd: int | None, origin: Any = "") -> None:
        journal = self._journal
        name = journal.absolute(path, dir_fd)
        if name is not None:
            found = journal.stat(name, follow=False) is not None
            ok = not found and self._may_create(name)
            if call == "mkdir" and bytecode.is_upkeep(journal, name, is_folder=True):
                journal.note(call, name, found, ok)  # Nobody could notice, so it is no effect.
            else:
                journal.change(call, name, found, ok, other=to_text(origin))

    def _link(self, source: Any, path: Any, source_fd: int, dir_fd: int) -> None:
        if origin := self._journal.absolute(source, source_fd):
            self._create("link", path, dir_fd, origin)

    def _rename(self, source: Any, path: Any, source_fd: int, dir_fd: int) -> None:
        journal = self._journal
        origin, name = journal.absolute(source, source_fd), journal.absolute(path, dir_fd)
        if origin and name and not bytecode.is_upkeep(journal, name):
            ok = journal.stat(origin, follow=False) is not None and self._may_create(name)
            found = journal.stat(name, follow=False) is not None
            journal.change("rename", name, found, ok, other=origin)
            if found and ok:
                self._backups.make(name)

    def _change(self, call: str, path: Any, dir_fd: int | None) -> None:
        journal = self._journal
        if name := journal.absolute(path, dir_fd):
            info = journal.stat(name, follow=False)
            ok = info is not None
            if info and call == "remove":
                ok = not S_ISDIR(info.st_mode) and self._may_create(name)
            elif call == "rmdir":
                ok = journal.names_in(name) == "/"
            journal.change(call, name, info is not None, ok, O_NOFOLLOW)

    def _restamp(self, path: Any, dir_fd: int | None) -> None:
        """Tests touch their data files to try a cache, which must not outdate their readers."""
        journal = self._journal
        if journal.reclassify and (name := journal.absolute(path, dir_fd)):
            journal.read("exists", name)
            if info := journal.stat(name):
                journal.effect()
                journal.note("restamp", name, flags=info.st_ctime_ns)
                journal.ring()
        else:
            self._change("alter", path, dir_fd)

    def _start(self, *arguments: object) -> None:
        if _getframe(2).f_code.co_filename != GUEST_FILE:  # It went round `children`.
            self._journal.effect()
            self._journal.blind("it started a process")


def _goes_on_to_write(frame: FrameType) -> bool:
    """Writes to an open file raise no event, so the names in the code that opened it must tell."""
    while frame.f_back is not None and is_standard(frame.f_code.co_filename):
        frame = frame.f_back
    return not _WRITING.isdisjoint(frame.f_code.co_names)
