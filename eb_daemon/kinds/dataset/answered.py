"""A dataset's answers as runs, for a check that names it under `of`."""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from eb_daemon.agent_runs.answers import unpacked
from eb_daemon.agent_runs.record import AgentRun
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.dataset import Dataset
from eb_daemon.kinds.dataset.rows import inputs_by_key
from eb_daemon.model.answers import row_id, subject_id
from eb_daemon.model.case import Example
from eb_daemon.model.errors import RequestError
from eb_daemon.project.source import Unreadable

_UNSHOWN = "only an output, since its function returned no record, transcript or response"


class Answered(NamedTuple):
    id: str
    """The row's, with `#2` and so on for the calls that `repeat` adds."""
    example: Example
    run: AgentRun | None
    why_none: str = ""

    @property
    def expected(self) -> Any:
        return json.loads(self.example.expected or "null")


def file_of(job: Job) -> str:
    """Raises `RequestError`."""
    for check in job.project.checks:
        if check.id == job.check.definition.answers_of and isinstance(check.definition, Dataset):
            return str(job.project.root / check.definition.dataset)
    raise _no_answers(job)


def answered(
    job: Job, ids: Collection[str] | None = None, *, with_inputs: bool = True
) -> Iterator[Answered]:
    """Those with these ids, and perhaps more. Raises `RequestError`. Blocks."""
    if not (job.check.answers and (rows := job.check.answers.rows)):
        raise _no_answers(job)
    try:
        inputs = inputs_by_key(file_of(job)) if with_inputs else {}
    except Unreadable:
        raise _no_answers(job) from None
    wanted = rows if ids is None else {row_id(i, rows) for i in ids}
    for case, outcome in (row for name, row in rows.items() if name in wanted):
        assert case.example is not None
        given = inputs.get(case.example.key)
        if not (runs := unpacked(outcome.answers)) or (with_inputs and given is None):
            why = "The row has changed." if runs else f"It has no answer: {outcome.reason}"
            yield Answered(case.id, case.example, None, why)
            continue
        for number, run in enumerate(runs, 1):
            name = subject_id(case.id, number, rows)
            run.id, run.input = name, given and json.loads(given)
            if not (run.tool_calls_recorded or run.not_understood):
                run.miss_calls(_UNSHOWN)
            yield Answered(name, case.example, run)


def _no_answers(job: Job) -> RequestError:
    source = job.check.definition.answers_of
    return RequestError("bad_request", f"'{source}' has no answers to judge. See its verdict.")
