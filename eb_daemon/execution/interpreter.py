"""Which Python runs a project's scripts."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from eb_daemon.model.trace import Access


@dataclass(frozen=True)
class Interpreter:
    executable: str
    accesses: tuple[Access, ...]
    """What chose it."""

    @property
    def folder(self) -> str:
        """Where its environment keeps the commands of installed packages."""
        return os.path.dirname(self.executable)

    def activated(self, environment: Mapping[str, str]) -> dict[str, str]:
        path = environment.get("PATH", os.defpath)
        return {**environment, "PATH": f"{self.folder}{os.pathsep}{path}"}


def choose_interpreter(
    root: Path, configured: str | None, environment: Mapping[str, str]
) -> Interpreter:
    """`[daemon] python`, else the project's `.venv`, else the active environment, else our own."""
    if configured is None:
        # Many shells activate conda's `base` by themselves, so that one is nobody's choice.
        is_base = environment.get("CONDA_DEFAULT_ENV") == "base"
        conda = None if is_base else environment.get("CONDA_PREFIX")
        prefixes = filter(None, (".venv", environment.get("VIRTUAL_ENV"), conda))
        candidates = [*(os.path.join(root, p, "bin/python") for p in prefixes), sys.executable]
    elif "/" in configured:
        candidates = [os.path.join(root, os.path.expanduser(configured))]
    else:
        found = shutil.which(configured, path=environment.get("PATH"))
        candidates = [os.path.join(root, found or configured)]

    accesses = []
    for executable in candidates:
        exists = os.path.exists(executable)
        accesses.append(Access("stat", executable, found=exists))
        if exists:
            break
    return Interpreter(executable, tuple(accesses))
