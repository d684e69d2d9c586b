"""Everyday situations in which checks must settle, and on the right verdict."""

import shutil
import signal

import psutil
import pytest

from tests.support.daemon import await_exit, eventually
from tests.support.strace import needs_strace
from tests.support.watching import Gate, Tally, meanwhile, outcome, rerun_by


def commit_all(project):
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "first")


@pytest.mark.parametrize(
    "generate",
    ["open('gen/m', 'w').write(open('source').read())", "os.system('cat source > gen/m')"],
)
def test_a_generated_file_that_git_ignores_stays_an_input(project, either_tracer, generate):
    project.write(".gitignore", "gen/\n")
    project.write("source", "fine")
    project.write("gen/m", "")
    project.script("generates", f"import os\n{generate}")
    # Like mypy with a warm cache, it lists the folder and takes only a `stat` of the file.
    project.script("c", "import os\nassert not os.popen('find gen -type f -size +9c').read()")
    commit_all(project)
    daemon = project.start()
    for text in ("one", "three", "five", "far too long"):
        daemon.status()
        project.write("source", text)
    assert [(v["state"], v["status"]) for v in daemon.status()["checks"]] == [
        ("current", "failed"),
        ("current", "passed"),
    ]


def test_an_output_with_the_time_in_it_still_reaches_an_inexact_reader(project):
    project.config("[daemon]\nstrace = false\n")
    project.write("source", "fine")
    project.script("generates", "import os\nos.system('sleep .3; (echo $$; cat source) > made')")
    project.script("c", "import os\nassert not os.system('! grep evil made')")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    assert daemon.call("explain", check="generates")["outputs"] == ["made"]
    project.write("source", "evil")
    daemon.status()
    assert outcome(daemon) == "failed"
    daemon.stop()
    project.write("source", "fine")
    project.cli("eb", "run", "--cached", "--check-id", "generates")
    assert project.cli("eb", "run", "--cached", "--check-id", "c").returncode == 0
    project.write("source", "evil")
    project.cli("eb", "run", "--cached", "--check-id", "c")
    project.cli("eb", "run", "--cached", "--check-id", "generates")
    assert project.cli("eb", "run", "--cached", "--check-id", "c").returncode == 1


def test_two_checks_with_outputs_settle_and_say_what_they_do_not_follow(project):
    project.config("[daemon]\nstrace = false\n")
    project.script("a", "import os\nos.system('echo $$ > a.out')")
    project.script("b", "import os\nos.system('echo $$ > b.out')", ignore=["a.out"])
    daemon = project.start()
    assert daemon.status()["run_passed"]
    (problem,) = daemon.call("run")["problems"]
    assert "'a' does not run again when another check writes b.out." in problem["message"]
    assert rerun_by(daemon, lambda: None) == set()


def test_two_checks_that_write_the_same_report_settle(project):
    project.config("[daemon]\nstrace = false\n")
    for name in "abc":
        project.script(name, "import os\nos.system('echo $$ > report.xml')")
    daemon = project.start()
    for text in "12":
        assert daemon.status()["run_passed"]
        assert rerun_by(daemon, lambda: None) == set()
        project.write("f", text)


def test_cached_sees_what_an_earlier_check_has_just_built(project, either_tracer):
    config = project.root / ".eval-banana/config.toml"
    project.config(config.read_text() + "[core]\nmax_parallel_checks = 1\n")
    project.write("source", "good")
    project.script("a", "import shutil\nshutil.copy('source', 'built')")
    project.script("b", "assert open('built').read() == 'good'")
    assert project.cli("eb", "run", "--cached").returncode == 0
    project.write("source", "evil")
    assert project.cli("eb", "run", "--cached").returncode == 1
    project.write("built", "good")  # `eb run` would build it again.
    assert project.cli("eb", "run", "--cached").returncode == 1


def test_what_a_cancelled_run_built_is_built_again(project, either_tracer, tmp_path):
    gate = Gate(tmp_path)
    project.write("source", "evil")
    build = "import shutil\nshutil.copy('source', 'built')\nif open('built').read() == 'good':\n "
    project.script("builds", build + gate.line)
    project.script("c", "assert open('built').read() == 'good'")
    daemon = project.start()
    daemon.status()
    project.write("source.tmp", "good").replace(project.root / "source")
    gate.await_arrival()
    project.write("source.tmp", "evil").replace(project.root / "source")
    assert not daemon.status()["run_passed"]
    gate.release()


def test_what_was_built_and_then_changed_is_built_again_after_a_restart(project, either_tracer):
    project.script("builds", "open('built', 'w').write('evil')")
    project.script("c", "assert open('built').read() == 'good'")
    daemon = project.start()
    daemon.status()
    daemon.stop()
    daemon = project.start()
    assert all(verdict["cached"] for verdict in daemon.status()["checks"])
    daemon.stop()
    project.write("built", "good")
    builds, reads = project.start().status()["checks"]
    assert (builds["cause"]["paths"], reads["status"]) == (["built"], "failed")


def test_saves_never_stop_inexact_checks(project, either_tracer, inexact):
    project.write("f", "start")
    for name in "ab":
        project.script(name, inexact + "import os\nos.system('cat f; sleep 0.15')")
    commit_all(project)
    daemon = project.start()
    daemon.status()
    assert not daemon.call("explain", check="a")["exact"]
    subscription, saves = daemon.subscribe(), []
    with meanwhile(lambda number: saves.append(project.write("f", str(number))), every=0.15):
        eventually(lambda: len(saves) > 14)
    project.write("f", "end")
    for _ in "ab":
        subscription.until(
            lambda e: {"state": "current", "reason": "end"}.items() <= e.get("verdict", {}).items()
        )
    assert not [e for e in subscription.events if e["event"] == "problems"]
    assert "stale" not in {e["verdict"]["state"] for e in subscription.events if "verdict" in e}


def test_an_endless_run_is_ended_however_often_the_check_was_cancelled(
    project, either_tracer, tmp_path
):
    pids = tmp_path / "pids"
    pids.touch()
    project.write("f", "true")
    project.script("c", "import os\nassert not os.system('. ./f')")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    runs = []
    for number in (1, 2, 3):
        project.write("f.tmp", f"echo $$ >> {pids}; exec sleep 60{number}").replace(
            project.root / "f"
        )
        eventually(lambda number=number: len(pids.read_text().split()) == number)
        runs.append(psutil.Process(int(pids.read_text().split()[-1])))
    project.write("f", "true")
    assert outcome(daemon) == "passed"
    for run in runs:
        await_exit(run)


def test_run_replaces_a_run_in_progress(project, either_tracer, tmp_path):
    gate = Gate(tmp_path)
    project.write("f", "wait")
    project.script("c", f"if open('f').read() == 'wait':\n    {gate.line}")
    daemon = project.start()
    gate.await_arrival()
    project.write("f", "go")  # This is its first run, so nobody knows that it reads the file.
    assert daemon.call("run")["run_passed"]
    gate.release()


def test_an_exact_check_never_waits_for_an_inexact_one(project, either_tracer, inexact, tmp_path):
    gate = Gate(tmp_path)
    project.write("f", "start")
    project.script("quick", "import time\ntext = open('f').read()\ntime.sleep(0.1)\nprint(text)")
    slow = inexact + "import os\nif os.popen('cat f').read() != 'start':\n    "
    project.script("slow", slow + gate.line)
    daemon = project.start()
    daemon.status()
    project.write("f.tmp", "typing").replace(project.root / "f")
    saves = []
    with meanwhile(lambda number: saves.append(project.write("f", str(number))), every=0.05):
        eventually(lambda: len(saves) > 20)
    project.write("f", "end")
    assert daemon.verdict("quick")["reason"] == "end"
    assert daemon.call("status", checks=["slow"])["counts"]["pending"] == 1


def test_a_check_that_was_killed_runs_again_after_a_restart(project, either_tracer, tmp_path):
    pid, gate = tmp_path / "pid", Gate(tmp_path)
    project.script("c", f"import os\nopen({str(pid)!r}, 'w').write(str(os.getpid()))\n{gate.line}")
    daemon = project.start()
    gate.await_arrival()
    eventually(pid.read_text)
    psutil.Process(int(pid.read_text())).send_signal(signal.SIGKILL)
    gate.release()
    assert outcome(daemon) == "failed"
    daemon.stop()
    daemon = project.start()
    assert gate.let_through_until(lambda: daemon.call("status")["run_passed"])


@pytest.mark.skipif(not shutil.which("npx"), reason="needs npx")
def test_two_checks_that_run_npx_run_once_each(project, either_tracer, tmp_path):
    project.env |= {"npm_config_cache": str(tmp_path / "npm"), "npm_config_offline": "true"}
    project.env |= {"npm_config_logs_max": "2", "npm_config_update_notifier": "false"}
    for number in range(4):
        project.write(tmp_path / f"npm/_logs/2020-01-0{number + 1}T00_00_00_000Z-debug-0.log", "")
    tallies = {name: Tally(tmp_path, name) for name in "ab"}
    for name, tally in tallies.items():
        project.script(name, f"import os\n{tally.line}\nassert not os.system('npx -c true')")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    assert [tally.runs for tally in tallies.values()] == [1, 1]


def test_two_checks_that_list_and_fill_one_scratch_folder_run_once_each(project, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    fills = f"os.listdir({str(scratch)!r})\nopen(f'{scratch}/{{os.getpid()}}', 'w').close()"
    tallies = {name: Tally(tmp_path, name) for name in "ab"}
    for name, tally in tallies.items():
        project.script(name, f"import os\n{tally.line}\n{fills}")
    assert project.start().status()["run_passed"]
    assert [tally.runs for tally in tallies.values()] == [1, 1]


def test_an_old_log_that_another_npm_prunes_reruns_nothing(project, tmp_path):
    old = project.write(tmp_path / "npm/_logs/2020-01-01T00_00_00_000Z-debug-0.log", "")
    tally = Tally(tmp_path, "c")
    project.script("c", f"import os\n{tally.line}\nos.lstat({str(old)!r})")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    old.unlink()
    assert daemon.status()["run_passed"] and tally.runs == 1


@pytest.mark.parametrize("tracer", [pytest.param("strace", marks=needs_strace), "fallback"])
def test_a_growing_log_slows_its_check_and_a_warning_says_what_to_do(project, tracer, tmp_path):
    tally = Tally(tmp_path)
    project.config(f"[daemon]\nstrace = {str(tracer == 'strace').lower()}\n")
    project.write("server.out", "")
    source = f"import os\n{tally.line}\nos.system('stat server.out; sleep 0.05')"
    project.script("c", source)
    daemon = project.start()
    daemon.status()
    subscription = daemon.subscribe()
    with (project.root / "server.out").open("ab", 0) as log, meanwhile(lambda _: log.write(b".")):
        (warning,) = subscription.until(lambda event: event.get("problems"))["problems"]
        assert "server.out" in warning["message"] and "`ignore`" in warning["message"]
        assert tally.runs <= 10
        project.script("c", source, ignore=["server.out"])
        status = daemon.status()
        assert status["run_passed"] and not status["problems"]
        assert rerun_by(daemon, lambda: log.write(b".")) == set()


def test_a_glob_that_matches_nothing_gets_a_warning_and_narrows_nothing(project, inexact):
    project.script("c", inexact, inputs=["data/*.csv"])
    daemon = project.start()
    (warning,) = daemon.status()["problems"]
    assert "`data/*.csv`" in warning["message"] and warning["severity"] == "warning"
    assert rerun_by(daemon, lambda: project.write("date/a.csv", "")) == {"c"}
    project.write("data/a.csv", "")
    assert not daemon.status()["problems"]
    assert rerun_by(daemon, lambda: project.write("date/b.csv", "")) == set()
