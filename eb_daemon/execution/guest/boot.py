"""The file that the user's interpreter is started on.

    boot.py serve FD TRACER [MODULE...]          preload the modules, then fork on request
    boot.py run FOLDER TRACER SCRIPT [ARG...]    run one script
    boot.py early FOLDER TRACER SCRIPT [ARG...]  do its opening imports, wait, then run it
    boot.py pytest FOLDER TRACER WHEN [ARG...]   run pytest, `early` or `now`, with our plugin
    boot.py calls FOLDER TRACER                  call a function with each argument that is sent
    boot.py child FOLDER TRACER ARG...           do what `python ARG...` would
    boot.py startup FOLDER TRACER                under -S: trace what `site` does, and run nothing

FOLDER is the run's own, and TRACER is as `tracing.select` names it.
A script always ends up running from the last lines of this file, so that the interpreter
finalises as it always does: files are flushed, threads joined and `atexit` handlers called.
"""

import sys

loaded_before = set(sys.modules)
if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
    del sys.path[0]
machinery = sys.modules["_frozen_importlib_external"]


class GuestLoader(machinery.SourceFileLoader):  # type: ignore[name-defined, misc]
    def get_code(self, name: str) -> object:
        # Code that names no file stays out of coverage reports and debuggers.
        code = super().get_code(name)
        sys.modules["_imp"]._fix_co_filename(code, "<eb-daemon>")
        return code


# The guest is loaded as a package of its own, since eb_daemon may not be installed here.
package = type(sys)("_eb_guest")
package.__path__ = [folder := __file__.rpartition("/")[0]]
sys.modules["_eb_guest"] = package
sys.path_importer_cache[folder] = machinery.FileFinder(folder, (GuestLoader, [".py"]))
modes = __import__("_eb_guest.modes", fromlist=["prepare"])

try:
    run, arguments = modes.prepare(sys.argv[1:], loaded_before)
    run(*arguments)
except SystemExit:
    raise
except BaseException:
    modes.main_module.hide_guest_frames()
    raise
finally:
    arguments = None
