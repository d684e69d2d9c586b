"""The example's judge, dataset, rubric and predicate, and the stand-ins that answer them."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.daemon import await_exit, is_alive
from tests.support.processes import started_with
from tests.support.shown import REPOSITORY
from tests.support.terminal import Terminal

MODEL_CHECKS = {"replies", "replies_name_department", "replies_promise_nothing"}
SETTINGS = ("model.json", ".eval-banana/config.toml")


@pytest.fixture
def example(project):
    shutil.copytree(REPOSITORY / "config/example", project.root, dirs_exist_ok=True)
    return project


@pytest.fixture
def taken_port(example):
    """The example's settings name it, and it refuses every connection."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        for name in SETTINGS:
            edit(example, name, "127.0.0.1:0/", f"127.0.0.1:{port}/")
        yield port


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def serve(project):
    server = project.popen("python", "servers/stand_in.py")
    assert "no model" in server.stdout.readline()
    return server


def requests_of(server):
    server.terminate()
    return server.communicate()[1].count("POST ")


def demo_command(project):
    return [sys.executable, "-m", "scripts.demo", project.root]


def make_run(project):
    options = {"cwd": REPOSITORY, "env": project.env, "capture_output": True, "text": True}
    done = subprocess.run(demo_command(project), stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stand_ins(project):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "--until-input-ends" in process.cmdline() and process.cwd() == str(project.root):
                found.append(process)
    return found


def failing(daemon, check):
    return {name for name, case in daemon.cases(check).items() if case["status"] != "passed"}


def test_the_examples_judge_turns_stale_has_a_cost_and_can_fail(example):
    daemon, judge = example.start(), "departments_are_routed"
    unsettled = {c["check_id"]: c for c in daemon.status()["checks"] if c["status"] != "passed"}
    assert unsettled.keys() == {judge, *MODEL_CHECKS}
    assert {c["state"] for c in unsettled.values()} == {"stale"}
    daemon.call("run", checks=[judge])
    edit(example, "prompts/triage.md", "`billing`", "`legal`, `billing`")
    verdict = daemon.verdict(judge)
    assert (verdict["state"], verdict["status"]) == ("stale", "passed")
    assert verdict["details"]["cost_usd"] == 0.02 and "made-up cost" in verdict["reason"]
    daemon.call("run", checks=[judge])
    verdict = daemon.verdict(judge)
    assert verdict["status"] == "failed" and "ticket to legal (stand-in" in verdict["reason"]
    assert [(at["path"], at["line"]) for at in verdict["locations"]] == [("prompts/triage.md", 3)]


def test_the_stated_edit_makes_some_rows_better_and_some_worse_and_its_undo_is_free(example):
    server, daemon = serve(example), example.start()
    assert example.cli("eb-client", "run", "--stale").returncode == 0
    assert failing(daemon, "replies") == {"export-hangs", "export-empty"}
    assert failing(daemon, "replies_promise_nothing") == {"refund"}
    details = daemon.verdict("replies_promise_nothing")["details"]
    assert (details["labelled"], details["kappa"]) == (4, 1)

    edit(example, "prompts/reply.md", "timeout", "timeout, export")
    assert daemon.verdict("replies")["state"] == "stale"
    assert example.cli("eb-client", "run", "--stale").returncode == 1
    assert failing(daemon, "replies") == {"export-how", "export-where", "export-who"}

    edit(example, "prompts/reply.md", "timeout, export", "timeout")
    assert daemon.status()["run_passed"]
    assert requests_of(server) == (10 + 10) + (10 + 5)


def test_answers_outlive_the_stand_in_and_an_unrelated_variable(example):
    for requests in (20, 0):
        server = serve(example)
        example.env[f"UNRELATED_{requests}"] = "1"
        assert example.cli("eb", "run", "--cached", "--tag", "model").returncode == 0
        assert requests_of(server) == requests


def test_without_the_stand_in_the_error_says_how_to_start_it(example, taken_port):
    done = example.cli("eb", "run", "--tag", "model")
    assert done.returncode == 1 and "python3 servers/stand_in.py" in done.stdout


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_make_run_leaves_one_stand_in_on_a_free_port_until_the_daemon_ends(
    example, taken_port, end
):
    said = make_run(example)
    daemon = example.attach()
    assert re.search("(?m)^PASS", said) and "run --stale" in said
    assert (
        f":{taken_port}/" not in json.loads((example.root / "model.json").read_text())["base_url"]
    )
    (server,) = stand_ins(example)
    make_run(example)
    assert stand_ins(example) == [server]
    getattr(daemon, end)()
    await_exit(server)


def test_the_live_view_starts_healthy_and_takes_the_stand_in_with_it(example):
    with Terminal(demo_command(example), REPOSITORY, example.env) as terminal:
        terminal.until("PASS", "Dashboard: http://127.0.0.1:", "reply.md", "rubric.")
        demo = psutil.Process(terminal.process.pid)
        (dashboard,), (view,) = started_with(demo, "web"), started_with(demo, "watch")
        assert "127.0.0.1" not in " ".join(view.cmdline())  # Other users could read the token.
        (server,) = stand_ins(example)
        edit(example, "prompts/reply.md", "timeout", "timeout, export")
        terminal.until("STALE")
        terminal.press("s")
        terminal.until("FAIL", "export-how")
        terminal.press("q")
        assert terminal.finish() == 0
    assert not is_alive(server) and not is_alive(dashboard)


def test_make_run_asks_no_server_of_the_users(example, taken_port):
    edit(example, "model.json", "/stand-in/v1", "/v1")
    make_run(example)
    verdict = example.attach().verdict("replies")
    assert (verdict["state"], verdict["status"]) == ("stale", None)
    assert f":{taken_port}/v1" in (example.root / "model.json").read_text()


def test_make_run_asks_no_agent_of_the_users(example):
    edit(example, ".eval-banana/config.toml", 'agent = "stand-in"', 'agent = "mine"')
    edit(example, ".eval-banana/config.toml", "[agents.stand-in]", "[agents.mine]")
    make_run(example)
    verdict = example.attach().verdict("departments_are_routed")
    assert (verdict["state"], verdict["status"]) == ("stale", None)
