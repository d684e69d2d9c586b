"""Edits during runs, checks that write, and floods of changes all end in the right verdict."""

import json

import pytest

from tests.support.daemon import eventually
from tests.support.strace import needs_strace
from tests.support.watching import Gate, Tally, meanwhile, outcome, rerun_by


def settled(daemon):
    status = daemon.call("status")
    return status if status["settled"] else None


@pytest.mark.parametrize("read", ["open('f').read()", "os.popen('cat f').read()"])
def test_an_input_that_changed_and_changed_back_is_not_believed(
    project, either_tracer, tmp_path, read
):
    before, after = Gate(tmp_path, "before"), Gate(tmp_path, "after")
    project.write("f", "evil")
    project.script("c", f"import os\n{before.line}\ntext = {read}\n{after.line}\nprint(text)")
    daemon = project.start()
    before.await_arrival()
    project.write("f", "good")
    before.release()
    after.await_arrival()
    project.write("f", "evil")
    after.release()
    before.await_arrival()
    before.release()
    (verdict,) = after.let_through_until(lambda: settled(daemon))["checks"]
    assert (verdict["state"], verdict["reason"]) == ("current", "evil")


def test_a_file_that_came_and_went_during_the_run_is_not_believed(project, tmp_path):
    gate = Gate(tmp_path)
    file = project.write("f", "")
    project.script("c", f"import os\nprint(os.path.exists('f'))\n{gate.line}")
    daemon = project.start()
    gate.await_arrival()
    file.unlink()
    gate.release()
    assert gate.let_through_until(lambda: settled(daemon))["checks"][0]["reason"] == "False"


def test_a_folder_swapped_during_the_first_run_is_not_believed(project, tmp_path):
    gate = Gate(tmp_path)
    project.write("a/f", "old")
    project.write("b/f", "new")
    project.script("c", f"print(open('a/f').read())\n{gate.line}")
    daemon = project.start()
    gate.await_arrival()
    (project.root / "a").rename(project.root / "old")
    (project.root / "b").rename(project.root / "a")
    gate.release()
    assert gate.let_through_until(lambda: settled(daemon))["checks"][0]["reason"] == "new"


def test_a_run_that_is_writing_is_not_cancelled(project, tmp_path):
    gate = Gate(tmp_path)
    project.write("f", "first")
    project.script(
        "c",
        f"""
        text = open('f').read()
        with open('out', 'a') as out:
            if text == 'second':
                {gate.line}
            print(text, file=out)
        """,
    )
    daemon = project.start()
    daemon.status()
    project.write("f", "second")
    gate.await_arrival()
    project.write("f", "third")
    daemon.call("status")
    gate.release()
    daemon.status()
    assert (project.root / "out").read_text().split()[-2:] == ["second", "third"]


def test_wait_ends_while_an_input_keeps_changing(project, either_tracer):
    project.script("plain", "import time\nopen('f').read()\ntime.sleep(0.2)")
    project.script("child", "import os\nos.system('cat f; sleep 0.2')")
    project.write("f", "start")
    daemon = project.start()
    daemon.status()
    with meanwhile(lambda number: project.write("f", str(number))):
        assert daemon.status()["settled"]
    project.write("f", "end")
    assert outcome(daemon, "plain") == "passed"
    assert daemon.verdict("child")["reason"] == "end"


@pytest.mark.parametrize(
    "write",
    ["open('stamp', 'w').write(str(time.time()))", "os.system(f'echo {time.time()} > stamp')"],
)
def test_a_check_that_writes_the_time_settles(project, either_tracer, tmp_path, write):
    tally = Tally(tmp_path)
    project.write("f", "1")
    project.script("c", f"import os, time\n{tally.line}\nopen('f').read()\n{write}")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert tally.runs <= 4
    before = tally.runs
    project.write("f", "2")
    assert outcome(daemon) == "passed"
    assert tally.runs == before + 1
    if either_tracer == "fallback" and "system" in write:
        assert daemon.call("explain", check="c")["outputs"] == ["stamp"]


def test_an_output_that_someone_edits_counts_again(project):
    project.config("[daemon]\nstrace = false\n")
    project.script("c", "import os\nassert not os.system('! grep evil out && echo $$ > out')")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("out", "evil")
    assert outcome(daemon) == "failed"


def test_a_formatter_runs_twice_and_ends_passed(project, tmp_path):
    tally = Tally(tmp_path)
    project.write("f", "TIDY")
    project.script(
        "c",
        f"""
        {tally.line}
        text = open('f').read()
        if text != text.upper():
            open('f', 'w').write(text.upper())
            raise SystemExit('reformatted')
        """,
    )
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("f.tmp", "messy").replace(project.root / "f")
    assert outcome(daemon) == "passed"
    assert (tally.runs, (project.root / "f").read_text()) == (3, "MESSY")


def test_a_counter_in_the_project_is_never_accepted_until_it_is_ignored(project):
    project.write("count", "0")
    counts = "n = int(open('count').read())\nopen('count', 'w').write(str(n + 1))"
    project.script("c", counts)
    daemon = project.start()
    status = daemon.status()
    assert (status["checks"][0]["state"], (project.root / "count").read_text()) == ("stale", "6")
    assert "count keeps changing" in status["problems"][0]["message"]
    project.script("c", counts, ignore=["count"])
    assert (outcome(daemon), (project.root / "count").read_text()) == ("passed", "7")


def test_a_counter_among_a_tools_files_stands_once_its_status_repeats(project):
    count = project.write("node_modules/count", "0")
    project.script("c", f"n = int(open('{count}').read())\nopen('{count}', 'w').write(str(n + 1))")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert rerun_by(daemon, lambda: None) == set()
    assert count.read_text() == "2"


def test_checks_that_trigger_each_other_stop_rerunning_until_an_outside_change(project):
    project.write("switch", "on")
    for name, other in ("ab", "ba"):
        project.write(name, "")
        project.script(
            name,
            f"""
            import time
            open({other!r}).read()
            if open('switch').read() == 'on':
                open({name!r}, 'w').write(str(time.time()))
            """,
        )
    daemon = project.start()
    status = daemon.status()
    (stopped,) = (check for check in status["checks"] if check["state"] == "stale")
    (warning,) = status["problems"]
    assert warning["severity"] == "warning"
    assert f"{stopped['cause']['paths'][0]} keeps changing" in warning["message"]
    project.write("switch", "off")
    status = daemon.status()
    assert status["run_passed"] and not status["problems"]


def test_one_check_feeds_another(project):
    project.write("source", "1")
    project.script("a_reads", "print(open('built').read())")
    project.script("b_builds", "open('built', 'w').write(open('source').read())")
    daemon = project.start()
    for text in "123456789":
        project.write("source", text)
        assert daemon.status()["checks"][0]["reason"] == text


def test_pytest_and_git_settle_beside_a_busy_log(project, either_tracer):
    project.write(".gitignore", "junit.xml\n*.log\n__pycache__\nnotes\n")
    project.write("tests/test_a.py", "def test_a():\n    assert open('notes').read()\n")
    project.write("notes", "one")
    arguments = (
        "[sys.executable, '-m', 'pytest', '--disable-plugin-autoload', '--junitxml=junit.xml']"
    )
    source = f"import subprocess, sys\nsys.exit(subprocess.call({arguments}))"
    project.script("suite", source, ignore=["*.log"])
    for name in ("git1", "git2"):
        command = "subprocess.check_output(['git', 'status', '--porcelain'])"
        project.script(name, f"import subprocess\nassert not {command}")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")
    with (project.root / "server.log").open("ab", 0) as log, meanwhile(lambda _: log.write(b".")):
        daemon = project.start()
        eventually(lambda: daemon.status()["run_passed"])
        assert "suite" in rerun_by(daemon, lambda: project.write("notes", "two"))
        assert daemon.status()["run_passed"]
        assert rerun_by(daemon, lambda: None) == set()


def test_switching_branches_ends_where_eb_run_does(project, tmp_path):
    tally = Tally(tmp_path)
    for number in range(10):
        source = f"{tally.line}\nassert open('d{number}/{number}').read() == 'one'"
        project.script(f"c{number}", source)
    project.git("init", "-b", "start")
    for branch in ("one", "two"):
        project.git("checkout", "-b", branch)
        for number in range(2000):
            project.write(f"d{number % 20}/{number}", branch)
        project.git("add", ".")
        project.git("commit", "-m", branch)
    daemon = project.start()
    daemon.status()
    for switch in range(11):
        project.git("checkout", ("one", "two")[switch % 2])
    ours = {check["check_id"]: check["status"] for check in daemon.status()["checks"]}
    assert tally.runs <= 10 * 12 * 3
    project.cli("eb", "run", "--flat-output", "--output-dir", tmp_path / "report")
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert ours == {check["check_id"]: check["status"] for check in report["checks"]}
    assert set(ours.values()) == {"passed"}


def test_no_more_scripts_run_at_once_than_the_limit(project, tmp_path):
    project.config("[core]\nmax_parallel_checks = 2\n")
    gates = [Gate(tmp_path, f"gate{number}") for number in range(3)]
    for number, gate in enumerate(gates):
        project.script(f"c{number}", gate.line)
    daemon = project.start()
    gates[0].await_arrival()
    gates[1].await_arrival()
    states = [check["state"] for check in daemon.call("status")["checks"]]
    assert states == ["running", "running", "queued"]
    gates[0].release()
    gates[2].await_arrival()
    gates[1].release()
    gates[2].release()
    assert daemon.status()["run_passed"]


def test_an_edit_to_a_declared_input_cancels_even_a_first_run(project, tmp_path):
    gate = Gate(tmp_path)
    project.write("f", "wait")
    project.script("c", f"if open('f').read() == 'wait':\n    {gate.line}", inputs=["f"])
    daemon = project.start()
    gate.await_arrival()
    project.write("f", "go")
    assert outcome(daemon) == "passed"
    gate.release()


def test_a_file_saved_during_run_after_run_is_not_taken_for_an_output(project, tmp_path):
    gate = Gate(tmp_path)
    project.config("[daemon]\nstrace = false\n")
    project.write("f", "0")
    project.script(
        "c",
        f"import os\nif (text := os.popen('cat f').read()) != '0':\n    {gate.line}\nprint(text)",
    )
    daemon = project.start()
    daemon.status()
    subscription = daemon.subscribe()
    project.write("f", "1")
    for number in (1, 2, 3):
        gate.await_arrival()
        project.write("f", str(number + 1))
        gate.release()
        subscription.until_verdict("c", state="queued", reason=str(number))
    assert gate.let_through_until(lambda: settled(daemon))["checks"][0]["reason"] == "4"


@needs_strace
def test_a_log_that_changes_only_between_runs_is_followed(project):
    project.write("d/a.log", "")
    project.script("c", "import os\nprint(os.popen('find d -type f -printf %s').read())")
    daemon = project.start()
    for size in range(1, 6):
        project.write("d/a.log", "x" * size)
        assert daemon.verdict("c")["reason"] == str(size)


@pytest.mark.parametrize("moved", ["conf/settings.py", "conf"])
def test_a_check_that_moves_its_inputs_aside_and_back_does_not_cancel_itself(
    project, tmp_path, moved
):
    tally, aside, back = Tally(tmp_path), Gate(tmp_path, "one"), Gate(tmp_path, "two")
    project.write("conf/settings.py", "")
    source = f"""
        import os
        {tally.line}
        open('conf/settings.py').read(), os.path.exists('conf/settings.py/pyvenv.cfg')
        os.rename({moved!r}, 'aside')
        {aside.line}
        os.rename('aside', {moved!r})
        {back.line}
        """
    project.script("c", source)
    daemon = project.start()
    for gate, patience in ((aside, 0), (back, 0), (aside, 2.5), (back, 0)):
        gate.await_arrival()
        daemon.status(timeout_seconds=patience)  # A run that writes is cancelled after 2 seconds.
        gate.release()
    status = daemon.status(timeout_seconds=10)
    assert (status["checks"][0]["state"], tally.runs) == ("current", 2)
