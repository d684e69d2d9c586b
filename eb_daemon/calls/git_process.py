"""Runs git so that it only reads, and answers the agent and the daemon alike."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Timer
from typing import IO

from eb_daemon.calls.answer import ToolError
from eb_daemon.fs.git import work_trees_around
from eb_daemon.fs.worktrees import git_folders

GIT_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
"""All that git gets of the environment, so that it answers the agent and the daemon alike."""

_TIMEOUT_SECONDS = 20
_SETTINGS = (
    *("core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false"),
    *("core.splitIndex=false", "core.quotePath=false", "core.abbrev=12", "color.ui=never"),
    *("color.status=never", "log.date=iso", "format.pretty=medium", "advice.statusHints=false"),
    "protocol.allow=never",  # A partial clone would fetch what it lacks.
)
_ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


def git_output(
    root: str, argv: Sequence[str], environment: Mapping[str, str], limit: int = -1
) -> bytes:
    """At most `limit` bytes of output; all of it with -1."""
    # Outside a repository, `git diff` would compare any two paths.
    if not (work_trees := work_trees_around(root)):
        raise ToolError("The project is not in a git repository. Use the other tools.")
    variables = {name: environment[name] for name in GIT_VARIABLES if name in environment}
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    with tempfile.TemporaryDirectory(prefix="eb-git-") as scratch:
        # `git diff` rewrites the index to refresh its cached times, so it gets a copy.
        with suppress(OSError):
            shutil.copy2(f"{git_folders(work_trees[0])[0]}/index", scratch)
        variables |= {**_ENVIRONMENT, "GIT_INDEX_FILE": f"{scratch}/index"}
        with open(f"{scratch}/stderr", "w+b") as stderr:
            output, status = _run(["git", *settings, *argv], root, variables, stderr, limit)
            stderr.seek(0)
            complaint = stderr.read(2000).decode(errors="replace").strip()
    # `--check` and `--exit-code` report what they found by a small exit status.
    if status == 0 or len(output) == limit or (0 < status < 128 and output):
        return output
    for folder in (root, work_trees[0]):
        complaint = complaint.replace(folder, ".")
    raise ToolError(f"git failed: {complaint or f'exit status {status}'}")


def _run(
    argv: list[str], root: str, variables: Mapping[str, str], stderr: IO[bytes], limit: int
) -> tuple[bytes, int]:
    try:
        process = subprocess.Popen(
            argv,
            cwd=root,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except OSError as error:
        raise ToolError(f"git cannot be started: {error.strerror}. Use the other tools.") from None
    with process:
        assert process.stdout is not None
        timer = Timer(_TIMEOUT_SECONDS, process.kill)
        timer.start()
        output = process.stdout.read(limit)
        if len(output) == limit:
            process.kill()
        status = process.wait()
        timer.cancel()
    if status < 0 and len(output) != limit:
        raise ToolError(f"git took more than {_TIMEOUT_SECONDS} s. Ask for less, with -n or paths.")
    return output, status
