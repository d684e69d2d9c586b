"""Narrows an agent's trace to what its model can have learnt about the project."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from eb_daemon.fs.git import is_index
from eb_daemon.fs.symlinks import real_path
from eb_daemon.kinds.judge.agents.base import Reply
from eb_daemon.kinds.judge.agents.command_line import CommandLine
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.trace import Access, Trace
from eb_daemon.text import encodable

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


def with_calls(
    traced: Trace,
    instructions: RecordedCall,
    calls: list[RecordedCall] | None,
    line: CommandLine,
    reply: Reply,
    stderr: str,
) -> Trace:
    """The trace of an agent that had our tools. `traced` leaves out what our server read."""
    others = sorted({*reply.other_tools, *(name for name in line.silent_tools if name in stderr)})
    recorded = [*(calls or ()), instructions]
    if calls is None:
        return replace(traced, calls=recorded, inexact_because=["the log of its calls is damaged"])
    if others or not calls:
        why = (
            f"its agent used {', '.join(others)}" if others else "its agent used none of our tools"
        )
        reasons = [encodable(why), *traced.inexact_because] if traced.inexact_because else []
        return replace(traced, calls=recorded, inexact_because=reasons)
    if line.tools == "only" and reply.is_stream and not reply.lost_events:
        # Whatever else it opened was for its own records, and its model saw none of it.
        return Trace(calls=recorded, writes=traced.writes, tracer_notes=traced.tracer_notes)
    if reply.lost_events:
        return replace(traced, calls=recorded)
    # An agent of the user's own has promised to use our tools alone. strace may know better.
    return replace(traced, calls=recorded, inexact_because=[], remedy=None)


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
    return replace(trace, accesses=accesses, writes=set(filter(counts, trace.writes)))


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
            yield replace(access, kind="presence")


def _own_folders(root: str, environment: Mapping[str, str]) -> list[str]:
    paths = [environment[name] for name in _OWN_FOLDER_VARIABLES if environment.get(name)]
    if home := environment.get("HOME"):
        paths += [os.path.join(home, name) for name in _OWN_NAMES_IN_HOME]
    return [real_path(os.path.join(root, path)).rstrip("/") + "/" for path in paths]
