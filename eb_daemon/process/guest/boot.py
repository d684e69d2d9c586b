"""The file that the user's interpreter is started on.

    boot.py serve FD TRACED [MODULE...]     preload the modules, then fork on request
    boot.py run REPORT SCRIPT [ARG...]      run one script; an empty REPORT means no tracing

Either way a script ends up running from the last lines of this file, so that the interpreter
finalises as it always does: files are flushed, threads joined and `atexit` handlers called.
"""

import os
import sys

native = set(sys.modules)
if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]

# The guest is loaded as a package of its own, since eb_daemon may not be installed here.
package = type(sys)("_eb_guest")
package.__path__ = [os.path.dirname(__file__)]
sys.modules["_eb_guest"] = package
stage = __import__("_eb_guest.stage", fromlist=["prepare"])

script, namespace = stage.prepare(sys.argv[1:], native)
try:
    exec(stage.compile_script(script), namespace)
except SystemExit:
    raise
except BaseException:
    stage.hide_guest_frames()
    raise
finally:
    del namespace
