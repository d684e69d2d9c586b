"""What a check and its cases say of each way in which a test can end."""

import re

from tests.support.suites import CHECK, Suite

SHOP = """
    def price(item):
        raise LookupError(f"no price for {item}")
"""
FAILING = """
    import shop

    def test_tea():
        shop.price("tea")

    def test_sum():
        assert 1 + 1 == 3, "the sum is off"
"""
TEA, SUM = "test_it.py::test_tea", "test_it.py::test_sum"


def places(case):
    return {(place["path"], place["line"]) for place in case["locations"]}


def test_a_failure_has_its_message_its_places_and_its_output(suite):
    suite.write(
        {"shop.py": SHOP, "test_it.py": f"{FAILING}\n    def test_loud(): assert print(6 * 7)"}
    )
    suite.start()
    cases, verdict = suite.cases(), suite.verdict()
    assert "no price for tea" in cases[TEA]["reason"]
    assert places(cases[TEA]) == {("test_it.py", 4), ("shop.py", 2)}
    assert "the sum is off" in cases[SUM]["reason"]
    assert places(cases[SUM]) == {("test_it.py", 7)}
    assert (verdict["status"], verdict["cases"]["failed"]) == ("failed", 3)
    assert "test_it.py::test_" in verdict["reason"]
    assert places(cases[TEA]) <= places(verdict)
    assert "42" in suite.daemon.call("output", check=CHECK, case="test_it.py::test_loud")["stdout"]


def test_a_failing_subtest_is_named(suite):
    tests = """
        import unittest

        class Sizes(unittest.TestCase):
            def test_small(self):
                for n in range(4):
                    with self.subTest(n=n):
                        self.assertLess(n, 2)

        def test_one_skipped(subtests):
            with subtests.test("later"):
                raise unittest.SkipTest
    """
    suite.write({"test_it.py": tests})
    suite.start()
    cases, small = suite.cases(), "test_it.py::Sizes::test_small"
    assert cases[small]["reason"] == "In subtest (n=2): AssertionError: 2 not less than 2"
    assert "Subtest (n=3)" in suite.daemon.call("output", check=CHECK, case=small)["stdout"]
    assert cases["test_it.py::test_one_skipped"]["status"] == "passed"


def test_the_places_of_a_failure_move_with_their_lines(project, environment):
    suite = Suite(project, environment)
    suite.write({"shop.py": SHOP, "test_it.py": FAILING})
    suite.start()
    assert places(suite.cases()[TEA]) == {("test_it.py", 4), ("shop.py", 2)}
    suite.write({"shop.py": f"    # One more line.{SHOP}"})
    assert places(suite.cases()[TEA]) == {("test_it.py", 4), ("shop.py", 3)}
    suite.write({"test_it.py": FAILING.replace("tea():", "tea():\n\n        # Two more lines.")})
    cases = suite.cases()
    assert places(cases[TEA]) == {("test_it.py", 6), ("shop.py", 3)}
    assert places(cases[SUM]) == {("test_it.py", 9)}


def test_skips_expected_failures_and_errors_in_fixtures(suite):
    tests = """
        import pytest

        @pytest.fixture
        def bad_start(): raise OSError("cannot start")

        @pytest.fixture
        def bad_end():
            yield
            raise OSError("cannot end")

        @pytest.mark.skip(reason="not today")
        def test_marked(): pass

        def test_called(): pytest.skip("no printer")

        @pytest.mark.xfail(reason="known bug")
        def test_expected(): assert False

        @pytest.mark.xfail
        def test_unexpected(): pass

        @pytest.mark.xfail(strict=True, reason="was broken")
        def test_strict(): pass

        def test_set_up(bad_start): pass

        def test_teardown(bad_end): pass
    """
    skipping = "import pytest\npytest.skip('wrong system', allow_module_level=True)"
    suite.write({"test_it.py": tests, "test_skipping.py": skipping})
    suite.start()
    expected = {
        "test_it.py::test_marked": ("skipped", "not today"),
        "test_it.py::test_called": ("skipped", "no printer"),
        "test_it.py::test_expected": ("skipped", "known bug"),
        "test_it.py::test_unexpected": ("passed", ""),
        "test_it.py::test_strict": ("failed", "was broken"),
        "test_it.py::test_set_up": ("failed", "cannot start"),
        "test_it.py::test_teardown": ("failed", "cannot end"),
        "test_skipping.py": ("skipped", "wrong system"),
    }
    statuses = {name: status for name, (status, _) in expected.items()}
    assert suite.statuses() == statuses == suite.fresh_run()[1]
    for name, case in suite.cases().items():
        assert expected[name][1] in (case["reason"] or "")

    suite.define(args=["-k", "marked or expected"])
    assert suite.verdict()["status"] == "passed"


def test_a_node_id_is_kept_as_pytest_gives_it(suite):
    tests = r"""
        import pytest

        @pytest.mark.parametrize("text", ["a b", "é☃", "a::b", "a\nb", "[a]/b", "-k", "\x1b[31m"])
        def test_é(text): assert text != open("refused.txt", encoding="utf-8").read()
    """
    raw_ids = "disable_test_id_escaping_and_forfeit_all_rights_to_community_support = true"
    suite.write({"pytest.ini": f"[pytest]\n{raw_ids}\n", "my tests/test_ü.py": tests})
    suite.write({"refused.txt": "a\nb"})
    suite.start()
    statuses = suite.statuses()
    assert statuses == suite.fresh_run()[1]
    assert (len(statuses), statuses["my tests/test_ü.py::test_é[a\nb]"]) == (7, "failed")

    suite.await_calibration()
    for name in statuses:
        suite.daemon.call("run", checks=[CHECK], case=name)
    assert (suite.log.tests, suite.statuses()) == (list(statuses), statuses)


def test_a_file_that_cannot_be_collected_fails_and_the_others_still_run(suite):
    good = "def test_one(): pass\ndef test_two(): pass\n"
    suite.write({"test_a.py": good, "test_b.py": "def test_other(): pass"})
    suite.start()
    before = suite.statuses()
    suite.write({"test_a.py": f"{good}def (", "test_b.py": "def test_other(): assert False"})
    assert suite.statuses() == {"test_a.py": "failed", "test_b.py::test_other": "failed"}
    case = suite.cases()["test_a.py"]
    assert ("test_a.py:3: SyntaxError" in case["reason"], places(case)) == (
        True,
        {("test_a.py", 3)},
    )
    suite.write({"test_a.py": good})
    assert suite.statuses() == before | {"test_b.py::test_other": "failed"}


def test_a_crash_or_a_timeout_is_an_error_of_that_test_alone(suite, gate):
    tests = f"""
        import ctypes, os, resource

        def test_before(): pass
        def test_exit(): os._exit(3)
        def test_segfault():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
        def test_hang(): {gate.line}
        def test_after(): pass
    """
    suite.define(timeout_seconds=5)
    suite.write({"test_it.py": tests})
    suite.start()
    cases = {name.partition("::test_")[2]: case for name, case in suite.cases().items()}
    assert {name: case["status"] for name, case in cases.items()} == {
        **dict.fromkeys(("before", "after"), "passed"),
        **dict.fromkeys(("exit", "segfault", "hang"), "error"),
    }
    assert "3" in cases["exit"]["reason"]
    assert re.search("SEGV|segmentation", cases["segfault"]["reason"], re.IGNORECASE)
    assert "Timed out after 5 s" in cases["hang"]["reason"]
    assert suite.verdict()["status"] == "error"


def test_the_time_limit_is_for_each_test(suite):
    tests = "import pytest, time\n@pytest.mark.parametrize('n', range(12))\n"
    suite.write({"test_it.py": f"{tests}def test_slow(n): time.sleep(0.5)"})
    suite.define(timeout_seconds=5)
    suite.start()
    assert (suite.verdict()["cases"]["passed"], len(set(suite.log.tests))) == (12, 12)
