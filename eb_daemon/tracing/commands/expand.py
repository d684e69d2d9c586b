"""Finds the tools that a command would start through shells, wrappers and task runners. Blocks.

Every branch of a script counts, and no variable of a shell is expanded.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import yaml

from eb_daemon.fs.read import read_bytes, to_text

_MAX_DEPTH = 8
_MAX_COMMANDS = 2000
_SHELLS = ("sh", "bash", "dash", "zsh")
_OPERATORS = ";&|()`\n"
_KEYWORDS = ("if", "then", "elif", "else", "do", "while", "until", "!", "{")
_PYTHON = re.compile(r"python[\d.]*t?")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_WRAPPERS = ("env", "exec", "time", "nice", "nohup", "timeout", "xargs", "uvx", "npx", "bunx")
_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pipx", "hatch", "rye", "pixi", "conda", "bundle")
_NODE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_RUN = ("run", "run-script", "exec", "dlx", "x", "tool")
_TAKE_VALUES = (
    *("--with", "--from", "--group", "--extra", "--python", "--package", "--project", "--filter"),
    *("--name", "-p", "-n", "-P", "-I", "-u", "-C", "--directory", "--prefix", "--cwd", "--dir"),
)
_CHANGE_FOLDER = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_MAKE_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)([^\n#]*).*\n((?:(?:\t.*|#.*|)\n)*)", re.M)
_MAKE_VARIABLE = re.compile(r"^(\w+)\s*[:?]?=\s*(.*)$", re.M)
_HOOK_COMMANDS = {
    **dict.fromkeys(("ruff", "ruff-check"), "ruff check"),
    "ruff-format": "ruff format",
    "black-jupyter": "black",
    "prettier": "prettier --write",
    "trailing-whitespace": "trailing-whitespace-fixer",
}


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    cwd: str
    sources: tuple[str, ...] = ()
    """The files that led to it, such as a `Makefile`."""
    is_alone: bool = True
    """Nothing else runs before it, nor beside it."""

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0])

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, name))

    def running(self, argv: Sequence[str], source: str | None = None) -> "Invocation":
        return replace(self, argv=tuple(argv), sources=(*self.sources, *filter(None, [source])))


def expand(command: Invocation) -> list[Invocation]:
    """`command` and all that it leads to."""
    found = {command: 0}
    todo = [command]
    for each in todo:
        started = [i for i in _started_by(each) if i.argv] if found[each] < _MAX_DEPTH else []
        if sum(inner.name != "cd" for inner in started) > 1:
            started = [replace(inner, is_alone=False) for inner in started]
        for inner in started:
            if inner not in found and len(found) < _MAX_COMMANDS:
                found[inner] = found[each] + 1
                todo.append(inner)
    return todo


def read_text(path: str) -> str:
    """Empty for a file that cannot be read, which its tool cannot use either."""
    try:
        return to_text(read_bytes(path), "replace")
    except (OSError, ValueError):
        return ""


def _started_by(command: Invocation) -> Iterator[Invocation]:
    name, arguments = command.name, command.argv[1:]
    if name in _KEYWORDS or _ASSIGNMENT.fullmatch(command.argv[0]):
        yield command.running(arguments)
    elif name in _SHELLS:
        yield from _shell(command)
    elif _PYTHON.fullmatch(name):
        if "-m" in arguments:
            yield command.running(arguments[arguments.index("-m") + 1 :])
        else:
            yield _past_options(command, arguments)
    elif name in _WRAPPERS:
        yield _past_options(command, arguments)
    elif name == "find" and "-exec" in arguments:
        yield command.running(arguments[arguments.index("-exec") + 1 :])
    elif name in _RUNNERS or name in _NODE_RUNNERS:
        yield from _task_runner(command)
    elif name in ("make", "gmake"):
        yield from _make(command)
    elif name in ("pre-commit", "pre_commit", "prek") and arguments[:1] in ((), ("run",)):
        yield from _hooks(command)
    elif "/" in command.argv[0] and not command.argv[0].startswith("/usr/"):
        yield from _script(command, command.argv[0], needs_shebang=True)


def _past_options(command: Invocation, words: Sequence[str]) -> Invocation:
    rest = list(words)
    while rest and (rest[0].startswith("-") or rest[0][:1].isdigit()):
        option = rest.pop(0)
        if option in _TAKE_VALUES and rest:
            value = rest.pop(0)
            if option in _CHANGE_FOLDER:
                command = replace(command, cwd=command.path(value))
    if rest:  # As in `uvx ruff@latest`.
        rest[0] = re.sub(r"(?<=\w)@[\w.]+$", "", rest[0])
    return command.running(rest)


def _shell(command: Invocation) -> Iterator[Invocation]:
    words = command.argv[1:]
    for position, word in enumerate(words):
        if re.fullmatch(r"-[a-z]*c[a-z]*", word):
            yield from _lines(command, "".join(words[position + 1 : position + 2]))
            return
        if not word.startswith("-") and word != "pipefail":
            yield from _script(command, word, needs_shebang=False)
            return


def _script(command: Invocation, name: str, *, needs_shebang: bool) -> Iterator[Invocation]:
    path = command.path(name)
    if needs_shebang:
        try:
            line = read_bytes(path, 100).partition(b"\n")[0].decode("latin-1")
        except (OSError, ValueError):
            return
        if not re.match(rf"#!.*\b(?:{'|'.join(_SHELLS)})\b", line):
            return
    yield from _lines(command.running(command.argv, path), read_text(path))


def _lines(command: Invocation, text: str) -> Iterator[Invocation]:
    lexer = shlex.shlex(re.sub(r"(?m)\\\n|(?<!\S)#.*$", "", text), None, True, _OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # A lone quote, as in a here-document.
        tokens = re.findall(rf"[{_OPERATORS}]|[^\s{_OPERATORS}]+", text)
    for is_operator, group in groupby(tokens, lambda token: not token.strip(_OPERATORS)):
        if not is_operator:
            words = list(group)
            if words[0] == "cd" and os.path.isdir(folder := command.path(words[-1])):
                command = replace(command, cwd=folder)
            yield command.running(words)


def _task_runner(command: Invocation) -> Iterator[Invocation]:
    inner, is_run = _past_options(command, command.argv[1:]), False
    while inner.argv and inner.argv[0] in _RUN:
        inner, is_run = _past_options(inner, inner.argv[1:]), True
    if not inner.argv:
        return
    if command.name in _NODE_RUNNERS:
        manifest, task = inner.path("package.json"), inner.argv[0]
        try:
            scripts = dict(json.loads(read_text(manifest))["scripts"])
        except (ValueError, KeyError, TypeError):
            scripts = {}
        if task in scripts:
            extra = shlex.join(word for word in inner.argv[1:] if word != "--")
            lines = [
                scripts.get(f"pre{task}"),
                f"{scripts[task]} {extra}",
                scripts.get(f"post{task}"),
            ]
            text = "\n".join(map(str, filter(None, lines)))
            yield from _lines(inner.running(inner.argv, manifest), text)
            return
    if is_run or command.name in ("pnpm", "yarn"):
        yield inner


def _make(command: Invocation) -> Iterator[Invocation]:
    words, names, goals = iter(command.argv[1:]), ["GNUmakefile", "makefile", "Makefile"], []
    for word in words:
        if word in ("-C", "--directory"):
            command = replace(command, cwd=command.path(next(words, "")))
        elif word in ("-f", "--file"):
            names = [next(words, "")]
        elif not (word.startswith("-") or "=" in word or word.isdigit()):
            goals.append(word)
    path = next(filter(os.path.isfile, map(command.path, names)), "")
    text = read_text(path).replace("\r\n", "\n").replace("\\\n", " ") + "\n"
    variables = {**dict(_MAKE_VARIABLE.findall(text)), "MAKE": "make"}
    for _ in range(2):  # One variable may be made of another.
        text = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], "")[:200], text)
    rules = [(t.split(), needs.split(), recipe) for t, needs, recipe in _MAKE_RULE.findall(text)]
    goals = goals or [targets[0] for targets, _, _ in rules if targets[0][0] != "."][:1]
    for goal in goals:
        for targets, needs, recipe in rules:
            if goal in targets:
                goals += (need for need in needs if need not in goals)
                for line in recipe.splitlines():
                    yield from _lines(command.running(command.argv, path), line.lstrip("\t@-+ "))


def _hooks(command: Invocation) -> Iterator[Invocation]:
    path = command.path(".pre-commit-config.yaml")
    try:
        hooks = [
            hook for repo in yaml.safe_load(read_text(path))["repos"] for hook in repo["hooks"]
        ]
        chosen = [hook for hook in hooks if hook["id"] in command.argv[2:]] or hooks
        lines = [
            f"{hook.get('entry') or _HOOK_COMMANDS.get(hook['id'], hook['id'])} "
            + shlex.join(map(str, hook.get("args", ())))
            for hook in chosen
        ]
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return
    yield from _lines(command.running(command.argv, path), "\n".join(lines))
