"""Attaches the journal to the interpreter, also where it raises no audit event."""

from __future__ import annotations

import _posixsubprocess
import atexit
import os
import posix
import sys

from .audit import Auditor
from .bytecode import machinery
from .journal import Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

PATCHED = {"_posixsubprocess"}
"""Modules that must stay imported, or the next import would bring them back without a probe."""

# These call `stat` to learn whether a path exists and what it is, but for the functions below.
_ASK_PRESENCE = {
    *("_frozen_importlib_external", "genericpath", "glob", "importlib", "linecache"),
    *("pathlib", "posixpath", "zipimport"),
}
_ASK_MORE = {"getsize", "getmtime", "getatime", "getctime"}
_OPEN_FILES_UNSEEN = ("_curses", "_dbm", "_gdbm", "_ssl", "_tkinter")
_auditors: list[Auditor] = []


class _Probe:
    """Stands in for a built-in function. Like one, it does not bind as a method."""

    def __init__(self, journal: Journal, original: Any, note: Callable[..., None]) -> None:
        self._journal, self._original, self._note = journal, original, note
        self.__doc__, self.__module__ = original.__doc__, original.__module__

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if self._journal.active:
            _safely(self._journal, self._note, arguments, options)
        try:
            return self._original(*arguments, **options)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return str(self._original.__name__)


def _safely(journal: Journal, note: Callable[..., None], arguments: Any, options: Any) -> None:
    """A fault of ours must never change what the script does."""
    try:
        note(*arguments, **options)
    except (TypeError, ValueError, OSError):
        pass  # Bad arguments: the real call is about to raise the same.
    except Exception as error:
        journal.inexact(f"tracing it raised {type(error).__name__}")


def _stat_kind() -> str:
    frame: Any = sys._getframe(4)  # Past the note, `_safely` and the probe.
    while frame is not None:
        module = str(frame.f_globals.get("__name__")).partition(".")[0]
        name = frame.f_code.co_name
        if module not in _ASK_PRESENCE or name in _ASK_MORE:
            break
        if name not in ("stat", "lstat"):
            return "presence"
        frame = frame.f_back
    return "stat"


def wrap(journal: Journal) -> None:
    """Install the probes. Do so before any import, since modules bind these functions."""
    auditor = Auditor(journal)
    _auditors.append(auditor)
    absolute, use = journal.absolute, journal.use

    def stat(path: Any, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
        use(_stat_kind(), absolute(path, dir_fd), follow_symlinks)

    def lstat(path: Any, dir_fd: int | None = None) -> None:
        use(_stat_kind(), absolute(path, dir_fd), False)

    def access(path: Any, mode: int, dir_fd: int | None = None, **options: bool) -> None:
        use("presence", absolute(path, dir_fd), options.get("follow_symlinks", True))

    def readlink(path: Any, dir_fd: int | None = None) -> None:
        use("presence", absolute(path, dir_fd), False)

    def open_(path: Any, flags: int, mode: int = 0, dir_fd: int | None = None) -> None:
        auditor.opened(absolute(path, dir_fd), flags)

    notes: dict[str, Callable[..., None]] = {
        "stat": stat,
        "lstat": lstat,
        "fstat": lambda fd: use("stat", absolute(fd)),
        "access": access,
        "readlink": readlink,
        "open": open_,
        "_exit": lambda status: _end(journal),
    }
    capabilities = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)
    for name, note in notes.items():
        original = getattr(posix, name)
        probe = _Probe(journal, original, note)
        setattr(posix, name, probe)
        setattr(os, name, probe)
        for capable in (*capabilities, os.supports_effective_ids):
            if original in capable:
                capable.add(probe)

    def fork_exec(*arguments: object) -> None:
        if sys._getframe(3).f_globals.get("__name__") != "subprocess":  # That one is audited.
            journal.inexact("it started a process")

    vars(_posixsubprocess)["fork_exec"] = _Probe(journal, _posixsubprocess.fork_exec, fork_exec)
    _wrap_entries(journal, auditor)
    _wrap_imports(journal)
    _wrap_environment(journal)


def _wrap_entries(journal: Journal, auditor: Auditor) -> None:
    entry_type: Any = os.DirEntry
    original = entry_type.stat

    def stat(entry: os.DirEntry[Any], *, follow_symlinks: bool = True) -> Any:
        path = os.fsdecode(entry.path)
        if os.sep not in path:
            path = os.path.join(auditor.folder_listed_by_descriptor or "", path)
        journal.use("stat", journal.absolute(path), follow_symlinks)
        return original(entry, follow_symlinks=follow_symlinks)

    try:
        entry_type.stat = stat
    except TypeError:  # In this interpreter the type cannot be changed.
        auditor.handlers["os.scandir"] = lambda path: journal.inexact("it used os.scandir")


def _wrap_imports(journal: Journal) -> None:
    original = machinery.FileFinder.find_spec

    def find_spec(finder: Any, fullname: str, target: object = None) -> Any:
        path = os.path.join(finder.path, fullname.rpartition(".")[2])
        journal.use("module", journal.absolute(path))
        return original(finder, fullname, target)

    machinery.FileFinder.find_spec = find_spec


def _wrap_environment(journal: Journal) -> None:
    class Variables(dict[bytes, bytes]):
        def __getitem__(self, name: bytes) -> bytes:
            journal.variable(os.fsdecode(name))
            return super().__getitem__(name)

        def __iter__(self) -> Iterator[bytes]:
            journal.variable("*")
            return super().__iter__()

        def __len__(self) -> int:
            journal.variable("*")
            return super().__len__()

    variables = Variables(vars(os.environ)["_data"])
    vars(os.environ)["_data"] = vars(os.environb)["_data"] = variables


def start(journal: Journal, report: str, preloaded: set[str]) -> None:
    """Begin to trace. What was imported before counts as if the script had imported it."""
    journal.start(report)
    folders = [folder for folder in sys.path if os.path.isabs(folder)]
    earlier = folders[: next((i for i, f in enumerate(folders) if journal.is_standard(f)), 0)]
    for name in {name.partition(".")[0] for name in preloaded} - set(sys.builtin_module_names):
        for folder in earlier:
            if not folder.endswith(".zip"):
                journal.use("module", os.path.join(folder, name))
    for name in ("sitecustomize", "usercustomize"):
        journal.use("content", getattr(sys.modules.get(name), "__file__", None))

    handlers = _auditors[0].handlers

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:
                handlers[event](*arguments)
            except (TypeError, ValueError, OSError):
                pass  # As in `_safely`, which would cost a frame on every event.
            except Exception as error:
                journal.inexact(f"tracing it raised {type(error).__name__}")

    sys.addaudithook(hook)
    atexit.register(_end, journal)


def _end(journal: Journal) -> None:
    for name in _OPEN_FILES_UNSEEN:
        if name in sys.modules:
            journal.inexact(f"it loaded the extension module {name}")
    journal.end()
