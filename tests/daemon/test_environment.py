"""Verdicts for a client, or a commit hook, whose environment is not that of the run."""

import json
import shutil

from tests.support.project import BIN
from tests.support.watching import Tally

SOURCES = {
    "by_name": "import os; os.environ.get('STAGE'), os.getenv('TERM'); open('made', 'w')",
    "from_a_copy": "import os; os.environ.copy().get('STAGE')",
    "in_a_shell": "import os; os.system('test \"$STAGE\" != prod')",
    "passes_it_on": "import os, subprocess; subprocess.run(['true'], env={**os.environ})",
    "reader": "import shutil; shutil.get_terminal_size(); open('made').read()",
}


def stale_for(project, **variables):
    done = project.cli("eb-client", "status", "--wait", "--json", env=project.env | variables)
    checks = json.loads(done.stdout)["checks"]
    stale = {v["check_id"]: v["cause"]["paths"] for v in checks if v["state"] == "stale"}
    assert (done.returncode, bool(done.stderr)) == ((1, True) if stale else (0, False))
    return stale


def test_a_check_is_stale_to_a_client_that_differs_in_what_it_reads(
    project, either_tracer, tmp_path
):
    project.write("f", "")
    project.env |= {"CLAUDECODE": "1", "UNREAD": "1", "OLDPWD": "/"}
    for name, source in SOURCES.items():
        project.script(name, source, inputs=["f"])
    daemon = project.start()
    named = {key: ["$STAGE"] for key in ("by_name", "from_a_copy", "in_a_shell")}
    assert stale_for(project, STAGE="prod") == named | {"reader": ["by_name"]}
    assert project.cli("eb-client", "baseline").returncode == 0
    for flags in (["--short"], ["--since"], ["reader"]):
        assert (
            project.cli("eb-client", "status", *flags, env=project.env | {"STAGE": "1"}).returncode
            == 1
        )
    assert daemon.status()["run_passed"]

    path = f"{tmp_path}:{project.env['PATH']}"
    unread = dict.fromkeys(("CLAUDECODE", "UNREAD", "OLDPWD", "XPC_SERVICE_NAME", "LINES"), "9")
    assert stale_for(project, PATH=path, **unread) == {}
    assert stale_for(project, TERM="other") == {"by_name": ["$TERM"], "reader": ["by_name"]}
    shutil.copy(shutil.which("false"), tmp_path / "true")
    assert stale_for(project, PATH=path) == {"passes_it_on": ["$PATH"]}
    project.write(tmp_path / "venv/bin/python", "")
    assert stale_for(project, VIRTUAL_ENV=str(tmp_path / "venv")).keys() == SOURCES.keys()


def test_a_commit_hook_reuses_results_and_sees_the_index_that_is_committed(
    project, either_tracer, tmp_path
):
    tool, staged = Tally(tmp_path, "tool"), Tally(tmp_path, "staged")
    run = "import os, subprocess; subprocess.check_output({}, env=os.environ.copy())"
    project.script("tool", f"{tool.line}\n{run.format(['cat', 'other'])}")
    show = "subprocess.check_output(['git', 'cat-file', 'blob', ':f'])"
    project.script("staged", f"{staged.line}\nimport subprocess; assert b'evil' not in {show}")
    for name in ("f", "other"):
        project.write(name, "good")
    project.git("init")
    project.git("add", "f")
    hook = project.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {BIN / 'eb'} run --cached\n")
    hook.chmod(0o755)
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.invalid")

    def commit(*flags):
        return project.cli(shutil.which("git"), "commit", "-m", "Work", *flags).returncode

    project.write("f", "very evil")
    assert project.cli("eb", "run", "--cached").returncode == 0
    assert commit("--all") == commit("f") == 1
    assert project.cli("eb", "run", "--cached").returncode == 0
    before = tool.runs, staged.runs
    shutil.copy(project.root / ".git/index", tmp_path / "copy")
    named = project.env | {"GIT_INDEX_FILE": str(tmp_path / "copy")}
    assert project.cli("eb", "run", "--cached", env=named).returncode == 0
    assert commit() == 0
    assert (tool.runs, staged.runs) == before
