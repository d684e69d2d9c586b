"""Splits a shell script into its simple commands, as far as that can be done without running it.

Every branch counts. A variable or a `$(...)` whose value is unknown is left as it was written.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
SHELLS = ("sh", "bash", "dash", "zsh")
BUILT_INS = frozenset(
    """. : [ [[ break case cd command continue declare echo esac eval exec exit export false for
    function local popd printf pushd pwd read readonly return set shift source test trap true type
    umask unset wait""".split()  # noqa: SIM905
)
KEYWORDS = ("if", "then", "elif", "else", "fi", "do", "done", "while", "until", "!", "{", "}")

_LONGEST_VALUE = 1 << 15
"""Each `A=$A$A` doubles one."""
_DECLARE = ("export", "local", "readonly", "declare")
_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)|`[^`]*+`"
_VARIABLE = r"\$(?:\{[^}]*+\}|\w+|[@*])"
_PIECE = re.compile(
    rf"""\\.|'[^']*+'|"(?:{_SUBSTITUTION}|\\.|[^"\\])*+"|{_SUBSTITUTION}|{_VARIABLE}"""
    r"""|[^\s;&|()<>'"\\`$]++|\$""",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"#[^\n]*|(?P<redirection>\d*(?:&>>?|<<<|<<-?|>[>|]|[<>]&|[<>](?!\()))"
    rf"|(?P<word>(?:{_PIECE.pattern})++)|(?P<end>[;&|()\n])",
    re.DOTALL,
)
_EXPANSION = re.compile(rf"""\\[$`"\\]|{_SUBSTITUTION}|{_VARIABLE}""")
_PARAMETER = re.compile(r"\$\{?(\w+|[@*])(?::?[-=](.*))?\}?", re.DOTALL)
_HERE_DOCUMENT = re.compile(
    r"""^([^\n]*(?<!<)<<-?[ \t]*['"\\]?(\w+)[^\n]*\n).*?^\t*\2$""", re.DOTALL | re.MULTILINE
)
_NAMES_A_SHELL = re.compile(rf"(?<![\w.])(?:{'|'.join(SHELLS)})\b")


class Redirection(NamedTuple):
    operator: str
    """`<`, `>` or `>>`."""
    target: str


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[str, ...]
    """Empty for a redirection that stands alone, as after `done`."""
    redirections: tuple[Redirection, ...]
    cwd: str
    variables: Mapping[str, str]


def simple_commands(script: str, cwd: str, variables: Mapping[str, str]) -> list[SimpleCommand]:
    """In the order in which they would run."""
    text = _HERE_DOCUMENT.sub(_only_if_run, script.replace("\\\n", ""))
    return _Shell(cwd, variables).read(text)


def _only_if_run(document: re.Match[str]) -> str:
    return document[0] if _NAMES_A_SHELL.search(document[1]) else document[1]


class _Shell:
    def __init__(self, cwd: str, variables: Mapping[str, str]) -> None:
        self._cwd, self._variables = cwd, variables
        self._commands: list[SimpleCommand] = []

    def read(self, text: str) -> list[SimpleCommand]:
        words: list[str] = []
        redirections: list[Redirection] = []
        operator, outer_folders = "", []
        for token in _TOKEN.finditer(text + "\n"):
            if token["redirection"]:
                operator = token[0].lstrip("0123456789&").rstrip("|")
            elif token["word"] and operator:
                if operator in ("<", ">", ">>"):
                    redirections += (Redirection(operator, to) for to in self._fields(token[0]))
                operator = ""
            elif token["word"] and (words or token[0] not in KEYWORDS):
                words += self._fields(token[0])
            elif token["end"]:
                self._run(words, redirections)
                words, redirections, operator = [], [], ""
                if token[0] == "(":
                    outer_folders.append(self._cwd)
                elif token[0] == ")" and outer_folders:
                    self._cwd = outer_folders.pop()
        return self._commands

    def _run(self, words: list[str], redirections: list[Redirection]) -> None:
        if words or redirections:
            command = SimpleCommand(tuple(words), tuple(redirections), self._cwd, self._variables)
            self._commands.append(command)
        if not words:
            return
        assigned = list(filter(None, map(ASSIGNMENT.fullmatch, words)))
        if words[0] in _DECLARE or len(assigned) == len(words):
            values = {found[1]: found[2][:_LONGEST_VALUE] for found in assigned}
            self._variables = {**self._variables, **values}
        elif words[0] == "cd":
            folder = os.path.normpath(os.path.join(self._cwd, words[-1]))
            self._cwd = folder if os.path.isdir(folder) else self._cwd

    def _fields(self, word: str) -> list[str]:
        """The arguments that one word turns into."""
        fields = [""]
        is_assignment = ASSIGNMENT.fullmatch(word)
        for piece in _PIECE.findall(re.sub(r"^(\w+=)?~(?=/|$)", r'\1"$HOME"', word)):
            if piece[0] == "'":
                fields[-1] += piece[1:-1]
            elif piece[0] == "\\":
                fields[-1] += piece[1:]
            elif piece[0] == '"' and piece != '"$@"':
                fields[-1] += _EXPANSION.sub(self._value, piece[1:-1])
            else:
                value = _EXPANSION.sub(self._value, piece.strip('"'))
                is_whole = is_assignment or value == piece
                first, *rest = [value] if is_whole else value.split() or [""]
                fields[-1:] = [fields[-1] + first, *rest]
        return fields if any(fields) or word in ("''", '""') else []

    def _value(self, expansion: re.Match[str]) -> str:
        text = expansion[0]
        if text[0] == "\\":
            return text[1]
        if text.startswith(("$(", "`")):
            return text if text.startswith("$((") else self._output_of(text)
        if (parameter := _PARAMETER.fullmatch(text.removesuffix("}"))) is None:
            return text
        name, default = parameter.groups()
        value = self._cwd if name == "PWD" else self._variables.get(name)
        if default is not None and not value:
            return _EXPANSION.sub(self._value, default.strip("\"'"))
        return text if value is None else value

    def _output_of(self, substitution: str) -> str:
        """Known for the commands by which a script finds its own folder."""
        inner = _Shell(self._cwd, self._variables).read(substitution.removeprefix("$")[1:-1])
        self._commands += inner
        match inner[-1].words if inner else ():
            case ("pwd", *_):
                return inner[-1].cwd
            case ("dirname", *_, path) if "$" not in path:
                return os.path.dirname(path) or "."
        return substitution
