"""Between saves a pytest waits, with its config read and its plugins loaded."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.daemon import eventually
from tests.support.processes import descendants
from tests.support.suites import Suite, in_oldest_and_newest

pytestmark = in_oldest_and_newest

PRICE = "test_it.py::test_price"
FILES = {
    "shop.py": "def price(): return 1",
    "rates.py": """
        import pytest
        @pytest.fixture
        def rate(): return 1
    """,
    "pytest.ini": "[pytest]\naddopts = -p rates",
    "test_it.py": """
        import shop, warnings
        def test_price(rate):
            warnings.warn("soon")
            assert shop.price() == rate
    """,
}


@pytest.fixture
def suite(project, environment):
    suite = Suite(project, environment)
    suite.write(FILES)
    suite.start()
    suite.await_calibration()
    return suite


def waiting_process(suite):
    def find():
        for child, words in descendants(suite.daemon.process).items():
            with suppress(OSError):
                if "early" in words and b"\0ready\0" in Path(words[3], "report").read_bytes():
                    return child.pid
        return None

    return eventually(find, every=0.1)


def test_a_save_is_run_by_the_process_that_has_waited(suite):
    for price, status in ((2, "failed"), (1.0, "passed")):
        waiting = waiting_process(suite)
        suite.write({"shop.py": f"def price(): return {price}"})
        assert (suite.statuses(), suite.log.sessions[0]) == ({PRICE: status}, waiting)
        suite.await_calibration()


def test_it_is_not_used_once_something_that_it_has_read_has_changed(suite):
    plugin = FILES["rates.py"]
    edits = [
        ({"rates.py": plugin.replace("return 1", "return 2")}, "failed"),
        ({"rates.py": plugin.replace("return 1", "return 1.0")}, "passed"),
        ({"pytest.ini": f"{FILES['pytest.ini']}\nfilterwarnings = error"}, "failed"),
    ]
    for files, status in edits:
        waiting = waiting_process(suite)
        suite.write(files)
        assert suite.statuses() == {PRICE: status}
        assert waiting not in suite.log.sessions
        suite.await_calibration()


def test_a_kill_that_the_daemon_learns_of_late_is_no_error_either(suite):
    waiting = waiting_process(suite)
    dies = f"import os\nif os.getpid() == {waiting}: os.kill({waiting}, 9)"
    suite.write({"shop.py": f"{dies}\ndef price(): return 2"})
    assert suite.statuses() == {PRICE: "failed"}


def test_a_save_is_still_run_if_that_process_has_been_killed(suite):
    os.kill(waiting_process(suite), 9)
    suite.write({"shop.py": "def price(): return 2"})
    assert suite.statuses() == {PRICE: "failed"}
