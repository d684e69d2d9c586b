"""Tells a failing check's new findings from those that it had before. Pure.

A finding is a path and a message, and for a rule also the run. Its line is no part of it, since any
edit above it moves it. What a script printed without a location is a finding too.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import msgspec

from eb_daemon.agent_runs.evaluation.verdicts import MAX_FAILURES
from eb_daemon.baselines.printed import PrintedLine, printed_lines
from eb_daemon.baselines.stable_text import key_of, stable
from eb_daemon.kinds import kind_named
from eb_daemon.kinds.tool_output import MAX_LOCATIONS
from eb_daemon.kinds.tool_output.lines import shortened
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict

_COUNTS = re.compile(r"\d+|s\b")
"""Masked in a summary, so that `2 errors` and `1 error` are the same."""
_SHOWN_LINES = 3
_MORE = re.compile(r"\(and (\d+) more\)$")


class FindingKeys(msgspec.Struct, frozen=True, omit_defaults=True):
    located: tuple[tuple[str, int | None], ...] = ()
    """The key and line of each location, in the verdict's order."""
    reason: str | None = None
    """The key of the reason, unless that only repeats a location."""
    total: int | None = None
    """If the locations were cut short: a measure of how many there are in all."""
    printed: tuple[tuple[str, int], ...] | None = None
    """For a script: the key and tally of each of its `printed_lines`, if its output is known."""


def findings_of(verdict: Verdict, outcome: Outcome | None, root: str) -> FindingKeys:
    if _differs_by_file(verdict) and verdict.status == "failed":
        # A judge words the same complaint anew in each run, so only the files count.
        paths = (key_of(location.path, "", root) for location in verdict.locations)
        return FindingKeys(tuple((path, None) for path in paths))
    runs = chain((each["subject"] for each in verdict.details.get("failures", ())), repeat(""))
    located = tuple(
        (key_of(f"{at.path}\0{run}", at.message, root), at.line)
        for at, run in zip(verdict.locations, runs, strict=False)
    )
    lines = _lines(verdict, outcome, root)
    printed = None if lines is None else tuple((line.key, line.tally) for line in lines)
    return FindingKeys(located, _reason_key(verdict, root), _total(verdict, outcome), printed)


def new_findings(
    before: FindingKeys, now: FindingKeys, verdict: Verdict, outcome: Outcome | None, root: str
) -> tuple[str | None, tuple[Location, ...]] | None:
    """The verdict's reason and locations as far as they are new, or `None` if nothing is."""
    new = _unmatched(before, now, counted=not _differs_by_file(verdict))
    grew = _has_grown(before, now, is_count="failed" in verdict.details)
    if before.total is not None and (now.total or 0) <= before.total:
        # Fixing one finding lets an old one slide into view, at the end of the list.
        known = {key for key, _ in before.located}
        seen = (i for i, (key, _) in enumerate(now.located) if key in known and i not in new)
        last_known = max(seen, default=len(now.located))
        new = [index for index in new if index < last_known]
    # Fixing the last of several complaints makes an old one the reason.
    reason = verdict.reason or ""
    was_printed = (key_of("", reason, root), 0) in (before.printed or ())
    new_reason = now.reason not in (None, before.reason) and not was_printed
    locations = tuple(verdict.locations[index] for index in new)
    lines = [
        text
        for text in _new_lines(before.printed, _lines(verdict, outcome, root))
        if not (text == reason and (new_reason or verdict.locations))
        and not any(_repeats(text, location) for location in locations)
    ]
    if lines:
        lines += [reason] if new_reason and not lines[-1].endswith(reason) else []
        more = f" (and {len(lines) - _SHOWN_LINES} more)" if len(lines) > _SHOWN_LINES else ""
        return shortened(" | ".join(lines[:_SHOWN_LINES])) + more, locations
    if not (new or new_reason or grew):
        return None
    return (verdict.reason if new_reason or not new else None), locations


def problem_key(problem: Problem, root: str) -> str:
    return key_of(problem.path or "", problem.message, root)


def _differs_by_file(verdict: Verdict) -> bool:
    return kind_named(verdict.type).traits.failures_differ_by == "file"


def _lines(verdict: Verdict, outcome: Outcome | None, root: str) -> Sequence[PrintedLine] | None:
    """Not for an error, which may have ended the script at any line."""
    if (
        outcome is None
        or verdict.status != "failed"
        or verdict.type not in ("deterministic", "command")
    ):
        return None
    return printed_lines(outcome.stdout, outcome.stderr, root)


def _new_lines(
    before: Sequence[tuple[str, int]] | None, now: Sequence[PrintedLine] | None
) -> Iterator[str]:
    if before is None or now is None:
        return
    spare, tallies = Counter(key for key, _ in before), dict(sorted(before))
    for key, tally, text in now:
        spare[key] -= 1
        if spare[key] < 0 or tally > tallies[key]:
            yield text


def _has_grown(before: FindingKeys, now: FindingKeys, *, is_count: bool) -> bool:
    """A count of findings must also have fallen by those that have left the list."""
    if before.total is None or now.total is None:
        return False
    gone = {key for key, _ in before.located}.difference(key for key, _ in now.located)
    return now.total > before.total - (len(gone) if is_count else 0)


def _unmatched(before: FindingKeys, now: FindingKeys, *, counted: bool) -> list[int]:
    """One more of the same finding is new. If they all moved, any of them may be the one."""
    had, has = (Counter(key for key, _ in each.located) for each in (before, now))
    surplus = has - had if counted else has.keys() - had.keys()
    unmoved = Counter(before.located)
    new = []
    for index, finding in enumerate(now.located):
        unmoved[finding] -= 1
        if finding[0] in surplus and unmoved[finding] < 0:
            new.append(index)
    return new


def _reason_key(verdict: Verdict, root: str) -> str | None:
    reason = verdict.reason or ""
    if not verdict.locations:
        return key_of("", reason, root)
    if any(_repeats(reason, location) for location in verdict.locations):
        return None
    return key_of("", _COUNTS.sub("", stable(reason, root)), root)


def _repeats(reason: str, location: Location) -> bool:
    """Either may have been cut, so the start of the message has to do."""
    return (location.message[:60] or f"{location.path}:") in reason


def _total(verdict: Verdict, outcome: Outcome | None) -> int | None:
    listed = verdict.locations
    if len(listed) == MAX_FAILURES and isinstance(failed := verdict.details.get("failed"), int):
        return failed
    if len(listed) < MAX_LOCATIONS:
        return None
    if more := _MORE.search(verdict.reason or ""):
        return int(more[1]) + 1
    return (outcome.stdout + outcome.stderr).count("\n") if outcome else len(listed)
