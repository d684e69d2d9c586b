"""Evaluates a rule that has not been saved: on the newest subjects, or as its verdict would be."""

from collections.abc import Mapping

import anyio
import msgspec
from anyio.to_thread import run_sync

from eb_daemon.agent_runs.evaluation.definition import RuleDefinition, definition_of
from eb_daemon.agent_runs.evaluation.messages import DryRun, DryRunResult
from eb_daemon.agent_runs.evaluation.pool import RulePool
from eb_daemon.fs.globs import expand
from eb_daemon.fs.read import digest
from eb_daemon.fs.stat import signature_at
from eb_daemon.model.check import Check, Definition
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.project import yaml_tree
from eb_daemon.project.check_file import read_check
from eb_daemon.protocol.requests import TryRuleRequest
from eb_daemon.protocol.run_responses import DryRunReport, SubjectFailure

# Where it would be saved, which is what `schema_path` is relative to.
_PATH = "eval_checks/new_rule.yaml"


async def dry_run(
    pool: RulePool,
    project: Project,
    definitions: Mapping[str, type[Definition]],
    request: TryRuleRequest,
) -> DryRunReport:
    # The other types are unknown here, so that not even their review runs.
    rules = {name: each for name, each in definitions.items() if issubclass(each, RuleDefinition)}
    parsed = await run_sync(read_check, request.yaml.encode(), project.root / _PATH, _PATH, rules)
    report = DryRunReport(list(parsed.problems), parsed.claimed_id)
    for other in project.checks:
        if other.id == parsed.claimed_id:
            message = f"The id `{other.id}` is taken by {other.source_path}. Choose another."
            keys = (await run_sync(yaml_tree.parse, request.yaml))[0].keys or {}
            line = keys["id"].line if "id" in keys else None
            report.problems.append(Problem("error", message, _PATH, line))
    if parsed.check and parsed.check.definition.answers_of:
        message = (
            "A rule with `of` cannot be tried unsaved. Save it: judging answers costs nothing."
        )
        report.problems.append(Problem("error", message, _PATH, parsed.check.lines.get("of")))
    if parsed.check is None or any(problem.severity == "error" for problem in report.problems):
        return report
    # Before the subjects are read, so that a write in between outdates this report.
    report.files_digest = await run_sync(_files_digest, str(project.root), parsed.check)
    if request.verdict:
        await _add_verdict(report, pool, project, parsed.check)
    elif request.limit:
        await _add_sample(report, pool, project, parsed.check, request.limit)
    return report


def _files_digest(root: str, check: Check) -> str:
    files = sorted(path for glob in definition_of(check).globs for path in expand(root, glob))
    return digest(repr([(path, signature_at(path)) for path in files]).encode())[:16]


async def _add_sample(
    report: DryRunReport, pool: RulePool, project: Project, check: Check, limit: int
) -> None:
    last = min(limit, definition_of(check).last or limit)
    result: DryRunResult = await pool.call(project, DryRun(pool.spec(check), last))
    if result.error:
        report.problems.append(Problem("error", result.error, _PATH))
    if result.warning:
        report.problems.append(Problem("warning", result.warning, _PATH))
    report.subjects, report.passed, report.failed = result.subjects, result.passed, result.failed
    report.failures = result.failures


async def _add_verdict(
    report: DryRunReport, pool: RulePool, project: Project, check: Check
) -> None:
    report.last = definition_of(check).last
    seconds = check.definition.timeout_seconds or project.config.daemon.timeout_seconds
    outcome = None
    with anyio.move_on_after(seconds):
        outcome = (await pool.evaluate(project, check, is_watched=True)).outcome
    if outcome is None:
        report.status, report.reason = "error", f"The rule timed out after {seconds:g} s."
        await pool.stop_if_idle()
        return
    report.status, report.reason = outcome.status, outcome.reason
    report.problems += (Problem("warning", warning, _PATH) for warning in outcome.warnings)
    if details := outcome.details:
        if not details["subjects"] and outcome.reason:
            report.problems.append(Problem("warning", outcome.reason, _PATH))
        report.subjects, report.passed = details["subjects"], details["passed"]
        report.failed = details["failed"]
        report.failures = msgspec.convert(details["failures"], list[SubjectFailure])
