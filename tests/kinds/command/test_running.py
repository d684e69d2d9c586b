"""Checks of `type: command` under a daemon and under `eb run`."""

import os
import sys
import venv

import pytest

from tests.support.daemon import eventually
from tests.support.processes import started_with
from tests.support.watching import Gate, outcome, rerun_by


def command(project, text, check_id="c", **fields):
    project.check(check_id, type="command", command=text, **fields)


def program(project, name, text):
    project.write(name, text).chmod(0o755)


@pytest.mark.parametrize(
    "text", ["grep -q good a.txt", "cat a.txt | grep -q good", ["grep", "good", "a.txt"]]
)
def test_the_exit_status_is_the_verdict_and_follows_what_was_read(project, either_tracer, text):
    project.write("pkg/a.txt", "good")
    command(project, text, cwd="pkg")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert daemon.call("explain", check="c")["exact"] == (either_tracer == "strace")
    project.write("pkg/a.txt", "bad")
    assert outcome(daemon) == "failed"
    assert project.cli("eb", "run").returncode == 1


def test_plain_words_are_started_by_no_shell_and_no_python(project, either_tracer):
    command(project, "cat /dev/null")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert [os.path.basename(p) for p in daemon.call("explain", check="c")["programs"]] == ["cat"]


@pytest.mark.parametrize("text", ["nowhere --x", "true && nowhere --x"])
def test_a_missing_program_is_an_error_until_it_is_installed(project, either_tracer, text):
    command(project, text, cwd="web")
    project.write("web/a.txt", "")
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert verdict["status"] == "error"
    assert verdict["reason"].startswith("The program nowhere was not found.")
    assert "web/node_modules/.bin, node_modules/.bin, /" in verdict["reason"]
    program(project, "node_modules/.bin/nowhere", "#!/bin/sh\n")
    assert outcome(daemon) == "passed"


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ("#!/bin/sh\n", 0o644, "tool is not executable"),
        ("exit 0\n", 0o755, "needs a first line"),
        ("#!/bin/sh\r\n", 0o755, "ends in CRLF"),
        ("#!/moved/bin/python\n", 0o755, "/moved/bin/python is not there"),
    ],
)
def test_a_program_that_cannot_start_says_why(project, either_tracer, text, mode, message):
    project.write("tool", text).chmod(mode)
    command(project, "./tool")
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert verdict["status"] == "error" and message in verdict["reason"]
    program(project, "tool", "#!/bin/sh\n")
    assert outcome(daemon) == "passed"


def test_a_missing_folder_is_an_error_until_it_is_made(project):
    command(project, "ls", cwd="packages/api")
    daemon = project.start()
    assert daemon.verdict("c")["reason"].startswith("There is no folder packages/api,")
    (project.root / "packages/api").mkdir(parents=True)
    assert outcome(daemon) == "passed"


def test_a_time_limit_ends_it(project, either_tracer):
    command(project, "sleep 600", timeout_seconds=0.2)
    assert project.start().verdict("c")["reason"] == "Timed out after 0.2 s"


def test_each_file_is_a_case_whatever_its_name(project, either_tracer):
    names = ["-v", "a b", "it's", "$(touch run)"]
    for name in names:
        project.write(f"docs/{name}", "good")
    command(project, "grep -q good {file}", "plain", for_each="docs/*", cwd="docs")
    command(project, "true && grep -q good {file}", "shell", for_each="docs/*")
    daemon = project.start()
    project.write("docs/-v", "bad")
    for check_id in ("plain", "shell"):
        statuses = {name: case["status"] for name, case in daemon.cases(check_id).items()}
        assert statuses == {f"docs/{n}": "failed" if n == "-v" else "passed" for n in names}
    assert not list(project.root.rglob("run"))


def test_a_python_entry_point_is_exact_without_strace_and_starts_early(project):
    project.config("[daemon]\nstrace = false\n")
    venv.create(project.root / ".venv", symlinks=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(
        site / "tool.py",
        "import sys\ndef main(): sys.exit(open(sys.argv[1]).read() or None)\n",
    )
    python = project.root / ".venv/bin/python"
    program(project, ".venv/bin/tool", f"#!{python}\nfrom tool import main\nmain()\n")
    project.write("pkg/a.txt", "")
    command(project, "tool a.txt", cwd="pkg")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert rerun_by(daemon, lambda: project.write("other.txt", "")) == set()
    (early,) = eventually(lambda: started_with(daemon.process, "early"))
    project.write("pkg/a.txt", "a.txt:1: wrong")
    verdict = daemon.verdict("c")
    assert [each["path"] for each in verdict["locations"]] == ["pkg/a.txt"]
    eventually(lambda: not early.is_running())


@pytest.mark.parametrize("fixer", ["sed -i s/a/b/ a.txt", "true && sed -i s/a/b/ a.txt"])
def test_a_command_that_fixes_files_leaves_an_edit_alone(project, either_tracer, fixer):
    project.write("a.txt", "")
    project.git("init")
    project.git("add", "a.txt")
    project.git("commit", "-m", "Start")
    edited = project.write("a.txt", "a")
    command(project, fixer)
    daemon = project.start()
    assert daemon.verdict("c")["state"] == "stale" and edited.read_text() == "a"
    daemon.call("run", checks=["c"])
    assert edited.read_text() == "b"


def test_a_clients_own_activation_makes_no_command_stale(project):
    program(project, "node_modules/.bin/tool", "#!/bin/sh\n")
    command(project, "tool")
    assert outcome(project.start()) == "passed"
    theirs = {**project.env, "PATH": f"{project.root}/node_modules/.bin:{project.env['PATH']}"}
    assert project.cli("eb-client", "status", env=theirs).returncode == 0


def test_a_hard_link_to_an_input_does_not_discard_the_run(project, either_tracer, tmp_path):
    gate, source = Gate(tmp_path), project.write("a.txt", "text")
    tally = tmp_path / "tally"
    reads = f"open('a.txt').read(); open({str(tally)!r}, 'a').write('.'); {gate.line}"
    command(project, ["env", sys.executable, "-c", reads], ignore=[str(tally)])
    daemon = project.start()
    gate.await_arrival()
    gate.release()
    assert outcome(daemon) == "passed"
    source.write_text("other text")
    eventually(lambda: tally.read_text() == "..")
    gate.await_arrival()
    os.link(source, tmp_path / "link")
    gate.release()
    gate.let_through_until(lambda: daemon.call("status")["checks"][0]["state"] == "current")
    assert tally.read_text() == ".."


def test_edits_in_a_worktree_inside_the_project_rerun_nothing(project):
    project.config("[daemon]\nstrace = false\n")
    project.write("a.txt", "")
    command(project, "cat a.txt")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "Start")
    (project.root / ".trees/work").mkdir(parents=True)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.git("worktree", "add", ".trees/work")
    assert rerun_by(daemon, lambda: project.write(".trees/work/a.txt", "edited")) == set()
    assert rerun_by(daemon, lambda: project.write(".trees/b.txt", "")) == {"c"}
