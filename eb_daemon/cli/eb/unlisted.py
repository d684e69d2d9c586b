"""Asks rules for the subjects that their outcomes do not list, and that comparing runs needs."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from eb_daemon.baselines.case_changes import FAILING
from eb_daemon.cli.eb.run_folder import RunFolder
from eb_daemon.engine.once import open_context
from eb_daemon.kinds import kind_of
from eb_daemon.model.answers import Answers
from eb_daemon.model.case import MAX_CASES
from eb_daemon.model.case_query import CaseQuery
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.outcome import CaseVerdict, Outcome
from eb_daemon.model.project import Project
from eb_daemon.reports.earlier import EarlierReport


class Unlisted(NamedTuple):
    failing: Sequence[CaseVerdict] = ()
    """All that fail, if the outcome lists only some."""
    passing: Sequence[CaseVerdict] = ()
    """Of those that failed in the earlier report."""


async def find_unlisted(
    project: Project, checks: Sequence[Check], folder: RunFolder, earlier: EarlierReport | None
) -> dict[str, Unlisted]:
    """It costs no money. A rule that lists all that is needed, or cannot answer, is left out."""
    wanted = []
    for check in filter(lambda check: kind_of(check).case_store, checks):
        before = earlier.by_id.get(check.id) if earlier else None
        failed = before.with_status(*FAILING) if before else ()
        if any(queries := _queries(folder.outcomes[check.id], failed)):
            wanted.append((replace(check, answers=_answers_for(check, folder)), queries))
    if not wanted:
        return {}
    found = {}
    async with open_context(traced=False) as context:
        for check, queries in wanted:
            with suppress(RequestError):
                pages = [q and await context.find_cases(check, project, q) for q in queries]
                # A log that has changed since the run would speak of other subjects.
                if not (pages[0] and queries[0]) or pages[0].total == queries[0].limit:
                    found[check.id] = Unlisted(*(page.cases if page else () for page in pages))
    return found


def _answers_for(check: Check, folder: RunFolder) -> Answers | None:
    """In the dataset's order, which `last` goes by, and not as the calls ended."""
    if (source := check.definition.answers_of) is None:
        return None
    order = {case.id: position for position, case in enumerate(folder.outcomes[source].cases)}
    return Answers(sorted(folder.rows[source].items(), key=lambda row: order.get(row[0].id, 0)))


def _queries(outcome: Outcome, before: Collection[str]) -> list[CaseQuery | None]:
    """One for each field of `Unlisted`."""
    if (counts := outcome.counts) is None or counts.total == len(outcome.cases):
        return []
    failed, left = counts.failed + counts.error, frozenset(before) - {c.id for c in outcome.cases}
    is_cut = sum(case.status in FAILING for case in outcome.cases) < failed <= MAX_CASES
    return [
        CaseQuery(statuses=FAILING, limit=failed, with_reasons=False) if is_cut else None,
        CaseQuery(statuses=("passed",), ids=left, limit=len(left)) if left else None,
    ]
