"""The ids of the subjects in some logs, and the way from an id to its row.

A subject's id is its run's id. One that has none is known by its place, as `path:line`. If an
earlier subject has the same id, it is `id@path:line`, so that no append renames a case.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, count, groupby

from eb_daemon.agent_runs.evaluation.results import IS_SUBJECT, EvaluatedLog
from eb_daemon.agent_runs.evaluation.unfinished import Codes
from eb_daemon.agent_runs.evaluation.worker_state import Task
from eb_daemon.agent_runs.jsontext import cut
from eb_daemon.paths import display_path
from eb_daemon.text import encodable

_BLOCK_ROWS = 256
_PLACE = re.compile(r"(.*):([0-9]{1,10})(?:#[0-9]+)?", re.DOTALL)

Row = tuple[EvaluatedLog, int]


class SubjectIds:
    def __init__(self, root: str, codes: Codes, unwindowed: Codes) -> None:
        """`unwindowed` also has the subjects that `last` leaves out, which keep their ids."""
        self._codes, self._unwindowed = codes, unwindowed
        self.path: Callable[[EvaluatedLog], str] = cache(
            lambda log: encodable(display_path(log.path, root))
        )
        self._run_ids: dict[Row, str | None] = {}

    def of(self, rows: Sequence[Row]) -> Task[list[str]]:
        yield from self._read_run_ids(rows)
        first = self.first_rows(filter(None, map(self._run_ids.get, rows)))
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
            return self.path(log)
        index = log.index_on_line(row)
        return f"{self.path(log)}:{log.lines[row]}{f'#{index + 1}' if index else ''}"

    def _read_run_ids(self, rows: Iterable[Row]) -> Task[None]:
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

    def first_rows(self, run_ids: Iterable[str]) -> dict[str, Row]:
        """The first subject with each of these ids, as far as there is one."""
        first: dict[str, Row] = {}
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

    def rows_with(self, case_ids: Collection[str]) -> Task[list[Row]]:
        places: dict[str, set[int]] = defaultdict(set)
        for case_id in case_ids:
            stem, line = (m[1], int(m[2])) if (m := _PLACE.fullmatch(case_id)) else ("", 0)
            for path in _tails(stem):
                places[path].add(line)
            for path in _tails(case_id):
                places[path].add(0)  # A file that is one subject.
        found = set(self.first_rows(case_ids).values())
        for log in self._codes:
            if lines := places.get(self.path(log)):
                rows = compress(count(), map(lines.__contains__, log.lines))
                found.update((log, row) for row in ([0] if len(log) == 1 else rows))
        subjects = [(log, row) for log, row in found if IS_SUBJECT[self._codes[log][row]]]
        subjects.sort(key=lambda at: (id(at[0]), at[1]))
        ids = yield from self.of(subjects)
        return [at for at, case_id in zip(subjects, ids, strict=True) if case_id in case_ids]


def _tails(text: str) -> Iterator[str]:
    """What may be its path, since both a run's id and a path can hold an `@`."""
    return chain([text], (text[at.end() :] for at in re.finditer("@", text[:1000])))
