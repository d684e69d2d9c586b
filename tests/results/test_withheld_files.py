"""What a judge may read is decided by its check, in the daemon and for stored verdicts alike."""

import json

import pytest

from tests.support.checkouts import entries, judge, standing
from tests.support.strace import needs_strace

# Spelt so that the fake agent's orders do not name the file.
READ_ENV = r'@call read_file {"path": "\u002eenv"}'


@pytest.mark.parametrize("strace", ["false", pytest.param("true", marks=needs_strace)])
def test_a_refusal_holds_until_git_tracks_the_file(project, agent, strace):
    project.config(agent.config(f"[daemon]\nstrace = {strace}", tools=True))
    project.git("init")
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=bad\n")
    judge(project, instructions=READ_ENV)
    judge(project, "told", instructions=READ_ENV, inputs=[".env"])
    daemon = project.start()

    def verdicts(status):
        return [standing(verdict)[:2] for verdict in status["checks"]]

    assert verdicts(daemon.call("run", stale=True)) == [
        ("current", "passed"),
        ("current", "failed"),
    ]
    assert ".env is withheld" in project.cli("eb-client", "output", "j").stdout
    project.git("add", "-f", ".env")
    assert verdicts(daemon.status()) == [("stale", "passed"), ("current", "failed")]


def test_a_stored_verdict_on_a_named_file_holds_in_another_checkout(project, agent, checkouts):
    project.write(".gitignore", "a.txt\n")
    project.cli("eb", "run")
    [entry] = entries(project)
    [read, _] = json.loads(entry.read_text())["calls"]
    assert read["summary"] == "lines 1-1" and "named" not in read
    assert checkouts.copy().cli("eb", "run", "--cached").returncode == 0
    assert len(agent.calls) == 1
