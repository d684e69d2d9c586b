"""Sets the interpreter up for each of the ways in which `boot.py` is started."""

from __future__ import annotations

import sys

from . import bytecode, interrupts, main_module, patches
from .journal import BY_FUNCTION, ROOT_ON_PATH, Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .main_module import Main


def prepare(arguments: list[str], loaded_before: set[str]) -> Main:
    """What to call, and with which arguments. In a fork server, only the children return."""
    mode, *rest = arguments
    journal = Journal()
    bytecode.distrust_racy_caches(journal)
    interrupts.install(journal)
    patches.install(journal, traced=rest[1] != "none")
    follows_functions = False
    # Imported only where they are needed, since a followed child pays for each import.
    if mode == "serve":
        from . import forkserver
    elif mode == "early":
        from . import early
    elif mode == "pytest":
        from . import pytest_start
    elif mode == "calls":
        from . import calls
    elif mode == "child" and journal.stat(f"{rest[0]}/{BY_FUNCTION}"):
        from . import functions, source_use

        follows_functions = True
    # `os` is missing under -S. Imported a second time, it would come without our patches.
    for name in set(sys.modules) - loaded_before - {*sys.builtin_module_names, "os", "os.path"}:
        del sys.modules[name]

    if mode == "startup":
        patches.start(journal, *rest)
        return __import__("site").main, ()
    if mode == "serve":
        request = forkserver.serve(int(rest[0]), preload=rest[2:])
        rest = [request["folder"], request["tracer"], *request["argv"]]

    folder, tracer, *argv = rest
    if mode == "pytest":
        return pytest_start.prepare(journal, folder, tracer, argv)
    if mode == "calls":
        return calls.prepare(journal, folder, tracer)
    command = main_module.set_command_line(argv)
    if mode != "child" and journal.stat(f"{folder}/{ROOT_ON_PATH}"):
        main_module.import_from_here()
    patches.start(journal, folder, tracer, is_script=mode != "child")
    if follows_functions:
        source_use.install(journal, functions.Functions(journal, at_once=True))
    if mode == "serve" and tracer != "none":
        patches.note_preloaded(journal, set(sys.modules) - loaded_before)
    elif mode == "child":
        patches.note_interpreter(journal)
    elif mode == "early":
        early.import_and_wait(journal, command.target)
    return main_module.load(command, journal)
