"""Makes this interpreter look like one that was started on the user's command line."""

from __future__ import annotations

import builtins
import os
import sys

from . import command_line
from .bytecode import machinery
from .journal import GUEST_FILE, Journal, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, TracebackType
    from typing import Any

    Main = tuple[Callable[..., object], tuple[Any, ...]]

_boot = sys.modules["__main__"]  # Kept alive after a new `__main__` takes its place.
_OUR_FILES = (GUEST_FILE, _boot.__file__)
_execv = os.execv
_original_argv: list[str] = []
holders: list[tuple[dict[Any, Any], Any]] = []
"""Where else than in `sys.modules` the next `__main__` belongs."""


def set_command_line(arguments: list[str]) -> command_line.PythonCommand:
    """Set `argv`, `orig_argv` and `path` as `python ARGUMENTS...` has them."""
    command = command_line.parse(arguments)
    assert command is not None
    sys.argv = [command.option or command.target, *command.arguments]
    _original_argv[:] = [getattr(sys, "orig_argv", [sys.executable])[0], *arguments]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = list(_original_argv)
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        if command.option:
            sys.path.insert(0, os.getcwd() if command.option == "-m" else "")
        else:
            sys.path.insert(0, os.path.dirname(os.path.realpath(command.target)))
    return command


def import_from_here() -> None:
    """After the standard library, which a project's `types.py` must not replace."""
    standard = [position for position, folder in enumerate(sys.path) if is_standard(folder)]
    sys.path.insert(max(standard, default=0) + 1, os.getcwd())


def load(command: command_line.PythonCommand, journal: Journal) -> Main:
    if command.option == "-m":
        new_main(None)
        return __import__("runpy")._run_module_as_main, (command.target,)
    if command.option == "-c":
        return exec, (_compile_command(command.target), new_main(None))
    if command.option == "-":
        return _from_standard_input(journal)
    script = command.target if os.path.isabs(command.target) else f"{os.getcwd()}/{command.target}"
    with open(script, "rb") as file:
        source = file.read()
    try:
        if b"coding" not in source[:200]:
            source.decode()  # `compile` would let a stray byte pass in a comment.
        code = compile(source, script, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        # Nothing has run yet, and only Python itself words the complaint as it should be.
        journal.active = False
        _execv(sys.executable, _original_argv)
    return exec, (code, new_main(script))


def _from_standard_input(journal: Journal) -> Main:
    if os.isatty(0):
        journal.blind("it started an interactive Python")
        journal.active = False
        _execv(sys.executable, _original_argv)
    namespace = new_main(None)
    namespace.update(__file__="<stdin>", __cached__=None)
    code = compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True)
    return exec, (code, namespace)


def _compile_command(source: str) -> CodeType:
    code = compile(source + "\n", "<string>", "exec", dont_inherit=True)
    if sys.version_info >= (3, 13):  # Its tracebacks quote the command.
        linecache = __import__("linecache")
        key = code if hasattr(linecache, "_interactive_cache") else "<string>"
        linecache._register_code(key, source + "\n", "<string>")
    return code


def new_main(script: str | None) -> dict[str, Any]:
    """Put a new `__main__` in place, and return its globals."""
    main = type(sys)("__main__")
    namespace = vars(main)
    namespace["__loader__"] = sys.modules["_frozen_importlib"].BuiltinImporter
    if sys.version_info < (3, 14):
        namespace["__annotations__"] = {}
    namespace["__builtins__"] = builtins
    if script is not None:
        loader = machinery.SourceFileLoader("__main__", script)
        namespace.update(__loader__=loader, __file__=script, __cached__=None)
    sys.modules["__main__"] = main
    for holder, key in holders:
        holder[key] = main
    return namespace


def hide_guest_frames() -> None:
    """Have the exception now on its way out printed without our frames."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        entries = []
        entry = error.__traceback__
        while entry is not None:
            if entry.tb_frame.f_code.co_filename not in _OUR_FILES:
                entries.append(entry)
            entry = entry.tb_next
        for earlier in reversed(entries):
            earlier.tb_next, entry = entry, earlier
        hook(kind, error.with_traceback(entry), entry)

    sys.excepthook = report
