"""Which paths a check names, in its text or its `inputs`. No I/O."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from eb_daemon.model.calls import Call, Instructions, Walk
from eb_daemon.model.patterns import alternatives, glob_fault

_WORD = re.compile(r"""[^\s"'`<>()\[\]|,;=“”‘’]+""")
_QUOTED = re.compile(r'"([^"\n]{1,500})"')
_CODE = re.compile(r"`([^`\n]{1,500})`")
_CALLED_A_FOLDER = re.compile(
    r"(?<!\S)([\w-]+)(?= (?:folder|directory)\b)|(?:(?<=\bfolder )|(?<=\bdirectory ))([\w-]+)"
)
_LINE_NUMBER = re.compile(r":\d[\d:-]*$")
_SPELT_OUT = re.compile(r"(?:^|/)\.?[^*?\[./]")


@lru_cache(maxsize=256)
def named_paths(root: str, text: str, inputs: tuple[str, ...]) -> tuple[str, ...]:
    """Globs from the root. One without a wildcard in its last name covers all that is below it.

    A glob counts only if one of its names begins with more than a wildcard: `**` and `*.json` say
    nothing about which secrets their author had in mind.
    """
    globs = (glob for glob in (*_mentions(text), *inputs) if not glob_fault(glob))
    inside = root.rstrip("/") + "/"
    paths = {os.path.normpath(a).removeprefix(inside) for g in globs for a in alternatives(g)}
    below = (path for path in paths if path.partition("/")[0] not in ("", ".."))
    return tuple(sorted(filter(_SPELT_OUT.search, below)))


def named_for(call: Call, named: tuple[str, ...]) -> tuple[str, ...]:
    """A walk from the root takes no ignored file, so all checks can share its answer."""
    is_whole_walk = isinstance(call, Walk) and call.path == "."
    return () if is_whole_walk or isinstance(call, Instructions) else named


def may_name_below(named: Iterable[str], folder: str) -> bool:
    """Whether any of `named_paths` can cover a file in `folder`."""
    return any(_may_match(glob.split("/"), folder.split("/")) for glob in named)


def _may_match(patterns: list[str], names: list[str]) -> bool:
    for pattern, name in zip(patterns, names, strict=False):
        if pattern == "**":
            break
        if not fnmatchcase(name, pattern):
            return False
    return True


def _mentions(text: str) -> Iterator[str]:
    """A plain word is no mention: "no secrets are logged" must not open a folder `secrets`."""
    yield from _CODE.findall(text)
    yield from map("".join, _CALLED_A_FOLDER.findall(text))
    for word in (*_WORD.findall(text), *_QUOTED.findall(text)):
        word = word.rstrip(".:!?").removeprefix("@")
        if word.startswith("*") and word.endswith("*") and "*/" not in word:
            word = word.strip("*")  # Markdown's emphasis.
        if "/" in word or "." in word:
            yield _LINE_NUMBER.sub("", word)
