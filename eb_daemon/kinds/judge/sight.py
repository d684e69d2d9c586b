"""Narrows an agent's trace to what its model can have learnt about the project."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from eb_daemon.inputs.git import is_index
from eb_daemon.model.trace import Access, Trace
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
    trace: Trace,
    root: Path,
    environment: Mapping[str, str],
    unseen: Iterable[str],
    has_shell: bool,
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

    accesses = [access for access in trace.accesses if counts(access.path)]
    indexes = [access for access in trace.accesses if access.found and is_index(access.path)]
    # `git diff` says that a file is unchanged on the strength of a `stat` and the index.
    accesses = [*accesses, *indexes] if has_shell and indexes else list(_seen(accesses))
    return msgspec.structs.replace(
        trace, accesses=accesses, writes=set(filter(counts, trace.writes))
    )


def _seen(accesses: list[Access]) -> Iterator[Access]:
    """Agents stat whole trees to sort them, which tells their model only what is there."""
    listed = {os.path.normpath(access.path) for access in accesses if access.kind == "listing"}
    for access in accesses:
        read = access.kind == "content" and not os.path.isdir(access.path)
        if read or access.kind == "listing" or access.found is False:
            yield access
        elif access.kind == "glance" and not (
            "/.git/" in access.path or os.path.dirname(os.path.normpath(access.path)) in listed
        ):
            yield msgspec.structs.replace(access, kind="presence")


def _own_folders(root: str, environment: Mapping[str, str]) -> list[str]:
    paths = [environment[name] for name in _OWN_FOLDER_VARIABLES if environment.get(name)]
    if home := environment.get("HOME"):
        paths += [os.path.join(home, name) for name in _OWN_NAMES_IN_HOME]
    return [real_path(os.path.join(root, path)).rstrip("/") + "/" for path in paths]
