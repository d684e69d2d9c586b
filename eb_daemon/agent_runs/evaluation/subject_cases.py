"""A rule's subjects as cases. Only a byte of each is kept, so those that are asked for are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice

from eb_daemon.agent_runs.evaluation.failures import failure_of
from eb_daemon.agent_runs.evaluation.results import IS_FAILURE, PASSED, EvaluatedLog
from eb_daemon.agent_runs.evaluation.rule import CompiledRule
from eb_daemon.agent_runs.evaluation.subject_ids import Row, SubjectIds
from eb_daemon.agent_runs.evaluation.unfinished import Codes, EarlyFailure
from eb_daemon.agent_runs.evaluation.worker_state import Task, WorkerState
from eb_daemon.agent_runs.jsontext import as_text, cut
from eb_daemon.agent_runs.logs.search import search
from eb_daemon.agent_runs.logs.timeline import both, either, rows_with, translation
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import CaseVerdict, Location
from eb_daemon.protocol.run_responses import SubjectFailure
from eb_daemon.text import encodable

SEARCHED_REASONS = 1000
"""A reason has to be worked out anew, so a search reads only those of the first failures."""
_OUTPUT_CHARACTERS = 100_000
_SKIPPED_AT_ONCE = 1 << 16
_HAS_PASSED = translation(lambda code: code == PASSED)
_CAUSE = Cause("requested")


class SubjectCases:
    def __init__(
        self,
        worker: WorkerState,
        rule: CompiledRule,
        codes: Codes,
        unwindowed: Codes,
        early: Sequence[EarlyFailure],
        seconds: float,
    ) -> None:
        self._worker, self._early = worker, early
        self._codes, self._ids = codes, SubjectIds(worker.root, codes, unwindowed)
        self.failure: Callable[[EvaluatedLog, int], SubjectFailure] = cache(
            lambda log, row: failure_of(worker, rule, log, row, seconds)
        )

    def failing(self, limit: int) -> list[Row]:
        """The first few."""
        return _slice(self._failing, 0, limit)

    def first(self, limit: int) -> Task[list[CaseVerdict]]:
        """As `find` would give them, without a count of the rest."""
        cases = [*(yield from self._verdicts(self.failing(limit), True)), *self._early_cases][
            :limit
        ]
        passing = ((log, row) for log, c in self._codes.items() for row in rows_with(c, PASSED))
        return cases + (yield from self._verdicts([*islice(passing, limit - len(cases))], False))

    def find(self, query: CaseQuery) -> Task[CasePage]:
        """Failures first, and then in order of path and line."""
        wanted: Codes | None = None
        early = self._early_cases
        if query.ids is not None:
            wanted = _columns(self._codes, (yield from self._ids.rows_with(set(query.ids))))
            early = [case for case in early if case.id in query.ids]
        if query.search:
            found = yield from self._holding(query.search)
            wanted = {log: both(found[log], wanted[log]) for log in found} if wanted else found
            text = query.search.casefold()
            early = [case for case in early if text in f"{case.id}\n{case.reason}".casefold()]
        failing, passing = (
            self._columns_of(table, wanted) if status in query.statuses else {}
            for status, table in (("failed", IS_FAILURE), ("passed", _HAS_PASSED))
        )
        early = early if "failed" in query.statuses else []
        failed, passed = (sum(c.count(1) for c in each.values()) for each in (failing, passing))
        start, stop = query.offset, query.offset + query.limit
        rows = _slice(failing, start, stop)
        cases = yield from self._verdicts(rows, query.with_reasons)
        start, stop = max(0, start - failed), max(0, stop - failed)
        cases += early[start:stop]
        more = _slice(passing, max(0, start - len(early)), max(0, stop - len(early)))
        cases += yield from self._verdicts(more, False)
        output = None
        if query.with_output and (first := [*rows, *more][:1]):
            value = first[0][0].read_row(first[0][1])[0].output
            output = encodable(cut("" if value is None else as_text(value), _OUTPUT_CHARACTERS))
        return CasePage(failed + len(early) + passed, cases, output)

    def _columns_of(self, table: bytes, wanted: Codes | None) -> Codes:
        columns = {log: codes.translate(table) for log, codes in self._codes.items()}
        return {log: both(c, wanted[log]) if wanted else c for log, c in columns.items()}

    def _verdicts(self, rows: Sequence[Row], with_reasons: bool) -> Task[list[CaseVerdict]]:
        cases = []
        for (log, row), case_id in zip(rows, (yield from self._ids.of(rows)), strict=True):
            if self._codes[log][row] == PASSED:
                cases.append(CaseVerdict(case_id, "current", _CAUSE, "passed"))
            elif with_reasons:
                cases.append(_failed(case_id, self.failure(log, row)))
                yield
            else:
                at = Location(self._ids.path(log), log.lines[row])
                cases.append(CaseVerdict(case_id, "current", _CAUSE, "failed", None, (at,)))
        return cases

    @cached_property
    def _failing(self) -> Codes:
        return self._columns_of(IS_FAILURE, None)

    @cached_property
    def _early_cases(self) -> list[CaseVerdict]:
        subjects = [each.failure.subject for each in self._early]
        taken, cases = set(self._ids.first_rows(subjects)), []
        for subject, each in zip(subjects, self._early, strict=True):
            place = f"{each.failure.path}:{each.line}"
            case_id = f"{subject}@{place}" if subject in taken else subject
            cases.append(_failed(encodable(case_id), each.failure))
            taken.add(subject)
        return cases

    def _holding(self, text: str) -> Task[Codes]:
        folded, rows = text.casefold(), (yield from self._ids.rows_with({text}))
        for log, row in self.failing(SEARCHED_REASONS):
            rows += [(log, row)] if folded in self.failure(log, row).message.casefold() else []
            yield
        found = _columns(self._codes, rows)
        for log in self._codes:
            if folded in self._ids.path(log).casefold():
                found[log] = b"\1" * len(log)
            else:
                found[log] = either(found[log], (yield from search(log, self._worker.spill, text)))
        return found


def _failed(case_id: str, failure: SubjectFailure) -> CaseVerdict:
    at = Location(failure.path, failure.line, None, failure.message)
    reason = " ".join(failure.message.splitlines())
    return CaseVerdict(case_id, "current", _CAUSE, "failed", reason, (at,))


def _columns(logs: Iterable[EvaluatedLog], rows: Iterable[Row]) -> Codes:
    columns = {log: bytearray(len(log)) for log in logs}
    for log, row in rows:
        columns[log][row] = 1
    return dict(columns)


def _slice(columns: Codes, start: int, stop: int) -> list[Row]:
    """Of the rows that are set. Those before `start` are only counted."""

    def rows() -> Iterator[Row]:
        left = start
        for log, column in columns.items():
            first = 0
            while left and first < len(column):
                if (number := column.count(1, first, first + _SKIPPED_AT_ONCE)) > left:
                    break
                left, first = left - number, first + _SKIPPED_AT_ONCE
            for row in rows_with(column, 1, first):
                if left:
                    left -= 1
                else:
                    yield log, row

    return list(islice(rows(), stop - start))
