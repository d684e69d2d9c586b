"""Makes this interpreter look like one that was started as `python script arg...`."""

from __future__ import annotations

import builtins
import gc
import os
import sys

from . import bytecode, forkserver, probes
from .journal import Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any

_GUEST = os.path.dirname(__file__) + os.sep
_boot = sys.modules["__main__"]  # Kept alive after a new `__main__` takes its place.


def prepare(arguments: list[str], native: set[str]) -> tuple[str, dict[str, Any]]:
    """Return a script to run and its globals. In a fork server, only the children return."""
    mode, *rest = arguments
    journal = Journal()
    bytecode.distrust_racy_caches(journal)
    if rest[1] if mode == "serve" else rest[0]:
        probes.wrap(journal)
    for name in set(sys.modules) - native - set(sys.builtin_module_names) - probes.PATCHED:
        del sys.modules[name]

    if mode == "serve":
        for name in rest[2:]:
            __import__(name)
        compile("", "", "exec")  # The first call builds the `ast` types, which takes milliseconds.
        gc.freeze()  # Or the children's collections would copy every page.
        request = forkserver.serve(int(rest[0]))
        report, argv = request["report"], request["argv"]
    else:
        report, *argv = rest

    sys.argv = argv
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = [sys.orig_argv[0], *argv]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.path.dirname(os.path.realpath(argv[0])))
    for folder in list(sys.path_importer_cache):
        if not journal.is_standard(folder):
            del sys.path_importer_cache[folder]
    if report:
        probes.start(journal, report, preloaded=set(sys.modules) - native)
    return argv[0], _new_main(argv[0])


def _new_main(script: str) -> dict[str, Any]:
    main = type(sys)("__main__")
    namespace = vars(main)
    if sys.version_info < (3, 14):
        namespace["__annotations__"] = {}
    namespace.update(
        __loader__=bytecode.machinery.SourceFileLoader("__main__", script),
        __builtins__=builtins,
        __file__=script,
        __cached__=None,
    )
    sys.modules["__main__"] = main
    return namespace


def compile_script(script: str) -> CodeType:
    with open(script, "rb") as file:
        source = file.read()
    return compile(source, script, "exec", dont_inherit=True)


def hide_guest_frames() -> None:
    """Have the exception now on its way out printed without our frames."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        entries = []
        entry = error.__traceback__
        while entry is not None:
            if not entry.tb_frame.f_code.co_filename.startswith(_GUEST):
                entries.append(entry)
            entry = entry.tb_next
        for earlier in reversed(entries):
            earlier.tb_next, entry = entry, earlier
        hook(kind, error.with_traceback(entry), entry)

    sys.excepthook = report
