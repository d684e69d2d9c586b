"""Lays an `[agents.NAME]` table over a built-in agent's line, without loosening that line."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from eb_daemon.kinds.judge.agents.command_line import BadAgent, CommandLine

_Option = tuple[str, ...]
"""A flag with its values."""

_REPEATABLE = ("-c",)


def overlaid(line: CommandLine, table: Mapping[str, Any], widening: Collection[str]) -> CommandLine:
    """Raises `BadAgent` if the table has one of the flags in `widening`."""
    ours = list(_options((*line.command[1:], *line.shared_flags)))
    changed = replace(line, **table)
    program, arguments = _split(changed.command, line.command)
    extra = table.get("shared_flags", ())
    others = (changed.prompt_flag, changed.model_flag, *changed.reasoning_effort_flag)
    for option in (*_options(arguments), *_options(extra), *_options(others)):
        if (flag := _flag(option)) in widening and option not in ours:
            raise BadAgent(
                f"[agents.{line.command[0]}] has {flag}, which can let a judge do more than read. "
                'Remove it, or set [harness] access = "full".'
            )
    # Some agents refuse a flag that is given twice.
    taken = set(map(_flag, _options(line.shared_flags))).difference(_REPEATABLE)

    def not_ours(words: Sequence[str]) -> Iterator[str]:
        return (word for each in _options(words) if _flag(each) not in taken for word in each)

    as_argument = table.get("prompt_flag") or table.get("prompt_position") == "after_command"
    subcommand = tuple(takewhile(lambda word: not word.startswith("-"), line.shared_flags))
    return replace(
        changed,
        command=(*program, *not_ours(arguments)),
        shared_flags=(*subcommand, *not_ours(extra), *line.shared_flags[len(subcommand) :]),
        prompt_on_stdin=line.prompt_on_stdin and not as_argument,
    )


def _split(command: Sequence[str], usual: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """What starts the agent, and the agent's own arguments: the usual ones if it has none."""
    names = [os.path.basename(word) for word in command]
    if usual[0] not in names:
        return command[:1], command[1:]
    end = names.index(usual[0]) + 1
    return command[:end], command[end:] or usual[1:]


def _options(words: Sequence[str]) -> Iterator[_Option]:
    start = 0
    for end in range(1, len(words) + 1):
        if end == len(words) or words[end].startswith("-"):
            yield tuple(words[start:end])
            start = end


def _flag(option: _Option) -> str:
    word = option[0]
    return word[:2] if word[:1] == "-" != word[1:2] else word.partition("=")[0]
