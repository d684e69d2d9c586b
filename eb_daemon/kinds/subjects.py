"""What rubrics and predicates have in common: each subject is a case of its own."""

from collections.abc import Callable, Collection, Iterator
from typing import ClassVar

from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.definition import SubjectsDefinition
from eb_daemon.agent_runs.evaluation.messages import ListSubjects, SubjectList
from eb_daemon.agent_runs.evaluation.subject import Subject, View, faulty, subject_of
from eb_daemon.fs import globs
from eb_daemon.kinds.base import Job, Kind, PassMark, Traits
from eb_daemon.kinds.dataset.answered import answered, file_of
from eb_daemon.model.case import Case, Example
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.trace import Access, Trace

_LISTING = Traits("rules", backs_off=False, reuses_earlier=False)
_CHANGED = "The subject changed before it was judged."


class SubjectsKind(Kind):
    view: ClassVar[View]

    def collecting(self, check: Check) -> Traits:
        return _LISTING

    def pass_mark(self, check: Check) -> PassMark:
        definition = _definition_of(check)
        return PassMark(definition.min_pass_rate, definition.allow_empty)

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        return await self.collect_with(job, lambda _: None)

    async def collect_with(
        self, job: Job, expected_of: Callable[[Subject], str | None]
    ) -> tuple[Outcome, Trace]:
        definition, root = _definition_of(job.check), globs.escape(str(job.project.root))
        patterns = (each if each.startswith("/") else f"{root}/{each}" for each in definition.globs)
        trace = Trace([Access("glob", pattern) for pattern in patterns])
        try:
            trace.accesses += [Access("content", file_of(job))] if definition.of else []
            listed = await self._list(job, None)
        except RequestError as error:
            return error_outcome(error.message), trace
        trace.accesses += (Access("stat", path) for path in listed.timed)
        mask = Secrets.of(job.project, job.environment).mask
        cases = tuple(
            Case(
                each.id,
                digest=each.digest,
                example=Example(
                    each.path, each.line, each.digest, expected_of(each), mask(each.output)
                ),
            )
            for each in listed.subjects
        )
        reason, is_fine = listed.why_none, bool(cases) or definition.allow_empty
        return Outcome(
            status="passed" if is_fine else "failed",
            reason=reason if is_fine else f"{reason} If that is expected, set `allow_empty: true`.",
            collected=cases,
            warnings=listed.warnings,
            provisional_until=listed.provisional_until,
        ), trace

    async def contents(self, job: Job) -> Iterator[tuple[Case, bytes | Outcome]]:
        """For each of the job's cases: the subject as JSON, or an outcome that needs no judging."""
        found, why = {}, _CHANGED
        try:
            listed = await self._list(job, frozenset(case.id for case in job.cases))
            found = {subject.id: subject for subject in listed.subjects}
        except RequestError as error:
            why = error.message
        return ((case, _content(case, found.pop(case.id, None), why)) for case in job.cases)

    async def _list(self, job: Job, ids: frozenset[str] | None) -> SubjectList:
        definition = _definition_of(job.check)
        if definition.of:
            return SubjectList(await run_sync(list, self._answers(job, ids)))
        request = ListSubjects(definition, self.view, job.is_watched, ids)
        return await job.rule_pool().call(job.project, request)

    def _answers(self, job: Job, ids: Collection[str] | None) -> Iterator[Subject]:
        definition = _definition_of(job.check)
        for each in answered(job, ids):
            place = each.id, each.example.path, each.example.line
            if each.run is None:
                yield faulty(*place, each.why_none, is_error=True)
            else:
                whole = subject_of(each.run, *place, definition, self.view, expected=each.expected)
                yield whole if ids else replace(whole, content=b"")


def _definition_of(check: Check) -> SubjectsDefinition:
    assert isinstance(check.definition, SubjectsDefinition)
    return check.definition


def _content(case: Case, subject: Subject | None, why_none: str) -> bytes | Outcome:
    if subject is None or subject.digest != case.digest:
        return error_outcome(why_none)
    if subject.fault is None:
        return subject.content
    if subject.is_error:
        return error_outcome(subject.fault)
    return Outcome(status="failed", reason=subject.fault)
