"""Lists the subjects that a rule would have, for a rubric or a predicate."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.left_out import left_out
from eb_daemon.agent_runs.evaluation.messages import ListSubjects, SubjectList
from eb_daemon.agent_runs.evaluation.results import IS_SUBJECT
from eb_daemon.agent_runs.evaluation.subject import faulty, subject_of
from eb_daemon.agent_runs.evaluation.subject_ids import Row, SubjectIds
from eb_daemon.agent_runs.evaluation.unfinished import CUT_LINE, being_written
from eb_daemon.agent_runs.evaluation.verdicts import newest, nothing_found, subjects_in
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, Task
from eb_daemon.agent_runs.logs.timeline import rows_with
from eb_daemon.agent_runs.record import AgentRun
from eb_daemon.model.case import MAX_CASES
from eb_daemon.model.errors import RequestError

_BLOCK_ROWS = 256


def list_subjects(context: RequestContext, request: ListSubjects) -> Task[SubjectList]:
    definition, root = request.definition, context.worker.root
    view = yield from context.view(definition.scope, [])
    unwindowed = subjects_in(view, definition)
    codes = newest(unwindowed, definition.last) if definition.last else unwindowed
    ids = SubjectIds(root, codes, unwindowed)
    if request.ids is not None:
        rows = yield from ids.rows_with(request.ids)
    else:
        columns = {log: column.translate(IS_SUBJECT) for log, column in codes.items()}
        if (count := sum(column.count(1) for column in columns.values())) > MAX_CASES:
            message = f"It has {count:,} subjects, and may have {MAX_CASES:,}. Set `last`."
            raise RequestError("bad_request", message)
        rows = [(log, row) for log, column in columns.items() for row in rows_with(column, 1)]
    subjects = []
    for (log, row), name, run in zip(rows, (yield from ids.of(rows)), _runs(rows), strict=True):
        subject = subject_of(run, name, ids.path(log), log.lines[row], definition, request.view)
        subjects.append(replace(subject, content=b"") if request.ids is None else subject)
        yield
    awaited = being_written(codes) if request.is_watched else {}
    for log in (log for log in codes if log.cut_line and log not in awaited):
        path = ids.path(log)
        subjects.append(faulty(f"{path}:{log.cut_line}", path, log.cut_line, CUT_LINE))
    if request.ids is not None:
        return SubjectList(subjects)
    is_ordered = (definition.last and len(codes) > 1) or view.replacements.depends_on_file_times
    return SubjectList(
        subjects,
        None if subjects else nothing_found(definition, view),
        left_out(definition, view, codes, [], root).warnings,
        tuple(log.path for log in codes if is_ordered and not log.dated),
        min(awaited.values(), default=None),
    )


def _runs(rows: list[Row]) -> Iterator[AgentRun]:
    """Neighbours together, which is many times quicker."""
    for (log, _), group in groupby(rows, lambda at: (at[0], at[1] // _BLOCK_ROWS)):
        numbers = [row for _, row in group]
        runs = log.read_rows(numbers[0], numbers[-1] + 1)
        yield from (runs[row - numbers[0]] for row in numbers)
