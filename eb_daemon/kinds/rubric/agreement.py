"""How far a rubric's grades agree with its labels, and what that means for the check. Pure."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from eb_daemon.kinds.base import Judged
from eb_daemon.model.outcome import Outcome
from eb_daemon.text import first_few

MAX_NAMED = 1000


def with_agreement(total: Outcome, cases: Iterable[Judged], file: str, least: float) -> Outcome:
    pairs = Counter[tuple[bool, bool]]()
    disagreeing, has_labels = [], False
    for case, verdict in cases:
        if case.example and case.example.expected:
            has_labels = True
            if verdict and verdict.status in ("passed", "failed"):
                label, grade = case.example.expected == "true", verdict.status == "passed"
                pairs[label, grade] += 1
                disagreeing += [case.id] if label != grade else []
    if not (labelled := pairs.total()):
        why = f"No label in {file} is about an output as it is now, so the grader is unchecked."
        return total if has_labels or not least else _as_error(total, f"{why} Label some anew.")
    agreement = 1 - len(disagreeing) / labelled
    details = {
        "labelled": labelled,
        "agreement": round(agreement, 4),
        "kappa": _kappa(pairs, agreement),
        "disagreeing": disagreeing[:MAX_NAMED],
    }
    total = replace(total, details=total.details | details)
    said = f"agrees with {labelled - len(disagreeing):,} of {labelled:,} labels"
    if (labelled - len(disagreeing)) / labelled < least:
        why = f"The grader cannot be trusted: it {said}, and {least * 100:g}% must agree."
        return _as_error(total, f"{why} It differs on {first_few(disagreeing)}.")
    is_plain = total.status == "passed"
    return replace(total, reason=f"{total.reason}; the grader {said}") if is_plain else total


def _kappa(pairs: Counter[tuple[bool, bool]], agreement: float) -> float | None:
    """Cohen's. `None` where both sides always say the same one thing, as chance would too."""
    count = pairs.total()
    labels = (pairs[True, True] + pairs[True, False]) / count
    grades = (pairs[True, True] + pairs[False, True]) / count
    by_chance = labels * grades + (1 - labels) * (1 - grades)
    return None if by_chance == 1 else round((agreement - by_chance) / (1 - by_chance), 4) + 0.0


def _as_error(total: Outcome, why: str) -> Outcome:
    if total.status == "error":
        return total
    return replace(total, status="error", reason=why, error_detail=why)
