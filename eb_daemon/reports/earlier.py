"""Reads an earlier `report.json`, as far as a comparison needs it."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from eb_daemon.model.case import CaseCounts, CaseStatus
from eb_daemon.model.outcome import Result

_NOT_RUN = "It was not run:"
"""How the reason of a case begins that was given up on after the errors of others."""


class UnusableReport(Exception):
    """Says why, for the user."""


class EarlierCase(msgspec.Struct, frozen=True, gc=False):
    id: str
    state: str = "current"
    status: CaseStatus | None = None
    reason: str | None = None
    output: str | None = None

    @property
    def was_judged(self) -> bool:
        is_given_up = self.status == "error" and (self.reason or "").startswith(_NOT_RUN)
        return self.state == "current" and self.status is not None and not is_given_up


class EarlierCheck(msgspec.Struct, dict=True):
    check_id: str
    status: Result
    case_counts: CaseCounts | None = None
    cases: list[EarlierCase] = []
    failing_ids: list[str] = []

    @cached_property
    def statuses(self) -> dict[str, CaseStatus | None]:
        """Of the cases that it names. `None` for one that it did not judge."""
        named: dict[str, CaseStatus | None] = dict.fromkeys(self.failing_ids, "failed")
        return named | {case.id: case.status if case.was_judged else None for case in self.cases}

    @cached_property
    def names_all_failures(self) -> bool:
        if (counts := self.case_counts) is None:
            return False
        listed = (c for c in self.cases if c.state == "current" and c.status in ("failed", "error"))
        return len({*self.failing_ids, *(c.id for c in listed)}) >= counts.failed + counts.error

    @property
    def outputs(self) -> dict[str, str]:
        return {case.id: case.output for case in self.cases if case.output is not None}

    def with_status(self, *statuses: CaseStatus) -> list[str]:
        return [case_id for case_id, status in self.statuses.items() if status in statuses]


class EarlierReport(msgspec.Struct, dict=True):
    run_id: str
    checks: list[EarlierCheck]
    schema_version: Literal[1] = 1

    @cached_property
    def by_id(self) -> dict[str, EarlierCheck]:
        return {check.check_id: check for check in self.checks}


def read_report(name: str) -> EarlierReport:
    """`name` is the file or its folder. Raises `UnusableReport`."""
    is_folder = os.path.isdir(name)
    try:
        data = Path(name, "report.json" if is_folder else "").read_bytes()
    except OSError as error:
        if is_folder and isinstance(error, FileNotFoundError):
            why = "the folder has no report.json. Name the folder of one run."
            raise UnusableReport(why) from None
        raise UnusableReport(f"cannot read it: {error.strerror}.") from None
    advice = "Name the report.json of an earlier `eb run`."
    try:
        # A Windows shell or editor may have added a byte order mark, or made it UTF-16.
        report = msgspec.json.decode(data.decode(json.detect_encoding(data)), type=EarlierReport)
    except msgspec.ValidationError as error:
        raise UnusableReport(f"it is not a report: {error}. {advice}") from None
    except (ValueError, RecursionError) as error:
        why = f"it is not JSON: {error}" if data.strip() else "it is empty"
        raise UnusableReport(f"{why}. {advice}") from None
    if len(report.by_id) < len(report.checks):
        raise UnusableReport(f"it has a check more than once. {advice}")
    return report
