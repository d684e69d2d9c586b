"""What the `cases` operation answers. Field names are on the wire."""

from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from eb_daemon.model.case import CaseStatus
from eb_daemon.model.cause import State
from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.protocol.baseline_responses import BaselineInfo

Change = Literal["worse", "better"]


class CaseSource(msgspec.Struct, frozen=True):
    """Where a case is defined."""

    path: str
    line: int | None = None


class Grade(msgspec.Struct, frozen=True):
    """What a check that judges a dataset's answers says of one row."""

    check_id: str
    state: State
    status: CaseStatus | None
    reason: str | None
    change: Change | UnsetType | None = UNSET


class ListedCase(CaseVerdict, frozen=True):
    source: CaseSource | UnsetType | None = UNSET
    input: str | UnsetType | None = UNSET
    expected: str | UnsetType | None = UNSET
    grades: list[Grade] | UnsetType = UNSET
    """These four are for a request with `details`, which also gets more of the `output`."""
    change: Change | UnsetType | None = UNSET
    old_output: str | UnsetType | None = UNSET
    """These two are for a request with `since`."""


class CasesSince(msgspec.Struct, frozen=True):
    """Of all the check's cases, whichever are listed."""

    baseline: BaselineInfo
    worse: int
    better: int
    uncompared: list[str]
    """Rules with more failing subjects than can be named. The counts leave out what they say."""


class CaseList(msgspec.Struct):
    check_id: str
    total: int
    """Of the cases that match."""
    cases: list[ListedCase]
    since: CasesSince | UnsetType = UNSET
