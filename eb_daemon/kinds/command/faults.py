"""Says why a command's program could not be started."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.fs.read import read_bytes
from eb_daemon.paths import display_path


def not_found(name: str, command: Invocation, root: Path) -> str:
    shown = display_path(name, "\0")
    if "/" in name:
        where = display_path(command.path(name), str(root))
        if os.path.isfile(command.path(name)):
            return f"{where} is not executable. Run `chmod +x` on it, or name its interpreter."
        return f"The program {shown} was not found: there is no file {where}."
    folders = dict.fromkeys(command.variables["PATH"].split(os.pathsep))
    places = ", ".join(display_path(folder or ".", str(root)) for folder in folders)
    advice = "Install it" if " " not in name else "In a list, each argument is an item of its own"
    return f"The program {shown} was not found. {advice}. We looked in {places}."


def not_started(program: str, error: OSError, root: Path) -> str:
    reason = f"Could not run {display_path(program, str(root))}: {error.strerror or error}."
    with suppress(OSError):
        first = os.fsdecode(read_bytes(program, 256).partition(b"\n")[0])
        if error.errno == errno.ENOEXEC:
            return f"{reason} A script needs a first line such as #!/bin/sh."
        if first.startswith("#!") and first.endswith("\r"):
            return f"{reason} Its first line ends in CRLF. Save it with LF line endings."
        if first.startswith("#!") and not os.path.exists(named := first[2:].strip().split(" ")[0]):
            return f"{reason} Its interpreter {display_path(named, str(root))} is not there."
    if error.filename and os.path.basename(error.filename) != os.path.basename(program):
        return f"Could not run {display_path(error.filename, str(root))}: {error.strerror}."
    return reason
