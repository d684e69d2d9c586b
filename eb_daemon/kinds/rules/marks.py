"""How each rule judged each row of a log: one byte a row, filled in as the log is parsed."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from eb_daemon.kinds.rules.cpu_limit import CpuLimit, Overrun
from eb_daemon.kinds.rules.rule import Rule, Subjects
from eb_daemon.kinds.rules.violation import Undecided, Violation
from eb_daemon.runs.log import BROKEN, RUNNING, Log
from eb_daemon.runs.scan import Batch
from eb_daemon.runs.timeline import Column, translation

PASSED = 0
"""A code from 1 to `FAILED` is a failure, and numbers its signature."""
FAILED = 253
"""A failure without a signature of its own: there were too many, or it is no run."""
SET_ASIDE = 254
"""Not judged, since the rule was holding up the others."""
SKIPPED = 255
"""No subject of the rule: running, another agent's, or (once masked) replaced."""

IS_FAILURE = translation(lambda code: PASSED < code <= FAILED)
IS_SUBJECT = translation(lambda code: code != SKIPPED)
_UNJUDGED = translation(lambda state: {RUNNING: SKIPPED, BROKEN: FAILED}.get(state, SET_ASIDE))

_BATCH_SECONDS = 0.1
_SECONDS_PER_BYTE = 2e-6
_GRACE_SECONDS = 0.35


class Signatures:
    """Numbers signatures from 1 in the order in which they turn up."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}

    def code(self, signature: str) -> int:
        if signature not in self.codes and len(self.codes) < FAILED - 1:
            self.codes[signature] = len(self.codes) + 1
        return self.codes.get(signature, FAILED)


class Marks:
    def __init__(self) -> None:
        self.codes = bytearray()
        self.signatures = Signatures()

    def code(self, violation: Violation | None) -> int:
        if violation is None:
            return PASSED
        return self.signatures.code(f"{violation.place}: {violation.kind}")


class Patience:
    """Rations the time that one request spends on slow rules, which all other rules wait for."""

    def __init__(self, limit: CpuLimit) -> None:
        self._limit = limit
        self._grace: dict[Rule, float] = defaultdict(lambda: _GRACE_SECONDS)

    def judge(self, rule: Rule, marks: Marks, subjects: Subjects, size: int) -> Sequence[int]:
        count = len(subjects.runs)
        if rule.fault or self._grace[rule] <= 0:
            return [SET_ASIDE] * count
        began = time.process_time()
        try:
            seconds = _BATCH_SECONDS + size * _SECONDS_PER_BYTE
            found = self._limit.call(seconds, lambda: rule.violations(subjects))
        except (Overrun, Undecided):
            self._grace[rule] -= min(time.process_time() - began, _BATCH_SECONDS)
            if count == 1:
                return [SET_ASIDE]
            # It may be one odd output, which should not cost the others their results.
            return [self._judge_alone(rule, marks, Subjects([run])) for run in subjects.runs]
        return bytes(count) if found.count(None) == count else list(map(marks.code, found))

    def _judge_alone(self, rule: Rule, marks: Marks, subject: Subjects) -> int:
        if self._grace[rule] <= 0:
            return SET_ASIDE
        began = time.process_time()
        try:
            return marks.code(self._limit.call(_BATCH_SECONDS, lambda: rule.violations(subject))[0])
        except (Overrun, Undecided):
            return SET_ASIDE
        finally:
            self._grace[rule] -= time.process_time() - began


class MarkedLog(Log):
    marks: dict[Rule, Marks]

    def judge(self, rules: Iterable[Rule], since: int, patience: Patience) -> Iterator[None]:
        """Refresh, with marks for `rules` besides those that have them already."""
        if newcomers := [rule for rule in rules if rule not in self.marks]:
            self.marks |= {rule: Marks() for rule in newcomers}
            self.forget()
        self._patience = patience
        return self.refresh(since)

    def unjudged(self, agent: str | None) -> Column:
        """The codes of a rule on `agent`'s runs that has judged nothing yet."""
        codes = self.states.translate(_UNJUDGED)
        for other, rows in self.rows_by_agent.items():
            if agent is not None and other != agent:
                for row in rows:
                    if codes[row] == SET_ASIDE:
                        codes[row] = SKIPPED
        return codes

    def _clear(self) -> None:
        super()._clear()
        self.marks = {rule: Marks() for rule in getattr(self, "marks", ())}

    def _take(self, batch: Batch) -> None:
        first = len(self)
        super()._take(batch)
        unjudged = self.states[first:].translate(_UNJUDGED)
        by_agent: dict[str | None, tuple[list[int], Subjects, bytearray]] = {}
        for rule, marks in self.marks.items():
            if rule.agent not in by_agent:
                by_agent[rule.agent] = _subjects_of(rule.agent, batch, unjudged)
            indexes, subjects, blank = by_agent[rule.agent]
            codes = self._patience.judge(rule, marks, subjects, batch.size) if indexes else ()
            if len(indexes) == len(blank):
                marks.codes.extend(codes)
            else:
                marks.codes += blank
                for index, code in zip(indexes, codes, strict=True):
                    marks.codes[first + index] = code


def _subjects_of(
    agent: str | None, batch: Batch, unjudged: bytearray
) -> tuple[list[int], Subjects, bytearray]:
    """Their places in the batch, the subjects, and the codes of the batch's other rows."""
    indexes = [
        index
        for index, run in enumerate(batch.runs)
        if unjudged[index] == SET_ASIDE and (agent is None or run.agent == agent)
    ]
    runs = batch.runs if len(indexes) == len(batch.runs) else [batch.runs[i] for i in indexes]
    return indexes, Subjects(runs), unjudged.replace(bytes([SET_ASIDE]), bytes([SKIPPED]))
