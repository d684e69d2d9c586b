"""What goes wrong in a call is that row's error, and is never stored."""

import pytest

from tests.support.chat_server import HANG, TOO_MANY, Reply, completion, usual
from tests.support.datasets import counts, define, eb_run, lay_out, reasons

FAULTS = {
    "429": (TOO_MANY, "RuntimeError: status 429"),
    "hang": (HANG, "Timed out after 3 s"),
    "bad JSON": (Reply("{"), "JSONDecodeError"),
    "refusal": (completion(None, refusal="No."), "is a refusal"),
    "cut answer": (completion("B", "length"), "is cut short"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_reply_is_an_error_of_its_row_and_is_asked_for_again(project, server, fault):
    reply, said = FAULTS[fault]
    lay_out(project, server, timeout_seconds=3 if reply is HANG else 60, min_pass_rate=0)
    server.script = lambda request: reply if request.text == "b" else usual(request)
    daemon = project.start()
    assert daemon.call("run", stale=True)["checks"][0]["status"] == "error"
    ((row, (status, reason)),) = reasons(daemon).items()
    assert (row, status, said in reason) == ("b", "error", True), reason
    server.script = usual
    server.take()
    assert (eb_run(project)["d"]["status"], server.take()) == ("passed", ["b"])


def test_a_crash_is_the_error_of_its_row_and_the_others_go_on(project, server):
    app = "import os\ndef answer(text):\n    return os._exit(7) if text == 'b' else text.upper()"
    lay_out(project, server, app=app, concurrency=1)
    daemon = project.start()
    daemon.call("run", stale=True)
    assert reasons(daemon) == {"b": ("error", "Python exited with status 7 during this call")}


def test_the_brake_stops_a_dataset_whose_calls_keep_failing(project, server):
    lay_out(project, server, [f"w{number}" for number in range(30)], concurrency=1)
    server.script = lambda request: TOO_MANY
    daemon = project.start()
    daemon.call("run", stale=True)
    assert (counts(daemon), len(server.take())) == ({"total": 30, "error": 3, "stale": 27}, 3)
    assert (eb_run(project)["d"]["status"], len(server.take())) == ("error", 3)
    server.script = usual
    daemon.call("run", stale=True, failed=True)
    assert counts(daemon) == {"total": 30, "passed": 30}


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("nowhere:answer", "No module named 'nowhere'"),
        ("app:nothing", "has no attribute 'nothing'"),
        ("model:json", "is a module, not a function"),
        ("builtins:iter", "iterator"),
    ],
)
def test_a_function_that_cannot_be_used_is_named(project, server, call, said):
    lay_out(project, server)
    define(project, call=call)
    result = eb_run(project)["d"]
    assert (result["status"], said in result["reason"]) == ("error", True), result["reason"]


def test_a_store_that_cannot_be_written_is_a_warning_and_the_rows_are_still_judged(project, server):
    lay_out(project, server)
    (project.cache_home / "eb-daemon/answers-v1.sqlite").mkdir(parents=True)
    done = project.cli("eb", "run")
    assert (done.returncode, "answers cannot be kept" in done.stderr) == (0, True), done.stderr
