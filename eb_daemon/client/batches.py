"""A `run` and its limits: what it would do, and what it used and left out."""

from __future__ import annotations

from eb_daemon import usage
from eb_daemon.client import plain, wording
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.messages import BatchSummary, CaseVerdict, Plan, Usage, Verdict


def plan_lines(plan: Plan, paint: plain.Paint) -> Iterator[str]:
    """A line for each check, and then the totals."""
    checks, cases = plan["checks"], plan["cases"]
    width = max((len(verdict["check_id"]) for verdict in checks), default=0)
    runs: list[Verdict | CaseVerdict] = []
    for verdict in checks:
        name = paint("bold", printable(verdict["check_id"]).ljust(width))
        if planned := cases.get(verdict["check_id"]):
            runs += planned
            ids = wording.some([case["id"] for case in planned], 3)
            reasons = set(map(_why, planned))
            why = f"  ({min(reasons)})" if len(reasons) == 1 else ""
            yield f"{name}  {wording.plural(len(planned), 'case')}: {ids}{why}"
        else:
            runs.append(verdict)
            amounts = took(verdict, verdict["estimate"])
            last = f"  (last time {amounts})" if verdict["status"] else ""
            yield f"{name}  {_why(verdict)}{paint('dim', last)}"
    known = [run for run in runs if run["status"]]
    amount = _amount(len(checks), [len(planned) for planned in cases.values()])
    line = f"Would run {amount}."
    if known:
        time = wording.duration(sum(run["duration_ms"] or 0 for run in known))
        spent = ", ".join(filter(None, (time, usage.phrase(plan["batch"]))))
        which = "that" if len(known) == len(runs) else f"{len(known)} of them"
        line += f" Last time, {which} took {spent}."
    yield line if checks else "Nothing would run."
    yield from (plain.problem_line(problem, paint) for problem in plan["problems"])
    if graders := plan["then_grading"]:
        yield f"Then {wording.some(graders, 3)} would pay to grade each answer that is new."
    yield from _left_lines(plan["batch"], "would be")


def batch_lines(batch: BatchSummary) -> Iterator[str]:
    if used := usage.phrase(batch):
        yield f"Paid checks used {used}."
    is_one = [batch["cases_left"].get(name, 1) for name in batch["left"]] == [1]
    yield from _left_lines(batch, "was" if is_one else "were")


def _why(run: Verdict | CaseVerdict) -> str:
    return "current; a manual run" if run["state"] == "current" else wording.cause(run["cause"])


def _left_lines(batch: BatchSummary, verb: str) -> Iterator[str]:
    if left := batch["left"]:
        cases, why = batch["cases_left"], printable(batch["why_left"] or "")
        amount = _amount(len(left), list(cases.values()))
        yield f"{amount} {verb} left out, because {why}: {wording.some(left, 5)}"


def _amount(checks: int, cases: list[int]) -> str:
    """`cases` has a number for each of the checks that is made of them."""
    if not cases:
        return wording.plural(checks, "check")
    amount = f"{wording.plural(sum(cases), 'case')} of {wording.plural(len(cases), 'check')}"
    others = checks - len(cases)
    return f"{amount} and {wording.plural(others, 'other check')}" if others else amount


def took(verdict: Verdict, used: Usage | None = None) -> str:
    parts = (wording.duration(verdict["duration_ms"]), usage.phrase(used or verdict["details"]))
    return ", ".join(filter(None, parts))
