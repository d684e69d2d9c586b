"""A judge that two checkouts want at the same moment is paid for once."""

import pytest

from tests.support.checkouts import NO_STRACE, Checkouts, standing, warnings
from tests.support.daemon import eventually
from tests.support.fake_agent import FakeAgent
from tests.support.watching import Gate


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def agent(project, tmp_path, gate):
    agent = FakeAgent(tmp_path / "agent")
    project.config(NO_STRACE + agent.config(tools=True))
    project.write("a.txt", "fine\n")
    instructions = f'@call read_file {{"path": "a.txt"}}\n@shell cat {gate.quoted}\n'
    project.check("j", type="harness_judge", instructions=instructions)
    return agent


@pytest.fixture
def other(project, tmp_path, agent):
    with Checkouts(project, tmp_path) as checkouts:
        yield checkouts.copy()


def begin(project, gate):
    daemon = project.start()
    daemon.call("run", checks=["j"], timeout_seconds=0)
    gate.await_arrival()
    return daemon


def wait_in_line(other):
    daemon = other.start()
    daemon.call("run", checks=["j"], timeout_seconds=0)
    eventually(lambda: "another checkout" in " ".join(warnings(daemon)))
    return daemon


def test_the_second_daemon_waits_and_takes_the_verdict(project, agent, other, gate):
    first, second = begin(project, gate), wait_in_line(other)
    gate.release()
    assert standing(second.verdict("j")) == ("current", "passed", "machine")
    assert standing(first.verdict("j")) == ("current", "passed", "run")
    assert (len(agent.calls), warnings(second)) == (1, [])
    assert not list((project.cache_home / "eb-daemon/locks").iterdir())


def test_eb_run_waits_too(project, agent, other, gate):
    begin(project, gate)
    other.script("beside", "open('began', 'w')")
    process = other.popen("eb", "run")
    eventually((other.root / "began").exists)
    gate.release()
    process.communicate()
    assert (process.returncode, len(agent.calls)) == (0, 1)


@pytest.mark.parametrize("why", ["the holder dies", "its files differ"])
def test_the_one_that_waited_runs_it_when_there_is_no_verdict_for_it(
    project, agent, other, gate, why
):
    if why == "its files differ":
        other.write("a.txt", "bad\n")
    first, second = begin(project, gate), wait_in_line(other)
    if why == "the holder dies":
        first.kill()
    gate.release()
    gate.let_through_until(lambda: second.status(wait=False)["checks"][0]["state"] == "current")
    assert (second.verdict("j")["origin"]["kind"], len(agent.calls)) == ("run", 2)


@pytest.mark.parametrize("back_in_time", [True, False])
def test_a_judge_whose_file_has_a_typo_for_a_moment_is_not_paid_again(
    project, agent, gate, back_in_time
):
    daemon, path = begin(project, gate), project.root / "eval_checks/j.yaml"
    text = path.read_text()
    project.write(path, f"{text}typo: 1\n")
    assert not daemon.status()["checks"]
    if back_in_time:
        project.write(path, text)
        assert daemon.status(wait=False)["checks"][0]["state"] == "running"
    gate.release()
    if not back_in_time:
        eventually(lambda: list(project.cache_home.rglob("*.json")))
        project.write(path, text)
    assert (standing(daemon.verdict("j")), len(agent.calls)) == (("current", "passed", "run"), 1)


def test_the_hourly_budget_outlives_restarts(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(f"{NO_STRACE}max_judge_runs_per_hour = 3\n{agent.config()}")
    project.check("j", type="harness_judge", instructions="@read a.txt", trigger="change")
    for number in range(5):
        project.write("a.txt", f"Version {number}\n")
        daemon = project.start()
        daemon.status()
        daemon.kill() if number % 2 else daemon.stop()
    assert len(agent.calls) == 3
