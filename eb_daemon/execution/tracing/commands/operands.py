"""Which words of a command may be paths, and what the command does with them. No I/O."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.commands.shell import ASSIGNMENT, SHELLS

Use = Literal["read", "search", "list", "look", "write", "append"]
"""
`read`: a file, or the files in a folder. `search`: the same, by a tool that leaves no file out.
`list`: a file, or a folder's names. `look`: a file, or only that a folder is there.
`write`, `append`: where its output goes.
"""


class Operand(NamedTuple):
    word: str
    use: Use


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_PATHS = _names(
    "echo printf tr true false : exit return set unset shift sleep wait kill trap read case esac "
    "basename dirname pwd date expr seq uname which type mkdir touch rm rmdir"
)
_LOOK = _names("test [ [[ cd pushd stat df realpath readlink export local readonly declare")
_GREPS = _names("grep egrep fgrep zgrep")
_START_WITH_A_PATTERN = _GREPS | _names("rg sed awk gawk jq")
_SEARCH = _GREPS | _names("find diff du ls tar zip cp rsync")
_WRITE_NOTHING = _NO_PATHS - _names("mkdir touch rm rmdir") | _LOOK | _GREPS
_WRITE_NOTHING |= _names(
    "rg jq awk gawk sed cat zcat head tail wc cut cmp comm diff sort uniq ls du file tee for "
    "find md5sum sha1sum sha256sum shasum cksum"
)
_OUTPUT_OPTION = re.compile(r"(?i)-o|--(?:junit-?xml|log-?file|out(?:put)?(?:-?file)?)")
_LEAVES_OUT = re.compile(r"-path|-i?name|--.*(?:exclude|ignore|skip|omit).*")
_GIVES_A_PATTERN = re.compile(r"-[a-zA-Z]*[ef]|--(?:regexp|expression|file|from-file)")
_NOT_A_PATH = re.compile(r"(?i)--?(?:regexp|.*(?:password|secret|token|api-?key))")
_AROUND_A_PATH = re.compile(r"::.*|\?\w+=.*|[=,@]|^file:(?://)?|^sqlite:///")
_REDIRECTED: dict[str, Use] = {"<": "read", ">": "write", ">>": "append"}
_COVERAGE_REPORTS = _names("report xml json html lcov annotate")


def operands(command: Invocation, inner: Invocation | None) -> list[Operand]:
    """Less those that it passes on to `inner`, the first command that it is known to start.

    What it reads comes before what it writes.
    """
    arguments = _own_arguments(command, inner)
    found = [Operand(path, "look") for path in command.sources[-1:]]
    found += _of_arguments(command, arguments)
    found += (Operand(to, _REDIRECTED[operator]) for operator, to in command.redirections)
    if _is_assignment(command):
        found.append(Operand(command.argv[0].partition("=")[2], "look"))
    elif not command.is_program:
        found.append(Operand(command.argv[0], "look"))
    if command.name == "coverage" and not _COVERAGE_REPORTS.isdisjoint(arguments):
        found.append(Operand(command.variables.get("COVERAGE_FILE", ".coverage"), "read"))
    return sorted(found, key=lambda operand: operand.use in ("write", "append"))


def _own_arguments(command: Invocation, inner: Invocation | None) -> Sequence[str]:
    arguments = command.argv[1:]
    if inner is None:
        return arguments
    if inner.argv == arguments[-len(inner.argv) :]:
        return arguments[: -len(inner.argv)]
    if command.name in SHELLS:
        return [word for word in arguments if " " not in word]
    if command.runs_tasks:  # `make build` names a task, though there may be such a folder.
        return [word for word in arguments if re.search(r"[./=]", word)]
    return arguments


def _is_assignment(command: Invocation) -> bool:
    return ASSIGNMENT.fullmatch(command.argv[0]) is not None


def _of_arguments(command: Invocation, arguments: Sequence[str]) -> Iterator[Operand]:
    name = command.name
    if name in _NO_PATHS:
        return
    usual: Use = "look" if name in _LOOK else "search" if name in _SEARCH else "read"
    if name == "ls" and not any(re.fullmatch(r"-.*[^1aA].*", word) for word in arguments):
        usual = "list"
    elif name == "tee":
        usual = "append" if {"-a", "--append"} & set(arguments) else "write"
    awaits_pattern = name in _START_WITH_A_PATTERN and not any(
        map(_GIVES_A_PATTERN.match, arguments)
    )
    has_output_options = name == "sort" or name not in _WRITE_NOTHING
    for before, word in pairwise(("", *arguments)):
        option = before if before.startswith("-") and "=" not in before else ""
        if word.startswith("-"):
            option, _, word = word.partition("=") if "=" in word else (word[:2], "", word[2:])
            if option == "--" or (len(option) == 2 and not re.search(r"[./]", word)):
                continue
        elif awaits_pattern and option not in ("-A", "-B", "-C", "-m"):
            awaits_pattern = False
            if option.startswith("--"):  # It may be that option's value.
                yield Operand(word, "look")
            continue
        if _NOT_A_PATH.fullmatch(option) or (option == "-e" and name in _START_WITH_A_PATTERN):
            continue
        use = usual
        if has_output_options and _OUTPUT_OPTION.fullmatch(option):
            use = "write"
        elif _names_no_content(option, word, name):
            use = "look"
        yield Operand(word, use)
        # As in `if=disk.img`, `@body.json`, `test_a.py::test_b`, `a.txt,b.txt` and `file:a?b=c`.
        parts = _AROUND_A_PATH.split(word) if "://" not in word[8:] else []
        yield from (Operand(part, "look") for part in parts if part and part != word)


def _names_no_content(option: str, word: str, name: str) -> bool:
    """A separator, or what the tool is to leave out."""
    if len(option) == 2:
        return word == "/" and option in ("-d", "-F", "-t") and name in _WRITE_NOTHING
    return _LEAVES_OUT.fullmatch(option) is not None
