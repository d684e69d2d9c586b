"""`eb run --since`: shows what got better and worse since an earlier report."""

import os
from argparse import Namespace
from collections.abc import Iterator, Mapping

import msgspec

from eb_daemon.baselines.case_changes import FAILING, changes, outputs_of
from eb_daemon.baselines.since_report import Difference, difference
from eb_daemon.cli.eb.console import Console, counted
from eb_daemon.cli.eb.unlisted import Unlisted
from eb_daemon.client import wording
from eb_daemon.client.case_changes import change_lines, heading
from eb_daemon.kinds import kind_of
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.secrets import Secrets
from eb_daemon.reports.earlier import EarlierReport
from eb_daemon.reports.ending import Ending
from eb_daemon.text import printable, shorten

_SHOWN = 5
_REASON_CHARACTERS = 500
_LABELS = {
    "new_check": "is new and fails",
    "began_to_fail": "began to fail",
    "became_error": "became an error",
}


def show_since(
    earlier: EarlierReport,
    ending: Ending,
    unlisted: Mapping[str, Unlisted],
    options: Namespace,
    console: Console,
) -> bool:
    """Returns whether the run passes, as nothing got worse."""
    say, paint = console.result, console.paint_out
    limit = None if console.verbose else _SHOWN
    outcomes = {check.id: outcome for check, outcome in ending.results}
    secrets = Secrets.of(ending.project, os.environ)
    in_part = options.check_id if options.case else ()
    found: dict[str, Difference] = {}
    say()
    for check, outcome in ending.results:
        more = unlisted.get(check.id, Unlisted())
        is_part = check.id in in_part
        own = found[check.id] = difference(
            earlier.by_id.get(check.id), outcome, (*more.failing, *more.passing), is_part=is_part
        )
        for line in _head_lines(check.id, own, outcome, console):
            say(line)
        # A rule has no outputs of its own.
        owner = (kind_of(check).case_store and check.definition.answers_of) or check.id
        for way, cases in (("worse", own.worse), ("better", own.better)):
            if cases:
                old = before.outputs if (before := earlier.by_id.get(owner)) else {}
                first = changes(cases, old, outputs_of(outcomes[owner].cases), secrets)
                for line in change_lines(way, msgspec.to_builtins(first), len(cases), paint, limit):
                    say(line)

    same = [i for i, own in found.items() if not own.is_failure]
    failing = [i for i in same if outcomes[i].status in FAILING]
    were_failing = {check.check_id for check in earlier.checks if check.status in FAILING}
    mended = (i for i in same if i in were_failing and i not in (*failing, *in_part))
    fixed = [i for i in mended if found[i].better or not found[i].gone]
    known = {check.id for check in ending.project.checks}
    for label, names in (
        ("Failing as before", failing),
        ("Fixed", fixed),
        *((f"Failed, and no longer judged in {i}", own.gone) for i, own in found.items()),
        ("In the report, and not found now", [i for i in earlier.by_id if i not in known]),
    ):
        if names:
            say(
                f"{paint('dim', printable(label) + ':')} {wording.some(names, limit or len(names))}"
            )

    worse = sum(bool(own.worsened or own.worse) for own in found.values())
    new, better = worse + len(ending.errors), sum(len(own.better) for own in found.values())
    parts = [counted(new, "new failure") if new else "no new failure"]
    counts = {"not comparable": len(found) - len(same) - worse, "failing as before": len(failing)}
    counts |= {"fixed": len(fixed), f"case{'s' * (better != 1)} fixed": better}
    parts += [f"{count} {words}" for words, count in counts.items() if count]
    passed = len(same) == len(found) and not ending.errors
    verdict = paint("passed", "PASS") if passed else paint("failed", "FAIL")
    say(f"{verdict} Since the run {printable(shorten(earlier.run_id, 100))}: {', '.join(parts)}")
    return passed


def _head_lines(
    check_id: str, own: Difference, outcome: Outcome, console: Console
) -> Iterator[str]:
    paint = console.paint_out
    if not own.is_failure:
        yield from [heading(check_id, "passed", "has fixed cases", paint)] if own.better else ()
        return
    label = "still passes, but got worse" if outcome.status == "passed" else "has new findings"
    if own.worsened:
        label = _LABELS[own.worsened]
    elif not own.worse:
        label = "cannot be compared"
    head = heading(check_id, "error" if outcome.status == "error" else "failed", label, paint)
    if own.worsened and outcome.reason and all(c.status != outcome.status for c in own.worse):
        head += f": {printable(shorten(outcome.reason, _REASON_CHARACTERS))}"
    yield head
    if own.unknown:
        cases, names = counted(len(own.unknown), "failing case"), wording.some(own.unknown, _SHOWN)
        yield f"    The report has no verdict on {cases}: {names}. Compare with a newer report."
    if own.unnamed:
        yield f"    This run could not name {counted(own.unnamed, 'failing case')}."
