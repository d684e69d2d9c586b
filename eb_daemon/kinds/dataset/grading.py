"""A row's outcome, from its answers and what it expects. It calls nothing."""

import json

from msgspec.structs import replace

from eb_daemon import usage
from eb_daemon.agent_runs.answers import packed, unpacked
from eb_daemon.agent_runs.record import AgentRun
from eb_daemon.agent_runs.selection import NotSelected, as_one, selected, start_of
from eb_daemon.kinds.dataset import Dataset
from eb_daemon.kinds.dataset.comparison import Ambiguous, mismatch
from eb_daemon.kinds.dataset.files import TABLES
from eb_daemon.kinds.dataset.rows import BLANK
from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome

_NOTHING_EXPECTED = "The row has no `expected`."


def graded(dataset: Dataset, case: Case, answers: str) -> Outcome | None:
    """`None` if they are fewer than `repeat`."""
    assert case.example is not None
    runs, expected = unpacked(answers), case.example.expected
    if len(runs) < dataset.repeat:
        return None
    if len(runs) > dataset.repeat:
        answers = packed(runs := runs[: dataset.repeat])
    judged = [_judged(dataset, expected, run) for run in runs]
    failing = [each for each in judged if each[1]]
    output, reason = (failing or judged)[0]
    if reason and len(runs) > 1:
        reason += f" (in {len(failing)} of {len(runs)} calls)"
    outcome = Outcome(
        status="failed" if reason else "passed",
        reason=_NOTHING_EXPECTED if expected == BLANK and not reason else reason,
        skipped=expected == BLANK and not reason,
        answers=answers,
        output=output,
    )
    details = used_by(runs)
    return replace(outcome, details=details) if details else outcome


def used_by(runs: list[AgentRun]) -> dict[str, float]:
    return usage.total({"tokens": run.tokens, "cost_usd": run.cost_usd} for run in runs)


def _judged(dataset: Dataset, expected: str | None, run: AgentRun) -> tuple[str, str | None]:
    """The start of what was compared, and why it fails."""
    try:
        values = selected(run, dataset.extract, dataset.select)
    except NotSelected as fault:
        return start_of(run.output), str(fault)
    shown, is_cell = start_of(as_one(values)), dataset.dataset.lower().endswith(TABLES)
    if not expected:
        return shown, None
    try:
        found = (mismatch(json.loads(expected), value, is_cell=is_cell) for value in values)
        return shown, next(filter(None, found), None)
    except Ambiguous as fault:
        return shown, str(fault)
