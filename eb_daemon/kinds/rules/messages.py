"""What the daemon and a rule worker say to each other: pickles, each preceded by its length."""

import pickle
import struct
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec

from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.model.outcome import Outcome
from eb_daemon.runs.incident import Failure, Findings
from eb_daemon.runs.submission import Submission

R = TypeVar("R")
Badge = Literal["passed", "failed", "unchecked"]
Stored = Literal["new", "already", "replaced"]
HEADER = struct.Struct("<Q")


def frame(message: object) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


class Spec(msgspec.Struct, frozen=True):
    """One of the project's rules."""

    definition: RuleDefinition
    path: Path
    barred: bool = False
    """It has brought a worker down, so it runs only in one of its own."""


class Question(msgspec.Struct, Generic[R], frozen=True):
    """`R` is the type of its answer."""


class Envelope(msgspec.Struct, frozen=True):
    number: int
    sent_ns: int
    """On the monotonic clock. The answer takes account of every write made before."""
    specs: bytes
    """All the project's rules, so that those on one log can share its parse. Pickled apart, since
    they seldom change."""
    question: Question[Any]


class Greet(Question[None], frozen=True):
    """Answered once the worker has started and imported what the project's rules need."""


class Judgement(msgspec.Struct, frozen=True):
    outcome: Outcome | None
    """`None` when the rule is too slow for the shared worker."""
    read: tuple[str, ...] = ()
    """Schema files."""
    timed: tuple[str, ...] = ()
    """Files whose modification times decided which subjects count."""


class Judge(Question[Judgement], frozen=True):
    spec: Spec
    last: int | None
    subject_seconds: float | None = None
    """Set for a worker that has only this rule, and so can give each subject this long."""


class Trial(msgspec.Struct, frozen=True):
    subjects: int = 0
    passed: int = 0
    failed: int = 0
    failures: list[Failure] = []
    fault: str | None = None
    warning: str | None = None


class Try(Question[Trial], frozen=True):
    spec: Spec
    last: int


class Cluster(Question[Findings | None], frozen=True):
    """The answer is `None` when the rule cannot be compiled."""

    spec: Spec
    resolve_after: int


class Result(msgspec.Struct, frozen=True):
    check_id: str
    status: Literal["passed", "failed", "error"]
    expected: Any = None
    got: Any = None
    at: str | None = None
    message: str | None = None


class JudgedRun(msgspec.Struct, frozen=True, kw_only=True):
    id: str | None
    agent: str | None
    badge: Badge
    results: list[Result]
    status: str
    score: float | None
    cost_usd: float | None
    started_at: str | None
    finished_at: str | None
    submitted_at: str | None
    path: str
    line: int
    output: str
    tool_calls: list[str]


class Runs(msgspec.Struct, frozen=True):
    runs: list[JudgedRun]
    total: int


class SubmittedRun(JudgedRun, frozen=True, kw_only=True):
    stored: Stored


class Submit(Question[list[SubmittedRun]], frozen=True):
    submission: Submission


class ListRuns(Question[Runs], frozen=True):
    agent: str | None
    badge: Badge | None
    offset: int
    limit: int


class Score(msgspec.Struct, frozen=True):
    score: float
    runs: int


class CheckStats(msgspec.Struct, frozen=True):
    check_id: str
    type: str
    passed: int
    failed: int
    pass_rate: float | None


class Bucket(msgspec.Struct, frozen=True, rename={"start": "from", "end": "to"}):
    runs: int
    passed: int
    successful_runs: int
    pass_rate: float | None
    cost_per_successful_run_usd: float | None
    start: str | None
    end: str | None


class AgentStats(msgspec.Struct, frozen=True, kw_only=True):
    agent: str | None
    runs: int
    running: int
    passed: int
    failed: int
    pass_rate: float | None
    successful_runs: int
    total_cost_usd: float
    cost_per_successful_run_usd: float | None
    score_distribution: list[Score]
    checks: list[CheckStats]
    series: list[Bucket]


class Stats(msgspec.Struct, frozen=True):
    agents: list[AgentStats]


class Count(Question[Stats], frozen=True):
    agent: str | None
