"""Attaches the journal to the interpreter, also where it raises no audit event."""

from __future__ import annotations

import _imp
import os
import posix
import sys
from os import O_NOFOLLOW
from sys import _getframe

from . import children, native, probe, variables
from .audit import Auditor
from .bytecode import bytecode_prefix, machinery
from .journal import Journal, folder_of, is_installed, is_standard, to_text
from .startup_settings import settings_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# These call `stat` to learn whether a path exists and what it is, but for the functions below.
_ASK_PRESENCE = {"genericpath", "glob", "importlib", "linecache", "pathlib", "posixpath"}
_ASK_MORE = {"getsize", "getmtime", "getatime", "getctime"}
_auditors: list[Auditor] = []


def install(journal: Journal, *, traced: bool) -> None:
    """Put the probes in place. Do so before any import, since modules bind these functions."""
    if not traced:
        _patch_extensions(children.install(journal))
        probe.rebind()
        return
    auditor = Auditor(journal)
    _auditors.append(auditor)
    _patch_files(journal, auditor)
    _patch_entries(journal, auditor)
    variables.install(journal)
    _patch_extensions({**children.install(journal), **native.install(journal)})
    probe.rebind()
    _patch_imports(journal)


def start(journal: Journal, folder: str, tracer: str, *, is_script: bool = False) -> None:
    forget_search_path()
    journal.start(folder, tracer, is_script=is_script)
    if prefix := bytecode_prefix(journal):
        journal.note("bytecode", prefix)
    for auditor in _auditors:
        sys.addaudithook(auditor.hook())


def forget_search_path() -> None:
    """Python remembers which folders on its path are missing, and what the others hold."""
    for folder in list(sys.path_importer_cache):
        if not is_standard(folder):
            del sys.path_importer_cache[folder]


def note_preloaded(journal: Journal, modules: set[str]) -> None:
    """What a fork server imported counts as if the script had imported it."""
    names = {name.partition(".")[0] for name in modules} - set(sys.builtin_module_names)
    for folder in sys.path:
        if is_standard(folder):
            break
        # The folder of an inline script is the run's own, and holds nothing else.
        if not folder.endswith(".zip") and not folder.startswith(journal.folder):
            for name in names:
                journal.read("import", journal.absolute(f"{folder or '.'}/{name}"))


def note_interpreter(journal: Journal) -> None:
    """Say how this interpreter was started, so that the daemon can record its start-up."""
    flags = sys.flags
    chosen = {"-E": flags.ignore_environment, "-s": flags.no_user_site, "-S": flags.no_site}
    given = [flag for flag, is_set in chosen.items() if is_set]
    journal.note("interpreter", sys.executable, other=settings_of(given, os.environ, os.getcwd()))


def _patch_files(journal: Journal, auditor: Auditor) -> None:
    absolute, read = journal.absolute, journal.read

    def stat(path: Any, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
        _note_stat(journal, absolute(path, dir_fd), 0 if follow_symlinks else O_NOFOLLOW)

    def lstat(path: Any, dir_fd: int | None = None) -> None:
        _note_stat(journal, absolute(path, dir_fd), O_NOFOLLOW)

    def stat_unseen(note: Callable[..., None]) -> Callable[..., Any]:
        def call(original: Any, arguments: Any, options: Any) -> Any:
            probe.safely(journal, note, arguments, options)
            # strace cannot tell whether the size mattered, so it leaves this call to us.
            if journal.tracer == "strace" and arguments and not isinstance(arguments[0], int):
                try:
                    marked = journal.marked(to_text(arguments[0]))
                    return original(marked, *arguments[1:], **options)
                except (TypeError, ValueError, OSError):
                    pass  # The error must name the path as it was given.
            return original(*arguments, **options)

        return call

    def access(path: Any, mode: int, dir_fd: int | None = None, **options: bool) -> None:
        flags = 0 if options.get("follow_symlinks", True) else O_NOFOLLOW
        read("exists", absolute(path, dir_fd), flags)

    def readlink(path: Any, dir_fd: int | None = None) -> None:
        read("exists", absolute(path, dir_fd), O_NOFOLLOW)

    def note_open(path: Any, flags: int, mode: int = 0, dir_fd: int | None = None) -> str | None:
        name = absolute(path, dir_fd)
        auditor.opened(name, flags)
        return name

    def open_(original: Any, arguments: Any, options: Any) -> Any:
        name = probe.safely(journal, note_open, arguments, options)
        descriptor = original(*arguments, **options)
        probe.safely(journal, journal.name_descriptor, (descriptor, name), {})
        return descriptor

    probe.replace(journal, posix, "stat", stat_unseen(stat))
    probe.replace(journal, posix, "lstat", stat_unseen(lstat))
    probe.before(journal, posix, "fstat", lambda fd: read("stat", absolute(fd)))
    probe.before(journal, posix, "access", access)
    probe.before(journal, posix, "readlink", readlink)
    probe.replace(journal, posix, "open", open_)
    # After these, the report may be out of our reach.
    for name in ("chroot", "setuid", "seteuid", "setreuid", "setresuid"):
        probe.before(journal, posix, name, lambda *_: journal.blind("it changed its user or root"))


def _note_stat(journal: Journal, path: str | None, flags: int) -> None:
    frame: Any = _getframe(5)  # Past the note, `safely`, the call and the probe.
    if frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport")):
        if path is not None and is_installed(folder := folder_of(path)):
            journal.read("list", folder)
        else:
            journal.read("exists", path, flags)
        return
    while frame is not None:
        module = str(frame.f_globals.get("__name__")).partition(".")[0]
        name = frame.f_code.co_name
        if module not in _ASK_PRESENCE or name in _ASK_MORE:
            break
        if name not in ("stat", "lstat"):
            journal.read("exists", path, flags)
            return
        frame = frame.f_back
    journal.read("stat", path, flags)


def _patch_entries(journal: Journal, auditor: Auditor) -> None:
    entry_type: Any = os.DirEntry
    original = entry_type.stat

    def note(entry: os.DirEntry[Any], follow_symlinks: bool) -> None:
        path = to_text(entry.path)
        if "/" not in path and auditor.folder_listed_by_descriptor:
            path = f"{auditor.folder_listed_by_descriptor}/{path}"
        journal.read("stat", journal.absolute(path), 0 if follow_symlinks else O_NOFOLLOW)

    def stat(entry: os.DirEntry[Any], *, follow_symlinks: bool = True) -> Any:
        probe.safely(journal, note, (entry, follow_symlinks), {})
        return original(entry, follow_symlinks=follow_symlinks)

    try:
        entry_type.stat = stat
    except TypeError:  # In this interpreter the type cannot be changed.
        auditor.handlers["os.scandir"] = lambda path: journal.blind("it used os.scandir")


def _patch_imports(journal: Journal) -> None:
    """An import depends on one name in a folder, though Python lists them all."""
    original = machinery.FileFinder.find_spec

    def note(finder: Any, fullname: str) -> None:
        folder = journal.absolute(finder.path) or ""
        if is_installed(folder):  # One input for each folder of a package, not for each module.
            journal.read("list", folder)
        else:
            journal.read("import", f"{folder}/{fullname.rpartition('.')[2]}")

    def find_spec(finder: Any, fullname: str, target: object = None) -> Any:
        if journal.active:
            probe.safely(journal, note, (finder, fullname), {})
        return original(finder, fullname, target)

    def list_unseen(original: Any, arguments: Any, options: Any) -> Any:
        if _getframe(2).f_code.co_name == "_fill_cache":
            return original(journal.marked(arguments[0]))
        journal.read("list", journal.absolute(*arguments or (None,)))
        return original(*arguments, **options)

    machinery.FileFinder.find_spec = find_spec
    probe.replace(journal, posix, "listdir", list_unseen)  # `os.listdir` stays as it is.


def _patch_extensions(patches: dict[str, Callable[[Any], None]]) -> None:
    """Patch each of these modules whenever it is loaded, also into a fork server."""

    def after_loading(original: Any) -> Any:
        def load(module: Any) -> Any:
            result = original(module)
            if patch := patches.get(getattr(module, "__name__", "")):
                patch(module)
            return result

        return load

    for name in ("exec_dynamic", "exec_builtin"):
        setattr(_imp, name, after_loading(getattr(_imp, name)))
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
