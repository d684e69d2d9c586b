"""Answers requests about the cases of a kind that keeps them itself, as a rule does."""

from typing import get_args

from msgspec.structs import replace

from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.case import CaseStatus, unknown_case
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.errors import RequestError
from eb_daemon.protocol.requests import CasesRequest
from eb_daemon.protocol.responses import CaseList, CheckOutput


async def list_cases(engine: Engine, check: CheckState, request: CasesRequest) -> CaseList:
    """They all have the check's state, since one run judges them all."""
    state, cause = check.state, check.cause
    wanted = [request.status] if isinstance(request.status, str) else request.status or []
    takes_all = not wanted or ("pending" if state in ("queued", "running") else state) in wanted
    query = CaseQuery(
        statuses=tuple(s for s in get_args(CaseStatus) if takes_all or s in wanted),
        ids=None if request.case is None else frozenset([request.case]),
        search=request.search,
        offset=request.offset,
        limit=request.limit,
    )
    page = await _find(engine, check, query)
    cases = [replace(case, state=state, cause=cause) for case in page.cases]
    return CaseList(check.check.id, page.total, cases)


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
    """What could not be judged has no cases, and asking would only meet the same time limit."""
    if check.state == "current" and check.outcome and check.outcome.counts is None:
        return CasePage(0, [])
    return await engine.context.find_cases(check.check, engine.project, query)
