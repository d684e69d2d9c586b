"""A daemon that has outlived an upgrade is only greeted, stopped and restarted."""

import json
import subprocess
import sys

import pytest

from eb_daemon import api, paths
from tests.support.editor import Editor
from tests.support.shown import EB_CLIENT

DAEMON = """
import sys, eb_daemon.paths
eb_daemon.{}
from eb_daemon.cli.daemon import main
sys.exit(main(["run"]))
"""
ADVICE = "eb-daemon restart --cwd"


@pytest.fixture
def outdated(project, request):
    project.script("fine", "pass")
    source = DAEMON.format(getattr(request, "param", "__version__ = '0.1.0'"))
    daemon = project.popen(sys.executable, "-c", source, stdout=subprocess.DEVNULL)
    daemon.stderr.readline()
    project.attach().status()
    return daemon


@pytest.mark.parametrize("outdated", ["paths.PROTOCOL = 0", "__version__ = '0.1.0'"], indirect=True)
def test_commands_ask_for_a_restart_which_cures_it(project, outdated):
    for command in ["status"], ["run", "--max-runs", "0"], ["explain", "fine"], ["stats"]:
        result = project.cli("eb-client", *command)
        assert (result.returncode, result.stdout) == (2, "")
        assert ADVICE in result.stderr
    for command in "start", "doctor":
        assert ADVICE in project.cli("eb-daemon", command).stderr
    assert project.cli("eb-daemon", "restart").returncode == 0
    assert outdated.wait() == 0
    assert project.cli("eb-client", "status", "--wait").returncode == 0


def test_the_hook_the_stream_and_the_editor_ask_for_a_restart(project, outdated):
    answer = project.cli("eb-client", "hook", input='{"hook_event_name": "Stop"}')
    assert ADVICE in json.loads(answer.stdout)["systemMessage"]
    event = json.loads(project.popen("eb-client", "watch", "--json").stdout.readline())
    assert (event["event"], event["needs_restart"]) == ("disconnected", True)
    assert ADVICE in event["message"]
    with Editor([EB_CLIENT, "lsp"], project.env, project.root, {}) as editor:
        [shown] = editor.until(lambda: editor.params_of("window/showMessage"))
    assert ADVICE in shown["message"]


def test_nothing_is_submitted_even_without_a_pointer_file(project, outdated, monkeypatch):
    monkeypatch.setenv("EB_DAEMON_SOCKET_DIR", project.env["EB_DAEMON_SOCKET_DIR"])
    (project.root / paths.POINTER).unlink()
    with pytest.raises(api.Refused, match=ADVICE):
        api.submit({"agent": "a", "output": "text"}, project=project.root)
    assert project.attach().call("runs")["total"] == 0
    assert project.cli("eb-daemon", "stop").returncode == 0
    assert outdated.wait() == 0


@pytest.mark.parametrize("outdated", ["__version__ = '99.0'"], indirect=True)
def test_a_newer_daemon_with_the_same_protocol_is_used(project, outdated):
    result = project.cli("eb-client", "status", "--wait")
    assert (result.returncode, result.stderr) == (0, "")
