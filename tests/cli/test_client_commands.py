import subprocess
import sys

import pytest

from tests.support.shown import EB_CLIENT, REPOSITORY


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ([], "usage: eb-client COMMAND"),
        (["stauts"], "Did you mean 'stats' or 'status'?"),
        (["start"], "eb-daemon start"),
        (["--cwd", ".", "status"], "after the command"),
        (["status", "--cwd", "nowhere"], "'nowhere' is not a folder"),
        (["status", "--timeout", "nan"], "not a number of seconds"),
        (["status", "--short", "--json"], "cannot be combined"),
        (["watch", "--format", "live"], "needs a terminal"),
        (["explain"], "ID"),
    ],
)
def test_wrong_usage_gets_advice(project, args, advice):
    result = project.cli("eb-client", *args)
    assert result.returncode == 2
    assert advice in result.stderr


def test_every_listed_command_has_help(project):
    listing = project.cli("eb-client", "--help").stdout
    commands = [line.split()[0] for line in listing.splitlines() if line.startswith("  ")]
    assert len(commands) > 15
    for command in commands:
        assert f"usage: eb-client {command}" in project.cli("eb-client", command, "-h").stdout


def test_a_missing_extra_comes_with_its_install_command():
    without_packages = [sys.executable, "-S", "-m", "eb_daemon.cli.client.main", "lsp"]
    result = subprocess.run(without_packages, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 2
    assert "the 'lsp' extra" in result.stderr and "'.[lsp]'" in result.stderr


def test_a_closed_pipe_ends_the_client_quietly(project):
    project.script("chatty", "print('line\\n' * 50_000)")
    project.start().status()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    argv = [EB_CLIENT, "output", "chatty"]
    with subprocess.Popen(argv, cwd=project.root, env=project.env, **pipes) as client:
        client.stdout.close()
        assert (client.stderr.read(), client.wait()) == (b"", 141)
