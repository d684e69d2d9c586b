"""Who the dashboard's server answers, and how it starts and ends."""

import json
import signal

import psutil
import pytest

from tests.support.dashboard import Dashboard

ROUTES = [("/", None), ("/api/events", None), ("/api/run", {}), ("/api/rules/save", {})]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("project")) as dashboard:
        yield dashboard


def status(dashboard, path, body=None, **headers):
    with dashboard.request(path, body, **headers) as response:
        return response.status


def test_it_listens_on_loopback_alone(served):
    connections = psutil.Process(served.process.pid).net_connections()
    listening = [tuple(each.laddr) for each in connections if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", served.port)]


def test_the_printed_address_opens_the_page_under_a_strict_policy(served):
    with served.request(f"/?token={served.token}", Authorization=None) as response:
        assert response.status == 200
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["Set-Cookie"] is None


@pytest.mark.parametrize(("path", "body"), ROUTES)
def test_nothing_is_answered_without_the_token(served, path, body):
    for offered in (None, "Bearer ", "Bearer é", f"Bearer {served.token[:-1]}"):
        assert status(served, path, body, Authorization=offered) == 401
    assert status(served, f"{path}?token=%ff", body, Authorization=None) == 401


@pytest.mark.parametrize(("path", "body"), [*ROUTES, ("/static/icon.svg", None)])
def test_another_host_or_origin_is_refused_even_with_the_token(served, path, body):
    for host in ("other.invalid", "127.0.0.1.other.invalid", "localhost@other.invalid", ""):
        assert status(served, path, body, Host=host) == 403
    for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{served.port + 1}"):
        assert status(served, path, body, Origin=origin) == 403


def test_a_forwarded_port_works(served):
    assert status(served, "/", Host="localhost:9000", Origin="http://localhost:9000") == 200


@pytest.mark.parametrize("path", ["../app.py", "%2e%2e/app.py", "../api/events"])
def test_the_files_that_need_no_token_lead_nowhere_else(served, path):
    assert status(served, f"/static/{path}", Authorization=None) == 404


@pytest.mark.parametrize("op", ["stop", "submit", "subscribe"])
def test_only_questions_are_passed_to_the_daemon(served, op):
    assert served.post(f"daemon/{op}", {})[0] == 404


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b'{"a": "\xff"}', b'{"a":' * 20_000])
def test_an_unreadable_request_is_refused(served, body):
    code, answer = served.post("daemon/stats", body)
    assert (code, answer["message"][:23]) == (400, "Cannot read the request")


def test_a_request_past_the_limit_is_refused(served):
    refusal = {"message": "A request may be at most 256 KiB."}
    assert served.post("rules/preview", b" " * (256 * 1024 + 1)) == (413, refusal)


def test_without_a_daemon_a_question_says_how_to_start_one(served):
    code, answer = served.post("daemon/stats", {})
    assert code == 503
    assert "eb-daemon start" in answer["message"]


def test_a_port_that_is_taken_is_named(project, served):
    result = project.cli("eb-client", "web", "--port", str(served.port))
    assert result.returncode == 2
    assert f"Cannot listen on port {served.port}: Address already in use" in result.stderr


def test_an_interrupt_ends_open_streams_and_the_server(dashboard):
    with dashboard.request("/api/events") as stream:
        assert json.loads(stream.readline())["kind"] == "hello"
        assert json.loads(stream.readline())["kind"] == "offline"
        dashboard.process.send_signal(signal.SIGINT)
        stream.read()  # Raises if the stream is cut off rather than ended.
    assert dashboard.process.wait() == 130
