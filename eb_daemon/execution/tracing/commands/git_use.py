"""Whether commands that no tracer follows may have read git's index or refs. Blocks.

A command may, unless it is known not to. `tests/kinds/command/test_git_use.py` shows that for each
tool here, under strace.
"""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from eb_daemon.execution.guest.journal import SHOWN_COMMAND
from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.shell import ASSIGNMENT, SHELLS

TOOLS = frozenset(
    """ruff mypy pyright ty black isort flake8 tsc tsgo eslint prettier biome oxlint oxfmt
    shellcheck""".split()  # noqa: SIM905
)
_NATIVE_MODULES = frozenset({"ast_serialize", "sqlite3"})
"""mypy's parser opens only sources, and SQLite only databases."""
_PRELOAD = Path(__file__).parents[2] / "guest" / "node_preload.cjs"
_REQUIRE = f"--require {json.dumps(str(_PRELOAD), ensure_ascii=False)}"
_RUN_ANY_JAVASCRIPT = frozenset({"node", "vitest", "jest", "mocha"})
"""These count only if the preload was there to see what they did."""
_HELPERS = frozenset(": true false cd echo printf exit set export esbuild ldd".split())  # noqa: SIM905
_PASS_ON = re.compile(rf"{'|'.join(SHELLS)}|env|exec|npm|npx|pnpm|yarn|python[\d.]*t?")
_NAMES_GIT = re.compile(r"\bgit\b|^--(?:staged|changed|since)")
_COUNTS_CORES = re.compile(
    r'sh -c (?:cat /proc/cpuinfo \| grep "\w+ id"(?: *\| *(?:sort|uniq|wc -l))+|sysctl -n hw\.\w+)'
)
"""As Vitest's pool does before version 4."""


class GitUse:
    """Of one run."""

    def __init__(self) -> None:
        self._is_unknown = self._has_heard_node = False
        self._started_by_node: dict[str, None] = {}

    def environment(
        self, given: Mapping[str, str], commands: Sequence[Invocation], report: str
    ) -> Mapping[str, str]:
        """With the preload, but only where nothing else stands between the run and that answer."""
        if are_known_tools(commands) or _may_read_git(commands, True):
            return given
        options = f"{_REQUIRE} {given.get('NODE_OPTIONS', '')}".rstrip()
        return {**given, "NODE_OPTIONS": options, "EB_DAEMON_REPORT": report}

    def note_blindness(self, by: str) -> None:
        self._is_unknown |= by != SHOWN_COMMAND and by not in _NATIVE_MODULES

    def note_node(self, entry: str) -> None:
        self._has_heard_node = True
        self._started_by_node[entry] = None

    def is_possible(self, unfollowed: Sequence[Invocation]) -> bool:
        if self._is_unknown or _may_read_git(unfollowed, self._has_heard_node):
            return True
        for child in filter(None, map(json.loads, self._started_by_node)):
            if _COUNTS_CORES.fullmatch(" ".join(child["argv"])):
                continue
            commands = expand(Invocation(tuple(child["argv"]), child["cwd"]))
            if _may_read_git(commands, _REQUIRE in child["options"]):
                return True
        return False


def are_known_tools(commands: Sequence[Invocation]) -> bool:
    return not _may_read_git(commands, False)


def _may_read_git(commands: Sequence[Invocation], has_preload: bool) -> bool:
    """`commands` are as `expand` returns them."""
    tool_depth = None
    for command, following in zip_longest(commands, commands[1:]):
        if tool_depth is not None and command.depth > tool_depth:
            continue  # The shell script that stands for it in `node_modules/.bin`.
        tool_depth = None
        # Programs may well lie in a folder named `git`.
        if any(_NAMES_GIT.search(word) for word in command.argv if not word.startswith("/")):
            return True
        has_preload &= not any("NODE_OPTIONS" in word or word == "env" for word in command.argv)
        name = "pyright" if _is_pyright(command) else command.name
        if name in TOOLS or name in _HELPERS or (has_preload and name in _RUN_ANY_JAVASCRIPT):
            tool_depth = command.depth
        elif not _only_passes_on(command, following):
            return True
    return False


def _is_pyright(command: Invocation) -> bool:
    """As its package for Python starts it."""
    return command.name == "node" and "/pyright/" in "".join(command.argv[1:2])


def _only_passes_on(command: Invocation, following: Invocation | None) -> bool:
    is_assignment = ASSIGNMENT.fullmatch(command.argv[0])
    if following is None or following.depth <= command.depth:
        return bool(is_assignment) and len(command.argv) == 1
    # Of a shell script's file, we may have missed a part.
    is_script = command.name in SHELLS and following.sources != command.sources
    return bool(is_assignment or _PASS_ON.fullmatch(command.name)) and not is_script
