"""Narrows an agent's trace to the project: its own files and git's bookkeeping are no inputs."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from eb_daemon.model.trace import Trace
from eb_daemon.process.strace.ledger import real_path

# An object never changes, and whether it is there follows from the refs, which do count.
_GIT_BOOKKEEPING = re.compile(
    r"/\.git/(?:(?:worktrees|modules)/.+/)?(?:index|sharedindex\.\w+|objects(?:/.*)?)$", re.DOTALL
)
_OWN_FOLDER_VARIABLES = (
    *("HOME", "TMPDIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"),
    "XDG_STATE_HOME",
)
# For a project that is the home folder itself.
_OWN_NAMES_IN_HOME = (
    *(".claude", ".claude.json", ".codex", ".gemini", ".grok", ".opencode", ".openhands", ".pi"),
    *(".bun", ".cache", ".config/opencode", ".local", ".npm"),
)


def within_project(
    trace: Trace, root: Path, environment: Mapping[str, str], unseen: Iterable[str]
) -> Trace:
    inside = str(root).rstrip("/") + "/"
    own = tuple(
        folder
        for folder in _own_folders(str(root), environment)
        if folder.startswith(inside) and folder != inside
    )
    own += tuple(f"{inside}{folder}/" for folder in unseen)

    def counts(path: str) -> bool:
        # Either will do: a link in the project may lead out of it, and one outside may lead in.
        names = (os.path.normpath(path) + "/", real_path(path) + "/")
        return any(name.startswith(inside) for name in names) and not any(
            name.startswith(own) or _GIT_BOOKKEEPING.search(name[:-1]) for name in names
        )

    return msgspec.structs.replace(
        trace,
        accesses=[access for access in trace.accesses if counts(access.path)],
        writes=set(filter(counts, trace.writes)),
    )


def _own_folders(root: str, environment: Mapping[str, str]) -> list[str]:
    paths = [environment[name] for name in _OWN_FOLDER_VARIABLES if environment.get(name)]
    if home := environment.get("HOME"):
        paths += [os.path.join(home, name) for name in _OWN_NAMES_IN_HOME]
    return [real_path(os.path.join(root, path)).rstrip("/") + "/" for path in paths]
