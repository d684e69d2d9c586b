"""What the names in a run's own code give away: that it reads the clock, and which variables.

No tracer sees either. The clock is read without a system call, and a shell or a copy of the
environment hands out a variable unseen. A run's own code is the Python that it executed, less
installed packages, and the commands and scripts that it started. Blocks.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from eb_daemon.execution.tracing.clock import clock_in_command, clock_in_python, clock_in_text
from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.fs.exclusions import SKIPPED_FOLDERS
from eb_daemon.fs.read import read_text
from eb_daemon.fs.stat import Signature, signature_at
from eb_daemon.paths import display_path

_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl")
_INTERPRETER = re.compile(r"python[\d.]*t?|node|tsx|ts-node|deno|bun|ruby|perl")
_VARIABLE = re.compile(r"""(?:\$[{(]?|\benv\.|\bprintenv |["'](?=\w+["']))([A-Z][A-Z0-9_]+)\b""")
_SETTINGS_FIELD = re.compile(r"^[ \t]+(\w+)[ \t]*:", re.MULTILINE)
_SETTINGS_PREFIX = re.compile(r"""env_prefix\W+(\w+)""")


class Mentions(NamedTuple):
    clock: str = ""
    """In words, such as "certs.py uses `datetime.datetime.now`"."""
    variables: frozenset[str] = frozenset()
    """Names that may be of variables. `PREFIX_*` stands for a family."""


def mentions_in(
    script: bytes, files: Iterable[str], commands: Iterable[Invocation], root: str
) -> Mentions:
    found = [("its script", _in_script(script))]
    # An installed command, such as `bin/pytest`, lies outside its package.
    python = {path for path in files if path.endswith(".py") or _is_own(path, root)}
    files = set(python)
    for command in commands:
        if all(_is_own(source, root) for source in command.sources):
            found.append(("a command", _in_command(command)))
            files.update(command.sources[-1:])
            files.update(path for path in _scripts_of(command) if _is_own(path, root))
    for path in sorted(files):
        is_python = path in python or path.endswith(".py")
        found.append((display_path(path, root), _in_file(path, is_python, signature_at(path))))
    clock = next((f"{where} uses `{each.clock}`" for where, each in found if each.clock), "")
    return Mentions(clock, frozenset[str]().union(*(each.variables for _, each in found)))


def names_files(commands: Iterable[Invocation]) -> bool:
    """Whether `mentions_in` may have to read a file for these."""
    return any(command.sources or any(_scripts_of(command)) for command in commands)


def _is_own(path: str, root: str) -> bool:
    return path.startswith(root + "/") and SKIPPED_FOLDERS.isdisjoint(path[len(root) :].split("/"))


def _scripts_of(command: Invocation) -> Iterator[str]:
    words = command.argv[1:] if _INTERPRETER.fullmatch(command.name) else command.argv[:1]
    if "-m" not in words:
        yield from [command.path(word) for word in words if word.endswith(_SCRIPT_SUFFIXES)][:1]


def _in_command(command: Invocation) -> Mentions:
    text = " ".join(command.argv)
    clock = clock_in_command(command.name, command.argv[1:])
    if not clock and _INTERPRETER.fullmatch(command.name):
        is_python = command.name.startswith("python") and "-c" in command.argv[:-1]
        code = command.argv[command.argv.index("-c") + 1] if is_python else text
        clock = clock_in_python(code) if is_python else clock_in_text(code)
    return Mentions(clock, _variables_in(text))


@lru_cache(maxsize=256)
def _in_script(source: bytes) -> Mentions:
    text = source.decode("utf-8-sig", "replace")
    return Mentions(clock_in_python(text), _variables_in(text))


@lru_cache(maxsize=8192)
def _in_file(path: str, is_python: bool, signature: Signature) -> Mentions:
    """The clock in a shell script or a `Makefile` is found by the commands that are run of it."""
    text = read_text(path)
    clock = clock_in_text(text) if path.endswith(_SCRIPT_SUFFIXES) and not is_python else ""
    return Mentions(clock_in_python(text) if is_python else clock, _variables_in(text))


def variables_named_in(source: bytes) -> frozenset[str]:
    return _variables_in(source.decode("utf-8-sig", "replace"))


def _variables_in(text: str) -> frozenset[str]:
    names = set(_VARIABLE.findall(text))
    if "BaseSettings" in text:  # pydantic fills each field from the variable of its name.
        for prefix in ("", *_SETTINGS_PREFIX.findall(text)):
            names.update(f"{prefix}{field}".upper() for field in _SETTINGS_FIELD.findall(text))
    return frozenset(f"{name}*" if name.endswith("_") else name for name in names)
