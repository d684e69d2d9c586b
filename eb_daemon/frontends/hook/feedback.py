"""Decides from a status what the agent and the user are told at the end of a turn. Pure."""

from __future__ import annotations

from eb_daemon import scoring
from eb_daemon.client import comparison, wording
from eb_daemon.client.cases import output_hint
from eb_daemon.client.overall import overall
from eb_daemon.frontends.brief import (
    MAX_LINE_LENGTH,
    MAX_LINES,
    brief,
    brief_regressions,
    brief_status,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from eb_daemon.client.messages import CheckEdit, Status

_FAILING = "The project's checks do not pass."
_BROKEN = "These checks got worse during your turn."
_EVADED = "Checks were deleted or changed during your turn."
_FIX = "Fix the causes, or say why you cannot. `eb-client output ID` shows what a check printed"
_JUSTIFY = (
    "If the user asked for that, say so. Otherwise restore the checks and fix what they found."
)


def feedback_for(status: Status, *, was_sent_back: bool) -> str:
    """Why the agent has to go on, or nothing if it may stop.

    Failures send it back once. So does each edit to a check, which is often its answer to those.
    """
    if "since" not in status:
        if was_sent_back or not _fails(status):
            return ""
        advice = f"{_FIX}, and `eb-client status --wait` shows the verdicts after your edits."
        return f"{_FAILING}\n\n{brief_status(status, MAX_LINES - 4)}\n\n{advice}"
    since, evasions = status["since"], unacknowledged_evasions(status)
    tail = [_EVADED, *comparison.edit_lines(evasions, 5), _JUSTIFY] if evasions else []
    if was_sent_back or not (since["regressions"] or since["new_problems"]):
        return brief(tail)
    import shlex

    command = f"eb-client status --wait --since {shlex.quote(since['baseline']['name'])}"
    hints = (output_hint(r["check_id"], r["cases"][0]) for r in since["regressions"] if r["cases"])
    # One that `brief` would cut would not work.
    hint = [each for each in hints if len(each) <= MAX_LINE_LENGTH][:1]
    tail[:0] = ["", f"{_FIX}, and `{command}` shows what is left.", *hint, *[""] * bool(tail)]
    return brief([_BROKEN, "", *brief_regressions(status, MAX_LINES - 2 - len(tail)), *tail])


def is_feedback(prompt: str) -> bool:
    """Some agents pass it on as if the user had begun a new turn with it."""
    return prompt.startswith((_FAILING, _BROKEN, _EVADED))


def unacknowledged_evasions(status: Status) -> list[CheckEdit]:
    """No program can tell an edit that weakens a check from one that does not."""
    edits = status["since"]["edits"] if "since" in status else []
    return [edit for edit in edits if not edit["acknowledged"]]


def notices_for(status: Status, timeout: float, *, blocked: bool) -> list[str]:
    notices = list(comparison.notice_lines(status["since"])) if "since" in status else []
    if "since" in status and not blocked:
        names = [
            each["check_id"] + (f" ({wording.some(each['cases'], 3)})" if each["cases"] else "")
            for each in status["since"]["regressions"]
        ]
        names += [
            wording.place(problem) or "the set-up" for problem in status["since"]["new_problems"]
        ]
        if names:
            notices.insert(0, f"Broken in this turn, and not fixed: {wording.some(names, 5)}")
    if pending := status["counts"]["pending"]:
        notices.append(f"{wording.plural(pending, 'check')} had not finished after {timeout:g} s.")
    return notices


def _fails(status: Status) -> bool:
    """Whether the project would fail even if every stale and pending check passed."""
    counts = status["counts"]
    if counts["error"] or overall(status) == "broken":
        return True
    failed, total = counts["failed"], counts["total"]
    return failed > 0 and not scoring.meets_threshold(
        total - failed, total, status["pass_threshold"]
    )
