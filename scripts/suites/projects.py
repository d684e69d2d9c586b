"""Fetches the pinned projects into build/, and makes copies of them that can run their tests."""

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from scripts.bench.harness import ENVIRONMENT, run
from scripts.bench.package import download

BUILD = Path(__file__).resolve().parents[2] / "build/suites"
TESTMON = "pytest-testmon==2.4.2"
_NOT_SOURCE = {".venv", ".eval-banana", "eval_checks", "__pycache__", ".pytest_cache"}

Files = Mapping[str, bytes | None]
"""Contents by path from a project's root. `None` is a deleted file."""


class Project(NamedTuple):
    name: str
    version: str
    package: str
    requirements: str
    """At the versions of the project's own lock file."""
    repository: str = ""
    """Where the tests are, if the source distribution has none."""
    racy: tuple[str, ...] = ()
    """Tests that now and then fail on a busy machine, under plain pytest too."""


PROJECTS = {
    project.name: project
    for project in (
        Project("jinja2", "3.1.6", "src/jinja2", "pytest==8.3.4 trio==0.27.0 attrs==24.3.0"),
        Project(
            "rich",
            "14.3.3",
            "rich",
            "pytest==7.4.4 pygments==2.19.2 attrs==21.4.0 markdown-it-py==3.0.0 "
            "typing-extensions==4.13.2",
            os.environ.get("EB_RICH_REPOSITORY", "https://github.com/Textualize/rich"),
            # It needs `head` to have exited before rich has written its last line.
            racy=("tests/test_console.py::test_brokenpipeerror",),
        ),
        Project("click", "8.5.1", "src/click", "pytest==9.0.2"),
    )
}


class Unreachable(Exception):
    """A project's repository did not give us its tests."""


class Python(NamedTuple):
    path: str
    version: str


def python(name: str) -> Python:
    probe = "import platform, sys; print(sys.executable); print(platform.python_version())"
    try:
        done = subprocess.run([name, "-c", probe], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise argparse.ArgumentTypeError(f"{name} does not run") from None
    return Python(*done.stdout.splitlines())


def newest_python() -> str:
    """From 3.12 on there is `sys.monitoring`."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for minor in range(20, 11, -1):
        for name in (f"python3.{minor}", *pyenv.glob(f"versions/3.{minor}.*/bin/python")):
            try:
                return python(str(name)).path
            except argparse.ArgumentTypeError:
                continue
    return sys.executable


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument(
        "--python", type=python, default=newest_python(), help="for the projects: %(default)s"
    )
    parser.add_argument("--strace", action=argparse.BooleanOptionalAction, default=True)


def title(project: Project, options: argparse.Namespace) -> str:
    tracer = "with" if options.strace and shutil.which("strace") else "without"
    release = f"{project.name} {project.version}"
    return f"The tests of {release}, on Python {options.python.version}, {tracer} strace"


def fetch(project: Project) -> dict[str, bytes]:
    """The project's files as released."""
    kept = BUILD / "sources" / f"{project.name}-{project.version}"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            source = download(Path(folder), project.name, project.version)
            if project.repository:
                _clone(project, Path(folder, "clone"))
                Path(folder, "clone/tests").rename(source / "tests")
            source.rename(kept)
    return _read(kept)


def _clone(project: Project, target: Path) -> None:
    tag = f"v{project.version}"
    command = ["git", "clone", "--depth", "1", "--branch", tag, project.repository, str(target)]
    try:
        environment = {**ENVIRONMENT, "GIT_TERMINAL_PROMPT": "0"}
        subprocess.run(command, env=environment, capture_output=True, timeout=300, check=True)
    except (OSError, subprocess.SubprocessError):
        variable = f"EB_{project.name.upper()}_REPOSITORY"
        raise Unreachable(
            f"Cannot clone {tag} of {project.repository}. {variable} names another address"
        ) from None


def _read(root: Path) -> dict[str, bytes]:
    files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = set(folders) - _NOT_SOURCE
        for path in (Path(folder, name) for name in names):
            files[str(path.relative_to(root))] = path.read_bytes()
    return dict(sorted(files.items()))


class Copy:
    """A project as released, installed editable in a `.venv` that is kept between runs."""

    def __init__(self, project: Project, interpreter: Python, role: str, *extras: str) -> None:
        self.released = fetch(project)
        self.root = BUILD / interpreter.version / f"{project.name}-{role}"
        self.python = self.root / ".venv/bin/python"
        self.root.mkdir(parents=True, exist_ok=True)
        lock = os.open(f"{self.root}.lock", os.O_CREAT)  # Held until we exit.
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another run is using {self.root}. Wait for it to end.")
        self.remove(".eval-banana", "eval_checks", ".pytest_cache")
        self.set_to({})
        wanted = [*project.requirements.split(), *extras]
        stamp, installed = self.root / ".venv/.installed", repr((project.version, wanted))
        if not stamp.exists() or stamp.read_text() != installed:
            run([interpreter.path, "-m", "venv", "--clear", ".venv"], self.root)
            run([self.python, "-m", "pip", "install", "--editable", ".", *wanted], self.root)
            stamp.write_text(installed)
        packages = next(self.root.glob(".venv/lib/*/site-packages"))
        shutil.copy(Path(__file__).with_name("suite_log.py"), packages)

    def remove(self, *folders: str) -> None:
        for folder in folders:
            shutil.rmtree(self.root / folder, ignore_errors=True)

    def set_to(self, changes: Files) -> None:
        """The release with these changes, and without the files that tests left behind."""
        now, wanted = _read(self.root), {**self.released, **changes}
        differing = [path for path in sorted({*now, *wanted}) if now.get(path) != wanted.get(path)]
        # Python takes a file of the same size and second for the one that it has compiled.
        ages = [time.time() - (self.root / p).stat().st_mtime for p in differing if p in now]
        time.sleep(max(0, 1 - min(ages, default=1)))
        for path in differing:
            self.save(path, wanted.get(path))

    def save(self, path: str, content: bytes | None) -> None:
        if content is None:
            (self.root / path).unlink()
        else:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content)
