"""What the six rule types have in common as a kind of check."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio

from eb_daemon.agent_runs.evaluation.definition import definition_of
from eb_daemon.kinds.base import Job, Kind, PassMark, Traits
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Access, Trace

if TYPE_CHECKING:
    from eb_daemon.agent_runs.evaluation.messages import Evaluation


class _Subjects:
    async def find(self, job: Job, query: CaseQuery) -> CasePage:
        evaluation = await _evaluate(job, query)
        if evaluation.page is None:
            why = evaluation.outcome and evaluation.outcome.reason
            raise RequestError("bad_request", f"'{job.check.id}' cannot judge its subjects. {why}")
        return evaluation.page


class RuleKind(Kind):
    # Logs only grow, which costs only their new lines, and a rule keeps a result for each run.
    traits = Traits("rules", backs_off=False, reuses_earlier=False)
    case_store = _Subjects()

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        return project.config.daemon.timeout_seconds

    def globs(self, check: Check) -> tuple[str, ...]:
        return definition_of(check).globs

    def pass_mark(self, check: Check) -> PassMark:
        definition = definition_of(check)
        return PassMark(definition.min_pass_rate, definition.allow_empty)

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        try:
            evaluation = await _evaluate(job, None)
            outcome, read, timed = evaluation.outcome, evaluation.read, evaluation.timed
            assert outcome is not None
        except RequestError as error:
            outcome, read, timed = error_outcome(error.message), (), ()
        if outcome.status == "error" and not read:  # Fixing a schema must still run it again.
            read = tuple(map(str, job.check.definition.referenced_files(job.check.path)))
        accesses = [Access("content", path) for path in read]
        return outcome, Trace(accesses + [Access("stat", path) for path in timed])


async def _evaluate(job: Job, query: CaseQuery | None) -> "Evaluation":
    """Raises `RequestError`."""
    if job.check.definition.answers_of:
        from eb_daemon.kinds.rules.answers import evaluate_answers

        ids = query.ids if query else None
        return await evaluate_answers(job, lambda own: _evaluate_files(job, own, query), ids)
    return await _evaluate_files(job, job.check, query)


async def _evaluate_files(job: Job, check: Check, query: CaseQuery | None) -> "Evaluation":
    pool = job.rule_pool()
    seconds = check.definition.timeout_seconds or job.default_timeout
    await pool.warm_up(job.project)
    with anyio.move_on_after(seconds):
        return await pool.evaluate(job.project, check, job.is_watched, query)
    await pool.stop_if_idle()
    raise RequestError("internal", f"The rule timed out after {seconds:g} s.")
