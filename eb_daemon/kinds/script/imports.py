"""The imports that a script opens with, which can be done before it runs.

Only those: loading `urllib.parse` for a script that forgot to would turn its failure into a pass.
"""

import ast
import os
import sys
import warnings
from dataclasses import dataclass
from functools import lru_cache

from eb_daemon.execution.command import Command

# Importing these prints nothing, starts nothing and keeps nothing of the process that does it.
_SAFE_TO_FORK = frozenset(
    """__future__ argparse ast base64 collections collections.abc configparser contextlib copy csv
    dataclasses datetime decimal difflib enum fnmatch fractions functools glob gzip hashlib html
    html.parser importlib.util itertools json math operator pathlib re shlex shutil statistics
    string subprocess tempfile textwrap tokenize tomllib traceback typing unicodedata urllib.parse
    xml.etree.ElementTree zipfile""".split()  # noqa: SIM905
)
_MODULE_SUFFIXES = (".py", ".pyc", ".so")


@dataclass(frozen=True)
class OpeningImports:
    preload: frozenset[str] = frozenset()
    """What a fork server may have loaded."""
    statements: str = ""
    """For `guest/early.py`. Each is a line of the packages that it names, its source, and a zero.

    Blank lines put the source where it is in the script, for the sake of warnings.
    """
    go_beyond_standard_library: bool = False


@lru_cache(maxsize=256)
def opening_imports(source: bytes) -> OpeningImports:
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return OpeningImports()
    preload, statements, standard = set(), "", True
    for statement in body:
        match statement:
            case ast.Import(aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(str(module), level=0):
                names = [module]
            case ast.Expr(ast.Constant()):
                continue
            case _:
                break
        packages = [name.partition(".")[0] for name in names]
        for name, package in zip(names, packages, strict=True):
            standard = standard and package in sys.stdlib_module_names
            if standard:
                preload.add(name)
        statements += " ".join(packages) + "\n" * statement.lineno + f"{ast.unparse(statement)}\0"
    return OpeningImports(_SAFE_TO_FORK & preload, statements, not standard)


def may_shadow_standard_library(command: Command) -> bool:
    """Whether a file beside the script, or on `PYTHONPATH`, could replace a preloaded module."""
    search_path = filter(None, command.environment.get("PYTHONPATH", "").split(os.pathsep))
    for folder in (os.path.dirname(command.argv[1]), *search_path):
        try:
            names = os.listdir(command.cwd / folder)
        except OSError:
            continue
        modules = (name for name in names if "." not in name or name.endswith(_MODULE_SUFFIXES))
        if any(name.partition(".")[0] in sys.stdlib_module_names for name in modules):
            return True
    return False
