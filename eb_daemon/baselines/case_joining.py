"""Follows the cases that had no current verdict when a baseline was taken, as they get one.

Each costs the same however many others are awaited. Only one that fails, that failed in the
baseline or that has an output can change it, so only those are compared with the disk.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from eb_daemon.baselines.case_changes import FAILING
from eb_daemon.baselines.case_findings import MAX_WITH_FINDINGS, CaseFindings
from eb_daemon.baselines.cases import FailingCase
from eb_daemon.baselines.joining import ChangeFinder
from eb_daemon.baselines.outputs import kept_outputs
from eb_daemon.baselines.snapshot import Baseline, CheckSnapshot
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.answers import row_id
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.record import Record
from eb_daemon.model.verdict import Verdict


class ArrivedCase(NamedTuple):
    check_id: str
    verdict: CaseVerdict
    records: Sequence[Record]
    """Its own first. Also those that say what the case is: its collection's, and its answer's."""

    @property
    def failure(self) -> FailingCase | None:
        is_failing = self.verdict.status in FAILING
        return FailingCase(self.verdict, self.records[0].outcome) if is_failing else None

    def is_unchanged(self, finder: ChangeFinder) -> bool:
        return all(finder.are_unchanged(record.inputs) for record in self.records)


class CaseArrivals:
    def __init__(self, checks: Callable[[], Mapping[str, CheckState]]) -> None:
        self._checks = checks
        self.by_baseline: dict[str, list[ArrivedCase]] = defaultdict(list)

    def note(self, baseline: Baseline, check: CheckState, changed: Iterable[CaseVerdict]) -> None:
        """Call it as the verdicts are published, while their records are the tasks'."""
        check_id = check.check.id
        if not (awaited := baseline.joining_cases.get(check_id)):
            return
        had = baseline.checks[check_id].cases or ()
        dataset = self._checks().get(check.check.definition.answers_of or "")
        for verdict in changed:
            if verdict.state != "current" or verdict.id not in awaited:
                continue
            awaited.remove(verdict.id)
            task = check.cases.get(verdict.id)
            if not (task and task.record and task.check.case) or task.record.outcome.agent_failed:
                continue
            records = [task.record]
            case = task.check.case
            is_whole = task.spec.shares_process or (case.file and not case.digest)
            if (case.example or not is_whole) and check.root.record:
                records.append(check.root.record)
            records += _answer_records(dataset, case.id) if dataset else ()
            if verdict.status in FAILING or verdict.id in had or verdict.output is not UNSET:
                self.by_baseline[baseline.name].append(ArrivedCase(check_id, verdict, records))

    def note_collection(self, baseline: Baseline, check: CheckState) -> None:
        """Any of its cases may have been unknown. A file that came since then is a change."""
        baseline.collecting.discard(check.check.id)
        baseline.joining_cases[check.check.id] = set(check.cases)
        self.note(baseline, check, check.tally.verdicts.values())


def _answer_records(dataset: CheckState, case_id: str) -> Iterator[Record]:
    row = dataset.cases.get(row_id(case_id, dataset.cases))
    return iter([row.record]) if row and row.record else dataset.records


def with_cases(
    before: CheckSnapshot, joining: Sequence[ArrivedCase], verdict: Verdict, findings: CaseFindings
) -> CheckSnapshot:
    """What the cases now add up to is unknown until `with_sum`."""
    cases, errors = dict(before.cases or {}), set(before.possible_errors)
    outputs, total = dict(before.outputs), verdict.cases.total if verdict.cases else 0
    for case in joining:
        (errors.add if case.verdict.status == "error" else errors.discard)(case.verdict.id)
        outputs.pop(case.verdict.id, None)
        if failure := case.failure:
            has_room = len(cases) < MAX_WITH_FINDINGS or cases.get(case.verdict.id)
            cases[case.verdict.id] = findings.of(verdict, failure) if has_room else None
        else:
            cases.pop(case.verdict.id, None)
    outputs |= kept_outputs((case.verdict for case in joining), total)
    if cases.keys() != (before.cases or {}).keys() or errors != set(before.possible_errors):
        before = replace(before, status=None, findings=None)
    return replace(
        before, cases=cases, failed=len(cases), errors=frozenset(errors), outputs=outputs
    )


def with_sum(before: CheckSnapshot, now: CheckSnapshot) -> CheckSnapshot:
    """For when every case is current. Only now are all the helpers known that they read."""
    is_same = before.status is None and (before.cases or {}).keys() == (now.cases or {}).keys()
    status = now.status if is_same and before.errors == now.errors else before.status
    return replace(before, state="current", status=status, helpers=now.helpers | before.helpers)


def unsettled_cases(check: CheckState) -> set[str]:
    return set[str]().union(*check.tally.unsettled.values())
