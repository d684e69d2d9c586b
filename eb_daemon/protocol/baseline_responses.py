"""What the daemon says about baselines. Field names are on the wire."""

from typing import Literal

import msgspec

from eb_daemon.model.case import CaseStatus
from eb_daemon.model.outcome import Location
from eb_daemon.model.problem import Problem

RegressionKind = Literal["new_check", "began_to_fail", "new_findings"]
EditKind = Literal["deleted", "deselected", "now_passes", "changed", "reconfigured"]


class BaselineInfo(msgspec.Struct, frozen=True):
    name: str
    taken_at: str
    turn: bool
    """A hook took it, when a coding agent's turn began."""


class BaselineList(msgspec.Struct):
    baselines: list[BaselineInfo]
    """Newest first."""


class TakenBaseline(msgspec.Struct, kw_only=True):
    baseline: BaselineInfo
    checks: int
    failing: int
    pending: int
    """Checks without a current verdict, whose next one may still join the baseline."""


class Regression(msgspec.Struct, frozen=True):
    """`reason` and `locations` hold only what is new."""

    check_id: str
    kind: RegressionKind
    reason: str | None
    locations: tuple[Location, ...]
    cases: tuple[str, ...] = ()
    """Those that began to fail, or became errors."""


class CaseChange(msgspec.Struct, frozen=True, kw_only=True):
    """A case that got better or worse, as it is now, and the start of its outputs."""

    id: str
    status: CaseStatus
    reason: str | None
    location: Location | None
    old_output: str | None
    new_output: str | None


class CheckEdit(msgspec.Struct, frozen=True):
    check_id: str
    kind: EditKind
    source_path: str
    acknowledged: bool


class BaselineComparison(msgspec.Struct, kw_only=True):
    """How the selected checks differ from a baseline. Lists of text hold checks' ids."""

    baseline: BaselineInfo
    regressions: list[Regression] = []
    still_failing: list[str] = []
    unavailable: list[str] = []
    """Judges whose agent failed, as when it is out of quota."""
    fixed: list[str] = []
    fixed_cases: dict[str, list[str]] = {}
    gone_cases: dict[str, list[str]] = {}
    """By check: the cases that were failing, and now pass; or are now missing or skipped."""
    worse_cases: dict[str, list[CaseChange]] = {}
    better_cases: dict[str, list[CaseChange]] = {}
    """By check: the first of its regression's `cases` and, if it has outputs, of `fixed_cases`."""
    went_stale: list[str] = []
    edits: list[CheckEdit] = []
    config_changed: bool = False
    new_problems: list[Problem] = []
    """Only those of severity `error`."""
