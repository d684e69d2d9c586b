"""The rules for servers hold for the test that calls one, and for no other."""

import pytest

from tests.support.daemon import eventually
from tests.support.servers import counting_server
from tests.support.suites import CHECK, Suite, in_oldest_and_newest

TESTS = """
    import socket
    import shop

    def test_caller():
        {call}

    def test_own_server():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    def test_price(): assert shop.price() == 1
"""
CALLER, OWN, PRICE = (f"test_it.py::test_{name}" for name in ("caller", "own_server", "price"))


@pytest.fixture
def server(tmp_path):
    with counting_server(tmp_path) as server:
        yield server


def start(suite, server):
    tests = TESTS.format(call=server.line())
    suite.write({"test_it.py": tests, "shop.py": "def price(): return 1", "notes.txt": "old"})
    suite.start()
    assert suite.statuses() == dict.fromkeys((CALLER, OWN, PRICE), "passed")


@in_oldest_and_newest
def test_a_test_that_calls_a_server_is_not_calibrated_and_alone_goes_stale(
    project, environment, server
):
    suite = Suite(project, environment)
    start(suite, server)
    eventually(lambda: suite.calibration()["state"] == "done", every=0.2)
    assert (len(server.requests), suite.log.tests.count(OWN) > 1) == (1, True)
    callers = [name for name in (CALLER, OWN, PRICE) if suite.explain(case=name)["servers"]]
    assert callers == [CALLER]

    suite.log.clear()
    suite.write({"notes.txt": "new"})
    assert suite.statuses() == {CALLER: "stale", OWN: "passed", PRICE: "passed"}
    assert "assume_stable: [servers]" in project.cli("eb-client", "explain", CHECK).stdout

    suite.write({"shop.py": "def price(): return 2"})
    assert suite.statuses() == {CALLER: "stale", OWN: "passed", PRICE: "failed"}
    suite.daemon.stop()
    suite.start()
    assert suite.statuses() == {CALLER: "stale", OWN: "passed", PRICE: "failed"}
    assert (len(server.requests), suite.log.tests) == (1, [PRICE])


def test_with_stable_servers_no_test_goes_stale(suite, server):
    suite.define(assume_stable=["servers"])
    start(suite, server)
    suite.await_calibration()
    suite.write({"notes.txt": "new", "shop.py": "def price(): return 2"})
    assert suite.statuses() == {CALLER: "passed", OWN: "passed", PRICE: "failed"}
    assert len(server.requests) == 1
