"""Each coding agent's hook events, and the form of answer that it takes.

Claude Code, Codex and Gemini CLI differ only in the events' names. Cursor is told apart by its
event, not by an option, since it also runs the hooks in Claude Code's settings.
"""

from __future__ import annotations

import json
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_TURN_BEGINS = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")
_TURN_ENDS = ("Stop", "AfterAgent", "stop")
EVENTS = _TURN_BEGINS + _TURN_ENDS
_NOTIFICATIONS = (
    *("<task-notification", "<teammate-message", "<agent-message", "<cross-session-message"),
    *("[SYSTEM NOTIFICATION", "Stop hook feedback:", "<subagent_notification", "<hook_prompt"),
)
"""How the messages begin that Claude Code and Codex send to their model as if from the user."""
_REMINDERS = r"(?s)\s*(?:<system-reminder>.*?</system-reminder>\s*)*"
_MAX_NAME = 200
"""Of a baseline, which is named after its session."""


class HookEvent:
    """The beginning or the end of a turn."""

    def __init__(self, fields: Mapping[str, object]) -> None:
        self.begins_turn = fields.get("hook_event_name") in _TURN_BEGINS
        self.session = _text(fields.get("session_id"))[:_MAX_NAME]
        self.prompt = _text(fields.get("prompt"))
        self.folders = [folder] if (folder := _text(fields.get("cwd"))) else []
        self.was_sent_back = bool(fields.get("stop_hook_active"))
        self.was_interrupted = False

    @property
    def is_notification(self) -> bool:
        """Nobody typed the prompt, so the turn goes on. Reminders may come before either kind."""
        rest = re.sub(_REMINDERS, "", self.prompt, count=1)
        return rest.startswith(_NOTIFICATIONS) or bool(self.prompt.strip() and not rest)

    def answer(self, feedback: str, notice: str) -> None:
        """`feedback` sends the agent back to work, and `notice` is for the user."""
        answer = {"decision": "block", "reason": feedback} if feedback else {}
        if notice:
            answer["systemMessage"] = notice
        if answer:
            print(json.dumps(answer))


class CursorEvent(HookEvent):
    def __init__(self, fields: Mapping[str, object]) -> None:
        super().__init__(fields)
        self.session = _text(fields.get("conversation_id"))[:_MAX_NAME]
        if isinstance(roots := fields.get("workspace_roots"), list):
            self.folders += filter(None, map(_text, roots))
        self.was_sent_back |= bool(fields.get("loop_count"))
        self.was_interrupted = fields.get("status") in ("aborted", "error")

    def answer(self, feedback: str, notice: str) -> None:
        if notice:
            print(notice, file=sys.stderr)  # Cursor has no field for it, but logs this.
        if self.begins_turn:
            print(json.dumps({"continue": True}))
        else:
            print(json.dumps({"followup_message": feedback} if feedback else {}))


def read_event(fields: Mapping[str, object]) -> HookEvent:
    is_cursor = not fields.keys().isdisjoint(("conversation_id", "workspace_roots", "loop_count"))
    return CursorEvent(fields) if is_cursor else HookEvent(fields)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
