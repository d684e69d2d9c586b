"""Does a script's opening imports before there is a run, and then waits for one."""

from __future__ import annotations

import gc
import os
import sys
from resource import RUSAGE_SELF, getrusage

from . import clock, main_module, patches
from .journal import GAVE_UP, Journal, is_installed, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def import_and_wait(journal: Journal, script: str) -> None:
    """Ends the process instead if the imports fail, or do anything but load."""
    with open(f"{journal.folder}/imports", encoding="utf-8") as file:
        statements = [entry.partition("\n") for entry in file.read().split("\0") if entry]
    go = os.open(f"{journal.folder}/go", os.O_RDONLY | os.O_NONBLOCK)
    journal.is_early = True
    imported: list[str] = []
    namespace = main_module.new_main(script)
    # It slows the imports down, so they are watched only until they are known to be harmless.
    profiler = clock.profiler(journal) if journal.stat(f"{journal.folder}/on-trial") else None
    usual_profiler = sys.getprofile()
    if profiler:
        sys.setprofile(profiler)
    try:
        for names, _, source in statements:
            places = [place for name in names.split() for place in _places_of(name)]
            if not all(is_standard(place) or is_installed(place) for place in places):
                break  # The project's own code is what gets edited.
            imported += places
            exec(compile(source, script, "exec", dont_inherit=True), namespace)
    except BaseException:
        os._exit(GAVE_UP)
    if profiler:
        if sys.getprofile() is not profiler:
            os._exit(GAVE_UP)
        sys.setprofile(usual_profiler)
    threading = sys.modules.get("threading")
    if threading is not None and threading.active_count() > 1:
        os._exit(GAVE_UP)

    # The script's own globals must not be frozen, or its open files would not be flushed at exit.
    # So it gets a new `__main__`, also in the modules that have taken hold of this one.
    stand_in = sys.modules["__main__"]
    holders = [found for found in gc.get_referrers(stand_in) if type(found) is dict]
    compile("", "", "exec")  # As in the fork server.
    gc.freeze()  # Or the collections at exit would take most of the run.

    peak = getrusage(RUSAGE_SELF).ru_maxrss
    size = peak if sys.platform == "darwin" else peak * 1024
    journal.note("paused", "", ok=any(map(is_installed, imported)), flags=size)
    os.set_blocking(go, True)
    if not (journal.ring() and os.read(go, 1)):
        os._exit(GAVE_UP)
    os.close(go)
    journal.is_early = False
    clock.restart_logging()
    patches.forget_search_path()
    main_module.holders += (
        (holder, key) for holder in holders for key in holder if holder[key] is stand_in
    )


def _places_of(name: str) -> list[str]:
    """Where a package's code is. Empty for one that is built in."""
    module: Any = sys.modules.get(name)
    spec = module.__spec__ if module else sys.modules["_frozen_importlib"]._find_spec(name, None)
    if spec is None:
        return ["nowhere"]
    return [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
