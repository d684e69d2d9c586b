"""`eb` for people: selecting checks, what it prints, and how it takes mistakes and Ctrl-C."""

import json
import os
import re
import signal
import subprocess

import psutil
import pytest

from tests.support.daemon import eventually, is_alive
from tests.support.processes import descendants
from tests.support.reports import Run, only_run


@pytest.fixture
def three(project):
    project.script("a", "pass", tags=["fast", "docs"])
    project.script("b", "exit('broken')", tags=["slow"])
    project.script("-c", "pass", tags=["fast"])
    return project


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--check-id a --check-id b", ["a", "b"]),
        ("--check-id -c", ["-c"]),
        ("--tag docs --tag slow", ["a", "b"]),
        ("--tag fast --check-id a --check-id b", ["a"]),
    ],
)
def test_flags_select_checks(three, flags, ids):
    assert three.cli("eb", "run", *flags.split()).returncode == ("b" in ids)
    assert only_run(three).ids == ids


@pytest.mark.parametrize("flag", ["--cwd", "--check-dir"])
def test_an_empty_folder_is_not_taken_for_the_root(project, flag):
    ended = project.cli("eb", "list", flag, "")
    assert ended.returncode and f"{flag} must not be empty" in ended.stderr


def test_the_report_scores_against_the_threshold(three):
    assert three.cli("eb", "run", "--pass-threshold", "0.66").returncode == 0
    run = only_run(three)
    assert re.fullmatch(r"\d{8}_\d{6}_[0-9a-f]{8}", run.report["run_id"])
    assert (run.report["run_id"], run.report["output_dir"]) == (run.folder.name, str(run.folder))
    assert (run.report["points_earned"], run.report["percentage"]) == (2, 66.7)
    assert json.loads((run.folder / "checks/b.json").read_text()) == run.check("b")
    assert three.cli("eb", "run", "--pass-threshold", "0.667").returncode == 1


def test_the_summary_gives_each_failures_reason_and_place(project):
    head = "schema_version: 1\nid: a\ntype: deterministic\ndescription: d\n"
    project.write(
        "eval_checks/a.yaml", f"{head}script: |\n  rows = 3\n  assert rows > 9, 'too few'\n"
    )
    ended = project.cli("eb", "run")
    assert re.search(r"\[1/1\] failed a ", ended.stderr)
    for text in (ended.stdout, (only_run(project).folder / "report.md").read_text()):
        assert "AssertionError: too few" in text
        assert "eval_checks/a.yaml:7" in text
    assert "FAIL 0 of 1 passed" in ended.stdout


def test_terminal_escapes_stay_text(project):
    project.script("a", r"exit('\x1b[2Jgone\x07')", description="One\n\x1b[31mtwo\tthree")
    ended = project.cli("eb", "run", "--verbose")
    assert r"\x1b[2Jgone\x07" in ended.stdout
    assert "\x1b" not in ended.stdout + ended.stderr
    assert project.cli("eb", "list").stdout.split("\t")[2] == r"One \x1b[31mtwo three"


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("", 2, "COMMAND"),
        ("run --check", 2, "--check"),
        ("run --flat-output", 2, "--output-dir"),
        ("run --max-parallel-checks 0", 2, "1 or more"),
        ("run --shard 3/2", 2, "K/N"),
        ("run --result-out r.md --provenance-field x", 2, "KEY=VALUE"),
        ("run --pass-threshold 80", 1, "at most 1"),
        ("run --cwd gone", 1, "not a folder"),
        ("run --check-dir gone", 1, "not a folder"),
        ("run --check-id goood", 1, "Did you mean `good`?"),
        ("run --tag fsat", 1, "Did you mean `fast`?"),
        ("run --output-dir file", 1, "file"),
        ("run --output-dir file/x", 1, "file"),
        ("run --output-dir eval_checks --flat-output", 1, "not empty"),
        ("run --output-dir link --flat-output", 1, "link"),
        ("run --result-out link", 1, "link"),
        ("run --result-out eval_checks", 1, "folder"),
        ("run --junit file/x.xml", 1, "not a folder"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(project, command, status, cause):
    project.script("good", "open('ran', 'w')", tags=["fast"])
    project.write("file", "")
    (project.root / "link").symlink_to("nowhere")
    ended = project.cli("eb", *command.split())
    assert ended.returncode == status
    assert cause in ended.stderr
    assert "Traceback" not in ended.stderr
    assert not (project.root / "ran").exists()


def test_having_no_checks_fails_only_a_run(project):
    assert [project.cli("eb", name).returncode for name in ("run", "validate", "list")] == [1, 0, 0]


def test_validate_reports_every_problem_and_passes_with_warnings(project):
    project.script("a", "def (")
    ended = project.cli("eb", "validate")
    assert (ended.returncode, ended.stdout) == (0, "1 check is valid, with 1 warning.\n")
    project.write("eval_checks/b.yaml", "")
    project.write("eval_checks/c.yaml", "[")
    ended = project.cli("eb", "validate")
    assert ended.returncode == 1
    assert re.findall(r"(?m)^eval_checks/(\w)\.yaml:\d", ended.stderr) == ["a", "b", "c"]


def test_folders_in_flags_start_at_the_root(project):
    project.config("")
    project.script("a", "pass")
    (project.root / "eval_checks").rename(project.root / "mine")
    project.write("below/file", "")
    flags = "--cwd below --check-dir mine --output-dir out --flat-output"
    assert project.cli("eb", "run", *flags.split()).returncode == 0
    assert sorted(os.listdir(project.root / "out")) == ["checks", "report.json", "report.md"]


def test_no_project_config_makes_cwd_the_root(project):
    project.config("[")
    project.script("a", "pass")
    assert project.cli("eb", "run", "--cwd", "eval_checks", "--no-project-config").returncode == 0
    assert len(list(project.root.glob("eval_checks/.eval-banana/results/*/report.json"))) == 1


def test_cached_reuses_only_verdicts_that_still_hold(project):
    for name in ("a", "b"):
        project.write(name, "1")
        project.script(name, f"assert open({name!r}).read() == '1'")

    def started(folder, *flags):
        project.cli("eb", "run", "--flat-output", "--output-dir", folder, *flags)
        return [(c["started_at"], c["status"]) for c in Run(project.root / folder).report["checks"]]

    first = started("first", "--cached")
    project.write("b", "2")
    second = started("second", "--cached")
    assert (second[0], second[1][1]) == (first[0], "failed")
    assert started("third")[0] != first[0]


def test_a_run_leaves_git_status_clean(project):
    project.script("a", "pass")
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.cli("eb", "run", "--cached")
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=project.root, text=True)
    assert status == "?? eval_checks/\n"


def test_the_report_survives_a_check_that_deletes_its_folder(project):
    project.script("a", "print('first')")
    project.script("b", "import shutil\nshutil.rmtree('.eval-banana')")
    project.script("c", "pass")
    assert project.cli("eb", "run", "--max-parallel-checks", "1").returncode == 0
    assert (only_run(project).folder / "checks/a.stdout.txt").read_text() == "first\n"


def test_a_report_that_cannot_be_written_fails_the_run_and_keeps_the_verdicts(project):
    project.script("a", "import os\nos.mkdir('out/report.json')")
    ended = project.cli("eb", "run", "--flat-output", "--output-dir", "out")
    assert ended.returncode == 1
    assert "Cannot write the report" in ended.stderr
    assert "1 of 1 passed" in ended.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_running(project, number):
    os.mkfifo(project.root / "ready")
    project.script(
        "a",
        "import subprocess, time\nsubprocess.Popen(['sleep', '600'])\n"
        "open('ready', 'w').close()\ntime.sleep(600)",
    )
    eb = project.popen("eb", "run", stderr=subprocess.PIPE)
    (project.root / "ready").read_text()
    processes = descendants(psutil.Process(eb.pid))
    assert ["sleep", "600"] in processes.values()
    eb.send_signal(number)
    assert "Traceback" not in eb.communicate()[1]
    assert eb.returncode == 128 + number
    eventually(lambda: not any(map(is_alive, processes)), 3)


def test_a_closed_pipe_changes_neither_report_nor_status(project):
    project.script("a", "pass")
    reader, writer = os.pipe()
    os.close(reader)
    eb = project.popen("eb", "run", stdout=writer, stderr=writer)
    os.close(writer)
    assert eb.wait() == 0
    assert only_run(project).ids == ["a"]


def test_init_writes_a_valid_config_and_the_schema_that_it_names(project):
    config = project.root / ".eval-banana/config.toml"
    config.unlink(missing_ok=True)
    ended = project.cli("eb", "init")
    schema = re.search(r"\$schema=\.\./(\S+)", ended.stdout)[1]
    assert (project.root / schema).read_text() == project.cli("eb", "schema").stdout
    assert project.cli("eb", "validate").stderr == ""
    config.write_text("# mine")
    assert (project.cli("eb", "init").returncode, config.read_text()) == (1, "# mine")
    assert project.cli("eb", "init", "--force").returncode == 0
    assert "[core]" in config.read_text()
