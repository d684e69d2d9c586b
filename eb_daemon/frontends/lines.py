"""`eb-client watch` for pipes and editors: events as JSON, as plain lines, or as a compiler's."""

from __future__ import annotations

import asyncio
import json
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from eb_daemon.client import plain, wording
from eb_daemon.client.mirror import Mirror, follow
from eb_daemon.client.overall import overall
from eb_daemon.frontends.async_client import batches
from eb_daemon.frontends.changes import ChangeTracker
from eb_daemon.frontends.failing_cases import FailingCases
from eb_daemon.frontends.findings import MAX_CASES, Finding, findings
from eb_daemon.text import printable

if TYPE_CHECKING:
    from eb_daemon.client.messages import Verdict
    from eb_daemon.client.mirror import StreamEvent

GCC_BEGIN = "eb-client: begin"
GCC_END = "eb-client: end"


def as_json(root: str) -> None:
    for event in follow(root):
        print(json.dumps(event), flush=True)


def as_plain(root: str) -> None:
    mirror, changes, paint = Mirror(), ChangeTracker(), plain.paint_for(sys.stdout)
    for event in follow(root):
        now = paint("dim", time.strftime("%H:%M:%S"))
        for line in list(_plain_lines(event, mirror, changes, paint)):
            print(now, line, flush=True)


def _plain_lines(
    event: StreamEvent, mirror: Mirror, changes: ChangeTracker, paint: plain.Paint
) -> Iterator[str]:
    known_problems = mirror.problems
    mirror.apply(event)
    changed = changes.observe(event)
    match event["event"]:
        case "connected" | "resync":
            yield from plain.status_lines(event["status"], paint)
        case "verdict" if event["verdict"]["state"] in ("current", "stale"):
            head, *locations = plain.verdict_lines(event["verdict"], paint)
            if changed:
                head += paint("dim", f" ({changed[0].kind}: {_why(event['verdict'])})")
            yield from (head, *locations)
        case "removed":
            yield f"- {printable(event['check_id'])} removed"
        case "problems":
            for problem in event["problems"]:
                if problem not in known_problems:
                    yield plain.problem_line(problem, paint)
            if known_problems and not event["problems"]:
                yield "No problems are left."
        case "settled":
            yield plain.summary_line(mirror.status(), paint)
        case "incident":
            yield f"{paint('warning', 'incident')}: {wording.incident(event['incident'])}"
        case "disconnected":
            yield printable(event["message"])


def _why(verdict: Verdict) -> str:
    return wording.cause(verdict["cause"])


def as_gcc(root: str) -> None:
    asyncio.run(_print_findings(root))


async def _print_findings(root: str) -> None:
    """Prints the whole list whenever it changes: a problem matcher forgets it at each `begin`."""
    mirror, failing, shown = Mirror(), FailingCases(root, MAX_CASES), None
    async for events in batches(root):
        for event in events:
            mirror.apply(event)
        await failing.refresh(mirror.verdicts)
        status = mirror.status()
        found = findings(status, failing, root) if mirror.connected else ()
        lines = [_gcc_line(finding) for finding in found if finding.severity != "note"]
        summary = (
            wording.headline(status) if mirror.connected else printable(mirror.why_offline or "")
        )
        # Most saves change nothing, and a block for each start of a run would be noise.
        running = mirror.connected and overall(status) == "pending"
        if shown and lines == shown[0] and (running or summary == shown[1]):
            continue
        shown = lines, summary
        print(GCC_BEGIN, *lines, f"{GCC_END}: {summary}", sep="\n", flush=True)


def _gcc_line(finding: Finding) -> str:
    place = "eb-client"
    if finding.path:
        place = f"{printable(finding.path)}:{finding.line or 1}:{finding.column or 1}"
    check = f" [{printable(finding.check_id)}]" if finding.check_id else ""
    return f"{place}: {finding.severity}: {finding.message}{check}"
