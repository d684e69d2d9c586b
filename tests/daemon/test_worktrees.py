"""Scripts in a linked worktree are about that worktree."""

import json
import sys
import venv

import pytest

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.startup import Startup
from eb_daemon.execution.tracing.unchanged import Observations
from eb_daemon.kinds.script.other_checkouts import OtherCheckouts
from eb_daemon.model.trace import Trace
from tests.support.project import Sandbox
from tests.support.watching import outcome


@pytest.fixture
def worktree(project):
    """It lies inside the main checkout, where coding agents keep theirs."""
    project.write("src/app.py", "")
    project.git("init")
    project.git("add", "src")
    project.git("commit", "-m", "Start")
    project.git("worktree", "add", ".trees/work")
    with Sandbox(project.root / ".trees/work") as sandbox:
        yield sandbox


def test_importing_the_main_checkouts_code_is_an_error(project, worktree, either_tracer):
    venv.create(project.root / ".venv", symlinks=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(site / "app.pth", f"{project.root}/src\n")
    worktree.env["VIRTUAL_ENV"] = str(project.root / ".venv")
    worktree.config(f"[daemon]\nstrace = {str(either_tracer == 'strace').lower()}\n")
    python = "import os, sys\nassert not os.system(sys.executable + {!r})"
    worktree.script("direct", "import app")
    worktree.script("in_a_shell", python.format(" -c 'import app'"))
    worktree.script("own_copy", "import sys\nsys.path.insert(0, 'src')\nimport app")
    options = ["--cached"] if either_tracer == "fallback" else []
    done = worktree.cli("eb", "run", "--output-dir=out", *options)
    (report,) = worktree.root.glob("out/*/report.json")
    checks = {each["check_id"]: each for each in json.loads(report.read_text())["checks"]}
    statuses = {name: each["status"] for name, each in checks.items()}
    assert statuses == {"direct": "error", "in_a_shell": "error", "own_copy": "passed"}, done
    detail = checks["direct"]["error_detail"]
    assert f"from {project.root}," in detail and str(worktree.root) in detail


def test_which_installs_and_unseen_commands_lead_to_the_other_checkout(project, worktree):
    site = project.root / "env/lib/python3/site-packages"
    for name in ("python", "pytest", "ruff"):
        project.write(f"env/bin/{name}", "").chmod(0o755)

    def complains(line, imported=()):
        variables = {"PATH": f"{project.root}/env/bin"}
        commands = expand(Invocation(("sh", "-c", line), str(worktree.root), variables=variables))
        startup = Startup([TraceEvent(0, "site", str(site))], Observations((), 0))
        checkouts = OtherCheckouts(str(worktree.root), startup)
        return bool(checkouts.complaint(Trace(), imported, commands))

    origin = {"url": project.root.as_uri(), "dir_info": {"editable": False}}
    project.write(site / "app-1.dist-info/direct_url.json", json.dumps(origin))
    assert not complains("pytest")
    origin["dir_info"]["editable"] = True
    project.write(site / "app-1.dist-info/direct_url.json", json.dumps(origin))
    assert complains("pytest | tail") and complains("true", [f"{project.root}/src/app.py"])
    assert not complains("python -m pytest; ruff check", [f"{worktree.root}/src/app.py"])
    project.write(site / "app.pth", f"{project.root}/src")
    assert complains("python -m pytest") and not complains("PYTHONPATH=src pytest")
    assert not complains(f"{sys.executable} -m pytest")


def test_a_move_of_head_in_the_worktrees_own_reftable_is_seen(project, worktree):
    """Only git 2.45 and later write one. It adds a table to the list for each change."""
    tables = project.write(".git/worktrees/work/reftable/tables.list", "1.ref\n")
    worktree.config("[daemon]\nstrace = false\n")
    worktree.write("line", f"grep -q 1.ref {tables}")  # So that no command names it.
    worktree.script("c", "import os\nassert not os.system('eval $(cat line)')")
    daemon = worktree.start()
    assert outcome(daemon) == "passed"
    tables.write_text("2.ref\n")
    assert outcome(daemon) == "failed"
