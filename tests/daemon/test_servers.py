"""Scripts that call servers: no request is made that was not due."""

import shutil
import subprocess

import pytest

from tests.support.daemon import eventually
from tests.support.needs import require
from tests.support.project import BIN
from tests.support.servers import counting_server, server_elsewhere
from tests.support.strace import needs_strace
from tests.support.watching import Gate, Tally, outcome

PROMPT = "open('prompt.md').read()"
SAVES_ANSWER = """
import os, uuid
os.makedirs('out', exist_ok=True)
open(f'out/{uuid.uuid4()}.json', 'w').write('{}')
"""


@pytest.fixture(autouse=True)
def repository(project):
    project.write("prompt.md", "Be brief.\n")
    project.write("README.md", "Read me.\n")
    project.git("init", "-q")
    commit(project)


@pytest.fixture
def server(tmp_path):
    with counting_server(tmp_path) as server:
        yield server


@pytest.fixture
def remote(project, tmp_path):
    """The server, and a function that starts the daemon on the other machine."""
    with server_elsewhere(tmp_path) as (server, near):

        def start():
            command = [*near, BIN / "eb-daemon", "start", "--cwd", project.root]
            subprocess.run(command, env=project.env, check=True, capture_output=True)
            return project.attach()

        yield server, start


def commit(project):
    project.git("add", "-A")
    project.git("commit", "-qm", "Work", "--allow-empty")


def states(daemon):
    return [verdict["state"] for verdict in daemon.status()["checks"]]


def settings(project, text):
    path = project.root / ".eval-banana/config.toml"
    project.config((path.read_text() if path.exists() else "[daemon]\n") + text)


def test_a_server_on_this_machine_is_called_again_only_for_a_traced_input(
    project, either_tracer, server
):
    project.env["OLDPWD"] = "/"
    project.script("c", f"import os\nos.environ.copy()\n{PROMPT}\n{server.line()}")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    commit(project)
    assert states(daemon) == ["current"]
    project.write("README.md", "Edited.\n")
    commit(project)
    verdict = daemon.verdict("c")
    assert (verdict["state"], verdict["cause"]["paths"]) == ("stale", ["README.md"])
    effects = [daemon.call("affected", paths=[p])["checks"][0] for p in ("README.md", "prompt.md")]
    assert [each["effect"] for each in effects] == ["stale", "run"]
    assert f"Called: localhost:{server.url[17:]}" in project.cli("eb-client", "explain", "c").stdout
    daemon.stop()
    project.env["OLDPWD"] = "/another/terminal"
    daemon = project.start()
    assert (states(daemon), len(server.requests)) == (["stale"], 1)
    project.write("prompt.md", "Be kind.\n")
    assert (outcome(daemon), len(server.requests)) == ("passed", 2)


def test_a_server_elsewhere_waits_for_quiet_and_has_a_budget_that_outlives_a_kill(
    project, either_tracer, remote
):
    server, start = remote
    settings(project, "judge_quiet_seconds = 1\nmax_judge_runs_per_hour = 2\n")
    project.script("c", f"{PROMPT}\n{server.line()}")
    daemon = start()
    assert outcome(daemon) == "passed"
    project.write("README.md", "Edited.\n")
    commit(project)
    assert (outcome(daemon), len(server.requests)) == ("passed", 1)
    for number in range(3):
        project.write("prompt.md", f"Version {number}.\n")
        if number < 2:
            assert daemon.status(wait=False)["checks"][0]["state"] == "queued"
        daemon.status()
        daemon.kill()
        daemon = start()
    status = daemon.status()
    assert (status["checks"][0]["state"], len(server.requests)) == ("stale", 3)
    assert "max_judge_runs_per_hour" in status["problems"][0]["message"]
    assert daemon.call("run", checks=["c"])["run_passed"] and len(server.requests) == 4


def test_what_a_client_library_or_an_editor_touches_starts_no_run(project, either_tracer, server):
    project.write("cases/one.txt", "")
    asks = "platform.processor(); list(metadata.distributions()); os.listdir('cases')"
    imports = "import os, platform\nfrom importlib import metadata"
    project.write("evals/run.py", f"{imports}\n{asks}\n{server.line()}")
    fields = {"type": "deterministic", "script_path": "../evals/run.py", "assume_stable": "servers"}
    project.check("c", **fields)
    daemon = project.start()
    assert outcome(daemon) == "passed" and daemon.call("explain", check="c")["exact"]
    swap = project.write("cases/.one.txt.swp", "")
    assert states(daemon) == ["stale"]
    swap.unlink()
    assert states(daemon) == ["current"]
    project.write("evals/notes.md", "")
    project.check("c", **fields, description="Reworded.", tags=["new"])
    assert (states(daemon), len(server.requests)) == (["stale"], 1)
    project.write("cases/two.txt", "")
    assert (states(daemon), len(server.requests)) == (["current"], 2)


def test_a_proxy_on_this_machine_counts_as_reaching_out(project, server):
    project.env |= {"http_proxy": server.url, "no_proxy": "", "NO_PROXY": ""}
    project.script("c", f"{PROMPT}\nimport urllib.request as r\nr.urlopen('http://model.invalid/')")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("prompt.md", "Be kind.\n")
    assert daemon.status(timeout_seconds=0.5)["checks"][0]["state"] == "queued"
    assert server.requests == ["http://model.invalid/"]


@pytest.mark.parametrize("fields", [{}, {"trigger": "change"}])
def test_two_scripts_that_save_their_answers_run_once_each(project, either_tracer, server, fields):
    project.write("helper.py", "")
    for name in "ab":
        imports = "import sys; sys.path.append('.'); import helper"
        project.script(
            name, f"{imports}\n{PROMPT}\n{server.line(f'/{name}')}{SAVES_ANSWER}", **fields
        )
    daemon = project.start()
    assert (states(daemon), sorted(server.requests)) == (["current"] * 2, ["/a", "/b"])
    project.write("prompt.md", "Be kind.\n")
    assert (states(daemon), len(server.requests)) == (["current"] * 2, 4)
    daemon.call("run", checks=["a"])
    assert states(daemon) == ["current"] * 2
    daemon.stop()
    assert (states(project.start()), len(server.requests)) == (["stale"] * 2, 5)


def test_a_script_that_changes_its_own_input_or_loses_its_output_is_not_paid_again(project, server):
    project.write("history.txt", "")
    adds = "text = open('history.txt').read()\nopen('history.txt', 'w').write(text + '.')"
    project.script("a", f"{server.line()}\n{adds}", assume_stable=["servers"])
    project.script("b", f"{server.line()}{SAVES_ANSWER}", assume_stable=["servers"])
    daemon = project.start()
    assert states(daemon) == ["stale", "current"]
    assert "history.txt changed by its own run" in daemon.status()["problems"][0]["message"]
    daemon.stop()
    shutil.rmtree(project.root / "out")
    assert (states(project.start()), len(server.requests)) == (["stale"] * 2, 2)


def test_a_check_can_ask_for_every_change_or_for_its_traced_inputs_alone(project, server):
    project.script("every", server.line("/every"), trigger="change")
    project.script("traced", f"{PROMPT}\n{server.line('/traced')}", assume_stable="servers")
    daemon = project.start()
    daemon.status()
    project.write("README.md", "Edited.\n")
    assert states(daemon) == ["current"] * 2
    assert sorted(server.requests) == ["/every", "/every", "/traced"]
    project.script("traced", "pass", assume_stable=["server"])
    [problem] = daemon.status()["problems"]
    assert (problem["line"], "servers" in problem["message"]) == (6, True)


def test_an_edit_elsewhere_neither_cancels_a_run_nor_lets_it_pass_as_current(
    project, server, tmp_path
):
    gate = Gate(tmp_path)
    project.script("c", f"{server.line()}\n{gate.line}")
    daemon = project.start()
    for number in (1, 2):
        gate.await_arrival()
        project.write("README.md", f"Edit {number}.\n")
        daemon.status(wait=False)
        gate.release()
        assert (states(daemon), len(server.requests)) == (["stale"], number)
        if number == 1:
            daemon.call("run", checks=["c"], timeout_seconds=0)


def test_a_run_goes_on_while_its_check_file_has_a_typo(project, server, tmp_path):
    gate = Gate(tmp_path)
    path = project.script("c", f"{server.line()}\n{gate.line}", assume_stable="servers")
    text, daemon = path.read_text(), project.start()
    gate.await_arrival()
    project.write(path, f"{text}typo: 1\n")
    assert not daemon.status()["checks"]
    project.write(path, text)
    daemon.status(wait=False)
    gate.release()
    assert (outcome(daemon), len(server.requests)) == ("passed", 1)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("curl -s --noproxy '*' {url}/ | cat", marks=pytest.mark.needs("curl")),
        'true && {python} -c "{slow}"',
    ],
)
def test_a_program_that_makes_the_request_counts_too(project, either_tracer, server, command):
    line = command.format(url=server.url, python=BIN / "python", slow=server.line("/slow"))
    project.script("c", f"import os\nassert not os.system({line!r})")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("README.md", "Edited.\n")
    assert (states(daemon), len(server.requests)) == (["stale"], 1)


def test_as_on_macos_a_programs_open_sockets_show_its_server(project, server):
    require("lsof")
    project.env["EB_DAEMON_PLATFORM"] = "darwin"
    line = f'true && {BIN / "python"} -c "{server.line("/slow")}"'
    project.script("c", f"import os\nassert not os.system({line!r})")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    assert daemon.call("explain", check="c")["servers"] == [f"localhost:{server.url[17:]}"]


@pytest.mark.parametrize("start", ["argv", "['sh', '-c', 'true; exec \"$@\"', 'sh', *argv]"])
def test_a_server_that_the_run_starts_is_part_of_it(project, either_tracer, tmp_path, start):
    tally = Tally(tmp_path)
    project.write("site/page", "one")
    project.script(
        "c",
        f"""
        import http.client, subprocess, sys
        {tally.line}
        argv = [sys.executable, '-um', 'http.server', '-b', '127.0.0.1', '-d', 'site', '0']
        server = subprocess.Popen({start}, stdout=subprocess.PIPE, text=True)
        port = int(server.stdout.readline().split()[5])
        connection = http.client.HTTPConnection('127.0.0.1', port)
        connection.request('GET', '/page')
        assert connection.getresponse().read() == b'one'
        """,
    )
    daemon = project.start()
    assert (outcome(daemon), tally.runs) == ("passed", 1)
    explanation = daemon.call("explain", check="c")
    assert not explanation["servers"]
    assert explanation["exact"] == (start == "argv" or either_tracer == "strace")
    project.write("site/page", "two")
    assert outcome(daemon) == "failed"


def test_a_check_whose_server_is_down_still_waits_to_be_asked(project, server):
    project.script("c", f"{PROMPT}\n{server.line()}")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    server.process.kill()
    eventually(lambda: server.process.poll() is not None)
    project.write("prompt.md", "Be kind.\n")
    assert outcome(daemon) == "failed"
    project.write("README.md", "Edited.\n")
    assert states(daemon) == ["stale"]


@needs_strace
@pytest.mark.parametrize("effect", ["{request}", "open('made', 'w')", "os.system('true')"])
def test_a_run_that_has_had_an_effect_is_not_repeated_to_trace_it(
    project, server, tmp_path, effect
):
    tally = Tally(tmp_path)
    native = "import sqlite3\nsqlite3.connect(':memory:')"
    first = effect.format(request=server.line())
    project.script(
        "c", f"import os\n{PROMPT}\n{first}\n{native}\n{tally.line}", inputs=["prompt.md"]
    )
    daemon = project.start()
    assert (outcome(daemon), tally.runs) == ("passed", 1)
    assert "it used sqlite" in daemon.call("explain", check="c")["inexact_because"]
    project.write("prompt.md", "Be kind.\n")
    assert (outcome(daemon), tally.runs) == ("passed", 2)
    assert "it used sqlite" not in daemon.call("explain", check="c")["inexact_because"]
    assert len(server.requests) == (2 if "request" in effect else 0)


@needs_strace
def test_a_run_that_strace_spoils_is_not_repeated_once_it_has_called(project, server):
    debugger = "subprocess.run(['strace', '-o', '/dev/null', 'true'], check=True)"
    project.script("c", f"import subprocess\n{server.line()}\n{debugger}")
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert (verdict["status"], len(server.requests)) == ("error", 1)
    assert "eb-client run c" in verdict["reason"]
    assert daemon.call("run", checks=["c"])["run_passed"] and len(server.requests) == 2


@pytest.mark.needs("curl")
def test_neither_its_named_output_nor_a_checks_report_makes_a_caller_stale(
    project, either_tracer, server
):
    project.env["no_proxy"] = "*"
    fetch = f"mkdir -p out; curl -s {server.url}/fetch -o out/answer; echo $$ >> out/answer"
    project.script("fetches", f"import os; os.system({fetch!r})", assume_stable=["servers"])
    daemon = project.start()
    assert (states(daemon), server.requests) == (["current"], ["/fetch"])
    project.script("pings", server.line())
    project.script("reports", "import os; open('junit.xml', 'w').write(str(os.getpid()))")
    daemon.status()
    for names in (["pings"], ["reports"], ["pings", "reports"]):
        daemon.call("run", checks=names)
        assert daemon.verdict("pings")["state"] == "current"
