"""A project as last loaded from disk."""

import os
from pathlib import Path

import msgspec

from eb_daemon.model.check import Check
from eb_daemon.model.config import Config
from eb_daemon.model.problem import Problem


class Project(msgspec.Struct, frozen=True):
    root: Path
    """Absolute, with no links in it."""
    config: Config
    checks: tuple[Check, ...] = ()
    """In path order, with unique ids."""
    problems: tuple[Problem, ...] = ()

    @property
    def output_dir(self) -> Path:
        return Path(os.path.normpath(self.root / self.config.core.output_dir))
