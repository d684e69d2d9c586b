"""Counts what a rule's files hold and its verdict does not cover.

What the rule did not ask to leave out also gets a warning. That names the first case and gives no
count, so that it stays the same while a log grows.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from eb_daemon.agent_runs.agent_names import is_among
from eb_daemon.agent_runs.evaluation.definition import SubjectsDefinition
from eb_daemon.agent_runs.evaluation.results import SKIPPED, EvaluatedLog
from eb_daemon.agent_runs.evaluation.unfinished import EarlyFailure
from eb_daemon.agent_runs.evaluation.worker_state import ScopeView
from eb_daemon.agent_runs.logs.log import BROKEN, RUNNING
from eb_daemon.agent_runs.logs.timeline import Column
from eb_daemon.agent_runs.record import TIMES, seconds
from eb_daemon.paths import display_path


class LeftOut(NamedTuple):
    counts: dict[str, int]
    warnings: tuple[str, ...]


class _Omission(NamedTuple):
    kind: str
    number: int
    line: int = 0
    """Of the first."""
    warning: str = ""
    """With `{}` for the first's place, and no other `{}` before it."""


def left_out(
    definition: SubjectsDefinition,
    view: ScopeView,
    codes: dict[EvaluatedLog, Column],
    early: list[EarlyFailure],
    root: str,
) -> LeftOut:
    """`codes` says which rows are the rule's subjects, and those of `early` are subjects too."""
    counts: Counter[str] = Counter()
    warnings: dict[str, str] = {}
    for log in codes:
        judged = Counter(each.line for each in early if each.log is log)
        for omission in _omissions(definition.agent, view, log, codes[log], judged):
            counts[omission.kind] += omission.number
            # The reply to `submit` said that a run is not judged yet.
            is_known = definition.on_submitted_runs and omission.kind == "unfinished"
            if omission.warning and not is_known:
                place = f"{display_path(log.path, root)}:{omission.line}"
                warnings.setdefault(omission.kind, omission.warning.replace("{}", place, 1))
    return LeftOut(dict(counts), tuple(warnings.values()))


def _omissions(
    agent: str | None, view: ScopeView, log: EvaluatedLog, codes: Column, judged: Counter[int]
) -> Iterator[_Omission]:
    states = view.masked(log, log.states)
    yield from _replaced(agent, view, log)
    if agent is not None:
        yield from _without_agent(agent, log, states)
    yield from _unfinished(agent, log, states, judged)
    if log.cut_line and log.cut_line not in judged:
        yield _Omission("cut_lines", 1)
    if rows := [row for row in log.rows_with_unread_fields if codes[row] != SKIPPED]:
        run = log.read_row(rows[0])[0]
        times = (name for name in TIMES if (text := getattr(run, name)) and not seconds(text))
        fields = " and ".join(f"`{name}`" for name in (*run.unread_fields, *times))
        warning = (
            f"Costs or times that cannot be read count as unknown, first {fields} at {{}}. "
            "Write a number of dollars, and ISO 8601 or Unix time."
        )
        yield _Omission("unread_fields", len(rows), log.lines[rows[0]], warning)


def _replaced(agent: str | None, view: ScopeView, log: EvaluatedLog) -> Iterator[_Omission]:
    duplicates = view.replacements.duplicates(log)
    if log in view.keeping_duplicates or not (number := len(duplicates) - duplicates.count(0)):
        return
    if agent is not None:
        number = sum(1 for row in log.rows_of(agent) if duplicates[row])
    if number:
        yield _Omission("replaced", number)


def _without_agent(agent: str, log: EvaluatedLog, states: Column) -> Iterator[_Omission]:
    if rows := [row for row in log.rows_of(None) if states[row] < BROKEN]:
        warning = "Runs that name no agent are left out, first at {}."
        warning += f" The rule has `agent: {agent}`."
        yield _Omission("without_agent", len(rows), log.lines[rows[0]], warning)


def _unfinished(
    agent: str | None, log: EvaluatedLog, states: Column, judged: Counter[int]
) -> Iterator[_Omission]:
    lines = [entry.line for entry in log.under_way() if is_among(entry.run.agent, agent)]
    if RUNNING in states:
        rows = range(len(log)) if agent is None else log.rows_of(agent)
        lines += (log.lines[row] for row in rows if states[row] == RUNNING)
    if lines := list((Counter(lines) - judged).elements()):
        warning = "Runs that have not finished are left out until they do, first at {}."
        yield _Omission("unfinished", len(lines), min(lines), warning)
