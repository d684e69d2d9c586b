"""A Stop hook for Claude Code: sends the agent back to work while checks fail."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING

from eb_daemon import locate
from eb_daemon.client import wording
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused
from eb_daemon.client.tags import tag_warning
from eb_daemon.frontends.brief import brief_status

if TYPE_CHECKING:
    from eb_daemon.client.connection import Message

_GRACE_SECONDS = 5


def respond(cwd: str | None, tags: list[str], timeout: float) -> int:
    """Answer the event on standard input. Never returns 2, which would block without a reason."""
    try:
        event = json.loads((b"" if sys.stdin.isatty() else sys.stdin.buffer.read()).strip() or "{}")
    except ValueError:
        event = None
    if not isinstance(event, dict):
        print("eb-client: A hook's event must be a JSON object on standard input.", file=sys.stderr)
        return 1
    if event.get("stop_hook_active"):
        return 0
    try:
        with Connection.open(_root(cwd, event), timeout + _GRACE_SECONDS) as connection:
            status = connection.call("status", tags=tags, wait=True, timeout_seconds=timeout)
            warning = tag_warning(connection, tags, status)
    except (NoAnswer, Refused) as error:
        print(json.dumps({"systemMessage": f"eb-client hook: {error}"}))
        return 0
    except NoDaemon:
        return 0
    answer: Message = {}
    notes = [f"eb-client hook: {warning}"] if warning else []
    if _needs_work(status):
        reason = (
            f"The project's checks do not pass.\n\n{brief_status(status)}\n\n"
            "Fix the causes, or say why you cannot. `eb-client output ID` shows what a check "
            "printed, and `eb-client status --wait` shows the verdicts after your edits."
        )
        answer = {"decision": "block", "reason": reason}
    elif not status["settled"]:
        pending = wording.plural(status["counts"]["pending"], "check")
        notes.append(f"{pending} had not finished after {timeout:g} s.")
    if notes:
        answer["systemMessage"] = " ".join(notes)
    if answer:
        print(json.dumps(answer))
    return 0


def _root(cwd: str | None, event: Message) -> str:
    """The project the agent is in, else the one it started in: it may have wandered off."""
    starts = [cwd] if cwd else [event.get("cwd"), os.environ.get("CLAUDE_PROJECT_DIR")]
    roots = [locate.find_root(each) for each in starts if isinstance(each, str) and each]
    projects = (root for root in roots if os.path.isdir(os.path.join(root, locate.HOME)))
    return next(projects, None) or (roots[0] if roots else locate.find_root("."))


def _needs_work(status: Message) -> bool:
    """Whether the project would fail even if every stale and pending check passed."""
    counts = status["counts"]
    if counts["error"] or wording.headline(status) == "BROKEN":
        return True
    failed, total = counts["failed"], counts["total"]
    return bool(failed and (total - failed) / total < status["pass_threshold"])
