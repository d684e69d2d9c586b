"""Collecting only some files must find what collecting them all would."""

import pytest

from tests.support.suites import Suite, in_one_environment

pytestmark = in_one_environment

BY_SIZE = """
    import pytest, shop
    @pytest.mark.parametrize("size", shop.sizes())
    def test_size(size): assert size != "xl"
"""
FILES = {
    "shop/__init__.py": """
        import functools
        @functools.cache
        def sizes(): return open("sizes.txt").read().split()
    """,
    "shop/stock.py": "LEFT = 1",
    "sizes.txt": "s",
    "tests/test_a.py": f"    import shop.stock{BY_SIZE}",
    "tests/test_b.py": BY_SIZE,
    "tests/test_c.py": "def test_other(): pass",
}


@pytest.fixture(scope="module")
def suite(new_project, environment):
    with new_project() as project:
        suite = Suite(project, environment)
        suite.write(FILES)
        suite.start()
        yield suite


def after(suite, files):
    suite.await_calibration()
    suite.write(files)
    statuses = suite.statuses()
    assert statuses == suite.fresh_run()[1]
    return statuses


def test_a_new_test_has_only_its_own_file_run(suite):
    after(suite, {"tests/test_c.py": "def test_other(): pass\ndef test_new(): pass"})
    assert {name.partition("::")[0] for name in suite.log.tests} == {"tests/test_c.py"}


def test_parameters_that_another_file_has_memoised_are_read_again(suite):
    assert after(suite, {"sizes.txt": "s xl"})["tests/test_b.py::test_size[xl]"] == "failed"


@pytest.mark.parametrize("file", ["tests/test_c.py", "tests/test_new.py"])
def test_a_file_may_need_what_another_imports_in_order_to_be_collected(suite, file):
    text = "import shop\nLEFT = shop.stock.LEFT\ndef test_left(): assert LEFT"
    assert after(suite, {file: text})[f"{file}::test_left"] == "passed"


def test_a_test_that_touches_its_data_runs_once_and_is_calibrated(project, environment):
    suite = Suite(project, environment)
    tests = """
        import os
        def test_reads(): assert open("page.txt").read() and os.path.getmtime("page.txt")
        def test_touches():
            test_reads()
            os.utime("page.txt")
    """
    suite.write({"page.txt": "text", "test_cache.py": tests})
    suite.start()
    assert suite.verdict()["status"] == "passed"
    assert len(suite.log.tests) == 2
    suite.await_calibration()
    suite.write({"page.txt": ""})
    assert set(suite.statuses().values()) == {"failed"}


def test_a_test_that_a_later_one_spoils_does_not_make_every_run_whole(project, environment):
    suite = Suite(project, environment)
    shop = "BOX = []\ndef price(): return {}\n"
    suite.write(
        {
            "shop.py": shop.format(1),
            "test_a.py": "import shop\ndef test_empty(): assert not shop.BOX",
            "test_b.py": "import shop\ndef test_fills(): shop.BOX.append(shop.price())",
        }
    )
    suite.start()
    after(suite, {"shop.py": shop.format(2)})
    assert suite.log.tests == ["test_b.py::test_fills"]
    (warning,) = suite.daemon.status()["problems"]
    assert "test_a.py::test_empty depends on order" in warning["message"]
