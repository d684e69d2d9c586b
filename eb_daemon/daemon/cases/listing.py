"""Which of a check's cases a request asks for, and in what order."""

import os
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain
from typing import get_args

from anyio.to_thread import run_sync

from eb_daemon.daemon.cases import stored
from eb_daemon.daemon.cases.details import case_named, file_of
from eb_daemon.daemon.cases.rows import Rows
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.case import Case
from eb_daemon.model.case_query import CasePage
from eb_daemon.model.cause import State
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.paths import display_path
from eb_daemon.protocol.requests import CasesRequest, named_cases


async def find_cases(
    engine: Engine,
    check: CheckState,
    request: CasesRequest,
    rows: Rows,
    among: Collection[str] | None,
) -> CasePage:
    """Errors, failures, and then the rest in the order of the collection."""
    if named := named_cases(request):
        among = {case for case in named if among is None or case in among}
    if stored.keeps_cases(check):
        return await stored.find_cases(engine, check, request, among)
    text = (request.search or "").casefold()
    keys = await run_sync(rows.with_input, text) if text else set()
    wanted = request.statuses
    others = () if wanted and wanted <= {"failed", "error"} else check.cases
    ids: Iterable[str] = dict.fromkeys(chain(check.tally.failing(), others))
    if among is not None:
        ids = among if len(among) <= 1 else filter(among.__contains__, ids)
    if request.file is not None:
        ids = _in_file(check, ids, str(engine.project.root), request.file)
    found = list(filter(None, map(check.tally.verdicts.get, ids)))
    if wanted:
        states = {"queued", "running", *wanted} if "pending" in wanted else wanted
        counted = ("current",) if request.current else get_args(State)
        found = [
            c for c in found if c.state in states or (c.status in wanted and c.state in counted)
        ]
    if text:
        found = [case for case in found if _holds(case, text) or _has_input(case, rows, keys)]
    return CasePage(len(found), found[request.offset : request.offset + request.limit])


def _in_file(check: CheckState, ids: Iterable[str], root: str, file: str) -> Iterable[str]:
    wanted = display_path(os.path.normpath(os.path.join(root, file)), root)
    of_group = cache(lambda group: file_of(Case("", group=group), root))
    cases = filter(None, (case_named(check, case_id) for case_id in ids))
    return (c.id for c in cases if (of_group(c.group) if c.group else file_of(c, root)) == wanted)


def _holds(case: CaseVerdict, text: str) -> bool:
    return text in f"{case.id}\n{case.reason or ''}\n{case.output or ''}".casefold()


def _has_input(case: CaseVerdict, rows: Rows, keys: Collection[str]) -> bool:
    return bool(keys and (example := rows.example(case.id)) and example.key in keys)
