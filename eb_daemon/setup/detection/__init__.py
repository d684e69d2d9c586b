"""Finds the tools that a project has set up, and a command for each that only checks.

It reads files, and runs none of the tools.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.setup.detection import compiled, javascript, pre_commit, python
from eb_daemon.setup.detection.found import Candidate, Found, PassedOver
from eb_daemon.setup.detection.obstacles import why_not
from eb_daemon.setup.detection.package import Package
from eb_daemon.setup.detection.workspace import packages_in

# These pick up each folder's own settings as they go, so one run covers the packages below.
_COVER_ALL_BELOW = ("ruff", "ruff-format", "prettier", "biome", "oxlint", "oxfmt")


@dataclass
class Detection:
    candidates: list[Candidate] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The files that could not be read. What they set up is missing from the rest."""


def detect(project: Project, environment: Mapping[str, str]) -> Detection:
    """Of several candidates for one tool in one folder, the first that can run is taken."""
    result = Detection()
    packages = packages_in(str(project.root), result.problems)
    for found in _found_in(packages):
        if isinstance(found, PassedOver):
            result.passed_over.append(found)
        elif cover := next((each for each in result.candidates if _covers(each, found)), None):
            if cover.cwd != found.cwd and not found.is_hook:
                why = f"the check in {'the root' if cover.cwd == '.' else cover.cwd} covers it"
                result.passed_over.append(PassedOver(found.tool, found.cwd, why))
        elif why_not_run := why_not(found, project, environment):
            result.passed_over.append(PassedOver(found.tool, found.source, why_not_run))
        else:
            result.candidates.append(found)
    taken = {(each.tool, each.source) for each in result.candidates}
    firsts: dict[tuple[str, str], PassedOver] = {}
    for each in result.passed_over:
        firsts.setdefault((each.what, each.source), each)
    return replace(result, passed_over=[each for key, each in firsts.items() if key not in taken])


def _found_in(packages: list[Package]) -> Iterator[Found]:
    for package in packages:
        yield from python.tools_in(package)
        yield from javascript.tools_in(package, packages)
        yield from compiled.tools_in(package)
    yield from pre_commit.tools_in(packages[0])


def _covers(known: Candidate, other: Candidate) -> bool:
    if known.tool != other.tool:
        return False
    if other.cwd in (known.cwd, *known.references) or other.is_hook:
        return True
    is_above = known.cwd == "." or other.cwd.startswith(known.cwd + os.sep)
    is_whole = known.tool in _COVER_ALL_BELOW and "." in known.argv
    return is_above and (is_whole or known.runs_packages)
