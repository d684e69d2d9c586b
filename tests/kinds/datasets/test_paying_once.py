"""Which edits cost a dataset's calls, and which cost none."""

import shutil

import pytest

from tests.support.chat_server import usual
from tests.support.checkouts import Checkouts, warnings
from tests.support.daemon import eventually
from tests.support.datasets import APP, counts, define, eb_run, lay_out, reasons, write_rows
from tests.support.needs import require

ALL_PASS = {"total": 3, "passed": 3}


@pytest.fixture(params=["strace", "no strace"])
def either_tracer(request, project):
    if request.param == "strace":
        require("strace")
    project.config(f"[daemon]\nstrace = {str(request.param == 'strace').lower()}\n")


def started(project, server):
    daemon = project.start()
    daemon.call("run", stale=True)
    server.take()
    return daemon


def test_only_a_new_input_or_an_edit_of_what_the_call_used_is_paid_for(
    project, server, either_tracer
):
    lay_out(project, server)
    project.git("init")
    daemon = project.start()
    assert (counts(daemon), server.take()) == ({"total": 3, "stale": 3}, [])
    daemon.call("run", stale=True)
    assert (counts(daemon), server.take()) == (ALL_PASS, ["a", "b", "c"])

    write_rows(project, "cba")
    project.write("app.py", "# A comment.\n" + APP.replace("return 1", "return 2"))
    project.write("README.md", "Hello")
    project.git("add", ".")
    project.git("commit", "-m", "First")
    define(project, concurrency=2, min_pass_rate=0.9, timeout_seconds=50)
    assert counts(daemon) == ALL_PASS

    write_rows(project, "abc", b="X")
    assert reasons(daemon) == {"b": ("failed", 'Expected "X", got "B"')}
    write_rows(project, "abcd")
    assert counts(daemon) == {"total": 4, "passed": 3, "stale": 1}
    daemon.call("run", checks=["d"])
    assert server.take() == ["d"]

    project.write("prompt.txt", "x")
    assert counts(daemon) == {"total": 4, "stale": 4}
    daemon.call("run", stale=True)
    assert (counts(daemon), len(server.take())) == ({"total": 4, "failed": 4}, 4)
    project.write("prompt.txt", "")
    assert (counts(daemon), server.take()) == ({"total": 4, "passed": 4}, [])


def test_answers_outlast_the_state_folder_and_serve_other_checkouts(project, server, tmp_path):
    lay_out(project, server)
    started(project, server).stop()
    shutil.rmtree(project.root / ".eval-banana/state")
    assert counts(project.start()) == ALL_PASS
    with Checkouts(project, tmp_path) as checkouts:
        assert eb_run(checkouts.copy())["d"]["status"] == "passed"
    assert server.take() == []


def test_an_answer_holds_in_another_checkout_by_that_ones_files(project, server, tmp_path):
    app = "import importlib.metadata as m\ndef answer(text):\n    return len([*m.distributions()])"
    lay_out(project, server, app=app)
    started(project, server)
    with Checkouts(project, tmp_path) as checkouts:
        daemon = (other := checkouts.copy()).start()
        assert counts(daemon) == {"total": 3, "failed": 3}
        other.write("extra-1.dist-info/METADATA", "Name: extra")
        assert counts(daemon) == {"total": 3, "stale": 3}


@pytest.mark.parametrize("flags", [(), ("--cached",)])
def test_eb_run_pays_again_for_what_has_changed(project, server, either_tracer, flags):
    lay_out(project, server)
    for path, text, paid in (
        ("prompt.txt", "", 3),
        ("README.md", "Hello", 0),
        ("prompt.txt", "x", 3),
        ("app.py", APP.replace("+ text", "+ text + '!'"), 3),
    ):
        project.write(path, text)
        eb_run(project, *flags)
        assert len(server.take()) == paid, path


def test_a_daemon_takes_up_what_eb_run_has_paid_for(project, server):
    lay_out(project, server)
    daemon = project.start()
    assert counts(daemon) == {"total": 3, "stale": 3}
    eb_run(project)
    assert (counts(daemon), len(server.take())) == (ALL_PASS, 3)


BRANCHES = """
    from model import ask

    def first(text):
        return text

    def others(text):
        return text + open("suffix.txt").read()

    def answer(text):
        return ask(first(text) if text == "a" else others(text))
"""


def test_a_row_depends_on_the_functions_and_files_of_its_own_call(project, server, either_tracer):
    lay_out(project, server, app=BRANCHES, concurrency=1)
    project.write("suffix.txt", "")
    daemon = started(project, server)
    source = (project.root / "app.py").read_text()
    project.write("app.py", source.replace("return text\n", "return text.strip()\n"))
    daemon.call("run", stale=True)
    assert server.take() == ["a"]
    project.write("suffix.txt", "!")
    daemon.call("run", stale=True)
    assert server.take() == ["b!", "c!"]


KEPT = {
    "lru_cache": "import functools\n@functools.cache\ndef prompt():\n    return read()",
    "global": "P = None\ndef prompt():\n    global P\n"
    "    P = read() if P is None else P\n    return P",
    "dict": "D = {}\ndef prompt():\n    if not D:\n        D[1] = read()\n    return D[1]",
    "attribute": "class C: pass\nc = C()\ndef prompt():\n"
    "    if not hasattr(c, 'p'):\n        c.p = read()\n    return c.p",
    "linecache": "import linecache\ndef prompt():\n    return linecache.getline('prompt.txt', 1)",
    "late import": "def prompt():\n    import late\n    return late.P",
}


@pytest.mark.parametrize("way", KEPT)
def test_what_one_call_keeps_for_the_next_counts_for_both(project, server, way):
    head = "from model import ask\ndef read():\n    return open('prompt.txt').read()\n"
    tail = "\ndef answer(text):\n    return ask(prompt() + text)\n"
    lay_out(project, server, app=head + KEPT[way] + tail, concurrency=1)
    project.write("late.py", "P = open('prompt.txt').read()")
    daemon = started(project, server)
    assert counts(daemon) == ALL_PASS
    project.write("prompt.txt", "x")
    assert counts(daemon) == {"total": 3, "stale": 3}


def test_source_that_a_call_reads_as_text_counts_for_every_row(project, server):
    app = """
        import inspect

        def tool():
            return "old"

        def answer(text):
            return inspect.getsource(tool)
    """
    lay_out(project, server, app=app, concurrency=1)
    daemon = started(project, server)
    project.write("app.py", (project.root / "app.py").read_text().replace("old", "new"))
    assert counts(daemon) == {"total": 3, "stale": 3}


def test_a_coroutine_is_called_concurrently_and_followed(project, server, either_tracer):
    app = """
        import asyncio
        from model import ask

        all_here = asyncio.Barrier(3)

        async def answer(text):
            await all_here.wait()
            return await asyncio.to_thread(ask, open("prompt.txt").read() + text)
    """
    lay_out(project, server, app=app)
    daemon = started(project, server)
    assert counts(daemon) == ALL_PASS
    project.write("prompt.txt", "x")
    assert counts(daemon) == {"total": 3, "stale": 3}


def test_a_variable_counts_by_its_value_and_a_key_by_being_set(project, server):
    app = """
        import os
        from model import ask

        def answer(text):
            assert os.environ["SERVICE_API_KEY"]
            return ask(os.environ["PROMPT_KEY"] + text)
    """
    lay_out(project, server, "a", app)
    for prefix, key, paid in ((1, "k1" * 9, 1), (1, "k2" * 9, 0), (2, "k2" * 9, 1)):
        project.env |= {"PROMPT_KEY": f"triage_prompt_v{prefix}", "SERVICE_API_KEY": key}
        eb_run(project)
        assert len(server.take()) == paid


CLIENTS = {
    "urllib": """
        import json, platform, sys, urllib.request

        def answer(text):
            platform.architecture(sys.executable)  # As `platform.platform` does on macOS.
            body = json.dumps({"messages": [{"content": text}]}).encode()
            with urllib.request.urlopen("URL/chat/completions", body) as response:
                return json.load(response)
    """,
    "openai": """
        import openai

        client = openai.OpenAI(base_url="URL", api_key="none")

        def answer(text):
            return client.chat.completions.create(model="m", messages=[{"content": text}])
    """,
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_real_client_depends_on_no_other_file_or_variable(project, server, either_tracer, client):
    lay_out(project, server, app=CLIENTS[client].replace("URL", server.url))
    first = eb_run(project)["d"]
    assert (first["status"], first["details"]["tokens"], len(server.take())) == ("passed", 30, 3)
    project.env |= {"SOME_JOB_NUMBER": "7", "PATH": project.env["PATH"] + ":/nowhere"}
    project.write("README.md", "Hello")
    write_rows(project, "abcd")
    assert (eb_run(project)["d"]["status"], server.take()) == ("passed", ["d"])


SIDE_EFFECTS = {
    "native code": ("import lxml.etree", "pass"),
    "a program": ("import subprocess", "subprocess.run(['true'])"),
    "a log": ("", "print(text, file=open('calls.txt', 'a'))"),
    "native code and a log": ("import lxml.etree", "print(text, file=open('calls.txt', 'a'))"),
    "native code and files": ("import lxml.etree", "open(f'out-{text}.txt', 'w').close()"),
}


@pytest.mark.parametrize("effect", SIDE_EFFECTS)
def test_a_first_run_stands_whatever_else_the_call_does(project, server, either_tracer, effect):
    head, line = SIDE_EFFECTS[effect]
    app = f"{head}\nfrom model import ask\ndef answer(text):\n    {line}\n    return ask(text)"
    lay_out(project, server, app=app, concurrency=1)
    daemon = started(project, server)
    assert counts(daemon) == ALL_PASS
    daemon.stop()
    assert counts(project.start()) == ALL_PASS


def test_an_inexact_dataset_says_how_to_pay_less(project, server):
    project.config("[daemon]\nstrace = false\n")
    lay_out(project, server, app="import lxml.etree\n" + APP)
    daemon = started(project, server)
    assert ["`inputs: []`" in each for each in warnings(daemon)] == [True]
    project.write("notes.txt", "Hello")
    assert counts(daemon) == {"total": 3, "stale": 3}
    define(project, inputs=[])
    daemon.call("run", stale=True)
    project.write("notes.txt", "Bye")
    write_rows(project, "abcd")
    assert (counts(daemon), warnings(daemon)) == ({"total": 4, "passed": 3, "stale": 1}, [])
    project.write("prompt.txt", "x")
    assert counts(daemon) == {"total": 4, "stale": 4}


def test_rows_with_one_input_share_a_call_and_each_repeat_is_one(project, server):
    lay_out(project, server, repeat=3)
    project.write("rows.csv", "id,input,expected\nx,a,A\ny,a,B\n")
    daemon = project.start()
    daemon.call("run", stale=True)
    assert reasons(daemon) == {"y": ("failed", 'Expected "B", got "A" (in 3 of 3 calls)')}
    assert server.take() == ["a"] * 3
    define(project, repeat=2)
    assert (counts(daemon), server.take()) == ({"total": 2, "passed": 1, "failed": 1}, [])


def test_limits_count_rows_and_a_dry_run_calls_nothing(project, server):
    lay_out(project, server)
    daemon = project.start()
    planned = project.cli("eb-client", "run", "d", "--dry-run")
    assert ("3 cases" in planned.stdout, server.take()) == (True, [])
    assert daemon.call("run", stale=True, max_runs=2)["batch"]["cases_left"] == {"d": 1}
    assert (counts(daemon), len(server.take())) == ({"total": 3, "passed": 2, "stale": 1}, 2)


def test_a_limit_on_cost_stops_between_rows(project, server):
    app = "def answer(text):\n    return {'output': text.upper(), 'cost_usd': 0.1}"
    lay_out(project, server, "abcdefgh", app)
    daemon = project.start()
    batch = daemon.call("run", stale=True, max_cost_usd=0.35)["batch"]
    assert (batch["cost_usd"], counts(daemon)) == (0.3, {"total": 8, "passed": 3, "stale": 5})


def test_failed_asks_again_and_so_does_a_case_by_name(project, server):
    lay_out(project, server)
    write_rows(project, "abc", b="X")
    daemon = started(project, server)
    daemon.call("run", failed=True)
    assert server.take() == ["b"]
    daemon.call("run", checks=["d"], case="c")
    eb_run(project, "--check-id", "d", "--case", "a")
    assert server.take() == ["a", "c"]


def test_answers_expire_if_the_check_says_so(project, server):
    lay_out(project, server, max_age_seconds=1)
    daemon = started(project, server)
    eventually(lambda: counts(daemon) == {"total": 3, "stale": 3})


@pytest.mark.parametrize("command", [("forget", "d"), ("clear",)])
def test_the_cache_command_drops_answers(project, server, command):
    lay_out(project, server)
    daemon = started(project, server)
    assert "3 answers" in project.cli("eb", "cache", "info").stdout
    assert project.cli("eb", "cache", *command).returncode == 0
    assert counts(daemon) == {"total": 3, "stale": 3}


@pytest.mark.parametrize("victim", ["daemon", "eb run"])
def test_a_kill_loses_only_the_calls_in_flight(project, server, victim):
    lay_out(project, server, [f"w{number}" for number in range(20)], concurrency=4)
    server.answer_only(9)
    if victim == "daemon":
        running = project.start()
        running.connect().send(op="run", stale=True)
    else:
        running = project.popen("eb", "run")
    eventually(lambda: len(server.requests) == 13)
    running.kill()
    answered = {request.text for request in server.requests[:9]}
    server.script = usual
    server.take()
    assert eb_run(project)["d"]["status"] == "passed"
    again = server.take()
    assert (len(again), answered.intersection(again)) == (11, set())
