"""Notes what a script touches, and reports it in a file.

The report is a series of marshalled lists of entries:

    ("access", kind, path, found, inode, mode, follow)    ("write", path)    ("variable", name)
    ("inexact", reason, would_a_system_tracer_help)       ("end",)

The file is open only while it is written, so the script meets no descriptor of ours.
"""

from __future__ import annotations

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Bound before the probes replace them.
_open, _stat, _fstat = os.open, os.stat, os.fstat
_STANDARD = os.path.dirname(os.__file__) + os.sep


class Journal:
    def __init__(self) -> None:
        self.active = False
        self._report = ""
        self._pid = 0
        self._ended = False
        self._unsent: list[tuple[Any, ...]] = []
        self._noted: set[tuple[Any, ...]] = set()
        self._created: set[str] = set()
        self._paths_by_inode: dict[tuple[int, int], str] = {}

    def start(self, report: str) -> None:
        self._report, self._pid, self.active = report, os.getpid(), True

    @staticmethod
    def is_standard(path: str) -> bool:
        """The standard library is no input of its own: it changes only with the interpreter."""
        return (path + os.sep).startswith(_STANDARD) and "-packages" not in path

    def absolute(self, path: Any, dir_fd: int | None = None) -> str | None:
        """The path that an argument of an `os` function names, if we know it."""
        if isinstance(path, int):
            info = _fstat(path)
            return self._paths_by_inode.get((info.st_dev, info.st_ino))
        name = os.fsdecode("." if path is None else path)
        if name.startswith(os.sep):
            return name
        folder = os.getcwd() if dir_fd is None or dir_fd < 0 else self.absolute(dir_fd)
        if folder is None:
            self.inexact("it used a folder's descriptor of unknown origin")
            return None
        return os.path.join(folder, name)

    def use(self, kind: str, path: str | None, follow: bool = True) -> None:
        if not self.active or path is None or (kind, path, follow) in self._noted:
            return
        self._noted.add((kind, path, follow))
        if self.is_standard(path):
            return
        seen: tuple[Any, ...] = (None, None, None)
        if kind != "module":
            try:
                info = _stat(path, follow_symlinks=follow)
            except OSError:
                seen = (False, None, None)
            except ValueError:  # A null byte: no such path can exist.
                return
            else:
                seen = (True, info.st_ino, info.st_mode)
                self._paths_by_inode[info.st_dev, info.st_ino] = path
        if not self.is_own(path):
            self._note(("access", kind, path, *seen, follow))

    def write(self, path: str | None, *, anew: bool = False) -> None:
        """`anew` says that nothing of what was at `path` before can be seen there afterwards."""
        if path is None:
            return
        if anew:
            self._created.add(os.path.normpath(path))
        if self._note_once(("write", path)):
            self._send()  # At once: the daemon does not cancel a run that is writing.

    def variable(self, name: str) -> None:
        if self.active:
            self._note_once(("variable", name))

    def inexact(self, reason: str, *, traceable: bool = True) -> None:
        if self._note_once(("inexact", reason, traceable)):
            self._send()

    def end(self) -> None:
        """Entries after this one, from finalisers, are sent one by one."""
        self._ended = True
        self._note(("end",))

    def is_own(self, path: str) -> bool:
        """Whether the script itself created `path`, or a folder above it."""
        if self._created:
            path = os.path.normpath(path)
            while path:
                if path in self._created:
                    return True
                path = path.rpartition(os.sep)[0]
        return False

    def _note_once(self, entry: tuple[Any, ...]) -> bool:
        new = entry not in self._noted
        if new:
            self._noted.add(entry)
            self._note(entry)
        return new

    def _note(self, entry: tuple[Any, ...]) -> None:
        self._unsent.append(entry)
        if self._ended:
            self._send()

    def _send(self) -> None:
        if not self.active or os.getpid() != self._pid:
            return
        entries, self._unsent = self._unsent, []
        try:
            descriptor = _open(self._report, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                os.write(descriptor, marshal.dumps(entries, 4))
            finally:
                os.close(descriptor)
        except OSError:
            self.active = False  # A report with no end counts as inexact.
