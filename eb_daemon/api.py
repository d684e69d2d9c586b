"""Submit runs from an agent's own code, and get results. Standard library only.

    from eb_daemon.api import submit

    result = submit({"agent": "support-triage", "output": answer, "cost_usd": 0.004})
    for failure in result.failures:
        print(failure.check_id, failure.message)

Each call opens a connection of its own, so the functions are safe in threads and after a fork.
"""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from eb_daemon import paths
from eb_daemon.client.cases import every_case, request_for
from eb_daemon.client.connection import Connection, NoDaemon, Refused

if TYPE_CHECKING:
    from eb_daemon.client.messages import SubmittedRun

__all__ = [
    "Case",
    "NoDaemon",
    "Refused",
    "RuleResult",
    "RunResult",
    "cases",
    "submit",
    "submit_all",
]


@dataclass(frozen=True)
class RuleResult:
    """How one rule judged a run. All but the first two fields describe a failure."""

    check_id: str
    status: Literal["passed", "failed", "error"]
    expected: Any
    got: Any
    at: str | None
    message: str | None


@dataclass(frozen=True)
class RunResult:
    id: str
    agent: str | None
    badge: Literal["passed", "failed", "unchecked"]
    score: float | None
    results: tuple[RuleResult, ...]
    stored: Literal["new", "already", "replaced"]

    @property
    def passed(self) -> bool:
        """At least one rule judged the run, and all passed. A misspelt agent does not pass."""
        return self.badge == "passed"

    @property
    def failures(self) -> tuple[RuleResult, ...]:
        return tuple(result for result in self.results if result.status == "failed")


@dataclass(frozen=True)
class Case:
    """One case of a check. Believe its `status` only when its `state` is `current`."""

    id: str
    state: Literal["current", "queued", "running", "stale"]
    status: Literal["passed", "failed", "error", "skipped"] | None
    reason: str | None


def cases(
    check: str,
    *,
    failed: bool = False,
    project: str | os.PathLike[str] = ".",
    timeout: float | None = 60,
) -> list[Case]:
    """A check's cases, or a rule's subjects, failures first. `failed` takes in errors.

    Raises `NoDaemon`, and `Refused` for an unknown check.
    """
    with Connection.open(paths.find_root(os.fspath(project)), timeout) as connection:
        found = every_case(connection, request_for(check, failed=failed))
        return [Case(c["id"], c["state"], c["status"], c["reason"]) for c in found]


def submit(
    run: Any,
    *,
    agent: str | None = None,
    project: str | os.PathLike[str] = ".",
    timeout: float | None = 60,
) -> RunResult:
    """Store one run record or transcript durably, and judge it by its agent's rules.

    `agent` replaces the run's own. `project` is any folder of the project. Raises `NoDaemon` when
    no daemon answers, and `Refused` when the run is not understood, is several runs, or cannot be
    stored; `TypeError` for a value that has no form in JSON, and `ValueError` for one that holds
    itself.
    """
    results = _submit([run], project, timeout, agent=agent, only_one=True)
    if not results:
        raise Refused("bad_request", "That holds no run. Nothing was stored.")
    return results[0]


def submit_all(
    runs: Iterable[Any],
    *,
    agent: str | None = None,
    project: str | os.PathLike[str] = ".",
    timeout: float | None = 60,
) -> list[RunResult]:
    """Like `submit`, for several runs or the events of a transcript. All are stored, or none."""
    if isinstance(runs, Mapping | str | bytes):
        raise TypeError("submit_all() takes a list of runs. For one run, call submit().")
    return _submit(runs, project, timeout, agent=agent)


def _submit(
    runs: Iterable[Any],
    project: str | os.PathLike[str],
    timeout: float | None,
    *,
    agent: str | None,
    only_one: bool = False,
) -> list[RunResult]:
    # As text, since an output may hold NaN and a request is strict JSON.
    text = "\n".join(json.dumps(run, default=_plain) for run in runs)
    with Connection.open(paths.find_root(os.fspath(project)), timeout) as connection:
        stored = connection.call("submit", text=text, agent=agent, only_one=only_one)
    return [_result(run) for run in stored["runs"]]


def _result(run: "SubmittedRun") -> RunResult:
    results = tuple(
        RuleResult(r["check_id"], r["status"], r["expected"], r["got"], r["at"], r["message"])
        for r in run["results"]
    )
    assert run["id"] is not None  # The daemon gives one to a run that has none.
    return RunResult(run["id"], run["agent"], run["badge"], run["score"], results, run["stored"])


def _plain(value: Any) -> Any:
    """What an agent has at hand: times, ids, costs, paths, enums, dataclasses, Pydantic models."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime):
        return value.astimezone(value.tzinfo).isoformat()  # Without a zone, it is local time.
    if isinstance(value, date | UUID):
        return str(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(
        f"The run holds a value of type `{type(value).__name__}`, which has no form in JSON. "
        "Convert it to a dict, a list, text or a number."
    )
