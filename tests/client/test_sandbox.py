"""Our commands in a sandbox that refuses the socket."""

import os
from errno import EACCES, EPERM

import pytest

from eb_daemon.daemon.lock import is_locked
from tests.support.seccomp import refusing

NO_SOCKETS = ["socket"]
NO_NETWORK = ["connect", "bind", "sendto"]
MARKS = ("CODEX_SANDBOX", "CURSOR_SANDBOX", "CLAUDECODE", "GEMINI_CLI", "SEATBELT_PROFILE")


def sandboxed(project, command, calls, error=EPERM, **marks):
    env = {name: value for name, value in project.env.items() if not name.startswith(MARKS)}
    return project.cli(*command.split(), env=env | marks, preexec_fn=refusing(calls, error))


def test_the_client_names_the_agent_and_its_setting(project):
    project.start()
    for marks, agent, setting in [
        ({"CODEX_SANDBOX_NETWORK_DISABLED": "1"}, "Codex", "`eb setup codex`"),
        ({"CODEX_SANDBOX": "seatbelt", "CLAUDECODE": "1"}, "Codex", "`prefix_rule`"),
        ({"CLAUDECODE": "1"}, "Claude Code", "`sandbox.excludedCommands`"),
        ({"CURSOR_SANDBOX": "native"}, "Cursor", "`terminalAllowlist`"),
        ({"GEMINI_CLI": "1"}, "Gemini CLI", "`tools.sandboxNetworkAccess`"),
    ]:
        result = sandboxed(project, "eb-client status", NO_NETWORK, **marks)
        assert result.returncode == 4
        assert f"{os.strerror(EPERM)}. {agent}'s sandbox refuses the socket." in result.stderr
        assert setting in result.stderr and "MCP server" in result.stderr


@pytest.mark.parametrize(("calls", "error"), [(NO_SOCKETS, EPERM), (NO_NETWORK, EACCES)])
def test_a_daemon_that_cannot_be_reached_is_left_running(project, calls, error):
    daemon = project.start()
    for command, status in [
        ("eb-client status --start", 4),
        ("eb-daemon doctor", 4),
        ("eb-daemon start", 1),
        ("eb-daemon stop", 1),
    ]:
        result = sandboxed(project, command, calls, error)
        assert result.returncode == status
        assert f"{os.strerror(error)}. A sandbox or a security policy" in result.stderr
    assert f"(process {daemon.pid})" in project.cli("eb-daemon", "start").stdout


@pytest.mark.parametrize(
    ("command", "calls", "error"),
    [
        ("eb-daemon start", NO_SOCKETS, EPERM),
        ("eb-daemon restart", NO_NETWORK, EPERM),
        ("eb-daemon run", ["bind"], EACCES),
        ("eb-daemon run", ["mkdir"], EPERM),
    ],
)
def test_a_daemon_that_may_not_listen_says_where_to_start_it(project, command, calls, error):
    result = sandboxed(project, command, calls, error, CODEX_SANDBOX="seatbelt")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "cannot start in Codex's sandbox. Run `eb-daemon start` in a terminal" in line
    assert not is_locked(str(project.root)) and not any(project.socket_folder.iterdir())
