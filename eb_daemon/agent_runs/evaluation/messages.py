"""What the daemon and a rule worker send each other: pickles, each preceded by its length."""

import pickle
import struct
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from eb_daemon.agent_runs.evaluation.definition import RuleDefinition, SubjectsDefinition
from eb_daemon.agent_runs.evaluation.subject import Subject, View
from eb_daemon.agent_runs.submission import Submission
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.outcome import Outcome
from eb_daemon.protocol.requests import GetRunRequest, RunsRequest
from eb_daemon.protocol.run_responses import (
    Incident,
    RunDetail,
    RunList,
    Stats,
    SubjectFailure,
    SubmittedRun,
)

R = TypeVar("R")
HEADER = struct.Struct("<Q")


def frame(message: object) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


class RuleSpec(msgspec.Struct, frozen=True):
    """One of the project's rules."""

    definition: RuleDefinition
    path: Path
    quarantined: bool = False
    """It has brought a worker down, so it runs only in one of its own."""


class WorkerRequest(msgspec.Struct, Generic[R], frozen=True):
    """`R` is the type of its result."""


class RequestEnvelope(msgspec.Struct, frozen=True):
    number: int
    sent_ns: int
    """On the monotonic clock. The result takes account of every write made before."""
    specs: bytes
    """All the project's rules, so that those on one log can share its parse. Pickled apart, since
    they seldom change."""
    request: WorkerRequest[Any]


class Ping(WorkerRequest[None], frozen=True):
    """Answered once the worker has started and imported what the project's rules need."""


class Evaluation(msgspec.Struct, frozen=True):
    outcome: Outcome | None
    """`None` when the rule is too slow for the shared worker."""
    read: tuple[str, ...] = ()
    """Schema files."""
    timed: tuple[str, ...] = ()
    """Files whose modification times decided which subjects count."""
    page: CasePage | None = None
    """For a `query`, unless the outcome is an error."""


class Evaluate(WorkerRequest[Evaluation], frozen=True):
    spec: RuleSpec
    is_watched: bool
    """The rule will be evaluated again when its outcome's `provisional_until` has come."""
    subject_seconds: float | None = None
    """Set for a worker that has only this rule, and so can give each subject this long."""
    query: CaseQuery | None = None


class SubjectList(msgspec.Struct, frozen=True):
    subjects: list[Subject] = []
    why_none: str | None = None
    warnings: tuple[str, ...] = ()
    timed: tuple[str, ...] = ()
    provisional_until: float | None = None


class ListSubjects(WorkerRequest[SubjectList], frozen=True):
    """For a rubric or a predicate, which judges them elsewhere."""

    definition: SubjectsDefinition
    view: View
    is_watched: bool
    ids: frozenset[str] | None = None
    """Only these, and with their content."""


class DryRunResult(msgspec.Struct, frozen=True):
    subjects: int = 0
    passed: int = 0
    failed: int = 0
    failures: list[SubjectFailure] = []
    error: str | None = None
    warning: str | None = None


class DryRun(WorkerRequest[DryRunResult], frozen=True):
    spec: RuleSpec
    last: int


class RuleIncidents(msgspec.Struct, frozen=True):
    """What one rule finds in the runs that are on disk now."""

    incidents: list[Incident]
    passing_agents: list[str | None]
    """The keys of those whose newest runs pass: enough to resolve an incident, or else all."""


class FindIncidents(WorkerRequest[RuleIncidents | None], frozen=True):
    """The result is `None` when the rule cannot be compiled."""

    spec: RuleSpec
    resolve_after: int


class SubmitRuns(WorkerRequest[list[SubmittedRun]], frozen=True):
    submission: Submission


class ListRuns(WorkerRequest[RunList], frozen=True):
    filters: RunsRequest
    incident: Incident | None
    """The one that `filters` names."""


class GetRun(WorkerRequest[RunDetail], frozen=True):
    wanted: GetRunRequest


class ComputeStats(WorkerRequest[Stats], frozen=True):
    agent: str | None
