"""Regular expressions, globs and ignore rules, all matched in linear time."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

import re2

from eb_daemon.calls.answer import BadArguments, ToolError
from eb_daemon.model.patterns import alternatives, glob_fault

Regex = Any
"""re2 has no types."""

_GLOB_TOKEN = re.compile(
    r"(?P<folders>(?<![^/])\*\*(?:/|$))|\[[!^]?+(?P<members>\]?+(?:\[:\w+:\]|\\.|[^\]])*+)\]"
    r"|\*+|\\?.",
    re.DOTALL,
)


@lru_cache(maxsize=1024)
def line_regex(pattern: str, ignore_case: bool) -> Regex:
    """For a whole file's bytes, in which it matches within one line."""
    if "\n" in pattern or "\\n" in pattern.replace("\\\\", ""):
        raise BadArguments(
            "The pattern holds a line break, but lines are matched one at a time. Search for one "
            "of the lines, with `context`."
        )
    options = _options()
    options.never_nl = True
    options.case_sensitive = not ignore_case
    source = pattern.encode("utf-8", "replace")
    try:
        re2.compile(source, options)  # Alone first, so that an error quotes only the model's text.
        return re2.compile(b"(?m)" + source, options)
    except re2.error as error:
        raise BadArguments(
            f"The pattern is not valid: {error.args[0].decode(errors='replace')}. The syntax is "
            "RE2's, without lookaround or backreferences. Put a backslash before any of "
            "( ) [ ] { } . * + ? | ^ $ that is meant literally."
        ) from None


@lru_cache(maxsize=32)
def line_regex_set(patterns: tuple[tuple[str, bool], ...]) -> Callable[[bytes], Collection[int]]:
    """Tells in one pass which of many valid `line_regex` arguments can match a file's bytes."""
    options = _options()
    options.never_nl = True
    regexes, everything = re2.Set.SearchSet(options), range(len(patterns))
    try:
        for pattern, ignore_case in patterns:
            regexes.Add((b"(?mi)" if ignore_case else b"(?m)") + pattern.encode("utf-8", "replace"))
        # A set that runs out of memory reports no match at all. This one always matches.
        canary = regexes.Add(b"")
        regexes.Compile()
    except re2.error:
        return lambda _: everything

    def matching(content: bytes) -> Collection[int]:
        found = set(regexes.Match(content) or ())
        return found - {canary} if canary in found else everything

    return matching


@lru_cache(maxsize=256)
def glob_filter(glob: str) -> Callable[[str, str], bool]:
    """Whether to keep a file, given its paths from the root and from the folder that was named."""
    if not glob:
        return lambda *_: True
    if fault := glob_fault(glob):
        raise BadArguments(f"The glob cannot be used: {fault}.")
    negated = glob.startswith("!")
    globs = alternatives(glob.removeprefix("!"))
    try:
        regex = re2.compile("|".join(map(_file_glob, globs)).encode(), _options())
    except re2.error:
        regex = None
    if regex is None or any(".." in text.split("/") for text in globs):
        raise BadArguments(f"The glob {glob} is not valid. Give one such as `src/**/*.py`.")
    return lambda *paths: any(regex.fullmatch(path.encode()) for path in paths) != negated


class IgnoreRules:
    """One .gitignore, for a walk that does not enter ignored folders."""

    def __init__(self, text: str, ignore_case: bool) -> None:
        options = _options()
        options.case_sensitive = not ignore_case
        self._set = re2.Set.FullMatchSet(options)
        self._ignores: list[bool] = []
        for line in text.split("\n"):
            rule = line.rstrip(" ")
            rule += " " if rule.endswith("\\") and rule != line else ""
            glob = rule.removeprefix("!")
            if glob.strip("/") and not rule.startswith("#"):
                kinds = "d" if glob.endswith("/") else "[df]"
                with suppress(re2.error):  # git skips a bad line too.
                    self._set.Add((kinds + _translate(glob.removesuffix("/"))).encode())
                    self._ignores.append(glob == rule)
        self._set.Compile()

    def __len__(self) -> int:
        return len(self._ignores)

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """None if no rule speaks of `path`, which is from the folder of the .gitignore."""
        matching = self._set.Match((("d" if is_folder else "f") + path).encode())
        return self._ignores[max(matching)] if matching else None


@lru_cache(maxsize=256)
def ignore_rules(text: str, ignore_case: bool) -> IgnoreRules:
    try:
        return IgnoreRules(text, ignore_case)
    except re2.error:
        raise ToolError("A .gitignore has too many rules to apply.") from None


def _file_glob(glob: str) -> str:
    """The name of a folder stands for the files below it."""
    below = "" if "*" in glob.rpartition("/")[2] else "(?:/.*)?"
    return _translate((glob[1:] if glob.startswith("./") else glob).rstrip("/")) + below


def _translate(glob: str) -> str:
    """As git reads a pattern: one without a slash matches at any depth."""
    depth = "" if "/" in glob else "(?:.*/)?"
    return depth + _GLOB_TOKEN.sub(_translate_token, glob.removeprefix("/"))


def _translate_token(match: re.Match[str]) -> str:
    token = match[0]
    if match["folders"]:
        return "(?:.*/)?" if token.endswith("/") else ".+"
    if match["members"]:
        return f"[{'^/' if token[1] in '!^' else ''}{match['members']}]"
    wildcard = {"*": "[^/]*", "?": "[^/]"}.get(token[0])
    return wildcard or str(re2.escape(token[-1]))


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = options.dot_nl = True
    return options
