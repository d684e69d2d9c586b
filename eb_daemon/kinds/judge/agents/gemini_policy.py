"""The policy that holds gemini's own tools to reading the files that ours would serve.

A rule sees only the JSON of a call's arguments. So a path has to be spelt plainly, and a search,
which cannot be told to pass over a file, is refused for any folder that holds a withheld one.
"""

import json
import os
from collections.abc import Iterable, Iterator

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.gate import Gate
from eb_daemon.fs.exclusions import NOISE_NAMES
from eb_daemon.fs.listing import FOLDER, LINK

_LONGEST_PART = 900
"""gemini drops a rule whose pattern is over 2,048 characters, and one has up to two such parts."""
_WITHHELD = "It may hold secrets, so it is withheld unless the check's text or `inputs` names it."
_NARROW = "Give dir_path: a subfolder or a file. This folder holds files that are withheld."
_PLAIN = "Give a plain path from the project's root, without `..`."


def policy(gate: Gate) -> str:
    """Blocks."""
    withheld = sorted(_withheld(gate))
    mixed = {"/".join(path.split("/")[:n]) for path in withheld for n in range(path.count("/") + 1)}
    root = "".join(map(_literal, gate.view.root.rstrip("/")))
    if len(root) > _LONGEST_PART:
        root = r"\."  # Only relative paths are allowed, then.
    start = rf"(?:{root}/|\./|)"
    rules = [
        _rule("*", "deny", 900),
        _rule("list_directory", "allow", 950),
        _rule("glob", "allow", 950),
    ]
    for tool, name in (("read_file", "file_path"), ("grep_search", "dir_path")):
        key = rf'[,\x7b\x00]"{name}":"'
        odd = rf'":\x7b|{key}(?:\.\.[/"]|file:|\s|[^"]*(?:%|\\|//|/\.\.?[/"]|\s"))'
        rules += [
            _rule(tool, "deny", 920, message=_NARROW if tool == "grep_search" else _PLAIN),
            _rule(tool, "allow", 950, f'{key}{start}[^/@~"]'),
            _rule(tool, "deny", 970, odd, _PLAIN),
            *(_rule(tool, "deny", 970, f'{key}{start}{p}[/"]', _WITHHELD) for p in _any(withheld)),
        ]
    whole = (rf'(?:\.|{root})/?"', *(f'{start}{p}/?"' for p in _any(sorted(mixed - {""}))))
    rules += (_rule("grep_search", "deny", 960, f'"dir_path":"{each}', _NARROW) for each in whole)
    return "\n".join(rules)


def _withheld(gate: Gate) -> Iterator[str]:
    """Files, whole folders, and links: a path through a link to a folder cannot be told by name."""
    view, todo = gate.view, [""]
    for folder in todo:
        gate.folder(folder, entries := view.entries(view.absolute(folder)))
        for name, kind in entries.items():
            path = os.path.join(folder, name)
            if name in NOISE_NAMES:
                continue  # Or `__pycache__` would keep every package from being searched.
            if name == ".git" or gate.withholds(path, kind == FOLDER):
                yield path
            elif kind == FOLDER:
                todo.append(path)
            elif kind == LINK and not _leads_to_served_file(gate, path):
                yield path


def _leads_to_served_file(gate: Gate, link: str) -> bool:
    try:
        return not os.path.isdir(gate.view.absolute(gate.resolve(link)))
    except ToolError:
        return False


def _any(paths: Iterable[str]) -> Iterator[str]:
    """Patterns that together match each path, or all that begins as a very long one does."""
    some: list[str] = []
    for path in paths:
        kept = path[: _LONGEST_PART // 5]
        pattern = "".join(map(_in_any_case, kept)) + ("" if kept == path else '[^"]*')
        if sum(map(len, some)) + len(some) + len(pattern) > _LONGEST_PART:
            yield f"(?:{'|'.join(some)})"
            some = []
        some.append(pattern)
    if some:
        yield f"(?:{'|'.join(some)})"


def _in_any_case(character: str) -> str:
    """Some disks open a file by any."""
    is_letter = character.isascii() and character.isalpha()
    return f"[{character}{character.swapcase()}]" if is_letter else _literal(character)


def _literal(character: str) -> str:
    """Some versions read a pattern as RE2 does, and some as JavaScript does."""
    if character.isascii():
        return character if character.isalnum() else f"\\x{ord(character):02x}"
    return character.encode(errors="replace").decode().replace("?", ".")


def _rule(tool: str, decision: str, priority: int, pattern: str = "", message: str = "") -> str:
    keys = {"toolName": tool, "decision": decision, "priority": priority}
    keys |= {"argsPattern": pattern, "denyMessage": message}
    lines = (f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in keys.items() if v)
    return "[[rule]]\n" + "".join(lines)
