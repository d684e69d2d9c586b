"""The flags and settings that make the usual formatters and linters rewrite files. Blocks."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.events import lineage
from eb_daemon.fs.toml import parse_toml, read_toml, table_in

_PYTHON = (".py", ".pyi", ".ipynb")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_ONLY_REPORT = ("--check", "--diff")
_TOUCH_NO_FILE = ("--help", "-h", "--version", "-V", "-", "--stdin", "--stdin-filename")
_NAMES_NO_TARGET = re.compile(r"-c|--.*(?:config|settings|exclude|ignore|skip|cache|output).*")


@dataclass(frozen=True)
class _Tool:
    suffixes: tuple[str, ...] = ("",)
    only_with: tuple[str, ...] = ()
    """It writes if it has one of these flags. With none, it writes by default."""
    unless: tuple[str, ...] = _ONLY_REPORT
    needs_target: bool = False


def _each(names: str, tool: _Tool) -> dict[str, _Tool]:
    return dict.fromkeys(names.split(","), tool)


_TOOLS = {
    "ruff check": _Tool(_PYTHON, unless=("--diff", "--show-files", "--show-settings")),
    "black": _Tool(_PYTHON, unless=(*_ONLY_REPORT, "-c", "--code")),
    "isort": _Tool(_PYTHON, unless=(*_ONLY_REPORT, "-c", "--check-only", "--df", "-d", "--stdout")),
    **_each("ruff format,pyupgrade,add-trailing-comma,reorder-python-imports", _Tool(_PYTHON)),
    **_each("autopep8,autoflake,docformatter,yapf", _Tool(_PYTHON, ("-i", "--in-place"), ())),
    **_each("end-of-file-fixer,trailing-whitespace-fixer,mixed-line-ending", _Tool()),
    **_each("codespell,typos", _Tool(only_with=("-w", "--write-changes"))),
    "prettier": _Tool(only_with=("-w", "--write"), unless=()),
    "oxfmt": _Tool(unless=("--check", "--list-different")),
    "biome": _Tool(only_with=("--write", "--fix", "--apply", "--apply-unsafe")),
    **_each("eslint,oxlint,standard,xo,next lint,deno lint", _Tool(_SCRIPTS, ("--fix",))),
    **_each("stylelint,markdownlint,markdownlint-cli2,swiftlint", _Tool(only_with=("--fix",))),
    **_each("deno fmt,dprint fmt,taplo fmt,mdformat,stylua", _Tool()),
    **_each("sqlfluff fix,sqlfluff format", _Tool((".sql",), unless=())),
    **_each("cargo fmt,cargo fix,rustfmt", _Tool((".rs",))),
    "cargo clippy": _Tool((".rs",), ("--fix",)),
    **_each("go fmt,go fix", _Tool((".go",), unless=("-n", "-diff"))),
    **_each("gofmt,gofumpt,goimports,golangci-lint", _Tool((".go",), ("-w", "--fix"))),
    "shfmt": _Tool(only_with=("-w", "--write"), unless=()),
    "clang-format": _Tool(only_with=("-i",), unless=("-n", "--dry-run")),
    "rubocop": _Tool((".rb",), ("-a", "-A", "-x", "--autocorrect", "--autocorrect-all")),
    "terraform fmt": _Tool((".tf",), unless=("-check", "-write=false")),
    "dotnet format": _Tool((".cs",), unless=("--verify-no-changes",)),
    **_each("sed,perl", _Tool(only_with=("-i", "-pi", "--in-place"), needs_target=True)),
}
_SECTIONS_THAT_REPORT = {"black": ("check", "diff")}


@dataclass(frozen=True)
class Fix:
    """A command that rewrites the files that it is pointed at."""

    tool: str
    flag: str
    """Or the setting, such as `fix = true`. Empty for a tool that writes by default."""
    config: str | None
    """The file that has the setting."""
    sources: tuple[str, ...]
    """The files in which a change could stop it."""
    targets: tuple[str, ...]
    suffixes: tuple[str, ...]
    is_alone: bool


def fix_by(command: Invocation) -> Fix | None:
    words = command.argv[1:]
    subcommand = next(_operands(words), "")
    name = next((n for n in (f"{command.name} {subcommand}", command.name) if n in _TOOLS), None)
    if name is None:
        return None
    tool, flags = _TOOLS[name], _flags(words)
    if not flags.isdisjoint((*tool.unless, *_TOUCH_NO_FILE)):
        return None
    flag, config = next((flag for flag in tool.only_with if flag in flags), ""), None
    if name == "ruff check":
        flag, config = _why_ruff_fixes(command, flags)
    if not flag and (tool.only_with or name == "ruff check"):
        return None
    if keys := _SECTIONS_THAT_REPORT.get(name):
        section = table_in(read_toml(command.path("pyproject.toml")), "tool", name)
        if any(section.get(key) is True for key in keys):
            return None
    operands = list(_operands(words))[" " in name :]
    targets = tuple(filter(os.path.exists, map(command.path, filter(None, operands))))
    if tool.needs_target and not targets:
        return None
    sources = (*command.sources, *filter(None, [config]))
    return Fix(
        name, flag, config, sources, targets or (command.cwd,), tool.suffixes, command.is_alone
    )


def _operands(words: tuple[str, ...]) -> Iterator[str]:
    for before, word in pairwise(("", *words)):
        is_value = "=" not in before and _NAMES_NO_TARGET.fullmatch(before)
        if not (word.startswith("-") or is_value):
            yield word


def _flags(words: tuple[str, ...]) -> set[str]:
    """As they were written, without their values, and with `-lw` also as `-l` and `-w`."""
    written = {word for word in words if word.startswith("-")}
    bundles = (match[1] for word in written if (match := re.fullmatch(r"-(\w{1,3})(\..*)?", word)))
    singles = {f"-{letter}" for bundle in bundles for letter in bundle}
    return written | {word.partition("=")[0] for word in written} | singles


def _why_ruff_fixes(command: Invocation, flags: set[str]) -> tuple[str, str | None]:
    """The flag or setting, and the file that has it."""
    if "--add-noqa" in flags:
        return "--add-noqa", None
    words = [part for word in command.argv for part in re.split(r"(?<=^--config)=", word)]
    given = [value for option, value in pairwise(words) if option == "--config"]
    layers: list[tuple[str | None, dict[str, Any]]] = [(None, parse_toml(v)) for v in given[::-1]]
    if "--isolated" not in flags:
        named = next(filter(os.path.isfile, map(command.path, given)), None)
        layers += _ruff_files(named or _ruff_config(command.cwd))
    for key in ("fix", "fix-only"):
        switches = [word for word in words if word in (f"--{key}", f"--no-{key}")]
        if switches[-1:] == [f"--{key}"]:
            return switches[-1], None
        for path, settings in [] if switches else layers:
            if settings.get(key) is True:
                return f"{key} = true", path
            if key in settings:
                break
    return "", None


def _ruff_config(cwd: str) -> str | None:
    users = os.path.join(
        os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "ruff"
    )
    for folder in (*lineage(cwd), users):
        for name in (".ruff.toml", "ruff.toml"):
            if os.path.isfile(f"{folder}/{name}"):
                return f"{folder}/{name}"
        if "ruff" in table_in(read_toml(f"{folder}/pyproject.toml"), "tool"):
            return f"{folder}/pyproject.toml"
    return None


def _ruff_files(path: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """A config, and then those that it extends."""
    seen = set()
    while path and path not in seen:
        seen.add(path)
        keys = ("tool", "ruff") if path.endswith("pyproject.toml") else ()
        yield path, (settings := table_in(read_toml(path), *keys))
        base = os.path.expanduser(os.path.expandvars(str(settings.get("extend", ""))))
        path = base and os.path.normpath(os.path.join(os.path.dirname(path), base))
