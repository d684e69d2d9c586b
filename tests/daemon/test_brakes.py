"""Nobody spends by accident: previews, limits, cancelling, and an agent that keeps failing."""

import json
import signal

import pytest

from tests.support.daemon import ErrorReply, eventually
from tests.support.fake_agent import FakeAgent
from tests.support.processes import started_with
from tests.support.shown import EB_CLIENT, read_until, slow_check
from tests.support.terminal import Terminal


@pytest.fixture
def agent(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    configure(project, agent, 1)
    project.write("doc.md", "fine")
    return agent


@pytest.fixture
def gate(tmp_path):
    """Judges with `gate.wait` in their instructions run until `gate.open()`."""

    class Gate:
        wait = f"@shell until [ -e {tmp_path}/open ]; do sleep 0.02; done"
        open = (tmp_path / "open").touch

    return Gate


def configure(project, agent, parallel):
    daemon = f"strace = false\nmax_parallel_judges = {parallel}\njudge_quiet_seconds = 0"
    project.config(agent.config(f"[daemon]\n{daemon}"))


def judges(project, names, instructions="Look.", **fields):
    for name in names:
        fields |= {"instructions": instructions, "inputs": ["doc.md"]}
        project.check(name, type="harness_judge", **fields)


def states(daemon, wait=True):
    """One letter for each check."""
    return "".join(verdict["state"][0] for verdict in daemon.status(wait=wait)["checks"])


def run(project, *arguments):
    return project.cli("eb-client", "run", *arguments)


def test_a_dry_run_says_what_would_run_why_and_what_it_took(project, agent):
    judges(project, "ab", "@cost 0.25")
    daemon = project.start()
    assert "Paid checks used 2,000 tokens, $0.50." in run(project, "--stale").stderr
    project.write("doc.md", "edited")
    judges(project, "c")
    done = run(project, "--stale", "--dry-run")
    c, a, b, total = done.stdout.splitlines()
    assert done.returncode == 0 and c == "c  first run"
    assert all("doc.md changed" in line and "1,000 tokens, $0.25)" in line for line in (a, b))
    assert total.startswith("Would run 3 checks. Last time, 2 of them") and "$0.50" in total
    plan = json.loads(run(project, "a", "b", "--dry-run", "--max-cost", "0.3", "--json").stdout)
    assert (len(plan["checks"]), len(plan["batch"]["left"])) == (1, 1)
    assert run(project, "--failed", "--dry-run").stdout == "Nothing would run.\n"
    assert run(project, "nope", "--dry-run").returncode == 2
    assert states(daemon) == "sss" and len(agent.calls) == 2


def test_max_runs_leaves_the_rest_stale_and_progress_is_shown(project, agent):
    judges(project, "abcde")
    daemon = project.start()
    done = run(project, "--stale", "--max-runs", "2")
    assert "[1/2] passed a (" in done.stderr and "[2/2] passed b (" in done.stderr
    assert "3 checks were left out, because the limit on runs is 2: c, d, e" in done.stderr
    assert (done.returncode, states(daemon), len(agent.calls)) == (1, "ccsss", 2)
    run(project, "--stale", "--max-runs", "0")
    assert len(agent.calls) == 2


@pytest.mark.parametrize("parallel", [1, 4])
@pytest.mark.parametrize(("limit", "runs"), [("0", 0), ("0.05", 1), ("0.3", 3), ("$0.39", 3)])
def test_max_cost_starts_no_run_that_would_not_fit(project, agent, parallel, limit, runs):
    configure(project, agent, parallel)
    judges(project, "abcdef", "@cost 0.1")
    daemon = project.start()
    done = run(project, "--stale", "--max-cost", limit)
    assert len(agent.calls) == states(daemon).count("c") == runs
    assert f"{6 - runs} checks were left out, because another run would" in done.stderr


def test_max_cost_stops_when_the_agent_reports_no_dollars(project, agent):
    configure(project, agent, 4)
    judges(project, "abc")
    daemon = project.start()
    assert "reports no dollars" in run(project, "--stale", "--max-cost", "5").stderr
    assert states(daemon) == "css"


@pytest.mark.parametrize(
    "flag", ["--max-runs=-1", "--max-runs=1.5", "--max-cost=nan", "--max-cost=1,5"]
)
def test_a_bad_limit_is_refused(project, flag):
    done = run(project, flag)
    assert done.returncode == 2 and "such as" in done.stderr


@pytest.mark.parametrize(("parallel", "calls"), [(1, 3), (2, 3), (4, 4)])
def test_three_failures_in_a_row_stop_the_batch_and_spare_the_other_verdicts(
    project, agent, tmp_path, parallel, calls
):
    configure(project, agent, parallel)
    outage = tmp_path / "outage"
    judges(project, "abcdefgh", f"@shell [ -e {outage} ] && echo 429 Slow down >&2 && kill $PPID")
    daemon = project.start()
    daemon.call("run", stale=True)
    outage.touch()
    status = daemon.call("run", checks=list("abcdefgh"))
    assert len(agent.calls) == 8 + calls
    assert (status["counts"]["error"], status["counts"]["passed"]) == (calls, 8 - calls)
    [problem] = status["problems"]
    assert "429 Slow down" in problem["message"]
    outage.unlink()
    status = daemon.call("run", failed=True)
    assert status["run_passed"] and not status["problems"]


def test_failures_stop_judges_that_run_unasked_too(project, agent):
    event = json.dumps({"type": "turn.failed", "error": {"message": "No credit"}})
    judges(project, "abcde", f"@say {event}", trigger="change")
    daemon = project.start()
    assert states(daemon) == "cccss" and "No credit" in daemon.status()["problems"][0]["message"]
    project.write("doc.md", "edited")
    assert states(daemon).count("s") == 4 and len(agent.calls) == 4


def test_failures_between_verdicts_and_bad_verdicts_stop_nothing(project, agent):
    judges(project, "abde", "@exit 1")
    judges(project, "c", "@read missing")
    judges(project, "fghi", "@say No idea.")
    status = project.start().call("run", stale=True)
    assert len(agent.calls) == 9 and not status["problems"]


def test_cancel_ends_the_agent_and_keeps_what_was_known(project, agent, gate):
    judges(project, "abc", gate.wait)
    daemon = project.start()
    asking = project.popen("eb-client", "run", "--stale")
    eventually(lambda: agent.calls)
    assert started_with(daemon.process, str(agent.program))
    assert project.cli("eb-client", "cancel", "b").stdout == "Cancelled 1 run: b\n"
    assert states(daemon, wait=False) == "rsq"
    assert daemon.call("cancel") == {"cancelled": ["a", "c"]}
    assert states(daemon, wait=False) == "sss" and len(agent.calls) == 1
    assert asking.wait(60) == 1 and "3 checks were left out" in asking.stderr.read()
    eventually(lambda: not started_with(daemon.process, str(agent.program)))
    assert "nothing to cancel" in project.cli("eb-client", "cancel").stdout
    with pytest.raises(ErrorReply, match="unknown_check"):
        daemon.call("cancel", checks=["nope"])


def test_a_cancelled_check_waits_for_the_next_change(project):
    slow_check(project)
    daemon = project.start()
    assert daemon.call("cancel")["cancelled"] == ["slow"] and states(daemon) == "s"
    project.script("slow", "pass")
    assert states(daemon) == "c"


def test_a_stale_script_is_stale_again_when_its_batch_is_cancelled(project):
    slow_check(project)
    daemon = project.start()
    daemon.call("cancel")
    daemon.call("run", checks=["slow"], batch="mine", timeout_seconds=0)
    eventually(lambda: states(daemon, wait=False) == "r")
    assert daemon.call("cancel", batch="mine")["cancelled"] == ["slow"]
    assert states(daemon, wait=False) == "s"


def test_ctrl_c_cancels_what_it_asked_for_and_nothing_else(project, agent, gate):
    judges(project, "abcd", gate.wait)
    daemon = project.start()
    ours = project.popen("eb-client", "run", "a", "b", "c")
    eventually(lambda: agent.calls)
    theirs = daemon.connect()
    theirs.send(op="run", checks=["c", "d"])
    eventually(lambda: states(daemon, wait=False) == "rqqq")
    ours.send_signal(signal.SIGINT)
    assert read_until(ours.stderr, "Cancelled")[-1] == "Cancelled 2 runs: a, b"
    assert ours.wait(60) == 130
    gate.open()
    assert states(daemon) == "sscc"


def test_a_client_that_only_goes_away_cancels_nothing(project, agent, gate):
    judges(project, "ab", gate.wait)
    daemon = project.start()
    client = project.popen("eb-client", "run", "--stale")
    eventually(lambda: agent.calls)
    client.kill()
    client.wait(60)
    gate.open()
    assert states(daemon) == "cc"


def test_a_terminal_shows_what_is_running(project, agent, gate):
    judges(project, "ab", gate.wait)
    project.start()
    with Terminal([EB_CLIENT, "run", "--stale"], project.root, project.env) as terminal:
        terminal.until("[0/2] Running a")
        gate.open()
        assert "Running" not in terminal.until("[2/2] passed b", "PASS")
