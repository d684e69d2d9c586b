"""A `run` and its limits: what it would do, and what it used and left out."""

from __future__ import annotations

from eb_daemon import usage
from eb_daemon.client import plain, wording
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.messages import BatchSummary, Plan, Verdict


def plan_lines(plan: Plan, paint: plain.Paint) -> Iterator[str]:
    checks = plan["checks"]
    width = max((len(verdict["check_id"]) for verdict in checks), default=0)
    for verdict in checks:
        why = (
            "current; a manual run"
            if verdict["state"] == "current"
            else wording.cause(verdict["cause"])
        )
        last = f"  (last time {took(verdict)})" if verdict["status"] else ""
        name = printable(verdict["check_id"]).ljust(width)
        yield f"{paint('bold', name)}  {why}{paint('dim', last)}"
    known = [verdict for verdict in checks if verdict["status"]]
    line = f"Would run {wording.plural(len(checks), 'check')}."
    if known:
        time = wording.duration(sum(verdict["duration_ms"] or 0 for verdict in known))
        spent = ", ".join(filter(None, (time, usage.phrase(plan["batch"]))))
        line += (
            f" Last time, {'that' if known == checks else f'{len(known)} of them'} took {spent}."
        )
    yield line if checks else "Nothing would run."
    yield from _left_lines(plan["batch"], "would be")


def batch_lines(batch: BatchSummary) -> Iterator[str]:
    if used := usage.phrase(batch):
        yield f"Judges used {used}."
    yield from _left_lines(batch, "was" if len(batch["left"]) == 1 else "were")


def _left_lines(batch: BatchSummary, verb: str) -> Iterator[str]:
    if left := batch["left"]:
        checks, why = wording.plural(len(left), "check"), printable(batch["why_left"] or "")
        yield f"{checks} {verb} left out, because {why}: {wording.some(left, 5)}"


def took(verdict: Verdict) -> str:
    parts = (wording.duration(verdict["duration_ms"]), usage.phrase(verdict["details"]))
    return ", ".join(filter(None, parts))
