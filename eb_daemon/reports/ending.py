"""How one `eb run` ended, whether or not it got as far as running checks."""

from dataclasses import dataclass, field
from typing import Literal

from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.reports.records import RunRecord

Standing = Literal["completed", "no_checks", "config_error", "harness_error"]


@dataclass
class Ending:
    standing: Standing
    project: Project
    problems: list[Problem]
    run: RunRecord | None = None
    """None when nothing ran: the run could not start, or it is a shard with no checks."""
    results: list[tuple[Check, Outcome]] = field(default_factory=list)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def passed(self) -> bool:
        return not self.errors and (self.run is None or self.run.run_passed)
