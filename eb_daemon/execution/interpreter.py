"""Which Python runs a project's scripts, and where the project keeps its tools."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from eb_daemon.fs.git import top_of
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Access


@dataclass(frozen=True)
class Interpreter:
    executable: str
    accesses: tuple[Access, ...]
    """What chose it."""
    is_projects: bool
    """False for the active environment's, and for our own."""

    @property
    def folder(self) -> str:
        """Where its environment keeps the commands of installed packages."""
        return os.path.dirname(self.executable)


def choose_interpreter(
    root: Path, configured: str | None, environment: Mapping[str, str], cwd: str = "."
) -> Interpreter:
    """The nearest environment from `cwd` upwards, else the active one, else our own.

    `configured` is `[daemon] python`. It takes the place of all but those below the root.
    """
    accesses: list[Access] = []

    def exists(executable: str) -> bool:
        accesses.append(Access("stat", executable, found=os.path.exists(executable)))
        return bool(accesses[-1].found)

    for folder in _folders_upwards(root, cwd):
        if configured is not None and not folder.startswith(f"{root}/"):
            break
        if exists(executable := f"{folder}/.venv/bin/python"):
            return Interpreter(executable, tuple(accesses), True)
        accesses.append(Access("presence", lock := f"{folder}/poetry.lock", os.path.exists(lock)))
        if accesses[-1].found:
            from eb_daemon.execution.poetry import poetry_environment

            prefix = poetry_environment(folder, environment, accesses)
            if prefix and exists(executable := f"{prefix}/bin/python"):
                return Interpreter(executable, tuple(accesses), True)

    if configured is None:
        # Many shells activate conda's `base` by themselves, so that one is nobody's choice.
        is_base = environment.get("CONDA_DEFAULT_ENV") == "base"
        conda = None if is_base else environment.get("CONDA_PREFIX")
        prefixes = filter(None, (environment.get("VIRTUAL_ENV"), conda))
        candidates = [*(os.path.join(root, p, "bin/python") for p in prefixes), sys.executable]
    elif "/" in configured:
        candidates = [os.path.join(root, os.path.expanduser(configured))]
    else:
        found = shutil.which(configured, path=environment.get("PATH"))
        candidates = [os.path.join(root, found or configured)]
    executable = next(filter(exists, candidates), candidates[-1])
    return Interpreter(executable, tuple(accesses), configured is not None)


def with_tools(
    environment: Mapping[str, str], interpreter: Interpreter | None, root: Path, cwd: str = "."
) -> dict[str, str]:
    """With the interpreter's folder first on `PATH`, and then each `node_modules/.bin`."""
    folders = [interpreter.folder] if interpreter else []
    folders += (f"{folder}/node_modules/.bin" for folder in _folders_upwards(root, cwd))
    changed = {"PATH": os.pathsep.join([*folders, environment.get("PATH", os.defpath)])}
    if interpreter and interpreter.is_projects and "VIRTUAL_ENV" in environment:
        # Tools such as uv and ty would go by the one that the daemon was started in.
        changed["VIRTUAL_ENV"] = os.path.dirname(interpreter.folder)
    return {**environment, **changed}


def activated(project: Project, given: Mapping[str, str], cwd: str = ".") -> Mapping[str, str]:
    """The environment of a script or a test suite."""
    settings = project.config.daemon
    if not settings.activate:
        return given
    interpreter = choose_interpreter(project.root, settings.python, given, cwd)
    return with_tools(given, interpreter, project.root, cwd)


def _folders_upwards(root: Path, cwd: str) -> Iterator[str]:
    """To the root, and on to the top of its repository, where a workspace keeps its tools."""
    folder = Path(os.path.normpath(root / cwd))
    while not root.is_relative_to(folder):
        yield str(folder)
        folder = folder.parent
    yield str(folder)
    top = top_of(str(root))
    yield from (str(above) for above in folder.parents if above.is_relative_to(top))
