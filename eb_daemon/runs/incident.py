"""A failing subject, and the incident that failures of one kind make up."""

import hashlib
import json
from typing import Any, Literal

import msgspec

State = Literal["open", "resolved"]


class Failure(msgspec.Struct, frozen=True):
    subject: str
    path: str
    line: int
    at: str
    expected: Any
    got: Any
    message: str


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    check_id: str
    agent: str | None
    signature: str
    state: State
    count: int
    first_seen: str
    last_seen: str
    examples: list[Failure]
    """Newest first."""


class Findings(msgspec.Struct, frozen=True):
    """What one rule finds in the runs that are on disk now."""

    incidents: list[Incident]
    passing_agents: list[str | None]
    """Those whose newest runs pass: as many as resolve an incident, or all if there are fewer."""


def incident_id(agent: str | None, check_id: str, signature: str) -> str:
    return hashlib.sha256(json.dumps([agent, check_id, signature]).encode()).hexdigest()[:12]
