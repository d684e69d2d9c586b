"""When voting may stop, and the one outcome that several votes make."""

from collections.abc import Sequence

from msgspec.structs import replace

from eb_daemon import usage
from eb_daemon.execution.command import CAPTURE_LIMIT
from eb_daemon.kinds.judge.outcome import bounded
from eb_daemon.model.outcome import Outcome


def is_decided(votes: Sequence[Outcome], planned: int) -> bool:
    """An error ends the voting too: an agent that is out of quota must not be called again."""
    statuses: list[str] = [vote.status for vote in votes]
    return "error" in statuses or max(map(statuses.count, ("passed", "failed"))) > planned // 2


def tally(votes: Sequence[Outcome], planned: int) -> Outcome:
    """The last vote is the one that decided."""
    last = votes[-1]
    details = usage.total(vote.details for vote in votes)
    if planned == 1:
        return replace(last, details=details)
    details["votes"] = [{"status": vote.status, "reason": vote.reason} for vote in votes]
    dissent = [vote for vote in votes if vote.status != last.status]
    reason = last.reason
    if last.status == "error":
        reason = f"Vote {len(votes)} of {planned}: {reason}"
    elif dissent:
        reason = (
            f"Split {len(votes) - len(dissent)} to {len(dissent)}: {reason or 'no reason given'} "
            f"| Dissent: {dissent[0].reason or 'no reason given'}"
        )
    agreeing = [vote for vote in votes if vote.status == last.status]
    places = {(at.path, at.line): at for vote in agreeing for at in vote.locations}
    return replace(
        last,
        reason=reason,
        details=details,
        locations=tuple(places.values()),
        final_message=_joined([vote.final_message for vote in votes]),
        stdout=_joined([vote.stdout for vote in votes]),
        stderr=_joined([vote.stderr for vote in votes]),
    )


def _joined(outputs: Sequence[str]) -> str:
    share = CAPTURE_LIMIT // len(outputs)
    numbered = ((number, text) for number, text in enumerate(outputs, 1) if text)
    return "".join(f"[vote {n}]\n{bounded(text, share).rstrip()}\n" for n, text in numbered)
