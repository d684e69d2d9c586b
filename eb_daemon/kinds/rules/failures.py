"""Says why a row failed. Only a byte of that is kept, so the subject is judged once more."""

from eb_daemon.kinds.rules.cpu_limit import Overrun
from eb_daemon.kinds.rules.library import Library
from eb_daemon.kinds.rules.marks import MarkedLog
from eb_daemon.kinds.rules.rule import Rule, Subjects
from eb_daemon.kinds.rules.violation import Undecided, Violation, path_of
from eb_daemon.locate import display_path
from eb_daemon.runs.documents import lines_down_to
from eb_daemon.runs.incident import Failure
from eb_daemon.runs.jsontext import brief, cut, quoted
from eb_daemon.runs.record import Broken, Run

_SECONDS = 30.0
"""Generous, since this subject has been judged to the end before."""
_CHANGED = Violation("changed", None, None, "the file changed while it was being judged")


def failure_of(
    library: Library, rule: Rule, log: MarkedLog, row: int, seconds: float = _SECONDS
) -> Failure:
    run, source = log.recall(row)
    path, line = display_path(log.path, library.root), log.lines[row]
    subject = subject_name(library, log, row, run)
    if isinstance(run, Broken):
        expected = "a run record or a transcript" if log.mode == "runs" else "a readable output"
        return Failure(subject, path, line, "$", expected, None, run.output)
    try:
        limit = max(seconds, _SECONDS)
        violation = library.limit.call(limit, lambda: rule.violations(Subjects([run])))[0]
    except (Overrun, Undecided):
        violation = None
    violation = violation or _CHANGED
    at = path_of(violation.steps) if violation.steps else violation.place
    expected = violation.expected
    message = violation.says.format(
        expected=cut(expected) if isinstance(expected, str) else quoted(expected, 200),
        got=quoted(violation.got),
    )
    message = f"{at}: {message}" if at.startswith("$") and at != "$" else _capitalised(message)
    if violation.also:
        message += f"; also {cut(violation.also)}"
    if run.status != "success":
        message += f". The run's status is {quoted(run.status)}"
    line += _lines_into(source, violation, log.mode)
    return Failure(subject, path, line, at, brief(expected), brief(violation.got), message + ".")


def subject_name(library: Library, log: MarkedLog, row: int, run: Run) -> str:
    path = display_path(log.path, library.root)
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
