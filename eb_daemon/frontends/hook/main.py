"""Answers one event: takes a baseline as a turn begins, and compares with it as the turn ends."""

from __future__ import annotations

import json
import os
import sys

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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from eb_daemon.client.messages import Status, StatusRequest

_GRACE_SECONDS = 5


def respond(cwd: str | None, tags: list[str], timeout: float) -> int:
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
    if os.environ.get("EVAL_BANANA_HARNESS_AGENT"):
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
            _begin_turn(event, cwd)
        elif not event.was_interrupted:
            feedback, notices = _end_turn(event, cwd, tags, timeout)
    except (NoAnswer, NotWatched, Refused) as error:
        notices = [f"eb-client hook: {error}"]
    except NoDaemon:
        pass
    event.answer(feedback, "\n".join(notices))
    return 0


def _begin_turn(event: HookEvent, cwd: str | None) -> None:
    if event.session and not is_feedback(event.prompt):
        with Connection.open(_root(event, cwd, warn=False), _GRACE_SECONDS) as connection:
            connection.call("baseline", name=event.session, turn=True)


def _end_turn(
    event: HookEvent, cwd: str | None, tags: list[str], timeout: float
) -> tuple[str, list[str]]:
    """What sends the agent back, if anything does, and what the user is told."""
    request: StatusRequest = {"tags": tags, "wait": True, "timeout_seconds": timeout}
    with _connect(event, _root(event, cwd, warn=True), timeout) as connection:
        status = _status_since(connection, event.session, request)
        if event.was_sent_back and not (status and "since" in status):
            return "", []
        status = status or connection.call("status", **request)
        warning = tag_warning(connection, tags, status)
        feedback = "" if event.was_sent_back else feedback_for(status)
        if feedback and (evasions := unacknowledged_evasions(status)):
            checks = [edit["check_id"] for edit in evasions]
            connection.call("acknowledge", name=event.session, checks=checks)
    notices = [f"eb-client hook: {warning}"] if warning else []
    return feedback, notices + notices_for(status, timeout, blocked=bool(feedback))


def _connect(event: HookEvent, root: str, timeout: float) -> Connection:
    try:
        return Connection.open(root, timeout + _GRACE_SECONDS)
    except NoDaemon as error:
        # This session had a daemon, so silence would be taken for a pass.
        if event.session and os.path.exists(paths.baseline_file(root, event.session)):
            raise NotWatched(f"Nothing was checked. {error}") from None
        raise


def _status_since(connection: Connection, session: str, request: StatusRequest) -> Status | None:
    """`None` if no baseline was taken, as when the daemon was started during the turn."""
    since: StatusRequest = {**request, "since": session}
    try:
        return connection.call("status", **since) if session else None
    except Refused as error:
        if error.code != "unknown_baseline":
            raise
        return None


def _root(event: HookEvent, cwd: str | None, *, warn: bool) -> str:
    """The project the agent is in, else the one it started in: it may have wandered off."""
    starts = [cwd] if cwd else [*event.folders, os.environ.get("CLAUDE_PROJECT_DIR")]
    roots = []
    for start in [start for start in starts if start and "\0" not in start] or ["."]:
        try:
            roots.append(locate(start))
        except NotWatched as error:
            raise error if warn else NoDaemon(str(error)) from None
        if os.path.isdir(os.path.join(roots[-1], paths.HOME)):
            return roots[-1]
    return roots[0]
