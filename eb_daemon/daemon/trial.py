"""Tries a rule that has not been saved on the newest subjects."""

import msgspec
from anyio.to_thread import run_sync

from eb_daemon.kinds import DEFINITIONS, kind_named
from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.kinds.rules.messages import Trial, Try
from eb_daemon.kinds.rules.pool import RulePool
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.project.check_file import read_check
from eb_daemon.runs.incident import Failure

# Where it would be saved, which is what `schema_path` is relative to.
_PATH = "eval_checks/new_rule.yaml"


class TrialReport(msgspec.Struct):
    problems: list[Problem]
    check_id: str | None
    subjects: int = 0
    passed: int = 0
    failed: int = 0
    failures: list[Failure] = []


async def try_rule(pool: RulePool, project: Project, yaml: str, limit: int) -> TrialReport:
    # The other types are unknown here, so that not even their review runs.
    rules = {name: DEFINITIONS[name] for name in DEFINITIONS if kind_named(name).pool == "rules"}
    reading = await run_sync(read_check, yaml.encode(), project.root / _PATH, _PATH, rules)
    problems, check = list(reading.problems), reading.check
    for other in project.checks:
        if other.id == reading.claimed_id:
            message = f"The id `{other.id}` is taken by {other.source_path}. Choose another."
            problems.append(Problem("error", message, _PATH, check.lines["id"] if check else None))
    if check is None or any(problem.severity == "error" for problem in problems):
        return TrialReport(problems, reading.claimed_id)

    assert isinstance(check.definition, RuleDefinition)
    last = min(limit, check.definition.last or limit)
    trial: Trial = await pool.ask(project, Try(pool.spec(check), last))
    if trial.fault:
        problems.append(Problem("error", trial.fault, _PATH))
    if trial.warning:
        problems.append(Problem("warning", trial.warning, _PATH))
    return TrialReport(
        problems, check.id, trial.subjects, trial.passed, trial.failed, trial.failures
    )
