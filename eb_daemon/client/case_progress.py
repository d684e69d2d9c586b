"""How far checks have got through their cases, and a line for each case that fails meanwhile."""

from __future__ import annotations

from eb_daemon.client import wording
from eb_daemon.client.plain import case_phrase
from eb_daemon.text import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from eb_daemon.client.messages import Verdict
    from eb_daemon.client.plain import Paint

MAX_FAILURES = 100
"""Of one check. A broken import fails every test, and a terminal would be busy for minutes."""
_CELLS = 16
_REASON_CHARACTERS = 200


class CaseProgress:
    """Counts the cases that have had to wait, since a save may rerun 40 of 50,000."""

    def __init__(self) -> None:
        self._counts: dict[str, tuple[int, int, int]] = {}
        """By check, while any of its cases is pending: those done, pending and failing."""

    def put(self, check_id: str, done: int, pending: int, failing: int) -> None:
        self._counts.pop(check_id, None)
        if pending:
            self._counts[check_id] = done, pending, failing

    def observe(self, verdict: Verdict) -> None:
        name, counts = verdict["check_id"], verdict["cases"]
        done, before, _ = self._counts.pop(name, (0, 0, 0))
        if counts:
            done += max(before - counts["pending"], 0)
            self.put(name, done, counts["pending"], wording.failing_cases(verdict))

    def share(self, check_id: str) -> float:
        done, pending, _ = self._counts.get(check_id, (0, 1, 0))
        return done / (done + pending)

    def phrase(self, check_id: str) -> str:
        """Such as `120/400, 2 failing`. Empty unless some of its cases are pending."""
        if check_id not in self._counts:
            return ""
        done, pending, failing = self._counts[check_id]
        return f"{done:,}/{done + pending:,}" + (f", {failing:,} failing" if failing else "")

    def bar(self, check_id: str) -> str:
        phrase, cells = self.phrase(check_id), int(_CELLS * self.share(check_id))
        return phrase and f"{'█' * cells:░<{_CELLS}} {phrase}"


class FailureLines:
    """Each failing case gets one line, however often it is heard of."""

    def __init__(self, paint: Paint) -> None:
        self._paint = paint
        self._seen: dict[str, set[str]] = {}

    def line(
        self, check_id: str, case_id: str, status: str, place: str, reason: str | None
    ) -> str | None:
        seen, paint = self._seen.setdefault(check_id, set()), self._paint
        if case_id in seen or len(seen) > MAX_FAILURES:
            return None
        seen.add(case_id)
        if len(seen) > MAX_FAILURES:
            return paint("dim", f"More than {MAX_FAILURES} cases of {check_id} fail.")
        phrase = case_phrase(case_id, place, reason and shorten(reason, _REASON_CHARACTERS), paint)
        return f"{paint(status, wording.MARKS[status])} {check_id} {phrase}"
