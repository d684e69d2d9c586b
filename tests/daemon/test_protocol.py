"""Requests and replies on the socket, held to docs/protocol.md by a client that is not ours."""

import json
import re
import socket

import pytest

from eb_daemon import __version__
from tests.support.project import Sandbox
from tests.support.watching import Gate, rerun_by

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sample")) as project:
        project.write("data/out.csv", "a\nb\nc\n")
        rows = """
            import sys
            print(len(open("data/out.csv").readlines()), "rows")
            sys.exit("data/out.csv:3: only 3 rows")
        """
        project.script("rows", rows, tags=["data"])
        project.script("fine", "print('first')\nprint('last')", tags=["data", "quick"])
        project.script("untagged", "pass").rename(project.root / "eval_checks/a.yaml")
        project.script("manual", "pass", trigger="manual")
        yield project


@pytest.fixture(scope="module")
def daemon(sample):
    daemon = sample.start()
    daemon.status()
    return daemon


def ids(status):
    return [verdict["check_id"] for verdict in status["checks"]]


def test_the_pointer_file_and_hello_name_the_daemon(sample, daemon):
    pointer = json.loads((sample.root / ".eval-banana/state/daemon.json").read_text())
    hello = daemon.call("hello")
    both = {"pid": daemon.pid, "protocol": 1, "version": __version__}
    assert pointer.items() >= {**both, "socket": daemon.socket}.items()
    assert hello.items() >= {**both, "project_root": str(sample.root)}.items()
    assert hello["instance"] == daemon.call("hello")["instance"]
    assert set(hello["ops"]) >= {
        *("hello", "status", "run", "subscribe", "explain", "output", "history"),
        *("submit", "runs", "incidents", "stats", "stop"),
    }


@pytest.mark.parametrize("id_", [7, -1.5, 2**70, "é\n", "", True, None])
def test_any_scalar_is_echoed_as_the_id(daemon, id_):
    with daemon.connect() as line:
        for op in ("hello", "nonsense"):
            line.send(id=id_, op=op, unknown_field=[1])
            reply = line.receive()
            assert (reply["id"], type(reply["id"]), reply["ok"]) == (id_, type(id_), op == "hello")


@pytest.mark.parametrize(
    ("request_", "id_", "code", "said"),
    [
        (b"status", None, "bad_request", "one JSON object"),
        (b'{"id": 1, "op": "hello"', None, "bad_request", "one JSON object"),
        (b"[1]", None, "bad_request", "one JSON object"),
        (b'{"op": "\xff"}', None, "bad_request", "one JSON object"),
        (b'{"id": ' + b"[" * 200_000, None, "bad_request", "one JSON object"),
        (b'{"id": [1], "op": "hello"}', None, "bad_request", "`id`"),
        (b'{"id": 1}', 1, "bad_request", "`op`"),
        (b'{"id": 1, "op": 5}', 1, "bad_request", "`op`"),
        (b'{"id": 1, "op": "explian"}', 1, "unknown_op", "Did you mean 'explain'?"),
        (b'{"id": 1, "op": "status", "checks": "rows"}', 1, "bad_request", "checks"),
        (b'{"id": 1, "op": "status", "wait": "yes"}', 1, "bad_request", "wait"),
        (b'{"id": 1, "op": "status", "timeout_seconds": -1}', 1, "bad_request", "timeout"),
        (b'{"id": 1, "op": "run", "environment": {"A": 1}}', 1, "bad_request", "environment"),
        (b'{"id": 1, "op": "explain"}', 1, "bad_request", "check"),
        (b'{"id": 1, "op": "affected", "paths": ["a\\u0000"]}', 1, "bad_request", "paths"),
        (b'{"id": 1, "op": "output", "check": "\\udce9"}', 1, "unknown_check", "No check"),
        (b'{"id": 1, "op": "history", "check": "x"}', 1, "unknown_check", "No check 'x'."),
        (b'{"id": 1, "op": "run", "checks": ["rowz"]}', 1, "unknown_check", "mean 'rows'?"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_after_an_error_the_connection_stays_usable(daemon, request_, id_, code, said):
    with daemon.connect() as line:
        line.socket.sendall(request_ + b"\n")
        reply = line.receive()
        assert (reply["id"], reply["ok"], reply["error"]["code"]) == (id_, False, code)
        assert said in reply["error"]["message"]
        assert line.call("hello")["pid"] == daemon.pid


def test_lines_may_come_in_pieces_or_together(daemon):
    with daemon.connect() as line:
        for byte in '{"id": "é", "op": "hello"}\r\n'.encode():
            line.socket.sendall(bytes([byte]))
        line.socket.sendall(b"".join(b'\n{"id": %d, "op": "status"}\n' % n for n in range(20)))
        assert [line.receive()["id"] for _ in range(21)] == ["é", *range(20)]


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_requests_are_answered_after_the_client_closes_its_sending_side(daemon, ending):
    with daemon.connect() as line:
        line.socket.sendall(b'{"op": "run", "checks": ["fine"]}' + ending)
        line.socket.shutdown(socket.SHUT_WR)
        reply = line.receive()
        assert reply["id"] is None and reply["result"]["run_passed"]
        assert line.receive() is None


def test_a_line_of_16_mib_is_answered_and_a_longer_one_closes_the_connection(daemon):
    with daemon.connect() as line:
        line.socket.sendall(b'{"op": "hello"}'.ljust(16 * MIB) + b"\n")
        assert line.receive()["ok"]
        line.socket.sendall(b'{"op": "hello"}'.ljust(16 * MIB + 1) + b"\n")
        error = {"code": "too_large", "message": "A line may be at most 16 MiB."}
        assert line.receive() == {"id": None, "ok": False, "error": error}
        assert line.receive() is None


def test_a_status_counts_current_verdicts_in_the_order_of_their_files(daemon):
    status = daemon.status()
    assert ids(status) == ["untagged", "fine", "manual", "rows"]
    counts = {"total": 4, "passed": 2, "failed": 1, "error": 0, "pending": 0, "stale": 1}
    assert (status["counts"], status["percentage"], status["problems"]) == (counts, 50.0, [])
    assert status["settled"] and not status["run_passed"]


def test_a_verdict_has_every_field(daemon):
    verdict = daemon.verdict("rows")
    assert verdict.pop("origin") == {"kind": "run", "at": verdict["started_at"]}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", verdict.pop("started_at"))
    assert type(verdict.pop("duration_ms")) is int
    assert verdict == {
        "check_id": "rows",
        "type": "deterministic",
        "description": "The rows check.",
        "source_path": "eval_checks/rows.yaml",
        "tags": ["data"],
        "state": "current",
        "status": "failed",
        "reason": "data/out.csv:3: only 3 rows",
        "exit_code": 1,
        "details": {},
        "locations": [
            {"path": "data/out.csv", "line": 3, "column": None, "message": "only 3 rows"}
        ],
        "cause": {"kind": "new", "paths": []},
        "cached": False,
        "cases": None,
        "case_kind": None,
        "metered": False,
        "estimate": None,
    }
    assert daemon.verdict("fine")["reason"] == "last"
    assert (daemon.verdict("manual")["state"], daemon.verdict("manual")["status"]) == (
        "stale",
        None,
    )


@pytest.mark.parametrize("look", [True, False])
@pytest.mark.parametrize(
    ("selection", "chosen", "green"),
    [
        ({"checks": ["fine", "untagged", "fine"]}, ["untagged", "fine"], True),
        ({"tags": ["data"]}, ["fine", "rows"], False),
        ({"tags": ["quick", "other"]}, ["fine"], True),
        ({"checks": ["fine", "rows"], "tags": ["quick"]}, ["fine"], True),
        ({"checks": ["manual"]}, ["manual"], False),
        ({"tags": ["other"]}, [], False),
    ],
)
def test_a_status_is_of_the_selected_checks_only(daemon, look, selection, chosen, green):
    status = daemon.call("status", look=look, **selection)
    assert (ids(status), status["run_passed"]) == (chosen, green)
    assert status["counts"]["total"] == len(chosen)


def test_output_explain_and_doctor_describe_a_check(sample, daemon):
    output = daemon.call("output", check="rows")
    assert (output["stdout"], output["stderr"]) == ("3 rows\n", "data/out.csv:3: only 3 rows\n")
    assert daemon.call("output", check="manual")["stdout"] == ""
    found = daemon.call("explain", check="rows")
    assert (found["check_id"], found["exact"], found["inexact_because"]) == ("rows", True, [])
    assert {"path": "data/out.csv", "kind": "content"} in found["inputs"]

    doctor = json.loads(sample.cli("eb-daemon", "doctor", "--json").stdout)
    assert (doctor["checks"], doctor["watcher"], doctor["inexact"]) == (4, "events", [])
    assert {timing["check_id"] for timing in doctor["slowest"]} == {"fine", "rows", "untagged"}
    shown = sample.cli("eb-daemon", "doctor").stdout
    assert f"process {daemon.pid}" in shown and "Python 3." in shown


def test_run_starts_what_its_flags_choose(project):
    project.script("good", "pass", tags=["t"])
    project.script("bad", "exit(1)")
    project.script("manual", "pass", trigger="manual")
    daemon = project.start()

    def started_by(**arguments):
        return rerun_by(daemon, lambda: daemon.call("run", **arguments))

    assert started_by() == {"good", "bad"}
    assert started_by(failed=True) == {"bad"}
    assert started_by(failed=True, tags=["t"]) == set()
    assert started_by(stale=True) == {"manual"}
    assert started_by(stale=True) == set()
    assert started_by(tags=["t"]) == {"good"}
    (verdict,) = daemon.call("run", checks=["manual"])["checks"]
    assert (verdict["state"], verdict["cause"]["kind"]) == ("current", "requested")


def test_green_needs_the_threshold_and_no_error(project):
    project.config("[core]\npass_threshold = 0.5\n")
    project.script("good", "pass")
    project.script("other", "exit(1)")
    daemon = project.start()
    assert daemon.status()["run_passed"]

    broken = project.write("eval_checks/b.yaml", "id: b\nx: [\n")
    status = daemon.status(checks=["good"])
    (problem,) = status["problems"]
    assert (problem["severity"], problem["path"]) == ("error", "eval_checks/b.yaml")
    assert problem["line"] >= 1 and problem["column"] >= 1 and not status["run_passed"]
    broken.unlink()

    project.script("other", "def (")
    status = daemon.status()
    assert [p["severity"] for p in status["problems"]] == ["warning"] and status["run_passed"]

    project.script("other", "import time; time.sleep(600)", timeout_seconds=1)
    status = daemon.status()
    assert status["counts"]["error"] == 1 and not status["run_passed"]


def test_a_waiting_request_holds_up_no_other_and_gives_up_at_its_timeout(project, tmp_path):
    gate = Gate(tmp_path)
    project.script("slow", gate.line)
    project.script("quick", "pass")
    line = project.start().connect()
    gate.await_arrival()
    line.send(id="waiting", op="status", wait=True)
    assert line.call("status", checks=["quick"], wait=True)["run_passed"]
    for arguments in (
        {},
        {"wait": True, "timeout_seconds": 0},
        {"wait": True, "timeout_seconds": 0.05},
    ):
        status = line.call("status", **arguments)
        assert (status["settled"], status["run_passed"]) == (False, False)
        assert (status["counts"]["pending"], status["checks"][1]["state"]) == (1, "running")

    for number in range(64):
        line.send(id=number, op="status", wait=True)
    message = "At most 64 requests may wait on one connection."
    assert line.receive()["error"] == {"code": "bad_request", "message": message}
    gate.release()
    replies = [line.receive() for _ in range(64)]
    assert {reply["id"] for reply in replies} == {"waiting", *range(63)}
    assert all(reply["result"]["run_passed"] for reply in replies)


def test_history_keeps_the_latest_changes_of_status_across_a_restart(project):
    project.write("n", "0")
    project.script("c", "n = int(open('n').read()); print(n); exit(n % 2)")
    daemon = project.start()
    for number in [*range(55), 56]:
        project.write("n", str(number))
        daemon.status()
    entries = daemon.call("history", check="c")["entries"]
    assert [entry["reason"] for entry in entries] == [str(n) for n in range(54, 4, -1)]
    assert (entries[0]["status"], entries[0]["previous"]) == ("passed", "failed")
    assert entries[0]["cause"] == {"kind": "changed", "paths": ["n"]}

    instance = daemon.call("hello")["instance"]
    daemon.stop()
    daemon = project.start()
    assert daemon.call("hello")["instance"] != instance
    assert daemon.call("history", check="c")["entries"] == entries
    assert daemon.verdict("c")["cached"]
