"""What the six rule types have in common as a kind of check."""

from collections.abc import Mapping

import anyio

from eb_daemon.agent_runs.evaluation.definition import definition_of
from eb_daemon.kinds.base import Job, Kind, Traits
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Access, Trace


class RuleKind(Kind):
    # Logs only grow, which costs only their new lines, and a rule keeps a result for each run.
    traits = Traits("rules", backs_off=False, reuses_earlier=False)
    has_subjects = True

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        return project.config.daemon.timeout_seconds

    def globs(self, check: Check) -> tuple[str, ...]:
        return definition_of(check).globs

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        pool = job.rule_pool()
        seconds = job.check.definition.timeout_seconds or job.default_timeout
        try:
            await pool.warm_up(job.project)
            with anyio.fail_after(seconds):
                evaluation = await pool.evaluate(job.project, job.check, job.is_watched)
            outcome, read, timed = evaluation.outcome, evaluation.read, evaluation.timed
            assert outcome is not None
        except TimeoutError:
            await pool.stop_if_idle()
            outcome, read, timed = error_outcome(f"The rule timed out after {seconds:g} s."), (), ()
        except RequestError as error:
            outcome, read, timed = error_outcome(error.message), (), ()
        if outcome.status == "error" and not read:  # Fixing a schema must still run it again.
            read = tuple(map(str, job.check.definition.referenced_files(job.check.path)))
        accesses = [Access("content", path) for path in read]
        return outcome, Trace(accesses + [Access("stat", path) for path in timed])
