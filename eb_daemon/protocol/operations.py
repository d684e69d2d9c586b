"""The table of operations: each `op` with the type of its request and the type of its result.

After a change here or to any message, run `python -m scripts.write_client_types`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from eb_daemon.protocol import (
    baseline_responses,
    case_responses,
    requests,
    responses,
    run_responses,
)

RequestT = TypeVar("RequestT", bound=Struct)
ResultT = TypeVar("ResultT", bound=Struct)


@dataclass(frozen=True)
class Operation(Generic[RequestT, ResultT]):
    name: str
    request: type[RequestT]
    result: type[ResultT]

    def handled_by(self, function: Callable[[RequestT], Awaitable[ResultT]]) -> "Handler":
        """This is where mypy checks a function against its operation."""
        return Handler(self, function)


@dataclass(frozen=True)
class Handler:
    operation: Operation[Any, Any]
    function: Callable[[Any], Awaitable[Struct]]


HELLO = Operation("hello", requests.NoArguments, responses.Hello)
STATUS = Operation("status", requests.StatusRequest, responses.Status)
RUN = Operation("run", requests.RunRequest, responses.Status)
PLAN = Operation("plan", requests.RunRequest, responses.Plan)
CANCEL = Operation("cancel", requests.CancelRequest, responses.Cancelled)
FORGET = Operation("forget", requests.ForgetRequest, responses.Acknowledgement)
SUBSCRIBE = Operation("subscribe", requests.SubscribeRequest, responses.Status)
CASES = Operation("cases", requests.CasesRequest, case_responses.CaseList)
EXPLAIN = Operation("explain", requests.CaseRequest, responses.Explanation)
OUTPUT = Operation("output", requests.CaseRequest, responses.CheckOutput)
HISTORY = Operation("history", requests.CheckRequest, responses.History)
AFFECTED = Operation("affected", requests.AffectedRequest, responses.AffectedChecks)
DOCTOR = Operation("doctor", requests.NoArguments, responses.Diagnosis)
STOP = Operation("stop", requests.NoArguments, responses.Acknowledgement)

BASELINE = Operation("baseline", requests.BaselineRequest, baseline_responses.TakenBaseline)
BASELINES = Operation("baselines", requests.NoArguments, baseline_responses.BaselineList)
ACKNOWLEDGE = Operation("acknowledge", requests.AcknowledgeRequest, responses.Acknowledgement)

SUBMIT = Operation("submit", requests.SubmitRequest, run_responses.SubmittedRuns)
RUNS = Operation("runs", requests.RunsRequest, run_responses.RunList)
GET_RUN = Operation("get_run", requests.GetRunRequest, run_responses.RunDetail)
INCIDENTS = Operation("incidents", requests.IncidentsRequest, run_responses.IncidentList)
STATS = Operation("stats", requests.StatsRequest, run_responses.Stats)
TRY_RULE = Operation("try_rule", requests.TryRuleRequest, run_responses.DryRunReport)

OPERATIONS: dict[str, Operation[Any, Any]] = {
    value.name: value for value in list(globals().values()) if isinstance(value, Operation)
}
