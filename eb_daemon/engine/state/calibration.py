"""Which trial is due for cases that share a process, and what users are told of that. Pure."""

import os
from dataclasses import dataclass

from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.calibration import Calibration, TrialKind
from eb_daemon.model.record import Record
from eb_daemon.text import encodable, first_few


@dataclass(frozen=True)
class Trial:
    kind: TrialKind
    tasks: list[TaskState]
    """All that it is about, in their order. See `is_tried`."""
    is_whole: bool
    is_one_file: bool
    """The check has no other."""


def is_tried(record: Record) -> bool:
    """Nobody is to pay for a trial."""
    return not record.side_effects.servers


def why_off(check: CheckState) -> str | None:
    if check.is_manual:
        return "It runs only when asked, so it is never calibrated, and runs whole."
    if any(known.needs_all == "exit" for _, known in _known(check)):
        return (
            "Every run is whole, since pytest can fail it with no test failing. "
            "For a coverage threshold, `--no-cov` in `args` allows selection."
        )
    return None


def next_trial(check: CheckState) -> Trial | None:
    """All in reverse after a whole run, else the files with new cases, else a file by itself."""
    if why_off(check):
        return None
    cases = [(task, known) for task, known in _known(check) if _can_be_tried(task)]
    kind: TrialKind = "reversed"
    if any(known.is_due for _, known in cases):
        files = {_file_of(task) for task, _ in cases}
    elif not (files := {_file_of(task) for task, known in cases if not known.was_reversed}):
        if not (untried := [(task, known) for task, known in cases if not known.was_alone]):
            return None
        task, known = untried[0]
        kind, files = "collected" if known.needs_imports else "alone", {_file_of(task)}
    tasks = [task for task, _ in cases if _file_of(task) in files]
    is_whole = kind == "reversed" and len(tasks) == len(cases)
    return Trial(kind, tasks, is_whole, len({case.group for case in check.collected}) == 1)


def progress_of(check: CheckState) -> str:
    known = [(task, each) for task, each in _known(check) if _can_be_tried(task)]
    if not known and check.state == "current":
        return "No test has a result to calibrate."
    if not any(each.was_reversed for _, each in known):
        return "Until the tests have run in reverse, an edit to code that they load runs them all."
    if new := sum(not each.was_reversed for _, each in known):
        return f"{new:,} of the tests have yet to run in reverse, and run with their whole files."
    if files := {_file_of(task) for task, each in known if not each.was_alone}:
        names = first_few(sorted(encodable(os.fsdecode(os.path.basename(f))) for f in files))
        return f"Until each has run by itself, more edits run the tests of {names}."
    return "An edit runs only the tests that it can affect."


def _known(check: CheckState) -> list[tuple[TaskState, Calibration]]:
    records = ((task, task.record) for task in check.cases.values())
    return [(task, each.calibration) for task, each in records if each and each.calibration]


def _can_be_tried(task: TaskState) -> bool:
    return task.state == "current" and bool(task.record and task.record.outcome.status != "error")


def _file_of(task: TaskState) -> bytes:
    return task.check.case.group if task.check.case else b""
