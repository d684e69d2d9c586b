"""System programs that need no tracer: the command line tells all that they read."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .journal import Journal
    from .programs import Programs

_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin")


def note_reads(journal: Journal, programs: Programs, program: str, argv: list[str]) -> bool:
    """Returns whether it is one of them. They write only to the streams that they are given."""
    (folder, _, name), arguments = program.rpartition("/"), argv[1:]
    if folder not in _SYSTEM_FOLDERS or argv[0] not in (name, program):
        return False
    if name == "ldconfig" and arguments == ["-p"]:  # For `ctypes.util.find_library`.
        journal.read("open", "/etc/ld.so.cache")
    elif name == "which" and "PATH" in programs.variables and not any(map(_is_option, arguments)):
        for argument in arguments:
            programs.named(argument)
    elif name not in ("cat", "head", "tail") or not all(map(_is_count, arguments)):
        return False
    journal.read("stat", program)
    return True


def _is_option(argument: str) -> bool:
    return argument.startswith("-")


def _is_count(argument: str) -> bool:
    """As in `-1` and `-n1`. In `-n 1` the number is a word of its own, as a file's name is."""
    return _is_option(argument) and argument[1:].lstrip("cn").isdigit()
