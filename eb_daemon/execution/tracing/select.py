"""Which tracer follows a script: the cheapest that sees everything. No I/O.

What a script did in its last run decides, never a word in its source. The notes of that run name
the script by a digest, so the choice is made anew when the script changes.
"""

from typing import Literal

from eb_daemon.model.trace import RESISTS_STRACE

Tracer = Literal["none", "audit", "prefix", "strace"]
"""
`none`: nobody wants a trace, so only the programs that the script starts are noted.
`audit`: each Python process reports what it touches. Anything else makes the run inexact.
`prefix`: the same, and each other program is started under an strace of its own.
`strace`: the same, and all of the run is under one strace, which also sees native code.
"""
Notes = tuple[str, ...]

_NEEDS_STRACE = "needs strace"


def choose_tracer(
    notes: Notes, script: str, *, traced: bool, has_strace: bool, is_python: bool = True
) -> Tracer:
    notes = notes if script in notes else ()
    if not traced:
        return "none"
    if not has_strace or RESISTS_STRACE in notes:
        return "audit"
    return "strace" if _NEEDS_STRACE in notes or not is_python else "prefix"


def notes_after(notes: Notes, script: str, *, blind: bool, obstructed: bool) -> Notes:
    """`blind`: the run did what only `strace` can follow. `obstructed`: strace got in its way."""
    # Without strace we cannot learn that it would no longer get in the way.
    if obstructed or (script in notes and RESISTS_STRACE in notes):
        return script, RESISTS_STRACE
    return (script, _NEEDS_STRACE) if blind else ()
