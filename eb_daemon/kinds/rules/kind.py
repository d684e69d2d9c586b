"""What the six rule types have in common as a kind of check."""

from collections.abc import Mapping

import anyio

from eb_daemon.kinds.kind import Job, Kind
from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.refusal import Refusal
from eb_daemon.model.trace import Access, Trace


class RuleKind(Kind):
    pool = "rules"

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        return _last(check, project), project.config.daemon.timeout_seconds

    def globs(self, check: Check) -> tuple[str, ...]:
        return _definition(check).scope.globs

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.rules.pool import RulePool

        pool = job.launcher.shared(RulePool)
        seconds = job.check.definition.timeout_seconds or job.default_timeout
        try:
            await pool.warm_up(job.project)
            with anyio.fail_after(seconds):
                judgement = await pool.judge(job.project, job.check, _last(job.check, job.project))
            outcome, read, timed = judgement.outcome, judgement.read, judgement.timed
            assert outcome is not None
        except TimeoutError:
            await pool.stop_if_idle()
            outcome, read, timed = error_outcome(f"The rule timed out after {seconds:g} s."), (), ()
        except Refusal as refusal:
            outcome, read, timed = error_outcome(refusal.message), (), ()
        if outcome.status == "error" and not read:  # Mending a schema must still run it again.
            read = tuple(map(str, job.check.definition.referenced_files(job.check.path)))
        accesses = [Access("content", path) for path in read]
        return outcome, Trace(accesses + [Access("stat", path) for path in timed])


def _definition(check: Check) -> RuleDefinition:
    assert isinstance(check.definition, RuleDefinition)
    return check.definition


def _last(check: Check, project: Project) -> int | None:
    """Submitted runs pile up for ever, so an old failure must be able to drop out."""
    definition = _definition(check)
    if definition.on_submitted_runs:
        return definition.last or project.config.alerts.resolve_after
    return definition.last
