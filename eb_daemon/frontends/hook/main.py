"""Answers one event: takes a baseline as a turn begins, and compares with it as the turn ends."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress

from eb_daemon import paths
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused
from eb_daemon.client.tags import tag_warning
from eb_daemon.client.worktrees import NotWatched, locate
from eb_daemon.frontends.hook.dialects import EVENTS, HookEvent, read_event
from eb_daemon.frontends.hook.feedback import (
    feedback_for,
    is_feedback,
    notices_for,
    unacknowledged_evasions,
)
from eb_daemon.fs.worktrees import linked_worktree_around

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from eb_daemon.client.messages import Status, StatusRequest

    Start = Callable[[str], Connection]
    """Starts the daemon of a root, unless one is running."""

_GRACE_SECONDS = 5
_JUDGES_VARIABLES = ("EVAL_BANANA_HARNESS_AGENT", "EVAL_BANANA_PROJECT_ROOT")
"""Users set the first too, to choose their judges' agent."""


def respond(cwd: str | None, tags: list[str], timeout: float, start: Start | None) -> int:
    """Answer the event on standard input. Never returns 2, which would block without a reason."""
    try:
        fields = json.loads(
            (b"" if sys.stdin.isatty() else sys.stdin.buffer.read()).strip() or "{}"
        )
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        print("eb-client: A hook's event must be a JSON object on standard input.", file=sys.stderr)
        return 1
    if all(map(os.environ.get, _JUDGES_VARIABLES)):
        return 0  # This agent is a judge, and would wait for its own verdict.
    if (name := fields.get("hook_event_name")) not in EVENTS:
        print(
            f"eb-client: The hook does not answer the event {name!r}. "
            f"Call it only for these: {', '.join(EVENTS)}.",
            file=sys.stderr,
        )
        return 1
    event, feedback, notices = read_event(fields), "", list[str]()
    try:
        if event.begins_turn:
            _begin_turn(event, cwd, start)
        elif not event.was_interrupted:
            with Connection.open(_root(event, cwd, start), timeout + _GRACE_SECONDS) as connection:
                feedback, notices = _end_turn(event, connection, tags, timeout)
    except (NoAnswer, Refused) as error:
        notices = [f"eb-client hook: {error}"]
    except NoDaemon as error:
        if not event.begins_turn:  # Silence would be taken for a pass.
            lead = "" if isinstance(error, NotWatched) else "Nothing was checked. "
            notices = [f"eb-client hook: {lead}{error}"]
    event.answer(feedback, "\n".join(notices))
    return 0


def _begin_turn(event: HookEvent, cwd: str | None, start: Start | None) -> None:
    if event.session and not (event.is_notification or is_feedback(event.prompt)):
        with Connection.open(_root(event, cwd, start), _GRACE_SECONDS) as connection:
            connection.call("baseline", name=event.session, turn=True)


def _end_turn(
    event: HookEvent, connection: Connection, tags: list[str], timeout: float
) -> tuple[str, list[str]]:
    """What sends the agent back, if anything does, and what the user is told."""
    request: StatusRequest = {"tags": tags, "wait": True, "timeout_seconds": timeout}
    status = _status_since(connection, event.session, request)
    if event.was_sent_back and not (status and "since" in status):
        return "", []
    status = status or connection.call("status", **request)
    warning = tag_warning(connection, tags, status)
    feedback = feedback_for(status, was_sent_back=event.was_sent_back)
    if evasions := unacknowledged_evasions(status):
        checks = [edit["check_id"] for edit in evasions]
        connection.call("acknowledge", name=event.session, checks=checks)
    notices = [f"eb-client hook: {warning}"] if warning else []
    return feedback, notices + notices_for(status, timeout, blocked=bool(feedback))


def _status_since(connection: Connection, session: str, request: StatusRequest) -> Status | None:
    """`None` if no baseline was taken, as when the daemon was started during the turn."""
    since: StatusRequest = {**request, "since": session}
    try:
        return connection.call("status", **since) if session else None
    except Refused as error:
        if error.code != "unknown_baseline":
            raise
        return None


def _root(event: HookEvent, cwd: str | None, start: Start | None) -> str:
    """With `start`, it has a daemon afterwards, unless it is no project."""
    try:
        root = _project(event, cwd)
        is_project = any(os.path.isdir(f"{root}/{name}") for name in (paths.HOME, "eval_checks"))
    except NotWatched as error:
        if start is None:
            raise
        root, is_project = error.root, True
    if start and is_project:
        # Unmarked, a worktree inside the main checkout would be taken for a part of that.
        with suppress(OSError):
            os.mkdir(os.path.join(root, paths.HOME))
        start(root).close()
    return root


def _project(event: HookEvent, cwd: str | None) -> str:
    """The one that the agent is in, else the one it started in: it may have wandered off."""
    folders = [cwd] if cwd else [*event.folders, os.environ.get("CLAUDE_PROJECT_DIR")]
    roots = []
    for folder in [folder for folder in folders if folder and "\0" not in folder] or ["."]:
        roots.append(root := locate(folder))
        if os.path.isdir(os.path.join(root, paths.HOME)) or linked_worktree_around(root):
            return root
    return next((root for root in roots if os.path.isdir(f"{root}/eval_checks")), roots[0])
