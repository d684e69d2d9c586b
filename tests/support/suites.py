"""A project with a check of `type: pytest`, and what pytest really does in it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.daemon import eventually
from tests.support.needs import STRICT, require, unavailable
from tests.support.oracle import fresh_copy
from tests.support.reports import Run

VARIABLE = "EB_TEST_PYTEST_ENVS"
"""Names the folder that `make_pytest_environments.sh` has filled."""
_OURS = "development"
_MADE = ("py3.13-newest", "py3.13-pytest7", "py3.9-newest", "py3.9-pytest7")
ENVIRONMENTS = _MADE if os.environ.get(VARIABLE) else (_OURS,)
MAIN_ENVIRONMENT = ENVIRONMENTS[0]
"""For the tests that run only once."""
CHECK = "tests"
_SLOW_TO_LOAD = ("pytest_cov", "pytest-testmon", "xdist", "xdist.looponfail")
_WORST_LAST = ("passed", "skipped", "failed")


def _only_in(*environments):
    distinct = list(dict.fromkeys(environments))
    return pytest.mark.parametrize("environment", distinct, indirect=True, scope="module")


in_one_environment = _only_in(MAIN_ENVIRONMENT)
in_oldest_and_newest = _only_in(ENVIRONMENTS[0], ENVIRONMENTS[-1])
"""Those two have both Pythons, and the first and last pytest, for half of the time."""


def _prefix_of(environment):
    if environment == _OURS:
        if os.environ.get(STRICT):
            unavailable(f"needs {VARIABLE}")
        return Path(sys.prefix)
    prefix = Path(os.environ[VARIABLE], environment).resolve()
    assert (prefix / "bin/python").exists(), f"{prefix} is no virtual environment"
    return prefix


def _site_packages(prefix):
    (folder,) = prefix.glob("lib/python*/site-packages")
    return folder


class Log:
    """What `witness.py` has written since the log was last cleared."""

    def __init__(self, path):
        self.path = path
        self.clear()

    def clear(self):
        self.path.write_bytes(b"")

    def _entries(self, event):
        *whole_lines, _ = self.path.read_bytes().split(b"\n")
        return [entry for entry in map(json.loads, whole_lines) if entry["event"] == event]

    @property
    def sessions(self):
        """The id of each one's process."""
        return [entry["pid"] for entry in self._entries("session")]

    @property
    def tests(self):
        return [entry["id"] for entry in self._entries("test")]

    @property
    def statuses(self):
        reports = sorted(self._entries("report"), key=lambda r: _WORST_LAST.index(r["outcome"]))
        return {report["id"]: report["outcome"] for report in reports}


class Suite:
    """The project's `.venv` borrows the environment's packages, so tests may install into it."""

    def __init__(self, project, environment=MAIN_ENVIRONMENT, *, strace=False, all_plugins=False):
        if strace:
            require("strace")
        self.project, self.environment, self.daemon = project, environment, None
        prefix, venv = _prefix_of(environment), project.root / ".venv"
        subprocess.run([prefix / "bin/python", "-m", "venv", "--without-pip", venv], check=True)
        self.python = venv / "bin/python"
        self.packages, self.borrowed_packages = _site_packages(venv), _site_packages(prefix)
        self.write(
            {
                self.packages / "borrowed.pth": f"{self.borrowed_packages}\n",
                self.packages / "witness.py": Path(__file__).with_name("witness.py").read_text(),
                self.packages / "witness-1.dist-info/METADATA": "Name: witness\nVersion: 1\n",
                self.packages / "witness-1.dist-info/entry_points.txt": "[pytest11]\nw = witness\n",
                "pytest.ini": "[pytest]\n",
            }
        )
        self.log = Log(project.root.with_name("witness.jsonl"))
        project.env["WITNESS_LOG"] = str(self.log.path)
        if not all_plugins:
            project.env["PYTEST_ADDOPTS"] = " ".join(f"-p no:{name}" for name in _SLOW_TO_LOAD)
        project.config(f"[daemon]\nstrace = {str(strace).lower()}\n")
        self.define()

    def define(self, **fields):
        self.project.check(CHECK, type="pytest", **fields)

    def write(self, files):
        for path, text in files.items():
            self.project.write(path, textwrap.dedent(text).removeprefix("\n"))

    def start(self):
        self.daemon = self.project.start()

    def verdict(self):
        return self.daemon.verdict(CHECK)

    def cases(self):
        return self.daemon.cases(CHECK, limit=1000)

    def cases_now(self):
        """Without waiting for a run to end."""
        return {case["id"]: case for case in self.daemon.call("cases", check=CHECK)["cases"]}

    def is_settled(self):
        return self.daemon.call("status")["settled"]

    def statuses(self):
        """Each case's status once the check has settled, or its state if that is not `current`."""
        return {
            name: case["status"] if case["state"] == "current" else case["state"]
            for name, case in self.cases().items()
        }

    def explain(self, **arguments):
        return self.daemon.call("explain", check=CHECK, **arguments)

    def calibration(self):
        return self.explain()["calibration"]

    def await_calibration(self):
        """Afterwards nothing runs unasked, so the log starts anew."""
        self.verdict()
        eventually(lambda: self.calibration()["state"] == "done", every=0.2)
        self.log.clear()

    def run_pytest(self, *arguments, cwd=None):
        """Plain pytest, by default in the project. Returns its exit status and its statuses."""
        log = Log(self.log.path.with_name("plain.jsonl"))
        done = subprocess.run(
            [self.python, "-m", "pytest", "--continue-on-collection-errors", "--tb=no", *arguments],
            cwd=cwd or self.project.root,
            env=self.project.env | {"WITNESS_LOG": str(log.path), "PYTHONDONTWRITEBYTECODE": "1"},
            capture_output=True,
            text=True,
        )
        assert log.sessions, done.stderr
        return done.returncode, log.statuses

    def fresh_run(self):
        """The same in a copy of the project, which has no bytecode."""
        return self.run_pytest(cwd=fresh_copy(self.project))

    def reported(self, said):
        """The statuses in the report of the `eb run` that said this."""
        folder = self.project.root / said.partition("Report: ")[2].partition("/report.md")[0]
        return {case["id"]: case["status"] for case in Run(folder).check(CHECK)["cases"]}
