"""The arguments of each operation. Fields that we do not know are ignored."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw

from eb_daemon.protocol.case_responses import Change
from eb_daemon.protocol.run_responses import Badge, IncidentState

MAX_AFFECTED_PATHS = 10_000
MAX_LISTED_CASES = 1000
MAX_LISTED_RUNS = 10_000
MAX_SEARCH_CHARACTERS = 1000

BaselineName = Annotated[str, Meta(min_length=1, max_length=200)]
CaseFilter = Literal["passed", "failed", "error", "skipped", "pending", "stale"]
_CaseIds = Annotated[list[str], Meta(min_length=1)]
_BatchName = Annotated[str, Meta(min_length=1, max_length=200)]


class NoArguments(msgspec.Struct):
    pass


class SubscribeRequest(msgspec.Struct):
    cases: bool | None = False


class SelectingRequest(msgspec.Struct):
    """What `status` and `run` have in common."""

    checks: list[str] | None = None
    tags: list[str] | None = None
    timeout_seconds: Annotated[float, Meta(ge=0)] | None = None
    environment: Raw = Raw()
    """Raw, because msgspec refuses a value that is not Unicode. See `codec.decode_environment`."""


class StatusRequest(SelectingRequest):
    wait: bool | None = False
    look: bool = True
    since: BaselineName | bool | None = None
    """`true` stands for the newest baseline, if there is one."""


class RunRequest(SelectingRequest):
    case: str | None = None
    cases: _CaseIds | None = None
    """Both are of the one check in `checks`."""
    stale: bool | None = False
    failed: bool | None = False
    batch: _BatchName | None = None
    """A name of the client's choosing, by which `cancel` finds these runs."""
    max_runs: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    max_cost_usd: Annotated[float, Meta(ge=0, le=10**9)] | None = None


class CancelRequest(msgspec.Struct):
    checks: list[str] | None = None
    tags: list[str] | None = None
    case: str | None = None
    cases: _CaseIds | None = None
    batch: _BatchName | None = None


class ForgetRequest(msgspec.Struct):
    checks: list[str] | None
    """`None` stands for all, and has to be given."""


class BaselineRequest(msgspec.Struct):
    name: BaselineName = "default"
    turn: bool = False


class AcknowledgeRequest(msgspec.Struct):
    name: BaselineName
    checks: list[str]


class CheckRequest(msgspec.Struct):
    check: str


class CaseRequest(CheckRequest):
    case: str | None = None


class CasesRequest(CaseRequest):
    """With `case` or `cases`, only those."""

    cases: _CaseIds | None = None
    status: CaseFilter | list[CaseFilter] | None = None
    """`pending` and `stale` go by a case's state, and the others by its last outcome."""
    current: bool | None = False
    """Then an outcome counts only while it is current, as it does in a verdict's counts."""
    search: Annotated[str, Meta(max_length=MAX_SEARCH_CHARACTERS)] | None = None
    """Text that a case's id, reason, input or output has to hold, in upper or lower case."""
    file: str | None = None
    """Only the cases that are defined in it."""
    since: BaselineName | bool | None = None
    change: Change | None = None
    details: bool | None = False
    look: bool = True
    offset: Annotated[int, Meta(ge=0, le=2**32)] = 0
    limit: Annotated[int, Meta(ge=0, le=MAX_LISTED_CASES)] = 100

    @property
    def statuses(self) -> frozenset[str]:
        return frozenset([self.status] if isinstance(self.status, str) else self.status or ())


def named_cases(request: RunRequest | CancelRequest | CasesRequest) -> tuple[str, ...]:
    one = () if request.case is None else (request.case,)
    return tuple(dict.fromkeys((*one, *(request.cases or ()))))


class AffectedRequest(msgspec.Struct):
    paths: Annotated[
        list[Annotated[str, Meta(pattern=r"^[^\x00]{1,4096}$")]],
        Meta(max_length=MAX_AFFECTED_PATHS),
    ]


class SubmitRequest(msgspec.Struct):
    # Raw, so that runs are parsed off the loop, by the reader that parses them in files.
    run: Raw = Raw()
    runs: list[Raw] | None = None
    text: str | None = None
    agent: Annotated[str, Meta(min_length=1)] | None = None
    source: str | None = None
    first_line: Annotated[int, Meta(ge=1)] = 1
    only_one: bool = False


class RunsRequest(msgspec.Struct):
    agent: str | None = None
    """Empty for the runs that name none."""
    badge: Badge | None = None
    incident: str | None = None
    check: str | None = None
    """Only the runs that fail this rule."""
    status: str | None = None
    search: Annotated[str, Meta(max_length=MAX_SEARCH_CHARACTERS)] | None = None
    offset: Annotated[int, Meta(ge=0, le=2**32)] = 0
    limit: Annotated[int, Meta(ge=0, le=MAX_LISTED_RUNS)] = 50


class GetRunRequest(msgspec.Struct):
    agent: str | None = None
    run_id: Annotated[str, Meta(min_length=1)] | None = None
    path: str | None = None
    line: Annotated[int, Meta(ge=1, lt=2**32)] | None = None
    index: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    """Which of the runs that begin on that line."""


class IncidentsRequest(msgspec.Struct):
    agent: str | None = None
    state: IncidentState | None = None


class StatsRequest(msgspec.Struct):
    agent: str | None = None


class TryRuleRequest(msgspec.Struct):
    yaml: str
    limit: Annotated[int, Meta(ge=0, le=MAX_LISTED_RUNS)] = 50
    """With 0, the rule is only loaded."""
    verdict: bool = False
    """Judge what the saved rule would, whatever `limit` is, and say what its verdict would be."""
