"""Keeps the content of withheld files out of git's output, which history and the index can hold."""

import os
import re
from functools import partial

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.git_arguments import GitCommand
from eb_daemon.calls.git_process import git_output

_RAW_LINE = re.compile(rb":[0-7]{6} [0-9a-f .]+(?:[RC]\d+\0([^\0]+)|[A-Z]+\d*)\0([^\0]+)\0")
_OBJECT_NAME = re.compile(r"[0-9a-fA-F]{4}")
_MAX_ROUNDS = 10


def served_output(gate: Gate, command: GitCommand, limit: int) -> tuple[bytes, list[str]]:
    """The command's output, and the files that had to be left out of it."""
    run = partial(git_output, gate.view.root, environment=gate.environment)
    _refuse_withheld_objects(gate, command)
    output = run(command.argv(), limit=limit)
    if not command.may_tell_content(output):
        return output, []
    left_out: list[str] = []
    # Leaving a file out can bring other commits into view, so look again until none is found.
    for _ in range(_MAX_ROUNDS):
        raw = run(command.argv(left_out, raw=True), limit=2 * limit)
        paths = {os.fsdecode(path) for pair in _RAW_LINE.findall(raw) for path in pair if path}
        if not (withheld := sorted(filter(gate.withholds, paths))):
            return run(command.argv(left_out), limit=limit) if left_out else output, left_out
        if ("--follow",) in command.options or not set(withheld).isdisjoint(left_out):
            break
        left_out += withheld
    raise gate.refusal(gate.view.shown(withheld[0]), withheld[0])


def _refuse_withheld_objects(gate: Gate, command: GitCommand) -> None:
    """Only a path from the project's root tells whose content a blob or a tree is."""
    for operand in command.revisions:
        revision, colon, path = operand.partition(":")
        for name in re.split(r"\.\.\.?", revision):
            name = name.lstrip("^").partition("^")[0]
            if _OBJECT_NAME.search(name) and _type_of(gate, name) in ("blob", "tree"):
                raise ToolError(f"{name} is no commit. Ask for a file as COMMIT:path.")
        if not colon:
            continue
        if not (kind := _type_of(gate, operand)) and ".." not in operand:
            continue  # git says what is wrong with it.
        if kind != "blob" and (command.name == "diff" or not kind):
            raise ToolError(f"{operand} is no file. Give two commits, then paths after `--`.")
        if (path := os.path.normpath(path)) != "." and gate.withholds(path, kind == "tree"):
            raise gate.refusal(path, path)


def _type_of(gate: Gate, name: str) -> str:
    try:
        return git_output(gate.view.root, ("cat-file", "-t", name), gate.environment).decode()[:-1]
    except ToolError:
        return ""
