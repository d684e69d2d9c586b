"""From `eb`'s flags to a project, the checks that they select, and what stands in their way."""

import os
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from eb_daemon.cli.eb.console import Console, counted
from eb_daemon.engine.state.dependencies import Dependencies
from eb_daemon.kinds import DEFINITIONS, kind_of
from eb_daemon.model.check import Check
from eb_daemon.model.config import Config
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.paths import CONFIG, find_root
from eb_daemon.project.loader import Loader
from eb_daemon.project.shapes import suggestion
from eb_daemon.text import printable

_SETTINGS_BY_FLAG = {
    "output_dir": ("core", "output_dir"),
    "pass_threshold": ("core", "pass_threshold"),
    "max_parallel_checks": ("core", "max_parallel_checks"),
    "harness_agent": ("harness", "agent"),
    "harness_model": ("harness", "model"),
    "harness_reasoning_effort": ("harness", "reasoning_effort"),
    "harness_timeout_seconds": ("harness", "timeout_seconds"),
}


@dataclass
class LoadedChecks:
    project: Project
    checks: list[Check]
    problems: list[Problem]
    config_is_broken: bool

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def config_errors(self) -> list[Problem]:
        """What in the config keeps the selected checks from running, each said once."""
        found = (kind_of(check).config_errors(check, self.project) for check in self.checks)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def data_errors(self) -> list[Problem]:
        """What is wrong in their files of rows, each said once."""
        found = (kind_of(check).data_errors(check, self.project) for check in self.checks)
        return list(dict.fromkeys(chain.from_iterable(found)))


def select(options: Namespace, console: Console, *, with_needs: bool = False) -> LoadedChecks:
    flags = vars(options)
    start = os.path.realpath(options.cwd)
    if not os.path.isdir(start):
        problem = Problem("error", f"--cwd {options.cwd} is not a folder.")
        return LoadedChecks(Project(Path(start), Config()), [], [problem], True)
    root = Path(start if options.no_project_config else find_root(start))
    loader = Loader(
        root,
        DEFINITIONS,
        environment=os.environ,
        overrides={
            setting: flags[flag]
            for flag, setting in _SETTINGS_BY_FLAG.items()
            if flags.get(flag) is not None
        },
        check_dir=options.check_dir,
        project_config=not options.no_project_config,
    )
    project = loader.load()
    if console.verbose:
        _describe(project, len(loader.folders()), not options.no_project_config, console)

    checks, problems = list(project.checks), list(project.problems)
    if ids := flags.get("check_id"):
        checks = [check for check in checks if check.id in ids]
        problems = [*loader.config_problems, *loader.problems_of(ids)]
        for check_id in dict.fromkeys(ids):
            if not loader.problems_of([check_id]) and all(c.id != check_id for c in checks):
                problems.append(_unknown_id(check_id, project))
    if tags := set(flags.get("tag", ())):
        checks = [check for check in checks if not tags.isdisjoint(check.definition.tags)]
        problems += _unknown_tags(tags, project)
    if with_needs:
        needed = _needed_by(checks, project.checks)
        problems += (p for p in loader.problems_of(needed) if p not in problems) if needed else ()
        chosen = needed.union(check.id for check in checks)
        checks = [check for check in project.checks if check.id in chosen]
    if options.check_dir is not None and not os.path.isdir(root / options.check_dir):
        message = f"--check-dir {options.check_dir} is not a folder. It is relative to {root}."
        problems.append(Problem("warning", message))
    broken = any(problem.severity == "error" for problem in loader.config_problems)
    return LoadedChecks(project, checks, problems, broken)


def _needed_by(checks: Iterable[Check], among: Iterable[Check]) -> set[str]:
    """Directly or not."""
    dependencies = Dependencies()
    dependencies.update({check.id: (check.definition.prerequisites, None) for check in among})
    return set(dependencies.above(check.id for check in checks))


def shard_of(checks: list[Check], part: int, parts: int) -> list[Check]:
    """Dealt out like cards, type by type, so that each shard gets its share of the slow judges.

    Checks that are joined by `needs` make one card.
    """
    cards = {check.id: [check.id] for check in checks}
    for check in checks:
        for needed in check.definition.prerequisites:
            if (card := cards[check.id]) is not (other := cards[needed]):
                card += other
                cards |= dict.fromkeys(other, card)
    in_order = sorted(checks, key=lambda check: (check.definition.type, check.id))
    deck = list({cards[check.id][0]: cards[check.id] for check in in_order}.values())
    hand = {name for card in deck[part - 1 :: parts] for name in card}
    return [check for check in checks if check.id in hand]


def _unknown_id(check_id: str, project: Project) -> Problem:
    advice = suggestion(check_id, [check.id for check in project.checks], "See `eb list`.")
    if any(problem.severity == "error" for problem in project.problems):
        advice += " It may be in a broken file, which `eb validate` would show."
    return Problem("error", f"No check has the id `{check_id}`. {advice}")


def _unknown_tags(tags: set[str], project: Project) -> list[Problem]:
    known = sorted({tag for check in project.checks for tag in check.definition.tags})
    return [
        Problem("warning", f"No check has the tag `{tag}`. {suggestion(tag, known, '')}".strip())
        for tag in sorted(tags.difference(known))
    ]


def _describe(project: Project, folders: int, with_config: bool, console: Console) -> None:
    config, core = project.root / CONFIG, project.config.core
    for line in (
        f"Root: {project.root}",
        f"Config: {config if with_config and os.path.exists(config) else 'none'}",
        f"Found {counted(len(project.checks), 'check')} in {counted(folders, 'folder')}",
        f"Threshold {core.pass_threshold:g}, {core.max_parallel_checks} at once, "
        f"agent {project.config.harness.agent or 'none'}",
    ):
        console.note(console.paint_err("dim", printable(line)))
