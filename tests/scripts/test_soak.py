"""The soak passes at a small size."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def soak(project, *arguments):
    command = [sys.executable, "-m", "scripts.soak", *arguments]
    return subprocess.run(command, cwd=CHECKOUT, env=project.env, capture_output=True, text=True)


def test_a_small_soak_meets_every_target(project):
    done = soak(project, "--edits", "100", "--subscribers", "5", "--kills", "2", "--steps", "0")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Wrong verdicts" in done.stdout and "Acknowledged runs lost | 0 of" in done.stdout


def test_a_short_stretch_of_unattended_work_leaks_loses_and_spends_nothing(project):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = soak(project, "--edits", "0", "--kills", "0", "--steps", "8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("Typed lines that were lost | 0 of") == 2
