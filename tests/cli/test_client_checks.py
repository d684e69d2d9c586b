import json
import subprocess
import sys

import pytest

from tests.support.shown import EB_CLIENT, slow_check, todo_check
from tests.support.terminal import Terminal


@pytest.fixture
def failing(project):
    project.write("notes.txt", "one\ntwo TODO\nTODO\n")
    todo_check(project, tags=["docs"])
    project.script("fine", "pass")
    daemon = project.start()
    daemon.status()
    return daemon


def test_status_leads_with_failures_and_their_locations(project, failing):
    result = project.cli("eb-client", "status")
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "✗ no_todo failed",
        "    notes.txt:2:5: unfinished",
        "    notes.txt:3:1: unfinished",
        "✓ passed: fine",
        "FAIL  1 failed, 1 passed",
    ]


def test_exit_statuses_follow_their_order(project, failing):
    def status(*args):
        return project.cli("eb-client", "status", *args).returncode

    assert status("fine") == 0
    assert status("--tag", "docs") == 1
    assert status("--tag", "nothing") == 2
    assert status("fien") == 2
    slow_check(project)
    assert status() == 3
    assert status("--timeout", "0.05") == 3
    assert status("fine", "--wait", "no_todo") == 1
    project.write("eval_checks/broken.yaml", "id: [")
    assert status() == 2
    failing.stop()
    assert status() == 4


def test_json_is_the_result_on_one_line(project, failing):
    [line] = project.cli("eb-client", "status", "--json").stdout.splitlines()
    assert json.loads(line) == {**failing.status(), "environment_differs": []}


def test_short_status_is_silent_without_a_daemon(project, failing):
    assert project.cli("eb-client", "status", "--short").stdout == "✗1 ✓1\n"
    failing.stop()
    result = project.cli("eb-client", "status", "--short")
    assert (result.returncode, result.stdout, result.stderr) == (4, "", "")


@pytest.mark.parametrize(("no_color", "colour"), [("", "red"), ("1", "default")])
def test_colour_on_a_terminal_unless_declined(project, failing, no_color, colour):
    env = {**project.env, "NO_COLOR": no_color}
    with Terminal([EB_CLIENT, "status"], project.root, env) as terminal:
        assert terminal.finish() == 1
        assert terminal.colour_of("failed") == colour


def test_a_checks_escapes_never_reach_the_terminal(project):
    project.script("loud", r"import sys; sys.exit('a\x1b]0;title\x07\x9b2Jb')")
    project.start().status()
    for args in (["status"], ["output", "loud"], ["history", "loud"]):
        shown = project.cli("eb-client", *args).stdout
        assert "\\x9b2Jb" in shown
        assert all(line.isprintable() for line in shown.split("\n"))


def test_run_reruns_only_the_chosen(project, failing):
    result = project.cli("eb-client", "run", "--failed", "--json")
    assert result.returncode == 1
    assert failing.verdict("no_todo")["cause"]["kind"] == "requested"
    assert failing.verdict("fine")["cause"]["kind"] == "new"


def test_a_stale_check_is_not_green_until_it_is_asked_for(project):
    project.script("manual", "pass", trigger="manual")
    project.start()
    result = project.cli("eb-client", "status", "--wait")
    assert result.returncode == 1
    assert "eb-client run --stale" in result.stdout
    assert project.cli("eb-client", "run", "--stale").returncode == 0


def test_explain_output_history_and_affected_tell_the_story(project, failing):
    project.write("notes.txt", "done\n")
    failing.status()
    assert "Cause: notes.txt changed" in project.cli("eb-client", "explain", "no_todo").stdout
    assert "read 1 lines" in project.cli("eb-client", "output", "no_todo").stdout
    history = project.cli("eb-client", "history", "no_todo").stdout
    assert "failed  first run" in history
    assert "passed  notes.txt changed" in history
    inner = str(project.root / "eval_checks")
    affected = project.cli("eb-client", "affected", "../notes.txt", "--cwd", inner).stdout
    assert affected.split() == ["no_todo", "would", "run", "notes.txt"]
    assert "No check" in project.cli("eb-client", "affected", "other.txt").stdout


def test_explain_fits_on_a_screen_and_all_keeps_everything(project):
    for number in range(40):
        project.write(f"data/{number:02}/case.json", "{}")
    source = "import glob, os, subprocess, sys, yaml\nos.path.exists('absent')\n"
    source += "[open(name) for name in glob.glob('data/*/case.json')]\n"
    project.script("c", source + "subprocess.run([sys.executable, '-c', ''])")
    project.start().status()
    lines = project.cli("eb-client", "explain", "c").stdout.splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines if line.startswith("  "))
    assert len(lines) == 30
    assert lines[3].startswith("Started: python")
    assert rows["data/00/"] == "case.json"
    assert rows["..."].endswith("more folders")
    assert rows["packages"].endswith("yaml")
    assert rows["system"].endswith(("path", "paths"))
    everything = project.cli("eb-client", "explain", "c", "--all").stdout
    assert "data/39/case.json" in everything
    answer = json.loads(project.cli("eb-client", "explain", "c", "--json").stdout)
    assert sum(group["count"] for group in answer["groups"]) == len(answer["inputs"])
    (root,) = (group for group in answer["groups"] if group["folder"] == ".")
    assert "absent" in root["looked_for"]


def test_socket_prints_the_same_path_with_or_without_a_daemon(project, failing):
    assert project.cli("eb-client", "socket").stdout == f"{failing.socket}\n"
    failing.stop()
    assert project.cli("eb-client", "socket").stdout == f"{failing.socket}\n"


def test_a_variable_that_differs_is_named_and_its_value_is_not(project):
    project.script("mode", "import os; os.environ.get('MODE')")
    project.env["LATIN_1"] = "caf\udce9"
    project.start().status()
    assert project.cli("eb-client", "status").stderr == ""
    project.env["MODE"] = "s3cret"
    result = project.cli("eb-client", "status")
    assert result.returncode == 1
    assert "MODE" in result.stderr
    assert "eb-daemon restart" in result.stderr
    assert "s3cret" not in result.stderr


def test_only_start_starts_a_daemon(project):
    project.script("fine", "pass")
    result = project.cli("eb-client", "status")
    assert result.returncode == 4
    assert "eb-daemon start" in result.stderr
    try:
        assert project.cli("eb-client", "status", "--start", "--wait").returncode == 0
    finally:
        project.cli("eb-daemon", "stop")


def test_status_imports_nothing_heavy(project, failing):
    def imported(*argv):
        command = [sys.executable, "-X", "importtime", *argv]
        log = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.decode().splitlines()}

    ours = imported(EB_CLIENT, "status") - imported("-c", "pass")
    assert "eb_daemon.client.plain" in ours
    assert not ours & {"typing", "pathlib", "dataclasses", "shutil", "hashlib", "socket", "msgspec"}
    assert "eb_daemon.client.messages" not in ours


def test_a_tag_that_selects_nothing_is_named(project, failing):
    for arguments, status, words in [
        (["status", "--tag", "dosc"], 2, "No check has the tag 'dosc'. Did you mean 'docs'?"),
        (["run", "--tag", "docs", "--tag", "x"], 1, "No check has the tag 'x'."),
        (["status", "fine", "--tag", "docs"], 2, "None of the named checks has the tag 'docs'."),
    ]:
        result = project.cli("eb-client", *arguments)
        assert (result.returncode, result.stderr) == (status, f"eb-client: {words}\n")
