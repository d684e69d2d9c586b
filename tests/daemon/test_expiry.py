"""A verdict that rests on a server's answer or on the clock does not hold for ever."""

import socket
import time
from datetime import datetime

from tests.support.servers import counting_server
from tests.support.watching import Tally, outcome


def lifetime(daemon, check):
    expires = daemon.call("explain", check=check)["expires_at"]
    started = daemon.verdict(check)["started_at"]
    return expires and datetime.fromisoformat(expires) - datetime.fromisoformat(started)


def test_a_servers_answer_expires_and_comes_from_no_store(project, either_tracer, tmp_path):
    with counting_server(tmp_path) as server:
        project.script("asks", server.line("/asks"))
        project.script(
            "brief", f"import os; os.system('curl -s {server.url}/brief')", max_age_seconds=0.2
        )
        project.script("stable", server.line("/stable"), assume_stable=["servers"])
        project.env["no_proxy"] = "*"
        daemon = project.start()
        daemon.status()
        assert 600 <= lifetime(daemon, "asks").total_seconds() < 700
        assert lifetime(daemon, "stable") is None
        subscription = daemon.subscribe()
        if daemon.verdict("brief")["cause"]["kind"] != "expired":
            subscription.until_verdict("brief", state="stale")
        daemon.stop()

        shown = [(v["state"], v["cause"]["kind"]) for v in project.start().status()["checks"]]
        assert shown == [("stale", "expired"), ("stale", "expired"), ("current", "new")]
        assert sorted(server.requests) == ["/asks", "/brief", "/stable"]
        project.cli("eb-daemon", "stop")
        assert project.cli("eb", "run", "--cached").returncode == 0
        assert sorted(server.requests[3:]) == ["/asks", "/brief"]


def test_a_server_that_was_down_is_asked_again(project, either_tracer):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = server.getsockname()
        server.close()
    project.script("c", f"import socket; socket.create_connection({address})")
    assert project.cli("eb", "run", "--cached").returncode == 1
    with socket.create_server(address):
        assert project.cli("eb", "run", "--cached").returncode == 0


def test_the_clock_comes_from_no_store(project, either_tracer, tmp_path):
    project.write(
        "certs.py", "from datetime import date\ndef expired(): return date.today().year > 9000"
    )
    project.write("f", "one")
    project.write("__pycache__/keep", "")
    sources = {
        "imported": "import sys; sys.path.append('.'); import certs; assert not certs.expired()",
        "in_a_shell": "import os; os.system('date +%Y | cat')",
        "library": "import logging, time; logging.warning(time.monotonic()); open('certs.py')",
        "stable": "import time; time.time()",
    }
    tallies = {name: Tally(tmp_path, name) for name in sources}
    for name, source in sources.items():
        stable = {"assume_stable": ["clock"]} if name == "stable" else {}
        project.script(name, f"{tallies[name].line}\nopen('f').read()\n{source}", **stable)
    daemon = project.start()
    for text in ("two", "one"):
        daemon.status()
        project.write("f", text)
    daemon.status()
    assert lifetime(daemon, "imported").total_seconds() < 3700
    assert (
        "certs.py uses `datetime.date.today`"
        in project.cli("eb-client", "explain", "imported").stdout
    )
    daemon.stop()
    assert project.cli("eb", "run", "--cached").returncode == 0
    runs = {name: tally.runs for name, tally in tallies.items()}
    assert runs == {"imported": 4, "in_a_shell": 4, "library": 2, "stable": 2}


def test_a_verdict_on_the_date_is_renewed_at_midnight(project):
    seconds = int(time.time() + 4) % 86400
    project.env["TZ"] = f"XXX{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    project.script("c", "import time; assert time.localtime().tm_hour == 0")
    daemon = project.start()
    subscription = daemon.subscribe()
    if outcome(daemon) == "failed":
        subscription.until_verdict("c", state="current", status="passed")
    assert outcome(daemon) == "passed"
