"""The `cases` operation: a page of a check's cases, with their details and how they changed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Final

from anyio.to_thread import run_sync
from msgspec import UNSET
from msgspec.structs import astuple, replace

from eb_daemon.baselines.cases import MAX_SUBJECTS
from eb_daemon.baselines.service import BaselineService
from eb_daemon.baselines.snapshot import Baseline
from eb_daemon.daemon.cases.details import with_details
from eb_daemon.daemon.cases.listing import find_cases
from eb_daemon.daemon.cases.rows import Rows
from eb_daemon.daemon.cases.stored import cases_named
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.errors import RequestError
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.case_responses import CaseList, CasesSince, Change, Grade, ListedCase
from eb_daemon.protocol.requests import CasesRequest

_WORST_FIRST: Final = ("error", "failed", None, "passed", "skipped")
_TOO_MANY = (
    f"Which cases got {{1}} is not known: '{{0}}' is a rule with more than {MAX_SUBJECTS:,} "
    "failing subjects, or had not read them in time. `eb-client status --since` compares counts."
)

_Changes = Mapping[str, Mapping[str, Change]]
"""By check and then by case."""


async def list_cases(
    engine: Engine, baselines: BaselineService, check: CheckState, request: CasesRequest
) -> CaseList:
    baseline, check_id = baselines.find(request.since), check.check.id
    if request.change and not request.since:
        raise RequestError("bad_request", "`change` needs `since`, the baseline to compare with.")
    rows = Rows(engine, check)
    judges = [c for c in engine.checks.values() if c.check.definition.answers_of == check_id]
    compared = {
        c.check.id: await baselines.changes(baseline, c) for c in (check, *judges) if baseline
    }
    changes = {name: ways for name, ways in compared.items() if ways is not None}
    if (uncompared := sorted(compared.keys() - changes.keys())) and request.change:
        raise RequestError("bad_request", _TOO_MANY.format(uncompared[0], request.change))
    overall = _overall(changes, check_id, rows)
    among = {i for i, way in overall.items() if way == request.change} if request.change else None
    found = await find_cases(engine, check, request, rows, among)
    listed = CaseList(check_id, found.total, [ListedCase(*astuple(case)) for case in found.cases])
    if not (request.details or baseline):
        return listed
    secrets = await run_sync(Secrets.of, engine.project, engine.context.environment)
    if request.details:
        root, grades = str(engine.project.root), await _grades(engine, judges, listed, changes)
        page = await run_sync(with_details, listed.cases, check, rows, root, secrets)
        listed.cases = [replace(case, grades=grades[case.id]) for case in page]
    if baseline:
        ways = Counter(overall.values())
        listed.since = CasesSince(baseline.info, ways["worse"], ways["better"], uncompared)
        listed.cases = [
            replace(
                case,
                change=overall.get(case.id),
                old_output=secrets.mask(_old_output(baseline, check_id, case.id, rows)),
            )
            for case in listed.cases
        ]
    return listed


def _overall(changes: _Changes, check_id: str, rows: Rows) -> dict[str, Change]:
    """A row also changes by what its judges say, and one that got worse in any way is worse."""
    overall = dict(changes.get(check_id, {}))
    for subjects in (each for judge, each in changes.items() if judge != check_id):
        for subject, way in subjects.items():
            if overall.get(row := rows.id_of(subject)) != "worse":
                overall[row] = way
    return overall


def _old_output(baseline: Baseline, check_id: str, case_id: str, rows: Rows) -> str | None:
    """A rule keeps none of its own, and its dataset's may be of another part of the answer."""
    owners = [check_id, *([rows.dataset.check.id] if rows.dataset and rows.are_as_judged else [])]
    kept = (before.outputs for before in map(baseline.checks.get, owners) if before)
    return next((outputs[case_id] for outputs in kept if case_id in outputs), None)


async def _grades(
    engine: Engine, judges: Sequence[CheckState], listed: CaseList, changes: _Changes
) -> Mapping[str, list[Grade]]:
    """Of a row that is called several times, the worst call has the say."""
    grades = defaultdict[str, list[Grade]](list)
    for judge in sorted(judges, key=lambda each: each.check.id):
        name, rows = judge.check.id, Rows(engine, judge)
        wanted, ways = rows.subjects_of(case.id for case in listed.cases), changes.get(name)
        subjects = []
        with suppress(RequestError):  # Its own verdict says why it cannot judge.
            subjects = await cases_named(engine, judge, wanted)
        subjects.sort(key=lambda case: _WORST_FIRST.index(case.status), reverse=True)
        for row, case in {rows.id_of(case.id): case for case in subjects}.items():
            change = UNSET if ways is None else ways.get(case.id)
            grades[row].append(Grade(name, case.state, case.status, case.reason, change))
    return grades
