"""Checks for the client and its front ends to show."""

import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
EB_CLIENT = str(Path(sys.executable).with_name("eb-client"))


def todo_check(project, check_id="no_todo", path="notes.txt", **fields):
    """Fails at the line and column of each TODO in `path`."""
    source = f"""\
import sys
lines = open({path!r}, encoding="utf-8").read().splitlines()
found = [(n, line.index("TODO") + 1) for n, line in enumerate(lines, 1) if "TODO" in line]
print("read", len(lines), "lines")
for line, column in found:
    print({path!r} + f":{{line}}:{{column}}: unfinished", file=sys.stderr)
sys.exit(bool(found))
"""
    project.script(check_id, source, **fields)


def slow_check(project, check_id="slow"):
    """Runs until the project has a file named `go`."""
    project.script(check_id, "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n")


def read_until(stream, text):
    """The lines of `stream` up to and including the first that holds `text`."""
    lines = []
    for line in stream:
        lines.append(line.rstrip("\n"))
        if text in line:
            return lines
    raise AssertionError(f"The stream ended without {text!r}: {lines}")
