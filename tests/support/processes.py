"""Looks at processes that may end at any moment, after which they have no command line or name."""

from contextlib import suppress
from pathlib import Path

import psutil


def descendants(parent):
    """The command line of each, read once. Those that have ended meanwhile are left out."""
    found = {}
    for process in parent.children(recursive=True):
        with suppress(psutil.Error):
            if argv := process.cmdline():
                found[process] = argv
    return found


def started_with(parent, word):
    return [process for process, argv in descendants(parent).items() if word in argv]


def paused(daemon):
    """The early starts that wait for a run, each with the text of its script."""
    found = {}
    for process, argv in descendants(daemon.process).items():
        if argv[2:3] == ["early"]:
            with suppress(OSError):
                folder, script = Path(argv[3]), Path(argv[5]).read_text()
                has_paused = b"\0paused\0" in (folder / "report").read_bytes()
                # One that a run has taken has that run's context, and may still be exiting.
                if has_paused and (folder / "context.json").read_text() == "{}":
                    found[process] = script
    return found
