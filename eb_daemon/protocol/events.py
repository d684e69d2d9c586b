"""What subscribers are sent. A class's tag is the message's `event` field."""

import msgspec

from eb_daemon.model.outcome import CaseVerdict
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict
from eb_daemon.protocol.baseline_responses import BaselineInfo
from eb_daemon.protocol.responses import Counts, Status
from eb_daemon.protocol.run_responses import Incident


class Event(msgspec.Struct, kw_only=True, tag_field="event"):
    seq: int = 0
    """The publisher fills it in."""


class VerdictEvent(Event, kw_only=True, tag="verdict"):
    verdict: Verdict


class CasesEvent(Event, kw_only=True, tag="cases"):
    """Its `seq` is that of the event before it."""

    check_id: str
    cases: list[CaseVerdict]
    removed: list[str]


class RemovedEvent(Event, kw_only=True, tag="removed"):
    check_id: str


class ProblemsEvent(Event, kw_only=True, tag="problems"):
    problems: list[Problem]


class SettledEvent(Event, kw_only=True, tag="settled"):
    run_passed: bool
    counts: Counts
    pass_threshold: float


class IncidentEvent(Event, kw_only=True, tag="incident"):
    incident: Incident


class BaselineEvent(Event, kw_only=True, tag="baseline"):
    baseline: BaselineInfo


class ResyncEvent(Event, kw_only=True, tag="resync"):
    status: Status


class StoppingEvent(Event, kw_only=True, tag="stopping"):
    pass
