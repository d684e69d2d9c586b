"""What is and is not an input: `ignore`, a tool's scratch, git's index and links that lead out."""

import os
import sys

import pytest

from tests.support.watching import Tally, outcome, rerun_by


@pytest.mark.parametrize(
    ("source", "inputs"),
    [
        ("print([open(f'd/{name}').read() for name in os.listdir('d')])", None),
        ("os.system('cat d/*')", None),
        ("os.system('cat d/*')", ["d/*"]),
    ],
)
def test_what_a_check_ignores_is_never_its_input(project, either_tracer, source, inputs):
    project.write("d/noise.tmp", "")
    project.write("d/data", "")
    project.script("c", f"import os\n{source}", inputs=inputs, ignore=["**/*.tmp"])
    project.script("other", f"import os\n{source}", inputs=inputs)
    daemon = project.start()
    assert rerun_by(daemon, lambda: project.write("d/noise.tmp", "more")) == {"other"}
    assert rerun_by(daemon, lambda: project.write("d/new.tmp", "")) == {"other"}
    (affected,) = daemon.call("affected", paths=["d/newer.tmp"])["checks"]
    assert affected["check_id"] == "other"
    assert rerun_by(daemon, lambda: project.write("d/data", "more")) == {"c", "other"}
    daemon.stop()
    project.write("d/newer.tmp", "")
    assert project.start().verdict("c")["cached"]


@pytest.mark.parametrize("source", ["os.listdir('.')", "os.system('ls')"])
def test_a_cause_names_the_file_that_came_or_went(project, either_tracer, source):
    project.script("c", f"import os\n{source}")
    daemon = project.start()
    daemon.status()
    file = project.write("new.txt", "")
    assert daemon.verdict("c")["cause"] == {"kind": "changed", "paths": ["new.txt"]}
    file.unlink()
    assert daemon.verdict("c")["cause"] == {"kind": "changed", "paths": ["new.txt"]}


@pytest.mark.parametrize("cached_run", [False, True])
def test_a_cause_names_the_file_that_came_while_no_daemon_ran(project, either_tracer, cached_run):
    project.write("old.py", "")
    project.write("__pycache__/old.pyc", "")  # Or the import would disturb the others' listings.
    project.script("lists", "import os\nos.listdir('.')")
    project.script("spawns", "import os\nos.system('ls')")
    project.script("globs", "pass", inputs=["*.py"])
    project.script("imports", "import sys\nsys.path.append('.')\nimport new")
    project.cli("eb", "run", "--cached")
    project.write("new.py", "")
    if cached_run:
        project.cli("eb", "run", "--cached")
    for verdict in project.start().status()["checks"]:
        assert (verdict["cause"]["paths"], verdict["cached"]) == (["new.py"], cached_run), verdict


def test_a_cause_never_names_the_root(project):
    project.config("[daemon]\nstrace = false\n")
    file = project.write("old.txt", "")
    project.script("lists", "import os\nos.listdir('.')")
    project.script("spawns", "import os\nos.system('ls')")
    project.cli("eb", "run", "--cached")
    file.unlink()
    assert [verdict["cause"] for verdict in project.start().status()["checks"]] == [
        {"kind": "changed", "paths": ["old.txt"]},
        {"kind": "changed", "paths": []},
    ]


def test_bytecode_of_a_source_that_changed_while_no_daemon_ran_is_not_used(project, either_tracer):
    """The shell hides this Python from us, and Python goes by the source's size and time."""
    os.utime(project.write("m.py", "OK = 1"), (1, 1))
    command = f"true && {sys.executable} -c 'import m; assert m.OK'"
    project.script("c", f"import os\nassert not os.system({command!r})")
    assert project.cli("eb", "run", "--cached").returncode == 0
    os.utime(project.write("m.py", "OK = 0"), (1, 1))
    assert project.cli("eb", "run", "--cached").returncode == 1
    os.utime(project.write("m.py", "OK = 1"), (1, 1))
    assert outcome(project.start()) == "passed"


def test_in_the_fallback_a_file_that_is_only_touched_reruns_nothing(project):
    project.config("[daemon]\nstrace = false\n")
    project.write("f", "same")
    project.script("c", "import os\nos.system('cat f')")
    assert rerun_by(project.start(), lambda: project.write("f", "same")) == set()


def test_a_tools_own_log_folder_outside_the_project_is_no_input(project, either_tracer, tmp_path):
    """As `npx` does it."""
    logs = tmp_path / "logs"
    logs.mkdir()
    tallies = {name: Tally(tmp_path, name) for name in "ab"}
    for name, tally in tallies.items():
        project.script(name, f"import os\n{tally.line}\nos.system('ls {logs}; : > {logs}/$$')")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    assert [tally.runs for tally in tallies.values()] == [1, 1]


def test_follows_the_file_times_that_git_caches(project, either_tracer):
    file = project.write("f", "one")
    os.utime(file, (1, 1))
    project.script("c", "import os\nassert not os.system('git diff-index --quiet HEAD')")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    file.write_text("two")
    assert outcome(daemon) == "failed"
    file.write_text("one")
    os.utime(file, (2, 2))
    assert outcome(daemon) == "failed"
    project.git("status")
    assert outcome(daemon) == "passed"


def test_the_fallback_follows_a_folder_link_out_of_the_project(project, tmp_path):
    shared = tmp_path / "shared"
    (project.root / "data").symlink_to(shared)
    project.config("[daemon]\nstrace = false\n")
    project.script("c", "import os\nassert not os.system('grep good data/sub/f')")
    daemon = project.start()
    assert outcome(daemon) == "failed"
    project.write(shared / "sub/f", "good")
    (shared / "loop").symlink_to(shared)
    assert outcome(daemon) == "passed"
    project.write(shared / "sub/f", "evil")
    assert outcome(daemon) == "failed"
    project.write(shared / "sub/f", "good")
    assert outcome(daemon) == "passed"
    shared.rename(tmp_path / "gone")
    assert outcome(daemon) == "failed"


def test_a_path_that_is_resolved_in_a_linked_temporary_folder_is_the_runs_own(
    project, either_tracer
):
    (project.root.parent / "private").mkdir()
    (project.root.parent / "tmp").symlink_to("private")
    project.env["TMPDIR"] = str(project.root.parent / "tmp")
    source = """
        import pathlib, tempfile
        print("run", file=open("../runs", "a"))
        with tempfile.TemporaryDirectory() as folder:
            (pathlib.Path(folder) / "f").write_text("1")
            (pathlib.Path(folder) / "f").resolve().read_text()
        with tempfile.NamedTemporaryFile() as file:
            pathlib.Path(file.name).resolve().read_text()
        made = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path(tempfile.gettempdir()).resolve()))
        pathlib.Path(tempfile.gettempdir(), made.name).rmdir()
    """
    project.script("c", source)
    verdict = project.start().verdict("c")
    assert (verdict["state"], verdict["status"]) == ("current", "passed")
    assert (project.root.parent / "runs").read_text() == "run\n"


def test_a_link_through_which_a_script_reads_its_own_write_is_an_input(project):
    project.write("../other/f", "other")
    (project.root.parent / "real").mkdir()
    link = project.root.parent / "link"
    link.symlink_to("real")
    project.script("c", "print(end='own', file=open('../real/f', 'w'))\nprint(*open('../link/f'))")
    daemon = project.start()
    assert daemon.verdict("c")["reason"] == "own"
    link.unlink()
    link.symlink_to("other")
    assert daemon.verdict("c")["reason"] == "other"
