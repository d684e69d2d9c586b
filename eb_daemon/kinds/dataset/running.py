"""Collects a dataset's rows, and has its function called for those that need an answer."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.agent_runs.answers import packed, run_from
from eb_daemon.agent_runs.jsontext import ReadError, parse
from eb_daemon.agent_runs.record import AgentRun
from eb_daemon.fs.read import digest
from eb_daemon.kinds.base import Job, Report
from eb_daemon.kinds.calling.caller import Caller, error_of
from eb_daemon.kinds.calling.messages import Result, Target
from eb_daemon.kinds.dataset import Dataset, dataset_of
from eb_daemon.kinds.dataset.files import unreadable
from eb_daemon.kinds.dataset.grading import graded, used_by
from eb_daemon.kinds.dataset.rows import BLANK, read_rows
from eb_daemon.model.case import Case, Example
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.trace import Access, Trace
from eb_daemon.project.source import Unreadable

_HOLDS_A_KEY = "The answer holds a key or a password from the environment, so it is not kept."
_INEXACT = (
    "Not all that '{0}' reads can be seen, so almost any edit, even a new row, outdates all its "
    "answers. `eb-client explain {0}` says why. List under `inputs` the files that native code or "
    "a program reads for it, or write `inputs: []`. Each row is then called once more."
)
_CHANGED = "The row changed in its file before it was called."


async def collect(job: Job) -> tuple[Outcome, Trace]:
    dataset = dataset_of(job.check)
    path = str(job.project.root / dataset.dataset)
    try:
        cases = await run_sync(_cases, dataset, path, job.siblings)
        outcome = Outcome(status="passed", collected=cases)
    except Unreadable as fault:
        outcome = unreadable(os.path.normpath(dataset.dataset), fault)
    return outcome, Trace([Access("content", path)])


def _cases(dataset: Dataset, path: str, earlier: Iterable[Case]) -> tuple[Case, ...]:
    rows = [row._replace(input=b"") for row in read_rows(path)]
    shown, lacking = os.path.normpath(dataset.dataset), None
    if any(row.expected for row in rows):
        lacking = BLANK
    grading = repr((dataset.extract, dataset.select, dataset.repeat, os.path.splitext(path)[1]))
    cases, known = [], {case: case for case in earlier}
    for row in rows:
        example = Example(shown, row.line, row.key, row.expected or lacking)
        mark = digest(f"{row.key}{example.expected!r}{grading}".encode())[:16]
        case = Case(row.id, digest=mark, example=example)
        cases.append(known.get(case, case))  # Or memory would hold each row twice.
    return tuple(cases)


async def call_rows(job: Job, report: Report) -> None:
    dataset = dataset_of(job.check)
    path = str(job.project.root / dataset.dataset)
    by_key = defaultdict[str, list[Case]](list)
    # Last come those that were errors. They would trip the brake again before any other had a turn.
    for case in sorted(job.cases, key=lambda case: _was_an_error(job, case)):
        by_key[_key_of(case)].append(case)
    inputs = await run_sync(_inputs_among, path, by_key)
    for case in (case for key in by_key.keys() - inputs.keys() for case in by_key.pop(key)):
        report(case, error_outcome(_CHANGED), Trace([Access("content", path)]))
    keys = Secrets.of_keys(job.project, job.environment)

    def finish(case: Case, results: Sequence[Result], trace: Trace) -> None:
        outcome = _outcome(dataset, case, results, keys)
        if trace.remedy:
            outcome = replace(outcome, warnings=(_INEXACT.format(job.check.id),))
        _, *twins = by_key.pop(_key_of(case))
        traces = [replace(trace, writes=set(trace.writes)) for _ in twins]
        report(case, outcome, trace)
        for twin, own in zip(twins, traces, strict=True):
            shared = graded(dataset, twin, outcome.answers) or outcome
            report(twin, replace(shared, details={}, duration_ms=outcome.duration_ms), own)

    arguments = ((cases[0], inputs.pop(key)) for key, cases in by_key.items())
    target = _target(dataset, str(job.project.root))
    await Caller(job, target, dataset.call, finish, dataset.repeat).call_each(arguments)
    job.withheld.update(twin for cases in by_key.values() for twin in cases)


def _key_of(case: Case) -> str:
    assert case.example is not None
    return case.example.key


def _was_an_error(job: Job, case: Case) -> bool:
    return bool((last := job.siblings.get(case)) and last.outcome.status == "error")


def _inputs_among(path: str, keys: dict[str, list[Case]]) -> dict[str, bytes]:
    try:
        return {row.key: row.input for row in read_rows(path) if row.key in keys}
    except Unreadable:
        return {}


def _target(dataset: Dataset, root: str) -> Target:
    module, _, name = dataset.call.rpartition(":")
    file = os.path.join(root, module) if module.endswith(".py") else ""
    module = os.path.basename(module).removesuffix(".py") if file else module
    return Target(module=module, name=name, file=file, at_once=dataset.concurrency)


def _outcome(dataset: Dataset, case: Case, results: Sequence[Result], keys: Secrets) -> Outcome:
    runs: list[AgentRun] = []
    outcome = None
    for result in results:
        try:
            if result.value is None:
                outcome = outcome or error_of(result)
            else:
                runs.append(run_from(parse(result.value), result.seconds))
        except ReadError as error:
            outcome = outcome or error_outcome(f"What it returned {error.message}")
    answers = packed(runs)
    if outcome is None and any(form in answers for form in keys.forms):
        outcome = error_outcome(_HOLDS_A_KEY)
    outcome = replace(outcome, details=used_by(runs)) if outcome else graded(dataset, case, answers)
    assert outcome is not None
    seconds = sum(result.seconds for result in results)
    return replace(outcome, duration_ms=max(1, round(seconds * 1000)))
