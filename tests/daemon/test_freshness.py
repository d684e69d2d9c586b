"""A verdict follows whatever its check looked at, and nothing else makes the check run."""

import mmap
import os
import py_compile
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.watching import outcome, rerun_by

READS_F = "assert open('f').read() == 'good'"


def rewrite_unnoticeably(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(params=["fork", "spawn"])
def either_isolation(request, project):
    project.config(f"[daemon]\nisolation = '{request.param}'\n")


def test_follows_overwriting_renaming_over_and_deleting(project, either_isolation):
    file = project.write("f", "good")
    project.script("c", READS_F)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    file.write_text("evil")
    assert outcome(daemon) == "failed"
    assert daemon.verdict("c")["cause"] == {"kind": "changed", "paths": ["f"]}
    for text, expected in [("good", "passed"), ("evil", "failed"), ("good", "passed")]:
        project.write("f.tmp", text).replace(file)
        assert outcome(daemon) == expected
    file.unlink()
    assert outcome(daemon) == "failed"


def test_follows_a_rewrite_of_equal_size_and_time_also_while_stopped(project):
    file = project.write("f", "good")
    project.script("c", READS_F)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    rewrite_unnoticeably(file, "evil")
    assert outcome(daemon) == "failed"
    daemon.stop()
    rewrite_unnoticeably(file, "good")
    assert outcome(project.start()) == "passed"


def test_follows_a_write_that_leaves_the_files_times_alone(project):
    """Only the first write to a mapped page stamps the file, much as on a coarse file system."""
    file = project.write("f", "evil")
    project.script("c", READS_F)
    daemon = project.start()
    assert outcome(daemon) == "failed"
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapped:
        mapped[:] = b"good"
        assert outcome(daemon) == "passed"
        mapped[:] = b"evil"
        assert outcome(daemon) == "failed"


def test_the_same_bytes_or_an_unrelated_file_run_nothing(project):
    project.write("f", "good")
    project.script("c", "import os\nassert os.path.exists('f')\n" + READS_F)
    project.script("other", "open('g').read()")
    daemon = project.start()
    assert rerun_by(daemon, lambda: project.write("f", "good")) == set()
    assert rerun_by(daemon, lambda: project.write("notes/new.md", "text")) == set()
    assert rerun_by(daemon, lambda: project.write("g", "text")) == {"other"}


def test_a_restart_with_nothing_changed_runs_nothing(project):
    project.write("f", "good")
    project.script("c", READS_F)
    project.script("failing", "raise SystemExit('no')")
    daemon = project.start()
    before = daemon.status()["checks"]
    daemon.stop()
    assert project.start().status()["checks"] == [{**check, "cached": True} for check in before]


def test_an_error_is_not_reused_after_a_restart(project):
    project.check("c", type="deterministic", script_path="missing.py")
    daemon = project.start()
    first = daemon.verdict("c")
    daemon.stop()
    second = project.start().verdict("c")
    assert first["status"] == second["status"] == "error"
    assert second["started_at"] != first["started_at"]


@pytest.mark.parametrize(
    ("source", "created"),
    [
        ("assert not pathlib.Path('a/b/f').exists()", "a/b/f"),
        ("assert not list(pathlib.Path('.').rglob('*.py'))", "new/deep/er/x.py"),
        ("assert not glob.glob('src/**/*.py', recursive=True)", "src/a/x.py"),
        ("assert not any(files for _, _, files in os.walk('src'))", "src/a/x.py"),
        ("assert not os.access('a/f', os.R_OK)", "a/f"),
        ("assert not importlib.util.find_spec('later')", "later.py"),
    ],
)
def test_follows_a_file_that_appears(project, source, created):
    head = "import glob, importlib.util, os, pathlib, sys\nsys.path.append(os.getcwd())\n"
    project.script("c", head + source)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write(created, "")
    assert outcome(daemon) == "failed"


@pytest.mark.parametrize(
    "size",
    [
        "os.path.getsize('d/f')",
        "pathlib.Path('d/f').stat().st_size",
        "next(os.scandir('d')).stat().st_size",
        "os.stat('f', dir_fd=os.open('d', os.O_RDONLY)).st_size",
        "len(os.read(os.open('f', os.O_RDONLY, dir_fd=os.open('d', os.O_RDONLY)), 9))",
    ],
)
def test_follows_a_size(project, size):
    project.write("d/f", "1")
    project.script("c", f"import os, pathlib\nassert {size} == 1")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert daemon.call("explain", check="c")["exact"]
    project.write("d/f", "12")
    assert outcome(daemon) == "failed"


def test_follows_a_mode(project):
    file = project.write("f", "")
    project.script("c", "import os\nassert os.access('f', os.X_OK)")
    daemon = project.start()
    assert outcome(daemon) == "failed"
    file.chmod(0o755)
    assert outcome(daemon) == "passed"


def test_follows_a_swapped_folder_and_then_forgets_the_old_one(project):
    project.write("a/sub/f", "good")
    project.write("b/sub/f", "evil")
    project.script("c", "assert open('a/sub/f').read() == 'good'")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    (project.root / "a").rename(project.root / "old")
    (project.root / "b").rename(project.root / "a")
    assert outcome(daemon) == "failed"
    assert rerun_by(daemon, lambda: project.write("old/sub/f", "else")) == set()


def test_follows_each_hop_of_a_link(project, tmp_path):
    project.write("one", "good")
    outside = tmp_path / "outside"
    outside.write_text("evil")
    (project.root / "hop").symlink_to("one")
    (project.root / "f").symlink_to("hop")
    project.script("c", READS_F)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    (project.root / "hop").unlink()
    (project.root / "hop").symlink_to(outside)
    assert outcome(daemon) == "failed"
    outside.write_text("good")
    assert outcome(daemon) == "passed"


def test_never_runs_stale_bytecode(project, either_isolation):
    module = project.write("limits.py", "MAX = 5\n")
    py_compile.compile(module)
    project.script("c", "import sys\nsys.path.insert(0, '.')\nimport limits\nprint(limits.MAX)")
    daemon = project.start()
    assert daemon.verdict("c")["reason"] == "5"
    rewrite_unnoticeably(module, "MAX = 1\n")
    assert daemon.verdict("c")["reason"] == "1"


def test_follows_a_script_file_and_modules_beside_it(project):
    project.write("eval_checks/c.py", "import json, beside\nprint(json.dumps(beside.VALUE))")
    project.write("eval_checks/beside.py", "VALUE = 1")
    project.check("c", type="deterministic", script_path="c.py")
    daemon = project.start()
    assert daemon.verdict("c")["reason"] == "1"
    assert rerun_by(daemon, lambda: project.script("another", "pass")) == {"another"}
    project.write("eval_checks/beside.py", "VALUE = 2")
    assert daemon.verdict("c")["reason"] == "2"
    project.write("eval_checks/json.py", "dumps = 'shadowed {}'.format")
    assert daemon.verdict("c")["reason"] == "shadowed 2"
    project.write("eval_checks/c.py", "print(3)")
    assert daemon.verdict("c")["reason"] == "3"


@pytest.mark.parametrize("path", ["dist/f", "ignored.log", "node_modules/x/f", "caf\udce9"])
def test_follows_files_that_other_tools_ignore(project, path):
    project.write(".gitignore", "*\n")
    project.write(path, "good")
    project.script("c", f"assert open({path!a}).read() == 'good'")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write(path, "evil")
    assert outcome(daemon) == "failed"
    daemon.stop()
    assert project.start().verdict("c")["cached"]


def test_follows_grep_sqlite_and_git_and_then_stays_quiet(project, either_tracer):
    def insert(statement):
        with closing(sqlite3.connect(project.root / "db")) as db, db:
            db.execute(statement)

    project.write("f", "good")
    insert("CREATE TABLE t (x)")
    project.script("grep", "import subprocess\nsubprocess.run(['grep', 'good', 'f'], check=True)")
    query = "SELECT count(*) FROM t"
    project.script("sql", f"import sqlite3\nprint(*sqlite3.connect('db').execute({query!r}))")
    git = "subprocess.check_output(['git', 'status', '--porcelain'])"
    project.script("git", f"import subprocess\nassert not {git}")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    assert daemon.call("explain", check="grep")["exact"] == (either_tracer == "strace")
    project.write("f", "evil")
    insert("INSERT INTO t VALUES (1)")
    assert (outcome(daemon, "grep"), outcome(daemon, "git")) == ("failed", "failed")
    assert daemon.verdict("sql")["reason"] == "(1,)"
    project.git("commit", "-am", "second")
    assert outcome(daemon, "git") == "passed"
    assert rerun_by(daemon, lambda: project.git("status")) == set()


def test_declared_inputs_stand_in_for_the_fallback(project):
    project.config("[daemon]\nstrace = false\n")
    project.write("src/a.txt", "")
    source = "import os\nos.path.exists('traced')\nassert not os.system('! grep -r bad src')"
    project.script("c", source, inputs=["src/**/*.txt"])
    daemon = project.start()
    assert rerun_by(daemon, lambda: project.write("docs/page.md", "")) == set()
    assert rerun_by(daemon, lambda: project.write("traced", "")) == {"c"}
    project.write("src/new/b.txt", "bad")
    assert outcome(daemon) == "failed"
    project.write("src/new/b.txt", "fine")
    assert outcome(daemon) == "passed"


def test_the_fallback_leaves_out_what_is_ignored(project):
    project.config("[daemon]\nstrace = false\nignore = ['docs/', '!keep.log']\n")
    project.write("docs/page.md", "")
    project.write("node_modules/x", "")
    project.script("c", "import os\nos.system('true')")
    daemon = project.start()
    assert daemon.call("explain", check="c")["inexact_because"]
    for path in ("docs/page.md", "server.log", "node_modules/x", ".f.swp"):
        assert rerun_by(daemon, lambda path=path: project.write(path, "new")) == set()
    for path in ("keep.log", "build/out"):
        assert rerun_by(daemon, lambda path=path: project.write(path, "new")) == {"c"}


def test_follows_a_variable_across_a_restart_and_warns_another_shell(project):
    project.script("c", "import os\nassert os.environ.get('MODE') == 'good'")
    project.script("other", "pass")
    project.env["MODE"] = "good"
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.env["MODE"] = "a-secret-value"
    warning = project.cli("eb-client", "status").stderr
    assert "MODE" in warning and "eb-daemon restart" in warning
    assert project.cli("eb-client", "status", "other").stderr == ""
    daemon.stop()
    daemon = project.start()
    assert outcome(daemon) == "failed"
    assert daemon.verdict("c")["cause"]["kind"] == "environment"
    assert daemon.verdict("other")["cached"]
    daemon.stop()
    for file in (project.root / ".eval-banana/state").iterdir():
        assert b"a-secret-value" not in file.read_bytes()


def test_follows_the_projects_virtual_environment(project):
    project.script("c", "import package")
    daemon = project.start()
    assert outcome(daemon) == "failed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"])
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    assert outcome(daemon) == "failed"
    project.write(site / "package/__init__.py", "")
    assert outcome(daemon) == "passed"
    shutil.rmtree(site / "package")
    assert outcome(daemon) == "failed"
    project.write("src/package.py", "")
    project.write(site / "editable.pth", f"{project.root}/src\n")
    assert outcome(daemon) == "passed"


def test_follows_the_config_through_breaking_and_mending(project):
    project.script("good", "pass")
    project.script("bad", "raise SystemExit(1)")
    daemon = project.start()
    assert not daemon.status()["run_passed"]
    project.config("[core]\npass_threshold = 0.5\n")
    assert daemon.status()["run_passed"]
    project.config("[core\n")
    status = daemon.status()
    assert not status["run_passed"]
    assert [problem["path"] for problem in status["problems"]] == [".eval-banana/config.toml"]
    project.config("[core]\npass_threshold = 0.5\n")
    assert daemon.status()["run_passed"]


def test_a_check_appears_moves_and_is_removed(project):
    def paths():
        return [check["source_path"] for check in daemon.status()["checks"]]

    text = project.script("c", "pass").read_text()
    shutil.rmtree(project.root / "eval_checks")
    daemon = project.start()
    assert paths() == []
    file = project.write("pkg/new/eval_checks/c.yaml", text)
    assert paths() == ["pkg/new/eval_checks/c.yaml"]
    file = file.rename(file.with_name("d.yaml"))
    assert paths() == ["pkg/new/eval_checks/d.yaml"]
    file.unlink()
    assert paths() == []


def test_a_broken_file_stops_only_itself(project):
    project.script("c", "pass")
    project.write("eval_checks/broken.yaml", "schema_version: 1\nid: [\n")
    status = project.start().status()
    assert [check["status"] for check in status["checks"]] == ["passed"]
    assert status["problems"][0]["path"] == "eval_checks/broken.yaml"
    assert not status["run_passed"]


def test_status_is_right_when_the_watcher_hears_nothing(project, tmp_path):
    os.link(project.write("f", "good"), tmp_path / "another-name")
    project.script("c", READS_F)
    daemon = project.start()
    assert outcome(daemon) == "passed"
    (tmp_path / "another-name").write_text("evil")
    assert outcome(daemon) == "failed"
    subscription = daemon.subscribe()
    (tmp_path / "another-name").write_text("good")
    subscription.until_verdict("c", status="passed")


@pytest.mark.parametrize("poll", ["false", "true"])
def test_a_subscriber_gets_there_without_asking(project, poll):
    project.config(f"[daemon]\npoll = {poll}\n")
    project.script("c", "assert open('a/b/f').read() == 'good'")
    daemon = project.start()
    assert outcome(daemon) == "failed"
    subscription = daemon.subscribe()
    for _ in range(3):
        project.write("a/b/f", "good")
        subscription.until_verdict("c", status="passed")
        shutil.rmtree(project.root / "a")
        subscription.until_verdict("c", status="failed")
    assert daemon.call("doctor")["watcher"] == ("poll" if poll == "true" else "events")


def test_a_manual_check_turns_stale_and_waits(project):
    project.write("f", "good")
    project.script("c", READS_F, trigger="manual")
    daemon = project.start()
    assert (daemon.verdict("c")["state"], daemon.verdict("c")["status"]) == ("stale", None)
    assert daemon.call("run")["counts"]["stale"] == 1
    assert daemon.call("run", stale=True)["run_passed"]
    project.write("f", "evil")
    assert (daemon.verdict("c")["state"], daemon.verdict("c")["status"]) == ("stale", "passed")
    project.write("f", "good")
    assert outcome(daemon) == "passed"


def test_a_verdict_expires(project):
    project.script("c", "pass", max_age_seconds=0.2)
    subscription = project.start().subscribe()
    verdict = subscription.until_verdict("c", cause={"kind": "expired", "paths": []})
    assert verdict["status"] == "passed"


def test_affected_names_the_checks_that_an_edit_would_reach(project):
    project.write("f", "good")
    project.write("src/a.py", "")
    project.script("reads", READS_F)
    project.script("lists", "import os\nos.listdir('src')")
    project.script("manual", READS_F, trigger="manual", inputs=["data/*.csv"])
    daemon = project.start()
    daemon.call("run", stale=True)

    def affected(path):
        return {c["check_id"]: c["effect"] for c in daemon.call("affected", paths=[path])["checks"]}

    assert affected("f") == {"reads": "run", "manual": "stale"}
    assert affected("src/a.py") == affected("data/x.txt") == {}
    assert affected("src/new/b.py") == affected("src") == {"lists": "run"}
    assert affected("data/x.csv") == {"manual": "stale"}
    assert affected("eval_checks/reads.yaml") == {"reads": "run"}


@pytest.mark.parametrize(
    "read",
    [
        "os.symlink(os.path.abspath('d/f'), f'{tmp}/l'); text = open(f'{tmp}/l').read()",
        "os.link('d/f', f'{tmp}/l'); text = open(f'{tmp}/l').read()",
    ],
)
def test_follows_a_file_read_through_a_link_of_the_checks_own(project, either_tracer, read):
    project.write("d/f", "good")
    project.script(
        "c",
        f"""
        import json, os, sys
        tmp = json.load(open(sys.argv[1]))["output_dir"]
        {read}
        assert text == 'good'
        """,
    )
    daemon = project.start()
    for text, expected in [("good", "passed"), ("evil", "failed"), ("good", "passed")]:
        project.write("d/f", text)
        assert outcome(daemon) == expected


def test_a_child_python_never_runs_stale_bytecode(project, either_tracer):
    module = project.write("limits.py", "MAX = 5\n")
    child = "[sys.executable, '-c', 'import limits; print(limits.MAX)']"
    project.script("c", f"import subprocess, sys\nsubprocess.run({child})")
    daemon = project.start()
    assert daemon.verdict("c")["reason"] == "5"
    second = module.stat().st_mtime_ns // 10**9 * 10**9
    draft = project.write("draft", "MAX = 1\n")
    os.utime(draft, ns=(second, second))
    draft.replace(module)
    assert daemon.verdict("c")["reason"] == "1"
