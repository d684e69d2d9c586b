"""Starts the MCP server of a judge's tools: `python -m` this package, with `main`'s arguments."""

import gc
import sys

if __name__ == "__main__":
    # Collections find nothing in the MCP library, and took over a third of a short life.
    gc.disable()
    from eb_daemon.kinds.judge.tools.server import main

    gc.freeze()
    gc.enable()
    main(*sys.argv[1:])
