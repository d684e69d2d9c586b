"""Which git command lines a judge may run: those that only read, and only inside the project."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

from eb_daemon.calls.answer import BadArguments
from eb_daemon.calls.view import View


class _Options(NamedTuple):
    """Whole names only. git takes any unique prefix, so a list of forbidden ones would leak."""

    plain: frozenset[str]
    """They may have a value attached, but never take the next argument."""
    valued: frozenset[str]


def _options(plain: str, valued: str = "") -> _Options:
    return _Options(frozenset(plain.split()), frozenset(valued.split()))


_PATCH = """
    -p -u -s -w -b -R -W -M -C -U --patch --no-patch --unified --raw --stat --numstat --shortstat
    --dirstat --summary --compact-summary --name-only --name-status --check --minimal --patience
    --histogram --word-diff --find-renames --find-copies --no-renames --ignore-all-space
    --ignore-space-change --ignore-space-at-eol --ignore-blank-lines --ignore-cr-at-eol
    --function-context --no-prefix --no-color --no-ext-diff --no-textconv --pickaxe-regex
    --pickaxe-all --abbrev --exit-code
"""
_PATCH_VALUED = "-S -G --diff-filter --diff-algorithm --inter-hunk-context"
_HISTORY = _options(
    f"""{_PATCH} -i -E -F -m --oneline --pretty --format --abbrev-commit --no-abbrev-commit --all
    --branches --tags --remotes --merges --no-merges --first-parent --reverse --follow --graph
    --decorate --no-decorate --topo-order --date-order --ancestry-path --left-right --cherry-pick
    --parents --no-walk --all-match --invert-grep --regexp-ignore-case --extended-regexp
    --fixed-strings --full-history --no-notes --cc""",
    f"""{_PATCH_VALUED} -n --max-count --skip --author --committer --grep --date --since --after
    --until --before""",
)
_OPTIONS = {
    "diff": _options(f"{_PATCH} --cached --staged --merge-base", _PATCH_VALUED),
    "log": _HISTORY,
    "show": _HISTORY,
    "status": _options(
        "-s -b -u --short --branch --long --porcelain --untracked-files --renames --no-renames"
    ),
    "ls-files": _options(
        "-c -d -m -o -s -u -t --cached --deleted --modified --others --stage --unmerged --eol "
        "--exclude-standard --error-unmatch --deduplicate"
    ),
}
_WITH_ATTACHED_VALUE = re.compile(r"-[UMCn]\d+%?|-[SG].+|-u(?:no|normal|all)", re.DOTALL)
_DATE_LIMITS = ("--since", "--after", "--until", "--before")
_FIXED_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:Z| ?[+-]\d\d:?\d\d)?")
_EXCLUDING = re.compile(r":(?:[!^]|\((?:exclude|glob|icase|literal|,)+\))")
_NO_PROGRAMS = ("--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--relative")


_FORMATS = _options(
    """-p -u -s -U -W --patch --no-patch --unified --raw --stat --numstat --shortstat --dirstat
    --summary --compact-summary --name-only --name-status --check --word-diff --function-context
    --minimal --patience --histogram --inter-hunk-context --exit-code --oneline --pretty --format"""
).plain
"""They say how commits and files are shown, and not which."""


class GitCommand(NamedTuple):
    name: str
    options: tuple[tuple[str, ...], ...]
    """Each with its value."""
    operands: tuple[str, ...]
    paths: tuple[str, ...]
    """Every argument that may be a path in the work tree."""

    @property
    def args(self) -> tuple[str, ...]:
        """As they are recorded: what the model gave, with relative paths."""
        return (self.name, *chain(*self.options), *self.operands)

    @property
    def revisions(self) -> tuple[str, ...]:
        """Every operand that may name an object."""
        before = takewhile(lambda operand: operand != "--", self.operands)
        return tuple(o for o in before if self._diffs and not _EXCLUDING.match(o))

    def may_tell_content(self, output: bytes) -> bool:
        """Whether `output` can hold lines of the files that were compared, or depend on them."""
        looks_inside = any(_flag(option) in ("--check", "-S", "-G") for option in self.options)
        return self._diffs and (looks_inside or b"@@ " in output)

    def argv(self, without: Sequence[str] = (), raw: bool = False) -> tuple[str, ...]:
        """Keeps the output to the project, which may be one folder of its repository.

        With `raw`, git lists the files that it would compare, and prints no more of them.
        """
        options, operands = list(chain(*self.options)), list(self.operands)
        if self.name == "ls-files":
            return (self.name, "--exclude-standard", *options, *operands)
        if self.name == "status":
            return (self.name, *options, *operands, *([] if self.paths else ["."]))
        if raw:
            kept = chain(*(option for option in self.options if _flag(option) not in _FORMATS))
            options = ["--topo-order" if word == "--graph" else word for word in kept]
            options += ["--raw", "-z", *([] if self.name == "diff" else ["--format="])]
        if without:
            if self.name == "show" or (self.name == "log" and not self.paths):
                options += ["--full-history", "--sparse"]  # A commit stays, though its files go.
            operands += (f":(exclude,literal){path}" for path in without)
        return (self.name, *_NO_PROGRAMS, *options, *operands)

    @property
    def _diffs(self) -> bool:
        return self.name in ("diff", "log", "show")


def git_command(view: View, args: Sequence[str]) -> GitCommand:
    """Raises `BadArguments`. The recorded arguments give the same command again."""
    if any("\0" in argument for argument in args):
        raise BadArguments("An argument cannot hold a null character.")
    name, *rest = args[1:] if args[0] == "git" and len(args) > 1 else args
    if name not in _OPTIONS:
        raise BadArguments(
            f"git {name} is not available. The first item of `args` must be one of "
            f"{', '.join(_OPTIONS)}, and each further argument an item of its own."
        )
    options, operands, paths = list[tuple[str, ...]](), list[str](), list[str]()
    remaining = iter(rest)
    for argument in remaining:
        if argument == "--":
            operands.append(argument)
            for path in remaining:
                operands.append(_pathspec(view, path, paths))
        elif argument.startswith("-"):
            options += _option(name, argument, remaining)
        elif name in ("status", "ls-files"):
            operands.append(_pathspec(view, argument, paths))
        else:
            operands.append(_revision_or_path(view, argument, paths))
    return GitCommand(name, tuple(options), tuple(operands), tuple(paths))


def _flag(option: tuple[str, ...]) -> str:
    return option[0].partition("=")[0] if option[0].startswith("--") else option[0][:2]


def _option(command: str, argument: str, remaining: Iterator[str]) -> list[tuple[str, ...]]:
    known = _OPTIONS[command]
    if re.fullmatch(r"-\d+", argument) and known is _HISTORY:
        return [(argument,)]
    bundled = [f"-{letter}" for letter in argument[1:]]
    if bundled and known.plain.issuperset(bundled):
        return [(flag,) for flag in bundled]
    if _WITH_ATTACHED_VALUE.fullmatch(argument):
        name, value = argument[:2], argument[2:]
    elif argument.startswith("--") and "=" in argument:
        name, _, value = argument.partition("=")
    else:
        name, value = argument, None
    if name not in known.plain | known.valued:
        raise BadArguments(
            f"git {command} {name} is not allowed: only options that read the project are. They "
            f"are: {' '.join(sorted(known.plain | known.valued))}"
        )
    if name in known.plain:
        _refuse_unrepeatable(name, value or "")
        return [(argument,)]
    if not (value := next(remaining, "") if value is None else value):
        raise BadArguments(f"{name} needs a value.")
    if name in _DATE_LIMITS and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        value += "T00:00:00"  # git would fill in the present time of day.
    _refuse_unrepeatable(name, value)
    return [(f"{name}={value}",) if name.startswith("--") else (name, value)]


def _refuse_unrepeatable(name: str, value: str) -> None:
    """An answer that changes with the clock would go stale with nothing to tell us."""
    if name in _DATE_LIMITS and not _FIXED_MOMENT.fullmatch(value):
        raise BadArguments(f"{name} needs a fixed date, such as {name}=2025-01-31.")
    is_format = name in ("--format", "--pretty")
    if is_format and re.search(r"%[-+ ]?G", value):
        raise BadArguments("%G runs a program to verify signatures. Leave it out of the format.")
    if (is_format and re.search(r"%[-+ ]?[ac][rh]", value)) or (
        name == "--date" and value.startswith(("relative", "human", "auto"))
    ):
        raise BadArguments("Relative dates are not available. Use %as, %ai or --date=iso.")


def _pathspec(view: View, argument: str, paths: list[str]) -> str:
    magic = match[0] if (match := _EXCLUDING.match(argument)) else ""
    path = argument.removeprefix(magic)
    if path.startswith(":") or (magic and path.startswith("/")):
        raise BadArguments(f"{argument} may reach outside the project. Give a path from its root.")
    relative = view.relative(path)
    paths.append(relative)
    path = relative if os.path.isabs(path) else path
    return magic + (f"./{path}" if path.startswith("-") else path)


def _revision_or_path(view: View, argument: str, paths: list[str]) -> str:
    if re.search(r"@\{(?!(?:u|upstream|push|\d{1,4})\})|\^\{(?!\}|commit\})", argument):
        raise BadArguments(f"{argument} is not available. Name a branch, a tag or a commit.")
    if _EXCLUDING.match(argument) or ":" not in argument:
        return _pathspec(view, argument, paths)
    # In `HEAD:path` git counts from the repository's top, and in `HEAD:./path` from the project's.
    revision, _, path = argument.partition(":")
    if not revision and path.startswith(("/", "(")):
        raise BadArguments(f"{argument} may reach outside the project. Give a path from its root.")
    view.relative(argument)  # To git it may just as well be a file with a colon in its name.
    paths.append(argument)
    relative = view.relative(path)
    return f"{revision}:./{'' if relative == '.' else relative}"
