"""Turns a check's `command` into arguments, with a case's file in place of `{file}`. No I/O."""

import re
import shlex
from collections.abc import Iterator

from eb_daemon.execution.tracing.commands.shell import BUILT_INS, KEYWORDS, SHELLS

SHELL = "/bin/sh"
FILE = re.compile(r"(?<!\$)\{file\}")

_PLAIN = r"[\w%+,./:=@-]"
_PLAIN_WORDS = re.compile(rf"""(?:{_PLAIN}|[ \t]|\{{file\}}|'[^']*+'|"[^"$`\\]*+")*+""")
_AROUND_FILE = re.compile(rf"(?:{_PLAIN}|\$\w+|\$\{{\w+\}}|\{{file\}})*+")
_QUOTING = re.compile(r"""\\.|\$\(|['"`()]|(?<!\$)\{file\}""", re.DOTALL)
_PARSED_AGAIN = re.compile(
    rf"(?:(?:^|[\s;&|(])eval\s[^\n;&|]*|\b(?:{'|'.join(SHELLS)}) +-\w*c +[\"']?){FILE.pattern}"
)
_VARIABLE = {"": '"${eb_file}"', '"': "${eb_file}", "'": """'"${eb_file}"'"""}

Command = str | tuple[str, ...]


def arguments(command: Command, file: str | None = None) -> tuple[str, ...]:
    """`file` is a path from the command's folder."""
    # With this, no option parser takes it for a flag, `@arguments`, `name=value` or `host:path`.
    path = "" if file is None else file if file.startswith("../") else f"./{file}"
    if (words := _words(command)) is not None:
        return tuple(FILE.sub(lambda _: path, word) for word in words) if path else words
    assert isinstance(command, str)
    if not path:
        return SHELL, "-c", command
    # The path is never part of the text, so the shell never parses it.
    pieces, done = ["eb_file=$1; "], 0
    for match, quote, _ in _placeholders(command):
        pieces += command[done : match.start()], _VARIABLE[quote]
        done = match.end()
    return SHELL, "-c", "".join(pieces) + command[done:], "sh", path


def has_file(command: Command) -> bool:
    return any(map(FILE.search, [command] if isinstance(command, str) else command))


def hides_file_in_code(command: Command) -> bool:
    """As in `sh -c 'cat {file}'`, where a second shell would parse the path."""
    if (words := _words(command)) is None:
        assert isinstance(command, str)
        words = tuple(quoted for _, _, quoted in _placeholders(command))
    if _PARSED_AGAIN.search(command if isinstance(command, str) else " ".join(command)):
        return True
    return any(FILE.search(word) and not _AROUND_FILE.fullmatch(word) for word in words)


def _words(command: Command) -> tuple[str, ...] | None:
    """`None` if it needs a shell."""
    if not isinstance(command, str):
        return command
    if not _PLAIN_WORDS.fullmatch(text := command.strip()):
        return None
    words = tuple(shlex.split(text))
    needs_shell = not words or "=" in words[0] or words[0] in (*BUILT_INS, *KEYWORDS, "time")
    return None if needs_shell else words


def _placeholders(text: str) -> Iterator[tuple[re.Match[str], str, str]]:
    """Each `{file}`, with the quote that it stands in and all that those quotes hold."""
    opened, position = [("", 0)], 0
    while match := _QUOTING.search(text, position):
        token, (inside, start), position = match[0], opened[-1], match.end()
        if token == "{file}":
            quote = inside if inside in ("'", '"') else ""
            yield match, quote, text[start:].partition(quote)[0] if quote else token
        elif inside == "'" and token.startswith("\\"):
            position -= 1  # It escapes nothing here.
        elif token == {"$(": ")", "(": ")"}.get(inside, inside):
            opened.pop()
        elif token in {"'": (), '"': ("$(", "`")}.get(inside, ("$(", "(", "`", "'", '"')):
            opened.append((token, position))
