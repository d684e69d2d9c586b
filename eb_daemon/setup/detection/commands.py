"""Turns a command as a project has it into one that only checks: it fixes and watches nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eb_daemon.execution.tracing.commands.shell import ASSIGNMENT, simple_commands
from eb_daemon.paths import HOME
from eb_daemon.setup.detection.found import Candidate
from eb_daemon.setup.detection.package import Package


class Form(NamedTuple):
    tool: str
    argv: tuple[str, ...]
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Rule:
    drop: str = ""
    """A pattern of the words that make it write or watch."""
    add: str = ""
    unless: str = ""
    """A pattern of the words that make it another kind of job."""
    named: str = ""
    takes_paths: bool = False
    """Without one it is given `.`."""
    variables: tuple[str, ...] = ()


_WATCH = "-w|--watch(?:All)?"
_COMPILER = _Rule(
    f"{_WATCH}|--preserveWatchOutput|--noEmit", "--noEmit", "--emitDeclarationOnly|--clean", "tsc"
)
_BIOME = _Rule("--write|--fix|--unsafe|--apply(?:-unsafe)?|--suppress", "", "", "biome", True)
_RULES = {
    "ruff check": _Rule(
        f"{_WATCH}|--(?:no-)?fix|--fix-only|--unsafe-fixes|--show-fixes|--exit-(?:non-)?zero.*",
        "--no-fix",
        "--add-noqa",
        "ruff",
        takes_paths=True,
    ),
    "ruff format": _Rule("--check|--diff|--exit-non-zero.*", "--diff", "", "ruff-format", True),
    "black": _Rule("--check|--diff", "--check --diff", takes_paths=True),
    "isort": _Rule("-c|--check(?:-only)?|--diff", "--check-only --diff", takes_paths=True),
    "flake8": _Rule(),
    "mypy": _Rule("--install-types|--non-interactive"),
    "pyright": _Rule(_WATCH, unless="--createstub"),
    "ty check": _Rule("-W|--watch|--fix", unless="--add-ignore", named="ty"),
    **dict.fromkeys(("tsc", "tsgo", "vue-tsc"), _COMPILER),
    "svelte-check": _Rule(_WATCH),
    "eslint": _Rule("--fix", "", "--(?:fix-type|suppress-|prune-|init|inspect-).*", "", True),
    "oxlint": _Rule("--fix(?:-\\w+)?"),
    "stylelint": _Rule("--fix(?:=.*)?"),
    **dict.fromkeys(
        ("prettier", "oxfmt"),
        _Rule("-[wcl]+|--write|--check|--list-different", "--check", takes_paths=True),
    ),
    **dict.fromkeys(("biome check", "biome ci", "biome lint"), _BIOME),
    "biome format": _Rule(_BIOME.drop, named="biome-format", takes_paths=True),
    # Outside CI it writes each new snapshot, also into the test's own file.
    "vitest": _Rule(
        f"{_WATCH}|-u|--update(?:=.*)?|--ui|--open|--run|run|watch|dev",
        "run",
        "bench|related|init|list",
        variables=("CI=true",),
    ),
    # Watchman is a server, so no tracer would see which files it has listed for Jest.
    "jest": _Rule("--watch(?:All|man)?(?:=.*)?|-u|--updateSnapshot|--ci", "--ci --watchman=false"),
    "mocha": _Rule(_WATCH),
}
_RUNNER = re.compile(r"cross-env|env|npx|bunx|uvx|uv|poetry|pdm|npm|pnpm|yarn|bun|python3?")
_OF_A_RUNNER = re.compile(r"run|exec|x|-m|-y|--(?:|yes|no-install|no-sync|frozen|locked|bun)")
# They would read our own state and reports, whose `.gitignore` they do not look for.
_LEAVE_OURS_OUT = {
    **dict.fromkeys(("prettier", "oxfmt"), (f"!{HOME}",)),
    "eslint": ("--ignore-pattern", f"{HOME}/"),
}


def checking_form(words: Sequence[str]) -> Form | None:
    """`None` unless it is a tool that we know how to keep from writing."""
    name = next((n for n in (" ".join(words[:2]), *words[:1]) if n in _RULES), None)
    if name is None:
        return None
    rule, rest = _RULES[name], words[len(name.split()) :]
    if rule.unless and any(re.fullmatch(rule.unless, word) for word in rest):
        return None
    kept = [word for word in rest if not (rule.drop and re.fullmatch(rule.drop, word))]
    if rule.takes_paths and all(word.startswith("-") for word in kept):
        kept.append(".")
    added = rule.add.split()
    # `--build` has to come first.
    arguments = [*kept, *added] if rule is _COMPILER else [*added, *kept]
    return Form(rule.named or name, (*name.split(), *arguments), rule.variables)


def candidate_for(form: Form, package: Package, source: str, cwd: str | None = None) -> Candidate:
    cwd = cwd or package.folder
    ours = _LEAVE_OURS_OUT.get(form.tool, ()) if cwd == "." else ()
    if not any(word == "." or word.startswith(("*", "./*")) for word in form.argv):
        ours = ()
    return Candidate(form.tool, cwd, package.shown(source), (*form.argv, *ours), form.variables)


def candidates_in(text: str, package: Package, source: str) -> Iterator[Candidate]:
    """One for each known tool that a line for the shell starts."""
    for command in simple_commands(text, package.path(), {}):
        words, variables = list(command.words), []
        has_runner = False
        while words and words[0] not in _RULES:
            if ASSIGNMENT.fullmatch(words[0]):
                variables.append(words[0])
            elif not (
                _RUNNER.fullmatch(words[0]) or (has_runner and _OF_A_RUNNER.fullmatch(words[0]))
            ):
                break
            has_runner |= words.pop(0) not in variables
        cwd = os.path.relpath(command.cwd, package.root)
        is_known = not any(re.search(r"[$`]", word) for word in command.words)
        if is_known and not cwd.startswith("..") and (form := checking_form(words)):
            form = form._replace(variables=tuple(dict.fromkeys((*variables, *form.variables))))
            yield candidate_for(form, package, source, cwd)
