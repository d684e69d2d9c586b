"""The `dataset` kind: each row is a case, and is given to one of the project's functions."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from eb_daemon.agent_runs.selection import Extract, Select, json_path
from eb_daemon.execution.interpreter import activated, choose_interpreter
from eb_daemon.kinds.base import Job, Judged, Kind, PassMark, Report, Traits
from eb_daemon.kinds.dataset.files import path_fault
from eb_daemon.model.case import MAX_CASES
from eb_daemon.model.check import Check, Definition, FieldError, Trigger
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace
from eb_daemon.paths import display_path
from eb_daemon.project.source import Unreadable

_READING = Traits("globs", backs_off=False, cancellable=False, reuses_earlier=False)
_CALL = re.compile(r"(?:[^\W\d]\w*(?:\.\w+)*|[^:\0]+\.py):[^\W\d]\w*(?:\.\w+)*").fullmatch


class Dataset(Definition, frozen=True, kw_only=True, tag="dataset"):
    """Examples for one of the project's functions. Each answer is kept, and paid for once."""

    default_trigger: ClassVar[Trigger] = "manual"
    gives_answers: ClassVar[bool] = True

    dataset: Annotated[
        str, Meta(description="A file of rows, from the root: .csv, .tsv, .jsonl, .json or .yaml.")
    ]
    call: Annotated[
        str, Meta(description="The function that is given each row's input, as `module:name`.")
    ]
    extract: Extract = None
    select: Select = None
    min_pass_rate: Annotated[
        float, Meta(ge=0, le=1, description="The share of rows that must pass.")
    ] = 1.0
    repeat: Annotated[
        int, Meta(ge=1, le=100, description="How often each row is called. All must pass.")
    ] = 1
    concurrency: Annotated[int, Meta(ge=1, le=256, description="How many calls go at once.")] = 4

    def review(self, source: Path) -> Iterator[FieldError]:
        if fault := path_fault(self.dataset):
            yield FieldError(("dataset",), f"`dataset` {fault}")
        if not _CALL(self.call):
            message = "`call` is a module, a colon and a function, as in `helpdesk.agent:triage`."
            yield FieldError(("call",), message)
        try:
            if self.select is not None:
                json_path(self.select)
        except ValueError as error:
            yield FieldError(("select",), f"`select` {error}")


def dataset_of(check: Check) -> Dataset:
    assert isinstance(check.definition, Dataset)
    return check.definition


class DatasetKind(Kind):
    definition = Dataset
    traits = Traits(
        "datasets",
        metered=True,
        cancellable=False,
        may_write=True,
        cases_per_run=MAX_CASES,
        pays_once=True,
        failures_differ_by="case",
    )

    def collecting(self, check: Check) -> Traits:
        return _READING

    def pass_mark(self, check: Check) -> PassMark:
        return PassMark(dataset_of(check).min_pass_rate)

    def key_material(self, check: Check) -> object:
        # Stored answers go by this. How they are graded is in the digest of each case.
        dataset = dataset_of(check)
        return dataset.call, dataset.inputs, dataset.ignore

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        return self.answer_settings(check, project, environment)

    def answer_settings(
        self, check: Check, project: Project, environment: Mapping[str, str]
    ) -> object:
        python = choose_interpreter(project.root, project.config.daemon.python, environment)
        return display_path(python.executable, str(project.root))

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        return activated(project, given)

    def graded(self, check: Check, answers: str) -> Outcome | None:
        from eb_daemon.kinds.dataset.grading import graded

        assert check.case is not None
        return graded(dataset_of(check), check.case, answers)

    def row_inputs(self, check: Check, project: Project) -> Mapping[str, bytes]:
        from eb_daemon.kinds.dataset.rows import inputs_by_key

        try:
            return inputs_by_key(str(project.root / dataset_of(check).dataset))
        except Unreadable:  # Its collection says why.
            return {}

    def data_errors(self, check: Check, project: Project) -> Iterator[Problem]:
        from eb_daemon.kinds.dataset.rows import read_rows

        dataset = dataset_of(check)
        if dataset.needs:
            return  # One of those may write the file.
        path = str(project.root / dataset.dataset)
        try:
            list(read_rows(path))
        except Unreadable as fault:
            shown = display_path(os.path.normpath(path), str(project.root))
            yield Problem("error", fault.message, shown, fault.line or None, fault.column)

    def conclude(self, check: Check, total: Outcome, cases: Iterable[Judged]) -> Outcome:
        examples = (case.example for case, _ in cases if case.example)
        if total.status != "passed" or any(each.expected is not None for each in examples):
            return total
        return replace(total, reason=f"{total.reason}: no row has `expected`, so any answer does")

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.dataset.running import collect

        return await collect(job)

    async def run_cases(self, job: Job, report: Report) -> None:
        from eb_daemon.kinds.dataset.running import call_rows

        await call_rows(job, report)


KIND = DatasetKind()
