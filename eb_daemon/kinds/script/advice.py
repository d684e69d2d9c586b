"""Adds the likely cause to a failure that comes from the environment and not from the project."""

import os
import re

from eb_daemon.execution.interpreter import Interpreter
from eb_daemon.model.trace import Access, Trace
from eb_daemon.paths import display_path

_MISSING_MODULE = re.compile(r"\bNo module named '?\w")
_MISSING_PROGRAM = re.compile(
    r"No such file or directory: '([\w.+-]+)'$|: ([\w.+-]+): (?:command )?not found$"
)


def with_advice(
    reason: str, interpreter: Interpreter, root: str, trace: Trace, *, activated: bool
) -> str:
    if _MISSING_MODULE.search(reason):
        return f"{reason} (the script ran in {display_path(interpreter.executable, root)})"
    if not activated and (missing := _MISSING_PROGRAM.search(reason)):
        program = f"{interpreter.folder}/{missing[1] or missing[2]}"
        is_installed = os.path.isfile(program)
        trace.accesses.append(Access("presence", program))
        if is_installed:
            where = display_path(program, root)
            return f"{reason} (set [daemon] activate = true to have {where} on PATH)"
    return reason
