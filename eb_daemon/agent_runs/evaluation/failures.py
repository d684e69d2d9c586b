"""Says why a row failed. Only a byte of that is kept, so the subject is evaluated again."""

from msgspec import UNSET, UnsetType, structs

from eb_daemon.agent_runs.evaluation.cpu_limit import CpuLimitExceeded
from eb_daemon.agent_runs.evaluation.results import EvaluatedLog
from eb_daemon.agent_runs.evaluation.rule import CompiledRule, Subjects
from eb_daemon.agent_runs.evaluation.violation import Undecidable, Violation
from eb_daemon.agent_runs.evaluation.worker_state import WorkerState
from eb_daemon.agent_runs.extraction import holds_container
from eb_daemon.agent_runs.jsontext import brief, cut, path_of, quoted
from eb_daemon.agent_runs.logs.documents import lines_down_to
from eb_daemon.agent_runs.record import AgentRun, BrokenRecord
from eb_daemon.fs.read import digest
from eb_daemon.paths import display_path
from eb_daemon.protocol.run_responses import SubjectFailure

_SECONDS = 30.0
"""Generous, since this subject has been evaluated to the end before."""
_CHANGED = Violation("changed", None, None, "the file changed while it was being judged")


def failure_of(
    worker: WorkerState, rule: CompiledRule, log: EvaluatedLog, row: int, seconds: float = _SECONDS
) -> SubjectFailure:
    run, source = log.read_row(row)
    path, line = display_path(log.path, worker.root), log.lines[row]
    subject = subject_name(worker, log, row, run)
    if isinstance(run, BrokenRecord):
        return unreadable(log, subject, path, line, run.output)
    violation = violation_of(worker, rule, run, seconds)
    line += _lines_into(source, violation, log.mode)
    remark = "" if run.status == "success" else f"The run's status is {quoted(run.status)}"
    index = (line == log.lines[row] and log.index_on_line(row)) or UNSET
    failure = described(violation, subject, path, line, remark)
    return structs.replace(failure, index=index, digest=digest_of(log, run))


def violation_of(
    worker: WorkerState, rule: CompiledRule, run: AgentRun, seconds: float = _SECONDS
) -> Violation:
    """For a run that is known to fail."""
    try:
        limit = max(seconds, _SECONDS)
        return worker.limit.call(limit, lambda: rule.violations(Subjects([run])))[0] or _CHANGED
    except (CpuLimitExceeded, Undecidable):
        return _CHANGED


def digest_of(log: EvaluatedLog, run: AgentRun) -> str | UnsetType:
    """What tells a run from the next in its place, where its id cannot. One under way changes."""
    if log.mode != "runs" or run.status == "running" or (run.id and cut(run.id) == run.id):
        return UNSET
    return digest(repr(run).encode())[:16]


def unreadable(log: EvaluatedLog, subject: str, path: str, line: int, why: str) -> SubjectFailure:
    expected = "a run record or a transcript" if log.mode == "runs" else "a readable output"
    return SubjectFailure(subject, path, line, "$", expected, None, why)


def described(
    violation: Violation, subject: str, path: str, line: int, remark: str
) -> SubjectFailure:
    at = path_of(violation.steps) if violation.steps else violation.place
    expected = violation.expected
    message = violation.template.format(
        expected=cut(expected) if isinstance(expected, str) else quoted(expected, 200),
        got=quoted(violation.got),
    )
    message = f"{at}: {message}" if at.startswith("$") and at != "$" else _capitalised(message)
    if violation.also:
        message += f"; also {cut(violation.also)}"
    if violation.unparsed and holds_container(violation.unparsed):
        message += ". To judge the JSON in that text, give the rule `extract: json`"
    if remark:
        message += f". {remark}"
    return SubjectFailure(
        subject, path, line, at, brief(expected), brief(violation.got), message + "."
    )


def subject_name(worker: WorkerState, log: EvaluatedLog, row: int, run: AgentRun) -> str:
    path = display_path(log.path, worker.root)
    return cut(run.id) if run.id else path if log.is_one_subject else f"{path}:{log.lines[row]}"


def _lines_into(source: str, violation: Violation, mode: str) -> int:
    if mode == "runs":
        field = "tool_calls" if violation.place == "tool_calls" else "output"
        return lines_down_to(source, (field, *violation.steps))
    if violation.steps:
        return lines_down_to(source, violation.steps)
    return violation.line - 1 if source and violation.line else 0


def _capitalised(message: str) -> str:
    return message[0].upper() + message[1:]
