"""The tools that `pyproject.toml` and Python tools' own files set up."""

import os
import re
from collections.abc import Iterator
from typing import Any

from eb_daemon.fs.read import read_text
from eb_daemon.fs.toml import table_in
from eb_daemon.setup.detection.commands import checking_form
from eb_daemon.setup.detection.found import Candidate
from eb_daemon.setup.detection.package import Package

# For each tool: its own files, and its section in the files that tools share.
_PLACES = {
    "ruff": ("ruff.toml .ruff.toml", ""),
    "black": ("", ""),
    "isort": (".isort.cfg", "isort"),
    "flake8": (".flake8", "flake8"),
    "mypy": ("mypy.ini .mypy.ini", "mypy"),
    "pyright": ("pyrightconfig.json", ""),
    "ty": ("ty.toml", ""),
    "pytest": ("pytest.ini .pytest.ini pytest.toml .pytest.toml", "tool:pytest pytest"),
}
_TASK_FILES = (
    *("Makefile", "{j,J}ustfile", "tox.ini", "noxfile.py", "pyproject.toml"),
    *("scripts/*.sh", ".github/workflows/*"),
)
_RUNS_RUFF_FORMAT = re.compile(r"""\bruff["', ]+format\b""")
_RUNS_MYPY = re.compile(
    r"(?m)(?:^|[=:@]|\brun|-m)[ \t]*+mypy((?: ++[\w./=-]++)++)(?: ++\{posargs:?\})?[ \r]*+$"
)
_NO_SOURCES = ("test", "tests", "testing", "docs", "examples", "scripts", "benchmarks")


def tools_in(package: Package) -> Iterator[Candidate]:
    for tool in _PLACES:
        source, settings = _config_of(tool, package)
        if tool == "pytest" and (source := source or _test_file(package)):
            yield package.candidate(tool, source, tool)
        elif source:
            for argv in _commands(tool, settings, package):
                if form := checking_form(argv):
                    yield package.candidate(form.tool, source, *form.argv)


def sources_of(package: Package) -> list[str]:
    """For a tool that would otherwise walk into `.venv`, or find two modules of one name."""
    if package.first("src/*.py", "src/*/*.py"):
        return ["src"]
    folders = map(os.path.dirname, package.files("[!.]*/__init__.py"))
    found = [folder for folder in folders if folder not in _NO_SOURCES]
    return [f"./{name}" if name[0] in "-@" else name for name in found] or ["."]


def _config_of(tool: str, package: Package) -> tuple[str | None, dict[str, Any]]:
    own_files, sections = _PLACES[tool]
    if own := package.first(*own_files.split()):
        # pyright's may have comments.
        settings = {} if own.endswith(".json") else package.settings(own)
        return own, settings if own.endswith(".toml") else table_in(settings, tool)
    if tool in (tools := table_in(package.settings("pyproject.toml"), "tool")):
        return "pyproject.toml", table_in(tools, tool)
    for name in ("setup.cfg", "tox.ini"):
        for section in sections.split():
            if section in package.settings(name):
                return name, package.settings(name)[section]
    return None, {}


def _test_file(package: Package) -> str | None:
    is_python = package.first("pyproject.toml", "setup.cfg", "setup.py", "requirements*.txt")
    tests = ("conftest.py", "{test,tests}/**/{test_*,*_test}.py", "test_*.py")
    return package.first(*tests) if is_python or package.folder == "." else None


def _tasks(package: Package) -> Iterator[str]:
    return (read_text(package.path(name)) for name in package.files(*_TASK_FILES))


def _arguments_of_mypy(package: Package) -> list[str]:
    """Those of the first line of a task file that gives it a path, such as `mypy src tests`."""
    lines = (match[1].split() for text in _tasks(package) for match in _RUNS_MYPY.finditer(text))
    return next((words for words in lines if os.path.exists(package.path(words[-1]))), [])


def _commands(tool: str, settings: dict[str, Any], package: Package) -> Iterator[list[str]]:
    if tool == "ruff":
        yield ["ruff", "check", *(["--no-fix-only"] if settings.get("fix-only") else []), "."]
        # Many use its linter beside another formatter, or none.
        if "format" in settings or any(map(_RUNS_RUFF_FORMAT.search, _tasks(package))):
            yield ["ruff", "format", "."]
    elif tool == "mypy":
        has_targets = any(key in settings for key in ("files", "packages", "modules"))
        yield ["mypy", *([] if has_targets else _arguments_of_mypy(package) or sources_of(package))]
    elif tool == "flake8":
        tests = [name for name in ("test", "tests") if os.path.isdir(package.path(name))]
        sources = sources_of(package)
        yield ["flake8", *(package.files("*.py") if sources == ["."] else sources), *tests]
    elif tool == "ty":
        yield ["ty", "check", *([] if "src" in settings else sources_of(package))]
    else:
        yield [tool] if tool == "pyright" else [tool, "."]
