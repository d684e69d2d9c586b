"""A question for a kind that keeps its cases in a store of its own, and the answer."""

import msgspec

from eb_daemon.model.case import CaseStatus
from eb_daemon.model.outcome import CaseVerdict


class CaseQuery(msgspec.Struct, frozen=True, kw_only=True):
    statuses: tuple[CaseStatus, ...] = ("passed", "failed", "error", "skipped")
    ids: frozenset[str] | None = None
    search: str | None = None
    offset: int = 0
    limit: int
    with_reasons: bool = True
    """Without them, a failure may come with its place alone, which can be far cheaper."""
    with_output: bool = False


class CasePage(msgspec.Struct, frozen=True):
    total: int
    """Of the cases that match."""
    cases: list[CaseVerdict]
    """Failures first. Their state and cause mean nothing: they are those of their check."""
    output: str | None = None
    """If it was asked for: what the first of them was judged by."""
