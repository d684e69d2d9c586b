"""Reads a command line of Python's, as far as we can stand in for it."""

from __future__ import annotations

_PLAIN_FLAGS = "bBdEIOPqRsSu"
_FLAGS_WITH_A_VALUE = "WX"


class PythonCommand:
    def __init__(self, flags: list[str], option: str, target: str, arguments: list[str]) -> None:
        self.flags = flags
        """Those that the interpreter itself must get."""
        self.option = option
        """`-c`, `-m`, `-` for standard input, or empty for a file."""
        self.target, self.arguments = target, arguments


def parse(arguments: list[str]) -> PythonCommand | None:
    """`None` for what only Python itself can do, such as `-i` or `--version`."""
    flags: list[str] = []
    rest = list(arguments)
    while rest and rest[0].startswith("-"):
        letters = rest.pop(0)[1:]
        if not letters:
            return PythonCommand(flags, "-", "", rest)
        while letters and letters[0] in _PLAIN_FLAGS:
            flags.append("-" + letters[0])
            letters = letters[1:]
        if not letters:
            continue
        letter, value = letters[0], letters[1:]
        if letter not in "cm" + _FLAGS_WITH_A_VALUE or not (value or rest):
            return None
        value = value or rest.pop(0)
        if letter in "cm":
            return PythonCommand(flags, "-" + letter, value, rest)
        if value.startswith("importtime"):  # It would print our imports and hide some of theirs.
            return None
        flags += ["-" + letter, value]
    return PythonCommand(flags, "", rest[0], rest[1:]) if rest else None
