"""A check's cases: all their pages from the daemon, and as lines of text."""

from __future__ import annotations

from eb_daemon.client import plain, wording
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.connection import Connection
    from eb_daemon.client.messages import CaseList, CasesRequest, CaseVerdict, ListedCase, Verdict

_PAGE = 1000
_PLACES = 5


def request_for(check_id: str, *, failed: bool) -> CasesRequest:
    return {"check": check_id, "status": ["failed", "error"] if failed else None}


def first_failures(check_id: str, limit: int) -> CasesRequest:
    """For a subscriber, whose events already say when the disk has changed."""
    return {**request_for(check_id, failed=True), "look": False, "limit": limit}


def every_case(connection: Connection, request: CasesRequest) -> Iterator[ListedCase]:
    """A case that ends meanwhile can move to a later page, and is given only once."""
    seen: set[str] = set()
    offset, total = 0, 1
    while offset < total:
        paged: CasesRequest = {**request, "offset": offset, "limit": _PAGE}
        page = connection.call("cases", **paged)
        yield from (case for case in page["cases"] if case["id"] not in seen)
        seen.update(case["id"] for case in page["cases"])
        offset, total = offset + _PAGE, page["total"]
        request = {**request, "look": False}


def case_lines(case: CaseVerdict, paint: plain.Paint) -> Iterator[str]:
    standing = wording.standing(case)
    mark, name = wording.MARKS.get(standing, "-"), paint("bold", printable(case["id"]))
    head = f"{paint(standing, mark)} {name} {paint(standing, standing)}"
    if case["state"] != "current":
        yield f"{head}: {wording.why_not_current(case)}"
    else:
        places = case["locations"] if standing in ("failed", "error") else []
        yield from plain.finding_lines(
            head, printable(case["reason"] or ""), places, paint, _PLACES
        )


def listed_lines(case: ListedCase, paint: plain.Paint) -> Iterator[str]:
    """With whatever else was asked for: how it changed, its texts, and its grades."""
    head, *places = case_lines(case, paint)
    yield f"{head} {paint('dim', f'({change})')}" if (change := case.get("change")) else head
    yield from places
    texts = {"input": case.get("input"), "expected": case.get("expected")}
    if "source" in case:
        texts["output"], texts["was"] = case.get("output"), case.get("old_output")
    for label, text in texts.items():
        if text is not None and (label != "was" or text != texts["output"]):
            yield f"    {paint('dim', f'{label}:')} {printable(text)}"
    for grade in case.get("grades", ()):
        standing, reason = wording.standing(grade), printable(grade["reason"] or "")
        line = f"    {paint('dim', grade['check_id'])} {paint(standing, standing)}"
        yield f"{line}: {reason}" if reason and grade["state"] == "current" else line


def page_lines(page: CaseList, paint: plain.Paint) -> Iterator[str]:
    for case in page["cases"]:
        yield from listed_lines(case, paint)
    if more := page["total"] - len(page["cases"]):
        yield paint("dim", f"and {more:,} more: {wording.command('cases', page['check_id'])}")
    elif not page["cases"]:
        yield paint("dim", "It has no cases.")


def counts_line(verdict: Verdict, paint: plain.Paint) -> str:
    standing, counts = wording.standing(verdict), verdict["cases"]
    head = f"{paint('bold', printable(verdict['check_id']))} {paint(standing, standing)}"
    if counts and counts["total"]:
        return f"{head}  {wording.case_counts(counts)}"
    return f"{head}  It has no cases{' yet' * (verdict['status'] is None)}. {wording.note(verdict)}"


def why_none(verdict: Verdict) -> str | None:
    """For a check that is not made of cases. One that has not run, or cannot, may yet have some."""
    if verdict["cases"] is None and verdict["status"] in ("passed", "failed"):
        command = wording.command("status", verdict["check_id"])
        return f"'{verdict['check_id']}' is not made of cases. `{command}` shows its verdict."
    return None


def output_hint(check_id: str, case_id: str) -> str:
    return f"To see a case's output: {wording.command('output', check_id, case=case_id)}"
