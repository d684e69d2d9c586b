"""Turns a status into messages at places in files, which is what editors show."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from eb_daemon.client import wording
from eb_daemon.text import printable

if TYPE_CHECKING:
    from eb_daemon.client.messages import CaseList, CaseVerdict, Status, Verdict
    from eb_daemon.frontends.failing_cases import FailingCases

MAX_CASES = 1000
"""Of one check's failing cases, those whose places are shown."""
MAX_FILE_BYTES = 8 << 20
"""How much of a file is read to find a line's text."""
_ID_KEY = re.compile(r"""["']?id["']?\s*:""")


class Finding(NamedTuple):
    path: str | None
    """Absolute. None for a problem that is in no file."""
    line: int | None
    column: int | None
    severity: Literal["error", "warning", "note"]
    message: str
    check_id: str | None = None


def findings(status: Status, failing: FailingCases, root: str) -> Iterator[Finding]:
    """Every problem and failure. A failure that is no longer current is a note that says so."""
    for problem in status["problems"]:
        path = _existing_file(root, problem["path"])
        parts = (None if path else wording.place(problem), printable(problem["message"]))
        message = ": ".join(filter(None, parts))
        yield Finding(path, problem["line"], problem["column"], problem["severity"], message)
    for verdict in status["checks"]:
        yield from dict.fromkeys(_of_check(verdict, failing.of(verdict), root))


def _of_check(verdict: Verdict, failing: CaseList | None, root: str) -> Iterator[Finding]:
    """A case is current, and so is its finding, as soon as it ends."""
    fails, check_id = verdict["status"] in ("failed", "error"), verdict["check_id"]
    if not (fails or failing):
        return
    own = os.path.join(root, verdict["source_path"])
    file_at = functools.cache(functools.partial(_existing_file, root))

    def finding(
        of: Verdict | CaseVerdict, path: str, line: int | None, column: int | None, message: str
    ) -> Finding:
        if of["state"] != "current":
            return Finding(path, line, column, "note", f"Out of date: {message}", check_id)
        return Finding(path, line, column, "error" if fails else "warning", message, check_id)

    def placed(of: Verdict | CaseVerdict, reason: str) -> Iterator[Finding]:
        for at in of["locations"]:
            if path := file_at(at["path"]):
                yield finding(
                    of, path, at["line"], at["column"], printable(at["message"]) or reason
                )

    def in_its_file(of: Verdict | CaseVerdict, message: str) -> Finding:
        return finding(of, own, line_of_id(), None, message)

    line_of_id = functools.cache(lambda: id_line(read_lines(own)))
    for case in failing["cases"] if failing else ():
        reason = printable(f"{case['id']}: {case['reason'] or case['status']}")
        yield from list(placed(case, reason)) or [in_its_file(case, reason)]
    if failing and (more := failing["total"] - len(failing["cases"])):
        command = wording.command("cases", check_id, "--failed")
        yield in_its_file(verdict, f"{more:,} more cases fail. To list them: {command}")
    # A check can be an error for a reason of its own, as when its grader is not to be trusted.
    if fails and not (failing and any(c["status"] == verdict["status"] for c in failing["cases"])):
        reason = wording.reason(verdict)
        yield from list(placed(verdict, reason)) or [in_its_file(verdict, reason)]


def _existing_file(root: str, path: str | None) -> str | None:
    """An editor has nowhere to show a finding in a folder or a missing file."""
    full = os.path.join(root, path or "")
    return full if os.path.isfile(full) else None


def id_line(lines: list[str]) -> int:
    """The number of the line that names the check in a check's file."""
    return next((number for number, line in enumerate(lines, 1) if _ID_KEY.match(line)), 1)


def read_lines(path: str) -> list[str]:
    """The lines of a regular file, split as editors split them; none if it cannot be read."""
    if not os.path.isfile(path):
        return []
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_FILE_BYTES).split("\n")
    except OSError:
        return []
