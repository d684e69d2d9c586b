"""A rule's subjects as cases. Only a byte of each is kept, so those that are asked for are read.

A subject's id is its run's id. One that has none is known by its place, as `path:line`. If an
earlier subject has the same id, it is `id@path:line`, so that no append renames a case.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, compress, count, groupby, islice

from eb_daemon.agent_runs.evaluation.failures import failure_of
from eb_daemon.agent_runs.evaluation.results import IS_FAILURE, IS_SUBJECT, PASSED, EvaluatedLog
from eb_daemon.agent_runs.evaluation.rule import CompiledRule
from eb_daemon.agent_runs.evaluation.unfinished import Codes, EarlyFailure
from eb_daemon.agent_runs.evaluation.worker_state import Task, WorkerState
from eb_daemon.agent_runs.jsontext import as_text, cut
from eb_daemon.agent_runs.logs.search import search
from eb_daemon.agent_runs.logs.timeline import both, either, rows_with, translation
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import CaseVerdict, Location
from eb_daemon.paths import display_path
from eb_daemon.protocol.run_responses import SubjectFailure
from eb_daemon.text import encodable

SEARCHED_REASONS = 1000
"""A reason has to be worked out anew, so a search reads only those of the first failures."""
_OUTPUT_CHARACTERS = 100_000
_BLOCK_ROWS = 256
_SKIPPED_AT_ONCE = 1 << 16
_HAS_PASSED = translation(lambda code: code == PASSED)
_PLACE = re.compile(r"(.*):([0-9]{1,10})(?:#[0-9]+)?", re.DOTALL)
_CAUSE = Cause("requested")

_Row = tuple[EvaluatedLog, int]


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
        """`unwindowed` also has the subjects that `last` leaves out, which keep their ids."""
        self._worker, self._early = worker, early
        self._codes, self._unwindowed = codes, unwindowed
        self._path = cache(lambda log: encodable(display_path(log.path, worker.root)))
        self._run_ids: dict[_Row, str | None] = {}
        self.failure: Callable[[EvaluatedLog, int], SubjectFailure] = cache(
            lambda log, row: failure_of(worker, rule, log, row, seconds)
        )

    def failing(self, limit: int) -> list[_Row]:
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
            wanted = _columns(self._codes, (yield from self._with_ids(set(query.ids))))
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

    def _verdicts(self, rows: Sequence[_Row], with_reasons: bool) -> Task[list[CaseVerdict]]:
        cases = []
        for (log, row), case_id in zip(rows, (yield from self._ids(rows)), strict=True):
            if self._codes[log][row] == PASSED:
                cases.append(CaseVerdict(case_id, "current", _CAUSE, "passed"))
            elif with_reasons:
                cases.append(_failed(case_id, self.failure(log, row)))
                yield
            else:
                at = Location(self._path(log), log.lines[row])
                cases.append(CaseVerdict(case_id, "current", _CAUSE, "failed", None, (at,)))
        return cases

    @cached_property
    def _failing(self) -> Codes:
        return self._columns_of(IS_FAILURE, None)

    @cached_property
    def _early_cases(self) -> list[CaseVerdict]:
        subjects = [each.failure.subject for each in self._early]
        taken, cases = set(self._first_rows(subjects)), []
        for subject, each in zip(subjects, self._early, strict=True):
            place = f"{each.failure.path}:{each.line}"
            case_id = f"{subject}@{place}" if subject in taken else subject
            cases.append(_failed(encodable(case_id), each.failure))
            taken.add(subject)
        return cases

    def _ids(self, rows: Sequence[_Row]) -> Task[list[str]]:
        yield from self._read_run_ids(rows)
        first = self._first_rows(filter(None, map(self._run_ids.get, rows)))
        ids = []
        for log, row in rows:
            run_id = self._run_ids[log, row]
            shown = encodable(cut(run_id or ""))
            if run_id == shown and first.get(shown) == (log, row):
                ids.append(shown)
            else:
                ids.append(f"{shown}@{self._place(log, row)}" if run_id else self._place(log, row))
        return ids

    def _place(self, log: EvaluatedLog, row: int) -> str:
        if log.is_one_subject and len(log) == 1:
            return self._path(log)
        index = log.index_on_line(row)
        return f"{self._path(log)}:{log.lines[row]}{f'#{index + 1}' if index else ''}"

    def _read_run_ids(self, rows: Iterable[_Row]) -> Task[None]:
        """Neighbours together, which is many times quicker."""
        for (log, _), group in groupby(rows, lambda at: (at[0], at[1] // _BLOCK_ROWS)):
            block = list(group)
            start, stop = block[0][1], block[-1][1] + 1
            if log.mode != "runs":
                self._run_ids |= dict.fromkeys(block)
            elif stop - start > 8 * len(block):
                self._run_ids |= {at: log.read_row(at[1])[0].id for at in block}
            else:
                runs = log.read_rows(start, stop)
                self._run_ids |= {at: runs[at[1] - start].id for at in block}
            yield

    def _first_rows(self, run_ids: Iterable[str]) -> dict[str, _Row]:
        """The first subject with each of these ids, as far as there is one."""
        first: dict[str, _Row] = {}
        left = list(set(run_ids))
        for log, codes in self._unwindowed.items():
            if not left or log.mode != "runs":
                continue
            for run_id, rows in zip(left, log.ids.candidates(left), strict=True):
                for row in (row for row in rows if IS_SUBJECT[codes[row]]):
                    if (self._run_ids.get((log, row)) or log.read_row(row)[0].id) == run_id:
                        first[run_id] = log, row
                        break
            left = [run_id for run_id in left if run_id not in first]
        return first

    def _with_ids(self, case_ids: Collection[str]) -> Task[list[_Row]]:
        places: dict[str, set[int]] = defaultdict(set)
        for case_id in case_ids:
            stem, line = (m[1], int(m[2])) if (m := _PLACE.fullmatch(case_id)) else ("", 0)
            for path in _tails(stem):
                places[path].add(line)
            for path in _tails(case_id):
                places[path].add(0)  # A file that is one subject.
        found = set(self._first_rows(case_ids).values())
        for log in self._codes:
            if lines := places.get(self._path(log)):
                rows = compress(count(), map(lines.__contains__, log.lines))
                found.update((log, row) for row in ([0] if len(log) == 1 else rows))
        subjects = [(log, row) for log, row in found if IS_SUBJECT[self._codes[log][row]]]
        subjects.sort(key=lambda at: (id(at[0]), at[1]))
        ids = yield from self._ids(subjects)
        return [at for at, case_id in zip(subjects, ids, strict=True) if case_id in case_ids]

    def _holding(self, text: str) -> Task[Codes]:
        folded, rows = text.casefold(), (yield from self._with_ids({text}))
        for log, row in self.failing(SEARCHED_REASONS):
            rows += [(log, row)] if folded in self.failure(log, row).message.casefold() else []
            yield
        found = _columns(self._codes, rows)
        for log in self._codes:
            if folded in self._path(log).casefold():
                found[log] = b"\1" * len(log)
            else:
                found[log] = either(found[log], (yield from search(log, self._worker.spill, text)))
        return found


def _failed(case_id: str, failure: SubjectFailure) -> CaseVerdict:
    at = Location(failure.path, failure.line, None, failure.message)
    reason = " ".join(failure.message.splitlines())
    return CaseVerdict(case_id, "current", _CAUSE, "failed", reason, (at,))


def _tails(text: str) -> Iterator[str]:
    """What may be its path, since both a run's id and a path can hold an `@`."""
    return chain([text], (text[at.end() :] for at in re.finditer("@", text[:1000])))


def _columns(logs: Iterable[EvaluatedLog], rows: Iterable[_Row]) -> Codes:
    columns = {log: bytearray(len(log)) for log in logs}
    for log, row in rows:
        columns[log][row] = 1
    return dict(columns)


def _slice(columns: Codes, start: int, stop: int) -> list[_Row]:
    """Of the rows that are set. Those before `start` are only counted."""

    def rows() -> Iterator[_Row]:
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
