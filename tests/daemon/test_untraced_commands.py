"""Without strace, a check follows what its commands name, wherever that is."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.watching import Gate


@pytest.fixture(autouse=True)
def without_strace(project):
    project.config('[daemon]\nstrace = false\nignore = ["dist"]\n')


def shell(project, name, line, **fields):
    """Each run is noted outside the project."""
    source = f"""
        import subprocess
        print({name!r}, file=open("../runs", "a"))
        raise SystemExit(subprocess.run({line!r}, shell=True).returncode)
    """
    project.script(name, source, **fields)


def runs(project):
    return (project.root.parent / "runs").read_text().split()


def failing(daemon):
    verdicts = daemon.status()["checks"]
    assert {verdict["state"] for verdict in verdicts} == {"current"}, verdicts
    return {verdict["check_id"] for verdict in verdicts if verdict["status"] != "passed"}


@pytest.mark.parametrize("fields", [{}, {"inputs": ["src"]}])
def test_named_files_are_followed_though_the_fallback_lacks_them(project, fields):
    for name in ("src/app.py", "build.log", "dist/app.js", "../bin/tool"):
        project.write(name, "#!/bin/sh\n").chmod(0o755)
    project.env["PATH"] = f"{project.root.parent}/bin:{project.env['PATH']}"
    cases = {
        "ignored": ("! grep -q ERROR build.log", "build.log"),
        "missing": ("! test -e ../later", "../later"),
        "folder": ("! grep -rq ERROR dist", "dist/deep/new.js"),
        "pattern": ("! cat logs/*.log | grep -q ERROR", "logs/new.log"),
        "program": ("true && tool", "../bin/tool"),
    }
    for name, (line, _) in cases.items():
        shell(project, name, line, **fields)
    (project.root / "logs").mkdir()
    daemon = project.start()
    assert not failing(daemon)
    for _, path in cases.values():
        project.write(path, "#!/bin/sh\nexit 1 # ERROR\n")
    assert failing(daemon) == set(cases)


def test_a_word_given_to_git_is_followed_before_and_after_it_names_a_file(project):
    source = """
        import subprocess
        done = subprocess.run(["git", "hash-object", "dist"], capture_output=True, text=True)
        assert not done.stdout.startswith("e69de29"), "it is empty"
    """
    project.script("c", source)
    daemon = project.start()
    assert not failing(daemon)
    for content, failures in (("", {"c"}), ("built", set()), ("", {"c"})):
        project.write("dist", content)
        assert failing(daemon) == failures


def test_a_database_outside_the_project_is_followed_by_a_cached_run(project):
    source = """
        import sqlite3
        print("c", file=open("../runs", "a"))
        assert not sqlite3.connect("../db").execute("select * from t").fetchall()
    """
    project.script("c", source)
    with closing(sqlite3.connect(project.root.parent / "db", isolation_level=None)) as database:
        database.execute("create table t (x)")
        assert [project.cli("eb", "run", "--cached").returncode for _ in "12"] == [0, 0]
        assert runs(project) == ["c"]
        database.execute("insert into t values (1)")
        assert project.cli("eb", "run", "--cached").returncode == 1


@pytest.mark.parametrize("fields", [{}, {"inputs": ["eval_checks/told.yaml"]}])
def test_a_named_file_that_the_command_writes_does_not_keep_it_running(project, fields):
    # The target is worked out as it runs, so the script's text does not give it away.
    project.write("../writer", '#!/bin/sh\neval "echo $$ >${1#*=}"\n').chmod(0o755)
    shell(project, "told", "echo $$ >> out.log; ../writer --junitxml=x.xml > out.txt", **fields)
    shell(project, "report", "../writer lcov.info; cat lcov.info", inputs=["*/report.yaml"])
    daemon = project.start()
    assert not failing(daemon)
    before = runs(project)
    assert before.count("told") <= (1 if fields else 4) and before.count("report") <= 4
    assert not failing(daemon) and runs(project) == before


def test_a_named_log_that_grows_during_run_after_run_is_not_taken_for_the_tools_own(
    project, tmp_path
):
    gate = Gate(tmp_path)
    log = project.write("build.log", "0")
    project.write("../tool", '#!/bin/sh\ncat "$1"\n').chmod(0o755)
    project.script("c", f"import os\nprint(os.popen('../tool build.log').read())\n{gate.line}")
    daemon = project.start()
    subscription = daemon.subscribe()
    for number in range(3):
        gate.await_arrival()
        log.write_text(str(number + 1))
        gate.release()
        subscription.until_verdict("c", state="queued", reason=str(number))
    gate.let_through_until(lambda: daemon.call("status")["settled"])
    assert daemon.verdict("c")["reason"] == "3"


def test_a_check_that_names_the_whole_disk_runs_on_changes_and_is_never_current(project):
    shell(project, "c", "cat f / 2>/dev/null | grep -q second")
    daemon = project.start()
    for text, status in ("first", "failed"), ("second", "passed"):
        project.write("f", text)
        verdict = daemon.verdict("c")
        assert (verdict["state"], verdict["status"]) == ("stale", status)
    before = runs(project)
    assert "too many files" in str(daemon.status()) and runs(project) == before
    shell(project, "c", "cat f / 2>/dev/null | grep -q second", inputs=["f"])
    assert not failing(daemon)


def test_a_secret_among_the_arguments_is_not_kept_as_a_missing_file(project):
    project.env["DB_PASSWORD"] = "tr0ub4dor3xyz"
    shell(project, "c", "! cat $DB_PASSWORD later", inputs=["eval_checks"])
    daemon = project.start()
    assert not failing(daemon)
    paths = {each["path"] for each in daemon.call("explain", check="c")["inputs"]}
    assert "later" in paths and "tr0ub4dor3xyz" not in paths


def test_a_secret_in_a_checks_code_is_not_kept_as_the_name_of_a_variable(project):
    key = project.env["API_KEY"] = "AKIA0000000000000000"
    project.script("c", f"key, name = {key!r}, 'NO_SECRET'")
    assert project.cli("eb", "run", "--cached").returncode == 0
    stored = b"".join(map(Path.read_bytes, project.root.glob(".eval-banana/state/*.*")))
    assert b"NO_SECRET" in stored and key.encode() not in stored


@pytest.mark.parametrize(
    "marker",
    [
        "node_modules/.pnpm/lock.yaml",
        "web/node_modules/.yarn-state.yml",
        "web/node_modules/@bun/leaves-no-marker/package.json",
    ],
)
def test_installing_and_removing_packages_is_followed(project, marker):
    project.write(marker, "1")
    project.write("probe", f"cat {marker}")
    shell(project, "c", 'test "$(eval $(cat probe))" = 1')
    daemon = project.start()
    assert not failing(daemon)
    project.write(marker, "2")
    assert failing(daemon)
    project.write(marker, "1")
    assert not failing(daemon)
    shutil.rmtree(project.root / f"{marker.partition('node_modules')[0]}node_modules")
    assert failing(daemon)
