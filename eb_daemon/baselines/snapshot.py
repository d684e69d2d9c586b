"""A baseline, and the snapshot of each check that it is made of."""

from collections.abc import Collection, Sequence

import msgspec

from eb_daemon.baselines.findings import FindingKeys, findings_of
from eb_daemon.model.cause import State
from eb_daemon.model.outcome import Outcome, Result, timestamp
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol.baseline_responses import BaselineInfo


class CheckSnapshot(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    source_path: str
    tags: tuple[str, ...] = ()
    definition: str
    """A digest of the definition, with the script or schema that it names."""
    helpers: dict[str, str] = {}
    """Digests of the other files that it read among the checks."""
    settings: str = ""
    """A digest of the settings that its verdict depends on."""
    state: State = "current"
    status: Result | None = None
    """The last one known. `None` also when a judge's agent failed, which says nothing."""
    findings: FindingKeys | None = None
    """Not for a check whose cases have their own."""
    cases: dict[str, FindingKeys | None] | None = {}
    """The failing ones, by their last outcomes. `None` if they are too many to name."""
    failed: int | None = None
    """How many they are, for a check that is made of cases."""
    errors: frozenset[str] | None = None
    """Those of `cases` that are errors. An earlier release did not say."""
    outputs: dict[str, str] = {}
    """The start of each row's or subject's, whether it fails or not."""

    @property
    def possible_errors(self) -> Collection[str]:
        if self.errors is not None:
            return self.errors
        return () if self.status in ("passed", "failed") else self.cases or ()

    @property
    def failing(self) -> bool:
        return self.status in ("failed", "error") or (self.status is None and bool(self.cases))


class Baseline(msgspec.Struct, kw_only=True):
    name: str
    turn: bool
    moment: int
    """In nanoseconds. Whatever changed after it was taken has a later ctime."""
    checks: dict[str, CheckSnapshot]
    config: str
    """A digest of the config file."""
    problems: Sequence[str]
    """The keys of the problems of severity `error`."""
    joining: set[str] = set()
    """Checks that had no current verdict. Their next one counts if it is for the same inputs."""
    joining_cases: dict[str, set[str]] = {}
    collecting: set[str] = set()
    """Likewise the cases of each check, and the checks whose cases were not yet known."""
    acknowledged: set[str] = set()
    """Checks whose edit a coding agent has already been sent back for."""

    @property
    def info(self) -> BaselineInfo:
        return BaselineInfo(self.name, timestamp(self.moment / 1e9), self.turn)


def snapshot_of(
    verdict: Verdict,
    outcome: Outcome | None,
    root: str,
    *,
    definition: str,
    helpers: dict[str, str],
    settings: str,
    by_cases: bool,
) -> CheckSnapshot:
    """`by_cases` says that the verdict is the sum of cases with findings of their own."""
    status = None if outcome and outcome.agent_failed else verdict.status
    has_findings = status in ("failed", "error") and not by_cases
    return CheckSnapshot(
        source_path=verdict.source_path,
        tags=verdict.tags,
        definition=definition,
        helpers=helpers,
        settings=settings,
        state=verdict.state,
        status=status,
        findings=findings_of(verdict, outcome, root) if has_findings else None,
    )
