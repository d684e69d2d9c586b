"""Which Python runs a project's scripts, and what a started one has already taken in."""

import glob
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
    site_folders: tuple[str, ...]
    accesses: tuple[Access, ...]
    """What chose it, and what it reads as it starts."""

    def stamp(self) -> tuple[object, ...]:
        """Changes when a warm copy no longer equals a newly started one."""
        paths = [*self.site_folders, *(access.path for access in self.accesses)]
        return tuple(map(_signature, paths))


def choose_interpreter(
    root: Path, configured: str | None, environment: Mapping[str, str]
) -> Interpreter:
    """`[daemon] python`, else the project's `.venv`, else `$VIRTUAL_ENV`, else our own."""
    if configured is None:
        venvs = filter(None, (f"{root}/.venv", environment.get("VIRTUAL_ENV")))
        candidates = [*(os.path.join(root, venv, "bin/python") for venv in venvs), sys.executable]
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

    prefix = os.path.dirname(os.path.dirname(executable))
    libraries = (name for name in _names(f"{prefix}/lib") if name.startswith("python3"))
    sites = tuple(f"{prefix}/lib/{name}/site-packages" for name in libraries)
    startup = [f"{prefix}/pyvenv.cfg"]
    for site in sites:
        startup += (f"{site}/{name}" for name in _names(site) if name.endswith(".pth"))
    for folder in (*sites, *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))):
        startup.append(os.path.join(root, folder, "sitecustomize.py"))
    accesses += (Access("content", path) for path in startup)
    accesses += (Access("glob", f"{glob.escape(site)}/*.pth") for site in sites)
    return Interpreter(executable, sites, tuple(accesses))


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _signature(path: str) -> object:
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
