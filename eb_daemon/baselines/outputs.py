"""The outputs that a baseline keeps of rows and subjects, and those of the cases that changed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from eb_daemon.baselines.case_changes import changes, outputs_of
from eb_daemon.baselines.cases import CasesNow
from eb_daemon.baselines.snapshot import Baseline
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.baseline_responses import BaselineComparison
from eb_daemon.text import shorten

_CHARACTERS = 2_000_000
"""Of one check's outputs together. A baseline is written in each turn, and 40 are kept."""


class Rows(NamedTuple):
    """The cases that have a check's outputs: its own, or for a rule those of its dataset."""

    check_id: str
    verdicts: Mapping[str, CaseVerdict]


def rows_of(check_ids: Iterable[str], checks: Mapping[str, CheckState]) -> dict[str, Rows]:
    """Copies, for the checks that have outputs."""
    found = {}
    for check_id in check_ids:
        owner = checks.get(check_id)
        if owner and not owner.root.spec.collects:
            owner = checks.get(owner.check.definition.answers_of or "")
        if owner and owner.root.spec.kind.traits.failures_differ_by == "case":
            found[check_id] = Rows(owner.check.id, owner.tally.verdicts.copy())
    return found


def kept_outputs(cases: Iterable[CaseVerdict], total: int) -> dict[str, str]:
    """The more cases a check has in all, the less is kept of each."""
    room = _CHARACTERS // max(total, 1)
    return {case_id: shorten(output, room) for case_id, output in outputs_of(cases).items()}


def add_changes(
    found: BaselineComparison,
    baseline: Baseline,
    cases: Mapping[str, CasesNow],
    rows: Mapping[str, Rows],
    secrets: Secrets,
) -> None:
    """Any check's worse cases are described, but only rows have more to show for being better."""
    began = {regression.check_id: regression.cases for regression in found.regressions}
    for check_id, now in cases.items():
        own = rows.get(check_id)
        worse, better = began.get(check_id), own and found.fixed_cases.get(check_id)
        if not (worse or better):
            continue
        old = before.outputs if own and (before := baseline.checks.get(own.check_id)) else {}
        new = outputs_of(own.verdicts.values()) if own else {}
        if worse and (failing := now.failing):
            found.worse_cases[check_id] = changes(
                (failing[case_id].verdict for case_id in worse), old, new, secrets
            )
        if better:
            passing = (CaseVerdict(i, "current", Cause("requested"), "passed") for i in better)
            found.better_cases[check_id] = changes(passing, old, new, secrets)
