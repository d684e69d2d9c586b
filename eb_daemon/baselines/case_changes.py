"""Which cases got better or worse, and their outputs, against a baseline or a report. Pure."""

from collections.abc import Container, Iterable, Mapping
from itertools import islice
from typing import Final

from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.baseline_responses import CaseChange
from eb_daemon.text import shorten

FAILING: Final = ("failed", "error")
MAX_CHANGES = 100
"""Of a check's better cases, and again of its worse ones. The rest are known by their ids."""
_REASON_CHARACTERS = 500


def is_worse(case: CaseVerdict, failing: Container[str], errors: Container[str]) -> bool:
    """`failing` failed before or were errors, and `errors` are the latter."""
    return case.status in FAILING and case.id not in (errors if case.status == "error" else failing)


def fixed_and_gone(
    failing: Iterable[str], now: Mapping[str, CaseVerdict], *, has_all: bool
) -> tuple[list[str], list[str]]:
    """Of those that were `failing`. One that is skipped is gone, and so is one that all lack."""
    fixed: list[str] = []
    gone: list[str] = []
    for case_id in failing:
        if (case := now.get(case_id)) is None:
            gone += [case_id] if has_all else []
        elif case.state == "current" and case.status in ("passed", "skipped"):
            (fixed if case.status == "passed" else gone).append(case_id)
    return fixed, gone


def outputs_of(cases: Iterable[CaseVerdict]) -> dict[str, str]:
    return {case.id: case.output for case in cases if isinstance(case.output, str)}


def changes(
    cases: Iterable[CaseVerdict], old: Mapping[str, str], new: Mapping[str, str], secrets: Secrets
) -> list[CaseChange]:
    """An old output may be older than the config that makes some of it a secret."""
    return [
        CaseChange(
            id=case.id,
            status=case.status or "passed",
            reason=case.reason and shorten(case.reason, _REASON_CHARACTERS),
            location=next(iter(case.locations), None),
            old_output=secrets.mask(old.get(case.id)),
            new_output=secrets.mask(new.get(case.id)),
        )
        for case in secrets.mask_cases(islice(cases, MAX_CHANGES))
    ]
