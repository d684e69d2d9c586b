"""Finds the tools that a command would start through shells, wrappers and task runners. Blocks."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import yaml

from eb_daemon.execution.tracing.commands.shell import (
    ASSIGNMENT,
    SHELLS,
    Redirection,
    simple_commands,
)
from eb_daemon.execution.tracing.events import lineage
from eb_daemon.fs.read import read_bytes, read_text

_MAX_DEPTH = 8
_MAX_COMMANDS = 2000
_PYTHON = re.compile(r"python[\d.]*t?")
_WRAPPERS = ("env", "exec", "command", "time", "nice", "nohup", "timeout", "xargs", "uvx")
_NODE_WRAPPERS = ("npx", "bunx")
_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pipx", "hatch", "rye", "pixi", "conda", "bundle")
_NODE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_MAKE = ("make", "gmake")
_HOOK_RUNNERS = ("pre-commit", "pre_commit", "prek")
_RUN = ("run", "run-script", "exec", "dlx", "x", "tool")
_TAKE_VALUES = (
    *("--with", "--from", "--group", "--extra", "--python", "--package", "--project", "--filter"),
    *("--name", "-p", "-n", "-P", "-I", "-u", "-C", "--directory", "--prefix", "--cwd", "--dir"),
)
_CHANGE_FOLDER = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_MAKE_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)([^\n#]*).*\n((?:(?:\t.*|#.*|)\n)*)", re.M)
_MAKE_VARIABLE = re.compile(r"^(\w+)\s*[:?]?=\s*(.*)$", re.M)
HOOK_COMMANDS = {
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
    redirections: tuple[Redirection, ...] = ()
    is_program: bool = True
    """False for the module or the file that an interpreter is given."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    depth: int = field(default=0, compare=False)
    """How many commands led to it."""

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0])

    @property
    def runs_tasks(self) -> bool:
        return self.name in (*_RUNNERS, *_NODE_RUNNERS, *_NODE_WRAPPERS, *_MAKE, *_HOOK_RUNNERS)

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, name))

    def running(self, argv: Sequence[str], source: str | None = None) -> "Invocation":
        sources = (*self.sources, *filter(None, [source]))
        return replace(self, argv=tuple(argv), sources=sources, redirections=(), is_program=True)

    def setting(self, variables: Mapping[str, str]) -> "Invocation":
        return replace(self, variables={**self.variables, **variables})

    def searching_first(self, *folders: str) -> "Invocation":
        return self.setting({"PATH": ":".join((*folders, self.variables.get("PATH", os.defpath)))})


def expand(command: Invocation) -> list[Invocation]:
    """`command` and all that it leads to, each just before those that it starts."""
    found: dict[Invocation, None] = {}
    todo = [command]
    while todo and len(found) < _MAX_COMMANDS:
        if (each := todo.pop()) in found:
            continue
        found[each] = None
        started = [i for i in _started_by(each) if i.argv] if each.depth < _MAX_DEPTH else []
        is_alone = each.is_alone and sum(inner.name != "cd" for inner in started) <= 1
        todo += (replace(i, is_alone=is_alone, depth=each.depth + 1) for i in reversed(started))
    return list(found)


def _started_by(command: Invocation) -> Iterator[Invocation]:
    name, arguments = command.name, command.argv[1:]
    if assignment := ASSIGNMENT.fullmatch(command.argv[0]):
        yield command.running(arguments).setting({assignment[1]: assignment[2]})
    elif name in SHELLS:
        yield from _shell(command)
    elif command.argv[0] in (".", "source") and arguments:
        yield from _script(command, arguments, needs_shebang=False)
    elif _PYTHON.fullmatch(name):
        if "-m" in arguments:
            inner = command.running(arguments[arguments.index("-m") + 1 :])
        else:
            inner = _past_options(command, arguments)
        yield replace(inner, is_program=False)
    elif name in _WRAPPERS:
        yield _past_options(command, arguments)
    elif name in _NODE_WRAPPERS:
        yield _with_node_programs(_past_options(command, arguments))
    elif name == "find" and "-exec" in arguments:
        yield command.running(arguments[arguments.index("-exec") + 1 :])
    elif name in _RUNNERS or name in _NODE_RUNNERS:
        yield from _task_runner(command)
    elif name in _MAKE:
        yield from _make(command)
    elif name in _HOOK_RUNNERS and arguments[:1] in ((), ("run",)):
        yield from _hooks(command)
    elif "/" in command.argv[0] and not command.argv[0].startswith("/usr/"):
        yield from _script(command, command.argv, needs_shebang=True)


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
            text, *parameters = words[position + 1 :] or [""]
            yield from _lines(_given(command, parameters), text)
            return
        if not word.startswith("-") and word != "pipefail":
            yield from _script(command, words[position:], needs_shebang=False)
            return


def _script(
    command: Invocation, argv: Sequence[str], *, needs_shebang: bool
) -> Iterator[Invocation]:
    path = command.path(argv[0])
    if needs_shebang:
        try:
            line = read_bytes(path, 100).partition(b"\n")[0].decode("latin-1")
        except (OSError, ValueError):
            return
        if not re.match(rf"#!.*\b(?:{'|'.join(SHELLS)})\b", line):
            return
    yield from _lines(_given(command.running(command.argv, path), argv), read_text(path))


def _given(shell: Invocation, argv: Sequence[str]) -> Invocation:
    """With `$0`, `$1` and so on."""
    numbered = {str(position): word for position, word in enumerate(argv)}
    return shell.setting({**numbered, **dict.fromkeys("@*", " ".join(argv[1:]))})


def _lines(command: Invocation, text: str) -> Iterator[Invocation]:
    for each in simple_commands(text, command.cwd, command.variables):
        inner = command.running(each.words or [":"])
        yield replace(inner, cwd=each.cwd, variables=each.variables, redirections=each.redirections)


def _with_node_programs(command: Invocation) -> Invocation:
    return command.searching_first(*(f"{at}/node_modules/.bin" for at in lineage(command.cwd)))


def _task_runner(command: Invocation) -> Iterator[Invocation]:
    inner, is_run = _past_options(command, command.argv[1:]), False
    while inner.argv and inner.argv[0] in _RUN:
        inner, is_run = _past_options(inner, inner.argv[1:]), True
    if not inner.argv:
        return
    if command.name == "uv":
        inner = inner.searching_first(inner.path(".venv/bin"))
    if command.name in _NODE_RUNNERS:
        inner = _with_node_programs(inner)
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
    given = {found[1]: found[2] for found in map(ASSIGNMENT.fullmatch, command.argv) if found}
    variables: dict[str, str] = {**command.variables, **dict(_MAKE_VARIABLE.findall(text)), **given}
    variables |= {"MAKE": "make", "CURDIR": command.cwd}

    def value(reference: re.Match[str]) -> str:
        # Left empty, an unknown folder would turn the path after it into one from the root.
        unknown = reference[0] if reference.string.startswith("/", reference.end()) else ""
        return variables.get(reference[1], unknown)[:1000]

    for _ in range(2):  # One variable may be made of another.
        text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", value, text)
    rules = [(t.split(), needs.split(), recipe) for t, needs, recipe in _MAKE_RULE.findall(text)]
    goals = goals or [targets[0] for targets, _, _ in rules if targets[0][0] != "."][:1]
    for goal in goals:
        for targets, needs, recipe in rules:
            if goal in targets:
                goals += (need for need in needs if need not in goals)
                for line in recipe.replace("$$", "$").splitlines():
                    yield from _lines(command.running(command.argv, path), line.lstrip("\t@-+ "))


def _hooks(command: Invocation) -> Iterator[Invocation]:
    path = command.path(".pre-commit-config.yaml")
    try:
        hooks = [
            hook for repo in yaml.safe_load(read_text(path))["repos"] for hook in repo["hooks"]
        ]
        chosen = [hook for hook in hooks if hook["id"] in command.argv[2:]] or hooks
        lines = [
            f"{hook.get('entry') or HOOK_COMMANDS.get(hook['id'], hook['id'])} "
            + shlex.join(map(str, hook.get("args", ())))
            for hook in chosen
        ]
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return
    yield from _lines(command.running(command.argv, path), "\n".join(lines))
