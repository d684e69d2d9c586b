"""Turns an agent's output and exit status into an outcome."""

import json
import signal
from pathlib import Path

from msgspec.structs import replace

from eb_daemon.execution.command import CAPTURE_LIMIT, CompletedProcess
from eb_daemon.kinds.judge.agents.base import Reply
from eb_daemon.kinds.judge.answer import last_answer
from eb_daemon.kinds.judge.streams import final_reply
from eb_daemon.kinds.tool_output import find_locations, last_line
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.text import encodable

SEARCH_LIMIT = 16 * 1024 * 1024
_REASON_LIMIT = 16 * 1024


def read_outcome(ended: CompletedProcess, timeout: float, root: Path) -> tuple[Outcome, Reply]:
    # Past the capture's cut lies only the head, where any verdict is a draft.
    reply = final_reply(ended.stdout[-SEARCH_LIMIT:])
    reply.lost_events |= len(ended.stdout) > SEARCH_LIMIT
    answer, code = last_answer(reply.text), ended.exit_code
    if code == 0 and answer and not reply.failure:
        reason = answer.reason and encodable(bounded(answer.reason, _REASON_LIMIT))
        # Where no final message stands out, only the verdict is known not to quote a file.
        verdict = json.dumps({"score": int(answer.passed), "reason": reason}) + "\n"
        final = reply.text if reply.is_final else verdict
        outcome = Outcome(
            final_message=encodable(bounded(final, CAPTURE_LIMIT)),
            status="passed" if answer.passed else "failed",
            reason=reason,
            locations=() if answer.passed else find_locations(reason or "", root),
        )
    else:
        # Agents differ in which of the two streams they complain on.
        streams = [reply.failure] if reply.failure else [ended.stderr, reply.text]
        said = [last_line(text[-CAPTURE_LIMIT:]) for text in streams]
        last_words = " | ".join(dict.fromkeys(filter(None, said)))
        fault = _fault(code, timeout, bool(reply.failure))
        outcome = error_outcome(f"{fault}: {last_words}" if last_words else fault)
        outcome = replace(outcome, agent_failed=bool(code or reply.failure))
    stdout, stderr = (bounded(text, CAPTURE_LIMIT) for text in (ended.stdout, ended.stderr))
    usage = {"tokens": reply.tokens, "cost_usd": reply.cost_usd}
    details = {name: amount for name, amount in usage.items() if amount is not None}
    return replace(outcome, exit_code=code, stdout=stdout, stderr=stderr, details=details), reply


def bounded(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - limit} characters left out ...]\n{text[-half:]}"


def _fault(code: int | None, timeout: float, reported: bool) -> str:
    if code is None:
        return f"The agent timed out after {timeout:g} s"
    if code < 0:
        return f"The agent was ended by signal {-code} ({signal.strsignal(-code)})"
    if code:
        return f"The agent exited with status {code}"
    if reported:
        return "The agent reported an error"
    return 'The agent gave no valid JSON verdict with a "score" of 0 or 1'
