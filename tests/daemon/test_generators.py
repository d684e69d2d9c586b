"""Checks that read what other checks write."""

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.servers import counting_server
from tests.support.watching import Tally, outcome, rerun_by

WRITES = "import time; time.sleep(0.1); open('out.txt', 'w').write(open('source').read())"


def rule(project, **fields):
    project.check("a_rule", type="regex", files=["out.txt"], pattern="good", **fields)


def states(daemon):
    return [
        (v["state"], v["cause"]["kind"], *v["cause"]["paths"]) for v in daemon.status()["checks"]
    ]


@pytest.mark.parametrize(
    "write", ["open('made', 'w').write('evil')", "os.system('printf evil > made')"]
)
def test_a_file_that_is_read_is_generated_again(project, either_tracer, write):
    project.script("builds", f"import os\n{write}")
    project.script("c", "assert open('made').read() == 'good'")
    daemon, made = project.start(), project.root / "made"
    for spoil in (lambda: project.write("made", "good"), made.unlink):
        assert "builds" in rerun_by(daemon, spoil)
        assert (outcome(daemon), made.read_text()) == ("failed", "evil")


def test_logs_and_files_that_no_check_reads_do_not_count_until_one_does(project):
    project.script("builds", "open('made', 'w').write('evil'); open('log', 'a').write('.')")
    project.script("c", "open('log').read()")
    daemon = project.start()
    assert rerun_by(daemon, lambda: project.write("made", "good")) == set()
    assert rerun_by(daemon, lambda: project.write("log", "")) == {"c"}
    project.script("c", "assert open('made').read() == 'good'")
    assert outcome(daemon) == "failed"


def test_two_checks_that_write_the_file_of_a_third_settle(project):
    for name in "ab":
        project.script(name, f"open('made', 'w').write('{name}')")
    project.script("c", "open('made').read()")
    daemon = project.start()
    for _ in range(2):
        status = daemon.status()
        assert status["run_passed"] and not status["problems"]
        (project.root / "made").unlink()


def test_a_paid_generator_turns_stale_and_so_does_its_reader(project, either_tracer, tmp_path):
    with counting_server(tmp_path) as server:
        project.write("source", "good")
        project.script("asks", f"{server.line()}\n{WRITES}", assume_stable=["servers"])
        rule(project)
        daemon = project.start()
        assert daemon.status()["run_passed"]
        project.write("out.txt", "good enough")
        assert states(daemon) == [("stale", "needs", "asks"), ("stale", "changed", "out.txt")]
        assert "asks is not current" in project.cli("eb-client", "status").stdout
        project.write("out.txt", "good")
        assert daemon.status()["run_passed"] and len(server.requests) == 1
        (project.root / "out.txt").unlink()
        assert daemon.call("run", stale=True)["run_passed"] and len(server.requests) == 2


def test_a_judge_is_stale_with_the_generator_of_a_file_that_it_read(project, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config("[daemon]\nstrace = false", tools=True))
    project.write("source", "good")
    project.script("writes", WRITES, trigger="manual")
    reads = '@call read_file {"path": "out.txt"}'
    project.check("judge", type="harness_judge", instructions=reads)
    daemon = project.start()
    for name in ("writes", "judge"):
        assert daemon.call("run", checks=[name])["run_passed"]
    project.script("writes", f"{WRITES} # Edited.", trigger="manual")
    assert states(daemon) == [("stale", "needs", "writes"), ("stale", "definition")]
    assert daemon.call("run", stale=True)["run_passed"] and len(agent.calls) == 1


def test_a_rule_never_passes_on_the_last_runs_output(project):
    project.write("source", "evil")
    project.script("writes", WRITES)
    rule(project)
    for flags in ([], ["--cached"], ["--cached"]):
        project.write("out.txt", "good")
        assert project.cli("eb", "run", *flags).returncode == 1
    daemon = project.start()
    for text, status in (("good", "passed"), ("evil", "failed")):
        project.write("source", text)
        assert outcome(daemon, "a_rule") == status


def test_needs_orders_scripts_and_brings_them_into_a_selection(project, tmp_path):
    tally = Tally(tmp_path)
    project.write("source", "evil")
    project.script("a", "assert open('out.txt').read() == 'good'", needs=["writes"])
    project.script("unrelated", tally.line)
    project.script("writes", WRITES)
    project.write("out.txt", "good")
    assert (project.cli("eb", "run", "--check-id", "a").returncode, tally.runs) == (1, 0)
    project.write("out.txt", "good")
    assert outcome(project.start(), "a") == "failed"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"needs": ["biuld"]},
            "`needs` names `biuld`, and no check has that id. Did you mean `build`?",
        ),
        ({"needs": ["c"]}, "`needs` goes round in a cycle: c needs c."),
        ({"needs": ["build", "circle"]}, "`needs` goes round in a cycle: "),
        ({"needs": {"build": True}}, "`needs` must be"),
        ({"assume_stable": ["clocks"]}, "`assume_stable"),
    ],
)
def test_a_bad_value_is_a_problem_with_its_line(project, fields, message):
    project.script("build", "pass")
    project.script("after", "pass", needs=["c"])
    project.script("circle", "pass", needs=["c"])
    path = project.write("eval_checks/c.yaml", "schema_version: 1\nid: c\ntype: deterministic\n")
    ((name, value),) = fields.items()
    path.write_text(f"{path.read_text()}description: It holds.\n{name}: {value}\nscript: pass\n")
    for selection in ([], ["--check-id", "after"]):
        done = project.cli("eb", "run", *selection)
        (line,) = (
            line for line in done.stderr.splitlines() if line.startswith("eval_checks/c.yaml:5")
        )
        assert done.returncode == 1 and message in line
