"""Answers requests about the cases of a kind that keeps them itself, as a rule does."""

from collections.abc import Collection
from typing import get_args

from msgspec.structs import replace

from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.case import CaseStatus, unknown_case
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.protocol.requests import CasesRequest
from eb_daemon.protocol.responses import CheckOutput


def keeps_cases(check: CheckState) -> bool:
    return check.root.spec.kind.case_store is not None


async def find_cases(
    engine: Engine, check: CheckState, request: CasesRequest, among: Collection[str] | None
) -> CasePage:
    if request.file is not None:
        message = f"'{check.check.id}' is a rule, whose subjects cannot be listed by `file`."
        raise RequestError("bad_request", message)
    state, wanted = check.state, request.statuses
    takes_all = not wanted or ("pending" if state in ("queued", "running") else state) in wanted
    if request.current and state != "current" and not takes_all:
        return CasePage(0, [])
    query = CaseQuery(
        statuses=tuple(s for s in get_args(CaseStatus) if takes_all or s in wanted),
        ids=None if among is None else frozenset(among),
        search=request.search,
        offset=request.offset,
        limit=request.limit,
    )
    return await _find(engine, check, query)


async def cases_named(engine: Engine, check: CheckState, ids: Collection[str]) -> list[CaseVerdict]:
    """Those that a check of any kind has. Raises `RequestError`."""
    if not (ids and keeps_cases(check)):
        return list(filter(None, map(check.tally.verdicts.get, ids)))
    return (await _find(engine, check, CaseQuery(ids=frozenset(ids), limit=len(ids)))).cases


async def require_case(engine: Engine, check: CheckState, case_id: str) -> CasePage:
    """Raises `RequestError`."""
    query = CaseQuery(ids=frozenset([case_id]), limit=1, with_output=True)
    if (page := await _find(engine, check, query)).cases:
        return page
    raise RequestError("unknown_case", unknown_case(check.check.id, case_id, ()))


async def output_of(engine: Engine, check: CheckState, case_id: str) -> CheckOutput:
    page = await require_case(engine, check, case_id)
    texts = page.output or "", page.cases[0].reason or ""
    return CheckOutput(check.check.id, check.state, *texts, case=case_id)


async def _find(engine: Engine, check: CheckState, query: CaseQuery) -> CasePage:
    """They all have the check's state, since one run judges them all."""
    state, cause = check.state, check.cause
    if state == "current" and check.outcome and check.outcome.counts is None:
        return CasePage(0, [])  # It could not judge, and would only meet the same time limit.
    page = await engine.context.find_cases(check.check, engine.project, query)
    return replace(page, cases=[replace(case, state=state, cause=cause) for case in page.cases])
