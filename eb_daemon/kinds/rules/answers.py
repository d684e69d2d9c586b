"""Has a rule judge a dataset's answers: as a file of runs, with the places of their rows."""

import tempfile
from collections.abc import Awaitable, Callable, Collection, Iterable

from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.definition import definition_of
from eb_daemon.agent_runs.evaluation.messages import Evaluation
from eb_daemon.agent_runs.jsontext import encode
from eb_daemon.fs import globs
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.dataset.answered import Answered, answered
from eb_daemon.model.case import Example
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import CaseVerdict, Location, Outcome


async def evaluate_answers(
    job: Job, evaluate: Callable[[Check], Awaitable[Evaluation]], ids: Collection[str] | None
) -> Evaluation:
    """With `ids`, only the page is of use. Raises `RequestError`."""
    with tempfile.TemporaryDirectory(prefix="answers-", dir=job.scratch.parent) as folder:
        file = f"{folder}/answers.jsonl"
        examples, missing = await run_sync(_write, job, file, ids)
        definition = replace(definition_of(job.check), of=None, runs=(globs.escape(file),))
        evaluation = await evaluate(replace(job.check, definition=definition, answers=None))
    outcome, page = evaluation.outcome, evaluation.page
    assert outcome is not None
    outcome = _at_rows(outcome, examples)
    if missing:
        more = f" (and {len(missing) - 1:,} more)" if missing[1:] else ""
        reason = f"{missing[0].id}: {missing[0].why_none}{more}"
        outcome = replace(outcome, status="error", reason=reason, error_detail=reason)
    page = page and replace(page, cases=list(_cases_at_rows(page.cases, examples)))
    return replace(evaluation, outcome=outcome, page=page, timed=())


def _write(
    job: Job, file: str, ids: Collection[str] | None
) -> tuple[list[Example], list[Answered]]:
    """The row of each line, and those that have no answer."""
    examples, missing = [], []
    with open(file, "wb") as lines:
        for each in answered(job, ids, with_inputs=False):
            if each.run is None:
                missing.append(each)
            else:
                lines.write(encode(each.run) + b"\n")
                examples.append(each.example)
    return examples, missing


def _at_rows(outcome: Outcome, examples: list[Example]) -> Outcome:
    details = outcome.details
    if failures := details.get("failures"):
        rows = ((each, examples[each["line"] - 1]) for each in failures)
        moved = [each | {"path": row.path, "line": row.line} for each, row in rows]
        details = details | {"failures": moved}
    return replace(
        outcome,
        details=details,
        locations=_places(outcome.locations, examples),
        cases=_cases_at_rows(outcome.cases, examples),
        warnings=(),  # They are about files of runs.
    )


def _cases_at_rows(
    cases: Iterable[CaseVerdict], examples: list[Example]
) -> tuple[CaseVerdict, ...]:
    return tuple(replace(case, locations=_places(case.locations, examples)) for case in cases)


def _places(places: Iterable[Location], examples: list[Example]) -> tuple[Location, ...]:
    rows = ((at, examples[(at.line or 1) - 1]) for at in places)
    return tuple(replace(at, path=row.path, line=row.line) for at, row in rows)
