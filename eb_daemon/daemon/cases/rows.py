"""The rows behind a check's cases: its own if it is a dataset, or those of the one it judges."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property

from eb_daemon.agent_runs.answers import unpacked
from eb_daemon.agent_runs.jsontext import as_text
from eb_daemon.agent_runs.selection import SHOWN_CHARACTERS, Extract, Select, judged_text
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.task import TaskState
from eb_daemon.model.answers import row_id, subject_id
from eb_daemon.model.case import Example
from eb_daemon.model.check import Definition
from eb_daemon.model.outcome import CaseVerdict


class Rows:
    """For one request. Its methods block, and only ever look a row up, so a thread may use them."""

    def __init__(self, engine: Engine, check: CheckState) -> None:
        self._project, self._definition = engine.project, check.check.definition
        is_own, source = self._definition.gives_answers, self._definition.answers_of
        self.dataset = check if is_own else engine.checks.get(source or "")

    @property
    def are_as_judged(self) -> bool:
        """Whether the check looks at the same part of an answer as the dataset does."""
        source = self.dataset.check.definition if self.dataset else None
        return source is not None and _part_of(source) == _part_of(self._definition)

    def id_of(self, case_id: str) -> str:
        return row_id(case_id, self.dataset.cases) if self.dataset else case_id

    def subjects_of(self, row_ids: Iterable[str]) -> list[str]:
        """One for each of their calls."""
        if self.dataset is None:
            return []
        calls = range(1, getattr(self.dataset.check.definition, "repeat", 1) + 1)
        return [subject_id(row, call, self.dataset.cases) for row in row_ids for call in calls]

    def example(self, case_id: str) -> Example | None:
        task = self._task(case_id)
        return task.check.case.example if task and task.check.case else None

    def input(self, case_id: str) -> str | None:
        example = self.example(case_id)
        given = self._inputs.get(example.key) if example else None
        return None if given is None else as_text(json.loads(given))

    def with_input(self, text: str) -> set[str]:
        """The keys of the inputs that hold this text, which is in lower case."""
        written = json.dumps(text, ensure_ascii=False)[1:-1]
        return {key for key, given in self._inputs.items() if written in given.decode().casefold()}

    def output(self, case: CaseVerdict) -> str | None:
        """A verdict has only the start of what it judged, and its row may have a newer answer."""
        start = case.output if isinstance(case.output, str) else None
        task = self._task(case.id)
        if not (task and task.record) or (start is not None and len(start) < SHOWN_CHARACTERS):
            return start
        runs = unpacked(task.record.outcome.answers)
        texts = [judged_text(run, *_part_of(self._definition)) for run in runs]
        if start is not None:
            return next((text for text in texts if text.startswith(start[:-1])), start)
        return dict(zip(self.subjects_of([self.id_of(case.id)]), texts, strict=False)).get(case.id)

    def _task(self, case_id: str) -> TaskState | None:
        return self.dataset.cases.get(self.id_of(case_id)) if self.dataset else None

    @cached_property
    def _inputs(self) -> Mapping[str, bytes]:
        if self.dataset is None:
            return {}
        return self.dataset.root.spec.kind.row_inputs(self.dataset.check, self._project)


def _part_of(definition: Definition) -> tuple[Extract, Select]:
    return getattr(definition, "extract", None), getattr(definition, "select", None)
